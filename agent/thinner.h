/* Thins segments in a thread of its own, so that no sample waits for it. */
#pragma once

#include "lib/store/inventory.h"

struct thinner;

/* NULL if there can be no thread. */
struct thinner *thinner_start(const struct store *store, const struct thinning_order *order);
bool thinner_is_done(const struct thinner *thinner);
/* Cancels it unless it is done, and frees it. Returns what thinning_run() gave. */
int thinner_finish(struct thinner *thinner, struct segment_range *made, struct error *err);
