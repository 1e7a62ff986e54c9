/* Schedules looks: short runs of the sampler that count a heap's objects, and search for their holders when
 * that is due. An incident gets a series of looks until the sampler concludes, and incidents take turns. A
 * pure state machine: no clock and no I/O. */
#pragma once

#include "lib/model/record.h"
#include "lib/model/urgency.h"

enum { LOOKS_TO_RULE_OUT_GARBAGE = 3 };

/* One incident's state. Start from { 0 }. */
struct looks {
	int64_t due_ms;
	int count;          /* in this investigation */
	int conclusions;    /* and failures; each doubles the back-off */
	bool is_concluded;  /* the next look starts a new investigation */
	bool was_confirmed; /* at the last look */
};

struct look_candidate {
	struct urgency urgency;
	int64_t min_duration_ms;
	struct looks *looks; /* NULL for one that takes none */
};

/* The index of the candidate to look at now, or -1. */
int looks_choose(const struct look_candidate *candidates, int count, int64_t now_ms);
/* Whether a look that has taken so long must give way to one that is due. */
bool looks_preempts(const struct look_candidate *waiting, struct urgency running, int64_t taken_ms);
/* Records the start, and returns how long it may take. `*is_restart` says whether to drop what was counted.
 */
int64_t looks_start(const struct look_candidate *candidate, bool *is_restart);
/* How long the sampler may go on reading a heap. */
int64_t looks_limit_ms(struct urgency urgency);
/* `wait_ms` is when the sampler wants the next, or NEVER if it has no more to tell. */
void looks_finish(struct looks *looks, int64_t wait_ms, bool has_findings, int64_t min_duration_ms,
                  int64_t now_ms);
void looks_fail(struct looks *looks, int64_t min_duration_ms, int64_t now_ms);
