/* In a process with a runtime, decides whether a finding about blocks or pages is the runtime's memory or
 * native memory, and rewords it. */
#pragma once

#include "samplers/graph/counted.h"
#include "samplers/judge/growth.h"
#include "samplers/runtimes/callers.h"

/* Restates the area and the summary of a native finding. `in_malloc` is false for pages that no block
 * accounts for. */
void ownership_assign(const struct managed_runtime *runtime, struct finding *finding, enum caller caller,
                      bool in_malloc);
/* The same for blocks that are known to be none of the runtime's objects, and to have no such owner. */
void ownership_assign_untyped(const struct managed_runtime *runtime, struct finding *finding,
                              enum caller caller, bool saw_all_objects);
/* The same for blocks that are the runtime's objects, or belong to them. */
void ownership_assign_objects(struct finding *finding, const struct object_growth *objects,
                              enum caller caller);
/* Makes one finding of those that differ only in the runtime's internals, and leaves only a remark of those
 * that are too slight to tell from its warm-up. */
void ownership_merge(const struct managed_runtime *runtime, struct finding_list *findings,
                     struct memory_growth *growth, double duration_s);
