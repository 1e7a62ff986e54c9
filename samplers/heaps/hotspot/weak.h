/* What weak references hold. The value of a WeakHashMap or of a ThreadLocalMap goes when its key does, so it
 * is held only while the key is, or if it leads back to the key. */
#pragma once

#include "samplers/heaps/hotspot/values.h"

/* Whether a few strong references lead from the one to the other. */
bool hotspot_leads_to(struct hotspot_heap *heap, uint64_t from, uint64_t to);
void hotspot_emit_weak_entries(struct hotspot_heap *heap, struct hotspot_object map, uint16_t role);
