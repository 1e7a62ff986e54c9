/* One round of inspecting a suspect: the reads that can block, as a job for a worker. The job goes back and
 * forth between the threads, and keeps what the rounds have in common. */
#pragma once

#include "agent/escalation/rlimits.h"
#include "agent/escalation/tally.h"
#include "collectors/pmc/process_counters.h"
#include "detectors/lazy_free.h"
#include "lib/base/worker.h"
#include "lib/model/signal.h"

struct inspection_job {
	struct job job;
	int64_t subject_id;

	/* What to read. */
	int proc_fd, sys_fd; /* open only during a round */
	pid_t pid, thread;   /* 0 for a cgroup or the host */
	enum signal signal;
	bool is_go;
	struct task_counts tasks;
	struct process_counters *counters; /* NULL for none */

	/* What was found. */
	struct rlimits rlimits;
	struct lazy_reading lazy;
	struct size_tally first;
	int64_t first_ms;
	struct inspection *report;
};

struct inspection_job *inspection_new(pid_t pid, enum signal signal);
/* Hands it to the worker for a round. */
void inspection_submit(struct inspection_job *inspection, const struct host *host, struct worker *worker);
/* Adds per-process counters: page faults, and the events of pmc.events that the host counts. */
void inspection_count_events(struct inspection_job *inspection, const struct host *host,
                             const struct sample *sample);
void inspection_stop_counting(struct inspection_job *inspection);
