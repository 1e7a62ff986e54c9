/* Go's maps: the buckets of old, and Swiss tables. */
#pragma once

#include "samplers/heaps/go/heap.h"

enum { GO_MAP_POINTER = 16, GO_MAP_BYTES = 48 }; /* in the header of either kind */

/* These two are for memory of no known type. `mask` has the block's pointers. */
bool go_is_map(struct go_heap *heap, const struct go_block *block, uint64_t mask);
bool go_is_large_map(struct go_heap *heap, uint64_t address);
uint64_t go_map_bytes(struct go_heap *heap, uint64_t address);
/* `type` may be NULL. */
void go_emit_map(struct go_heap *heap, uint64_t address, struct go_type *type);
