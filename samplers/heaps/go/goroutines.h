/* Goroutines, as roots and as what may pile up: where each waits, who started it, and what its stack holds.
 */
#pragma once

#include "samplers/heaps/go/heap.h"

/* Finds the list of them all, and gives the record of the first, or 0. */
uint64_t go_goroutines_find(struct go_heap *heap);
/* Those of a go statement that has started many are the entries of one root. */
void go_emit_goroutine_roots(struct go_heap *heap);
void go_emit_goroutines(struct go_heap *heap, uint64_t address);
struct go_type *go_statement_type(struct go_heap *heap, uint64_t address);

/* Its type has the go statement, and then the return addresses of a goroutine that waits. */
struct go_type *go_inspect_goroutine(struct go_heap *heap, uint64_t goroutine, struct managed_object *out);
void go_emit_stack(struct go_heap *heap, uint64_t goroutine, bool names_locals);
/* Gives the bytes of their records. */
uint64_t go_walk_deferred(struct go_heap *heap, uint64_t list, bool emits);
/* Whether the block is a goroutine, its place in a queue, or a processor. Each of these leads to all others.
 */
bool go_is_of_scheduler(struct go_heap *heap, const struct go_block *block);
