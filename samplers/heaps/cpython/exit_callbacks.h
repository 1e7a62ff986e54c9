/* The callbacks of atexit. Up to 3.13 they are in a C array, and since 3.14 in a list. */
#pragma once

#include "samplers/heaps/cpython/heap.h"

bool exit_callbacks_are_list(struct python *python, uint64_t list);

/* Whether the array's pointer, count and capacity lie at that address. The next two take it too. */
bool exit_callbacks_lie_at(struct python *python, uint64_t address);
uint64_t exit_callbacks_bytes(const struct python *python, uint64_t address);
void exit_callbacks_entries(struct sink *sink, uint64_t address);
