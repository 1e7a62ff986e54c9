/* What an object of Go is, how large, and what it refers to. */
#pragma once

#include "samplers/heaps/go/heap.h"

/* Leaves the object in `heap->object`, for go_emit_references. */
bool go_inspect(struct go_heap *heap, struct managed_object *out);
void go_emit_references(struct go_heap *heap);
