/* Of the references to an object, the one that says most about it is kept for the length of a trace. */
#pragma once

#include "samplers/heaps/go/heap.h"

/* Makes a reference point to the start of its object, or to nothing, and keeps its view. */
void go_resolve(struct go_heap *heap, struct managed_reference *reference);
struct go_view go_view_of(const struct go_heap *heap, uint64_t address);
