/* The handles by which C++ holds objects are the roots. */
#pragma once

#include "samplers/heaps/v8/heap.h"

typedef void v8_handle_visitor(struct v8_heap *heap, uint64_t value, void *context);

/* Only the strong ones. */
void v8_handles_visit(struct v8_heap *heap, uint64_t handles, v8_handle_visitor *visit, void *context);
bool v8_are_handles(struct v8_heap *heap, uint64_t address);
bool v8_are_eternals(struct v8_heap *heap, uint64_t address);

void v8_emit_roots(struct v8_heap *heap);
/* The references of the object with ROLE_HANDLES, which also stands for its thread's stack. */
void v8_emit_handles(struct v8_heap *heap, uint64_t handles);
