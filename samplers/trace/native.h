/* An extension's objects may be small and own much native memory, as the nodes of a parsed document do. A
 * trace then shows only that a collection gains entries. Following the pointers of a few gives the size of
 * each. */
#pragma once

#include "samplers/heaps/heaps.h"
#include "samplers/trace/growing.h"

/* If `found` does not explain the process's growth, adds the collections whose native memory does. */
void growing_add_native(struct growing_places *found, const struct places *places, const struct heaps *heaps,
                        double known_bytes_per_second);
