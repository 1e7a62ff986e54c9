/* Counts the objects of the heaps by size and type: all of them in a small heap, and else those on a few
 * thousand pages, so that the cost does not grow with the heap. */
#pragma once

#include "samplers/graph/census.h"
#include "samplers/heaps/heaps.h"

/* The types that the censuses of this run have met. */
struct named_types {
	struct named_type {
		uint64_t key;
		const char *name;
		unsigned size_class;
	} * items;
	size_t count, capacity;
	struct hash_table by_key;
};

/* Adds to a census, with the heaps as of their last refresh. -ENODATA if there is none to count, or too
 * little of it could be read. */
int count_objects(struct census *census, struct heaps *heaps, const struct spans *initial_heap,
                  struct named_types *types);
/* The pages that a large object has, or else all its bytes. */
uint64_t object_backed_bytes(const struct target_process *process, const struct heap_object *object);
void named_types_free(struct named_types *types);
