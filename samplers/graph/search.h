/* Finds the roots that hold a sample of the objects, without keeping the whole pointer graph. Each round is a
 * pass over the heaps and the roots that records only the pointers to the nodes that are sought. The objects
 * with those pointers are sought in the next round, and so on up to a root. It works in short slices. */
#pragma once

#include "samplers/graph/descent.h"
#include "samplers/graph/seeds.h"

enum search_phase {
	SEARCH_PREPARING,
	SEARCH_SEEDING,
	SEARCH_HEAPS,
	SEARCH_ROOTS,
	SEARCH_CLIMBING,
	SEARCH_PAUSED,
	SEARCH_DONE
};

struct search {
	struct heaps heaps;
	struct graph graph;
	enum search_phase phase;
	unsigned round;
	struct spans initial_heap, wanted;
	struct seeding seeding;
	struct heaps_walk walk;
	struct root_scan *root_scan;
	struct roots roots; /* of this round */
	struct links links;
	struct page_cache cache;
	struct address_filter *filter;
	struct interest interest;
	double tolerated_bytes; /* of seeds that may be left without a holder, to save passes */
	bool was_descent_cut;   /* it ran out of reads */
	bool knows_free_blocks; /* in some pass, the walkers could tell all free blocks from objects */
	double skipped_share;   /* of the heaps, in the last pass */
	/* Whether a root may hold objects of a conservative heap. */
	bool (*trusts_root)(void *context, const struct root *root);
	void *context;
	/* The object that is being visited. */
	const struct heap_object *object;
	uint32_t object_node;
};

/* It takes over `wanted`: objects that become seeds whether or not they are sampled. The caller then sets
 * `trusts_root`, and may set `tolerated_bytes`. */
void search_start(struct search *search, struct heap_target target, const struct spans *initial_heap,
                  struct spans wanted);
/* Does a slice. In SEARCH_PAUSED the caller should first read the layout again. */
void search_step(struct search *search);
/* From 0 to 1, by the passes that it will probably take. */
double search_progress(const struct search *search);
void search_free(struct search *search);
