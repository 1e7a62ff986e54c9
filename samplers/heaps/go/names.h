/* Words for Go's types and for the steps of a path. All of them come from the program's code. */
#pragma once

#include "samplers/heaps/go/heap.h"

struct managed_type go_describe(struct go_heap *heap, uint32_t id);
struct managed_name go_name_text(struct go_heap *heap, uint64_t name);
