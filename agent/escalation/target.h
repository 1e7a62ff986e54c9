/* Which process of an incident is sampled. Counts can be compared only within one, so the choice stays. */
#pragma once

#include "agent/tracking/state.h"

/* Sets `sampled`, to NULL if none will do at present. */
void target_update(const struct tracker *tracker, struct tracked_incident *incident);
/* What paces the looks: min_duration, or the life of a worker if that is shorter. */
int64_t target_pace_ms(const struct tracked_incident *incident);
