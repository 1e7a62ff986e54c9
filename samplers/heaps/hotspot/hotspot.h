#pragma once

#include "samplers/heaps/hotspot/heap.h"

/* Its state starts with a hotspot_heap. The first trace reads the layout, unless one has been set there. */
extern const struct heap_walker hotspot_walker;
