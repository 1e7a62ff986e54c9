/* Go's arenas and spans: which block an address lies in, and which of its words are pointers. */
#pragma once

#include "samplers/heaps/go/heap.h"

/* Finds the table of arenas, and checks the layouts of spans and bitmaps against the record of a goroutine.
 */
bool go_spans_find(struct go_heap *heap, uint64_t goroutine);
bool go_block_at(struct go_heap *heap, uint64_t address, struct go_block *out);
bool go_block_is_allocated(struct go_heap *heap, const struct go_block *block);
bool go_is_in_stack(struct go_heap *heap, uint64_t address);
/* From its header, which larger blocks with pointers have since Go 1.22: its type, or that of its elements.
 */
struct go_type *go_block_type(struct go_heap *heap, const struct go_block *block);
/* The first pointer in [address, end) of the block, or `end`. Start from the block's first word, since what
 * follows its last pointer may have stale bits. */
uint64_t go_block_next_pointer(struct go_heap *heap, const struct go_block *block, uint64_t address,
                               uint64_t end);
/* A bit for each of its first 64 words that is a pointer. */
uint64_t go_block_mask(struct go_heap *heap, const struct go_block *block);
