/* What the sampler's runs leave with an incident: its diagnosis, and the history from which the next goes on.
 */
#pragma once

#include "agent/tracking/state.h"
#include "lib/store/directory.h"

/* Keeps the diagnosis unless the incident has one that says more. `is_sample` is false for a look. Returns
 * whether it says more than any before. */
bool results_take(struct tracked_incident *incident, const struct diagnosis *diagnosis, const char *history,
                  bool is_sample, int64_t now_ms);
/* Takes the result of `memfloor sample`, as the JSON of its order. */
void results_take_manual(struct tracker *tracker, const char *text);

void results_load(struct incidents *incidents, const struct store *store);
/* Adds the histories that have changed, each if it fits its share of `max_bytes`. */
void results_save(struct incidents *incidents, struct buffer *rows, int64_t max_bytes, bool everything);
