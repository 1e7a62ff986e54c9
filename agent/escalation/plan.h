/* Schedules sampling windows: for which incident, when, and for how long. A pure state machine: no clock and
 * no I/O. */
#pragma once

#include "lib/config/config.h"
#include "lib/model/urgency.h"

enum attempt {
	ATTEMPT_FOUND,
	ATTEMPT_FOUND_IN_PART, /* what grows, but only a longer window would show where it is allocated */
	ATTEMPT_FOUND_NOTHING,
	ATTEMPT_FAILED,
};

/* One incident's state. Start from { 0 }. */
struct escalation {
	int64_t not_before_ms;
	int attempts, inconclusive; /* the latter in a row, of those that ran to their end */
	enum escalation_mode mode;  /* of the last attempt */
	bool has_findings, had_last_chance;
	bool is_awaited, was_awaited; /* an action waits for an attempt; or has had one */
};

struct plan_candidate {
	struct urgency urgency;
	enum escalation_mode mode;
	int64_t min_duration_ms; /* cool-downs scale with it */
	struct escalation *escalation;
	bool has_looks_instead; /* it gets a window only if it cannot wait for them */
};

/* The state that all incidents share. Start from { 0 }. */
struct schedule {
	struct escalation *sampling; /* whose attempt is under way, or NULL */
	int64_t began_ms, end_ms;
	bool is_last_chance;
	int64_t preempted_ms; /* spent on attempts that had to give way to it */
	int64_t rest_until_ms;
};

/* The index of the candidate to sample now, or -1. One that is chosen while an attempt is under way preempts
 * that. `duration_ms` is escalation.duration. */
int plan_choose(const struct schedule *schedule, const struct plan_candidate *candidates, int count,
                int64_t duration_ms, int64_t now_ms);
/* Whether a kill or an action leaves it no time for looks. */
bool plan_cannot_wait(const struct plan_candidate *candidate, int64_t duration_ms);
/* Records the start, and returns how long to sample. An attempt that it preempts does not count. */
int64_t plan_start(struct schedule *schedule, const struct plan_candidate *candidate, int64_t duration_ms,
                   int64_t now_ms);
/* Whether the attempt under way has to end now, because the kill has come nearer than it was at the start.
 * The next chance to ask comes after `interval_ms`. */
bool plan_is_out_of_time(const struct schedule *schedule, struct urgency urgency, int64_t interval_ms,
                         int64_t now_ms);
/* The attempt under way goes on reading the heap after its window. */
void plan_extend(struct schedule *schedule, int64_t left_ms, int64_t now_ms);
/* A look has found the holder. With probes, a window is now due to get the stack; without, none is needed. */
void plan_note_holder(struct escalation *escalation, enum escalation_mode mode);
void plan_finish(struct schedule *schedule, enum attempt attempt, int64_t min_duration_ms, int64_t now_ms);
/* Counts an attempt and sets the time of the next. For one that the last run of the agent made. */
void plan_record(struct escalation *escalation, enum attempt attempt, int64_t min_duration_ms,
                 int64_t now_ms);
