/* Step 1 of escalation: periodically reads the limits and mappings of each suspect, in a worker thread, and
 * leaves the results on its watch. */
#pragma once

#include "agent/tracking/state.h"

struct inspector *inspector_new(void);
void inspector_free(struct inspector *inspector);

/* Takes the rounds that have finished. */
void inspector_collect(struct tracker *tracker);
/* Starts the rounds that are due. */
void inspector_dispatch(struct tracker *tracker);
/* Call before a watch is freed. */
void inspector_forget(struct inspector *inspector, struct watch *watch);

/* How many subjects get their rounds less often, because more urgent ones go first. */
size_t inspector_count_slowed(const struct inspector *inspector);
