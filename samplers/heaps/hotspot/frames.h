/* The frames of a thread that waits. */
#pragma once

#include "samplers/heaps/hotspot/heap.h"

/* "Shop.serve", whose frame has that slot; or NULL. The caller frees it. */
char *hotspot_method_of_slot(struct hotspot_heap *heap, const struct frame_slot *slot);
