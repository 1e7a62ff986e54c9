/* Makes one small file of several sealed segments. It has some of their samples, the floors, peaks and totals
 * of the others, and every event. docs/store.md describes it. */
#pragma once

#include "lib/store/inventory.h"

#include <stdatomic.h>

/* `made` is what it took, which ends where the agent was restarted. The file gets its name only once it is
 * whole and on the disk, and no segment is touched. -ECANCELED soon after `*is_cancelled` is set. -EFBIG if
 * even the first segment alone takes more than the order allows. */
int thinning_run(const struct store *store, const struct thinning_order *order,
                 const atomic_bool *is_cancelled, struct segment_range *made, struct error *err);
