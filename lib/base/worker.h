/* Runs reads that can block (cmdline, exe, smaps) away from the caller, who need not wait for them.
 * A job that takes too long is abandoned together with its thread, and the others go on in a new one. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* The first member of a caller's own struct. A job holds copies of all it needs: it may outlive everything
 * else. */
struct job {
	void (*run)(struct job *);
	void (*release)(struct job *);
	struct job *next;
	double cpu_s; /* that its last run took */
};

struct worker *worker_new(const char *name, int64_t patience_ms);
/* Releases the jobs that were not taken. Accepts NULL. */
void worker_free(struct worker *worker);

/* Takes ownership of the job. */
void worker_submit(struct worker *worker, struct job *job);
/* Until a job has finished, or for this long. */
void worker_wait(struct worker *worker, int64_t most_ms);
/* A finished job, which the caller now owns, or NULL. An abandoned job comes back late, or never. */
struct job *worker_take(struct worker *worker);
/* Whether jobs are only waiting for their turn. */
bool worker_is_catching_up(struct worker *worker);
