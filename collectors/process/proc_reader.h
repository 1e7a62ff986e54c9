/* Reads processes' files on a thread that can be left behind. Reading `stat` waits for an
 * exec in progress, and an exec can hang on a dead file server. */
#pragma once

#include "collectors/process/proc_pid.h"
#include "collectors/process/proc_usage.h"

enum { MAX_READINGS = 64 };

struct proc_reading {
	pid_t pid;
	bool wants_usage;           /* which only a process that has run can have changed */
	struct process_tally tally; /* if so, what is known */

	int code; /* -ESRCH if it has exited, even if nobody has reaped it; -EBUSY if the read is blocked */
	struct proc_stat stat;
	struct proc_status status;
	struct proc_usage usage;
};

struct proc_reader *proc_reader_new(int proc_fd);
/* Accepts NULL. */
void proc_reader_free(struct proc_reader *reader);

/* Fills in up to MAX_READINGS readings, whose first three members are set. A blocked read delays this once,
 * and its process is then skipped until the read returns. */
void proc_reader_read(struct proc_reader *reader, struct proc_reading *readings, size_t count);
/* A process whose read has been blocked since before this moment of clock_awake_ms(), or 0. */
pid_t proc_reader_blocked(struct proc_reader *reader, int64_t since_ms);
