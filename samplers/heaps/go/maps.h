/* The entries of a Go map. */
#pragma once

#include "samplers/heaps/go/heap.h"

/* `type` may be NULL. */
void go_emit_map(struct go_heap *heap, uint64_t address, struct go_type *type);
