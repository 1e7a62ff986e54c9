/* Objects as the trace sees them. Sets of roots pass for collections. */
#pragma once

#include "samplers/heaps/hotspot/heap.h"

void hotspot_emit_roots(struct hotspot_heap *heap);
bool hotspot_inspect(struct hotspot_heap *heap, struct managed_object *out);
void hotspot_emit_references(struct hotspot_heap *heap, const struct managed_object *asked);
