/* The state of the walker, and its object model. */
#pragma once

#include "samplers/heaps/cpython/blocks.h"
#include "samplers/heaps/cpython/heap.h"

struct cpython {
	struct python_heap heap;
	struct python_blocks blocks;
	int code; /* negative if this CPython cannot be read; `why` says why */
	struct error why;
};

extern const struct object_model cpython_model;

void python_heap_clear(struct python_heap *heap);
