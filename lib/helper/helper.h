/* Runs memfloor-sampler and reads its answer. No call blocks, and any one thread may own a helper.
 *
 * The helper writes one JSON object a line: {"progress": 0.4, "seconds_left": 18}, and at the end one of
 * {"diagnosis": {...}, "history": "...", "cpu_seconds": 0.1}, {"heap": {...}} and {"error": "...", "errno":
 * 3}. */
#pragma once

#include "lib/base/error.h"
#include "lib/model/heap.h"

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#define HELPER_DEFAULT_BUDGET 0.05
/* The longest that a forced collection is expected to pause a JVM, and that its answer is waited for. */
enum { HELPER_LONGEST_PAUSE_S = 120 };

struct helper_request {
	pid_t pid;             /* 0 for the kernel */
	const char *cgroup;    /* with the kernel: only what its processes allocate, or NULL */
	int64_t start_ticks;   /* a process that started at another time is refused; 0 accepts any */
	int64_t duration_ms;   /* of the window for stacks and a runtime's statistics; 0 for none */
	int64_t limit_ms;      /* it may go on for so long, to finish reading the heap */
	double bytes_per_hour; /* the rate of the process's incident, or 0 */
	bool is_known_leak;    /* so the answer is never that nothing grows */
	const char *history;   /* what the last run on this process left, or NULL */
	bool until_answer;     /* within the limit, it also waits until what grows has shown itself */
	bool heap_profile;     /* asks for that instead of a diagnosis */
	bool probes;           /* false only reads */
	bool force_gc;         /* a JVM is paused for class histograms */
	double budget;    /* share of one core, or of the target's CPU if that is more; 0 is the default */
	int64_t grace_ms; /* how long after the duration the helper is killed; 0 is the default */
	bool all_sites;   /* the rates and life spans of those that allocate most */
	bool staleness, strings; /* for a person at a terminal: the answer must not be stored */
};

enum { HELPER_RUNNING, HELPER_DONE };

struct helper;

/* Tests name another program in $MEMFLOOR_SAMPLER. */
int helper_start(const struct helper_request *request, struct helper **out, struct error *err);
/* Becomes readable when helper_read has something to do, which includes the deadline. */
int helper_fd(const struct helper *helper);
/* HELPER_RUNNING, or HELPER_DONE with any diagnosis, which the caller owns, or a negative errno: -ESRCH if
 * the target is gone, -ETIMEDOUT for a hang, -ECHILD for a crash. Call it only while it gives HELPER_RUNNING.
 */
int helper_read(struct helper *helper, struct diagnosis **diagnosis, struct error *err);
/* As of the last helper_read. */
struct helper_progress {
	double share; /* from 0 to 1 */
	double seconds_left;
} helper_progress(const struct helper *helper);
/* These are parts of the answer, or NULL, and live as long as the helper. Only the sampler reads a history.
 */
const struct heap_profile *helper_heap_profile(const struct helper *helper);
const char *helper_history(const struct helper *helper);
/* What the run has cost, to the sampler and the target together. */
double helper_cpu_s(const struct helper *helper);
/* Asks for the diagnosis now, from what has been learned so far. */
void helper_finish_early(struct helper *helper);
/* Cancels a helper that still runs, and sees that it is reaped. Accepts NULL. */
void helper_free(struct helper *helper);
