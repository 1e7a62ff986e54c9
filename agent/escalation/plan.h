/* When to look closer, at whom, and for how long. A pure state machine: no clock and no I/O. */
#pragma once

#include "lib/config/config.h"
#include "lib/model/verdict.h"

enum attempt {
	ATTEMPT_FOUND,
	ATTEMPT_FOUND_IN_PART, /* what grows, but only a longer look would say where from */
	ATTEMPT_FOUND_NOTHING,
	ATTEMPT_FAILED,
};

/* One incident's state. Start from { 0 }. */
struct escalation {
	int64_t not_before_ms;
	int attempts, fruitless;   /* the latter in a row, of those that ran to their end */
	enum escalation_mode mode; /* of the last attempt */
	bool has_findings, had_last_chance;
	bool is_awaited, was_awaited; /* an action waits for an attempt; or has had one */
};

struct candidate {
	enum state state;
	enum severity severity;
	double seconds_to_kill; /* INFINITY if no limit kills it */
	enum escalation_mode mode;
	int64_t min_duration_ms; /* cool-downs scale with it */
	struct escalation *escalation;
};

/* The state that all incidents share. Start from { 0 }. */
struct schedule {
	bool is_sampling;
	int64_t rest_until_ms;
};

/* The index of the candidate to sample now, or -1. `duration_ms` is escalation.duration. */
int plan_choose(const struct schedule *schedule, const struct candidate *candidates, int count,
                int64_t duration_ms, int64_t now_ms);
/* Records the start, and gives how long to sample. */
int64_t plan_start(struct schedule *schedule, const struct candidate *candidate, int64_t duration_ms);
void plan_finish(struct schedule *schedule, struct escalation *escalation, enum attempt attempt,
                 int64_t took_ms, int64_t min_duration_ms, int64_t now_ms);
