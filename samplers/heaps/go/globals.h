/* The variables of a Go program's packages, and the objects that its linker has laid out among them. */
#pragma once

#include "samplers/heaps/go/heap.h"

/* Finds the runtime's masks of their pointers. */
bool go_globals_find(struct go_heap *heap);
void go_emit_globals(struct go_heap *heap);
/* Such as what `var shop = &Shop{}` points to. It has no symbol. */
bool go_is_static_object(struct go_heap *heap, uint64_t address);
/* Of one whose type is not known. */
void go_emit_static_object(struct go_heap *heap, uint64_t address);
/* Adds one for a new key. The address holds until the next call. */
struct go_variable *go_variable_at(struct go_heap *heap, uint64_t key, uint32_t *index);
