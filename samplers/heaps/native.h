/* What the walkers of malloc's heaps share. Their blocks have no types, and are scanned conservatively. */
#pragma once

#include "samplers/heaps/walker.h"

/* Any word may be a pointer. */
void native_references(const struct heap_object *object, const struct address_filter *filter,
                       struct window *scratch, reference_visitor *visit, void *context);
/* That of a C++ class with virtual functions. */
const char *native_type_name(const struct heap_target *target, const struct heap_object *object);
/* Where blocks have no header, a pointer past the end of one points to its neighbour. If the words around
 * this one look like the bounds of a std::vector, a std::deque or a FILE, gives that buffer's size, and else
 * 0. */
uint64_t native_buffer_before(const uint64_t *words, size_t count, size_t index);
