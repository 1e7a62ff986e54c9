/* The references of one object, with the entries of a large collection thinned to a sample. Entries are
 * chosen by position, so two traces take the same ones if the collection has only grown. */
#pragma once

#include "samplers/heaps/objects.h"

struct references {
	struct managed_reference *items;
	size_t count, capacity;
	uint32_t entries;   /* that the object has */
	unsigned shift;     /* one of each 2^shift is kept */
	uint32_t path_hash; /* varies the choice from one collection to the next */
	bool is_sample;     /* the walker has left entries out */
	bool is_resolved;
};

/* Reads them, and thins only a collection that is too large to hold. */
void references_gather(struct references *references, const struct object_model *model, void *heap,
                       const struct managed_object *object, uint32_t path_hash);
/* Must be called before they are followed. It is expensive, so thin them first where possible. */
void references_resolve(struct references *references, const struct object_model *model, void *heap);
/* Leaves about `most` entries at most. */
void references_thin(struct references *references, size_t most);
/* Whether the entry is in the sample. The one before each such entry is kept too, to claim what neighbours
 * share, such as a buffer. */
bool references_is_chosen(const struct references *references, uint32_t entry);
/* How many are chosen. */
size_t references_taken(const struct references *references);
