/* The names that a JVM keeps of classes, fields and methods. */
#pragma once

#include "samplers/heaps/hotspot/heap.h"

enum { SYMBOL_BYTES = 256 };

struct symbol {
	char text[SYMBOL_BYTES];
};

/* Empty if it cannot be read. */
struct symbol hotspot_symbol(struct hotspot_heap *heap, uint64_t address);
struct symbol hotspot_constant(struct hotspot_heap *heap, uint64_t constants, uint64_t index);
