/* The entries of the JDK's collections and of arrays. Of a large one, only a sample is read. */
#pragma once

#include "samplers/heaps/hotspot/values.h"

struct entry_walk {
	uint64_t count;  /* that the collection has */
	uint64_t wanted; /* about so many are visited */
	/* `entry` is the same in every trace for one place of a sampled collection. */
	void (*visit)(struct hotspot_heap *heap, void *context, uint64_t id, uint32_t entry);
	void *context;
	bool is_search;
};

/* How many entries a collection has. An array's are its elements that are not null. */
uint64_t hotspot_count_entries(struct hotspot_heap *heap, struct hotspot_object object);
/* What its table and its nodes take. */
uint64_t hotspot_structure_bytes(struct hotspot_heap *heap, struct hotspot_object object, uint64_t count);
/* Visits a collection's nodes, or an array's elements. */
void hotspot_visit_entries(struct hotspot_heap *heap, struct hotspot_object object,
                           const struct entry_walk *walk);
/* As in a table that was met while it was rehashed. What was found is then a sample. */
bool hotspot_found_too_few(uint64_t found, uint64_t count);
void hotspot_emit_entries(struct hotspot_heap *heap, struct hotspot_object object, uint64_t count,
                          const struct managed_object *asked);
