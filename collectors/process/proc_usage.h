/* A process's storage I/O and its waiting for a CPU. The kernel adds a child's I/O to the parent that reaps
 * it, and keeps the waiting only by thread, so neither can be recorded as it is read. */
#pragma once

#include "lib/model/sample.h"

/* The waiting of more threads than this is asked of taskstats, in one call. */
enum { MAX_THREADS_WAITING = 64 };

enum { IO_READ, IO_WRITTEN, IO_DIRECTIONS };

/* As the kernel has it. Any of it may be UNKNOWN. */
struct proc_usage {
	int64_t io[IO_DIRECTIONS];      /* of all that were ever its threads, and of its reaped children */
	int64_t live_io[IO_DIRECTIONS]; /* of the threads that it has now */
	int64_t wait_ns;
	bool wait_is_from_taskstats;
};

/* What is carried from one reading to the next. */
struct process_tally {
	int64_t io[IO_DIRECTIONS], own_io[IO_DIRECTIONS];
	int64_t gone_io[IO_DIRECTIONS]; /* what no live thread had, when that was last needed */
	int64_t child_faults[2];        /* at the last reading, and the one before */
	int64_t threads_wait_ns, wait_ns;
	bool wait_is_from_taskstats;
};

/* Accepts NULL, for a process that is new. */
struct process_tally tally_of(const struct process *process);

/* Comes before `stat` is read, so that `stat` shows every child whose I/O is in it. */
struct proc_usage proc_usage_begin(int proc_fd, pid_t pid);
/* Reads the threads' files, as far as they are needed. */
void proc_usage_finish(int proc_fd, pid_t pid, int64_t threads, int64_t child_faults,
                       const struct process_tally *tally, struct proc_usage *usage);

/* Sets the process's fields. Its number of threads must be up to date. */
void proc_usage_enter(struct process *process, int64_t child_faults, const struct proc_usage *usage);
