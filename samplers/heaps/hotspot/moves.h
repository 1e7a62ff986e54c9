/* Reads objects while the collector moves them.
 *
 * A young object's id stands for the slot in which it was first found. Whenever fresh pages were read, the
 * count of collections is read too. If it has risen, every such slot is read again, owners first, and so
 * gives the new address. A collection that moves old objects invalidates the trace. */
#pragma once

#include "samplers/heaps/hotspot/heap.h"

/* Waits for a collection to end, and notes where the old objects are. */
int hotspot_moves_begin(struct hotspot_heap *heap, struct error *why);
/* Says why the trace cannot be trusted, if so. */
int hotspot_moves_end(struct hotspot_heap *heap, struct error *why);

/* Whether the trace has so many ids and so much work left that it can spend some on a search. */
bool hotspot_may_search(const struct hotspot_heap *heap);
/* Gives up the ids of young objects, but for the first so many. */
void hotspot_forget_ids(struct hotspot_heap *heap, size_t count);

bool hotspot_read(struct hotspot_heap *heap, uint64_t id, uint64_t offset, void *out, size_t length);
/* The id of the object that a field or an element refers to, or 0. */
uint64_t hotspot_load(struct hotspot_heap *heap, uint64_t id, uint64_t offset);
/* The same for a handle or a word of a stack. */
uint64_t hotspot_load_root(struct hotspot_heap *heap, uint64_t address);
struct hotspot_object hotspot_object(struct hotspot_heap *heap, uint64_t id);
/* That part of it is read afresh when it is next asked for. */
void hotspot_forget(struct hotspot_heap *heap, uint64_t id, uint64_t offset);
/* Whether its slot no longer led to it after a collection. */
bool hotspot_is_lost(const struct hotspot_heap *heap, uint64_t id);
/* Whether a word that may be anything points to what looks like an object. */
bool hotspot_may_be_object(struct hotspot_heap *heap, uint64_t address);
uint64_t hotspot_decode(const struct hotspot_layout *layout, uint64_t reference);
/* The length of the list that is linked through that field, or -1 if the program cut it meanwhile. */
int64_t hotspot_count_links(struct hotspot_heap *heap, uint64_t id, uint64_t offset);
