/* Which process of an incident is sampled. Object counts can be compared only within one process, so the
 * choice is kept for as long as possible. */
#pragma once

#include "agent/tracking/state.h"

/* Sets `sampled`, to NULL if none will do at present. */
void target_update(const struct tracker *tracker, struct tracked_incident *incident);
/* The unit in which looks are scheduled: min_duration, or the lifetime of a worker if that is shorter. */
int64_t target_time_scale_ms(const struct tracked_incident *incident);
