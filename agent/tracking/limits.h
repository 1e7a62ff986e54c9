/* The limits that a subject can run into, and the time until it does. */
#pragma once

#include "agent/tracking/state.h"
#include "detectors/forecast.h"

struct subject_limit {
	enum limit_kind kind;
	const char *name;      /* the cgroup's path, or NULL; good until the next sample */
	double size, headroom; /* in the limit's own unit */
	double units_per_unit; /* how much of it one unit of the signal uses up */
	bool kills;
	bool is_shared; /* with other processes */
};

struct limit_forecast {
	struct subject_limit nearest;
	struct forecast time; /* to the nearest limit, with the highest severity of any */
};

/* Call once the leak rates of `struct owned` are summed: leaks under one limit share its headroom. */
struct limit_forecast limits_forecast(const struct tracker *tracker, const struct watch *watch,
                                      enum signal signal, const struct trend_verdict *verdict);
/* For a process that has just ended: the share of its tightest limit that it had used. */
double limits_share_used(const struct tracker *tracker, const struct watch *watch, enum signal signal);
/* Whether the heap of a process that grew at this rate was at its cap, or would have been since it was read.
 */
bool limits_heap_is_full(const struct tracker *tracker, const struct watch *watch, double bytes_per_hour);
