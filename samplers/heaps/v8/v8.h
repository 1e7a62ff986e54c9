#pragma once

#include "samplers/heaps/v8/heap.h"

/* Its state starts with a v8_heap. The first trace reads the layout, unless one has been set there. */
extern const struct heap_walker v8_walker;
