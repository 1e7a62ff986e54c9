/* Native memory behind small objects, and the lists from which the JDK frees it once they are collected.
 * Those lists have all such objects, reachable or not, and hold none of them. */
#pragma once

#include "samplers/heaps/hotspot/values.h"

/* What a Deflater, an Inflater or a direct buffer has not yet released. 0 for any other object. */
uint64_t hotspot_native_bytes(struct hotspot_heap *heap, struct hotspot_object object);
/* Adds the owners in a list of cleaners to the heap's. Emits the actions that keep their own objects alive.
 */
void hotspot_emit_cleaners(struct hotspot_heap *heap, struct hotspot_object holder, uint32_t offset);
