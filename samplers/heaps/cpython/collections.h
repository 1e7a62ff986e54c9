/* The types that keep their content in a table or a buffer of their own. */
#pragma once

#include "samplers/heaps/cpython/heap.h"

/* Of what lies outside the object's own block. */
uint64_t collection_bytes(struct python *python, const struct python_class *class, uint64_t object);
void collection_entries(struct sink *sink, const struct python_class *class, uint64_t object);
