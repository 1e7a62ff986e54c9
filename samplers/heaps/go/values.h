/* The references in a value: by its type, or else by its pointers and the words beside them. */
#pragma once

#include "samplers/heaps/go/heap.h"

/* Adds the offset of each field to the name in `heap->next`. All elements of an array have one name. */
void go_emit_value(struct go_heap *heap, struct go_type *type, uint64_t address);
/* Of an interface without methods. */
void go_emit_any(struct go_heap *heap, uint64_t address);
void go_emit_slice(struct go_heap *heap, const struct go_type *type, struct go_slice slice);

/* The start of a list.Element, and so of a list.List. */
struct go_element {
	uint64_t next, previous, list;
};

bool go_is_list(struct go_heap *heap, uint64_t address);

/* Where a pointer of no known type lies. */
struct go_source {
	struct go_range bounds; /* of the words that may belong with it */
	bool is_array;          /* so it has no list or map within it */
	bool is_conservative;
};

/* Gives the address of the next word that is left to look at. */
uint64_t go_emit_untyped(struct go_heap *heap, const struct go_source *source, uint64_t address);
