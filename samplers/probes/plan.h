/* Which probes a target gets. Where a return probe could kill it, the callers are probed instead, just
 * after their calls; those places are learned from the calls that the entry probes see. */
#pragma once

#include "samplers/probes/allocators.h"
#include "samplers/probes/links.h"

struct plan {
	struct probe_list probes;
	size_t first_caller; /* the probes from here on are in callers */
	unsigned callers_seen;
};

/* Takes the functions of the sources whose bit is set. */
void plan_make(struct plan *plan, const struct modules *modules, const struct allocators *allocators,
               unsigned sources, bool return_probes_are_safe);
/* Appends probes for the callers that were seen since the last call. */
void plan_add_callers(struct plan *plan, const struct modules *modules, const struct program *program);
void plan_free(struct plan *plan);
