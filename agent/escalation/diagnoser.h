/* Runs the sampler, for one incident at a time. There are two kinds of run: a look reads the heap once
 * (looks.h), and a window samples for escalation.duration (plan.h). They are steps 2 and 3 of "Escalation" in
 * docs/incidents.md. */
#pragma once

#include "agent/escalation/budget.h"
#include "agent/tracking/tracker.h"

/* Start from { 0 }. */
struct diagnoser {
	struct schedule schedule;
	struct helper *helper;
	struct tracked_incident *incident;
	bool is_look;
	bool forces_gc;
	int64_t began_ms, min_duration_ms;
	struct cpu_budget budget;
};

/* Call after each sample. */
void diagnoser_consider(struct diagnoser *diagnoser, struct tracker *tracker);
/* Whether an action has nothing to gain from waiting for the sampler. */
bool diagnoser_is_done_with(const struct tracked_incident *incident);
/* Has the incident sampled next. With `is_late`, a sampler that already works on it finishes early. */
void diagnoser_await(struct diagnoser *diagnoser, struct tracked_incident *incident, bool is_late);
/* The descriptor to poll, or -1. */
int diagnoser_fd(const struct diagnoser *diagnoser);
/* Call when it is readable. */
void diagnoser_read(struct diagnoser *diagnoser, struct tracker *tracker);
/* Ends the sampler, if one runs. */
void diagnoser_stop(struct diagnoser *diagnoser);
