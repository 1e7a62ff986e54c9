/* Chooses the objects whose holders are sought: all of a small heap, and else some thousands, each with a
 * chance in proportion to its size. The same object is chosen in every search. */
#pragma once

#include "samplers/graph/graph.h"

struct seeding {
	struct graph *graph;
	const struct spans *initial_heap;
	const struct heaps_walk *walk;
	const struct spans *wanted; /* objects that are to be seeds in any case, by their start */
	size_t next_wanted;
	struct stratum {
		uint64_t resolution_bytes; /* one seed for about this many bytes; 0 while all are taken */
		size_t count, most;
	} strata[2];             /* within the initial heap, and outside it */
	struct stratum *stratum; /* of the last object */
	struct interest interest;
	bool is_small; /* so far there are few enough to take all */
};

/* It fills the filter, which must be empty. */
void seeding_start(struct seeding *seeding, struct graph *graph, struct heaps_walk *walk,
                   const struct spans *initial_heap, const struct spans *wanted,
                   struct address_filter *filter);
/* An object_visitor. */
void seeding_visit(void *context, const struct heap_object *object);
void seeding_finish(struct seeding *seeding);

static inline bool seeding_took_all(const struct seeding *seeding)
{
	return !seeding->strata[0].resolution_bytes && !seeding->strata[1].resolution_bytes;
}
