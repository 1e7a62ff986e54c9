#include "samplers/graph/seeds.h"

#include "lib/base/alloc.h"
#include "lib/base/units.h"
#include "samplers/graph/count.h"

#include <math.h>
#include <sys/param.h>

#define SMALL_HEAP_BYTES (32 * (uint64_t)MIB)
enum {
	SMALL_HEAP_SEEDS = 48000,
	FEWEST_SEEDS = 6000,
	MOST_SEEDS = 24000,
	BYTES_PER_SEED = 32 << 10,
	FIRST_RESOLUTION_BYTES = 64,
};

static size_t seeds_for(uint64_t bytes)
{
	return MIN(MAX(bytes / BYTES_PER_SEED, FEWEST_SEEDS), MOST_SEEDS);
}

void seeding_start(struct seeding *seeding, struct graph *graph, struct heaps_walk *walk,
                   const struct spans *initial_heap, const struct spans *wanted,
                   struct address_filter *filter)
{
	uint64_t all_bytes = heaps_bytes(graph->heaps, true), old_bytes = 0;
	for (size_t i = 0; i < initial_heap->count; i++)
		old_bytes += initial_heap->items[i].end - initial_heap->items[i].start;
	/* The initial spans may include the gaps between heaps. */
	old_bytes = MIN(old_bytes, all_bytes);
	*seeding = (struct seeding){ graph,
		                     initial_heap,
		                     walk,
		                     wanted,
		                     .interest = { filter },
		                     .is_small = all_bytes <= SMALL_HEAP_BYTES,
		                     .strata = { { .most = seeds_for(old_bytes) },
		                                 { .most = seeds_for(all_bytes - old_bytes) } } };
	for (size_t i = 0; i < wanted->count; i++)
		filter_add(filter, wanted->items[i].start, 1);
	walk->cursor.interest = &seeding->interest;
}

static struct stratum *stratum_of(struct seeding *seeding, uint64_t address)
{
	return &seeding->strata[!spans_find(seeding->initial_heap, address)];
}

static bool is_drawn(struct seeding *seeding, const struct node *node)
{
	return object_is_drawn(stratum_of(seeding, node->address)->resolution_bytes, node->address,
	                       node->bytes);
}

/* Halves the density of the sample. A marked node is one that is wanted in any case. */
static void coarsen(struct seeding *seeding, struct stratum *stratum)
{
	struct graph *graph = seeding->graph;
	size_t kept = 0;
	stratum->resolution_bytes = MAX(2 * stratum->resolution_bytes, FIRST_RESOLUTION_BYTES);
	stratum->count = 0;
	for (size_t i = 0; i < graph->nodes.count; i++) {
		const struct node *node = &graph->nodes.items[i];
		bool drawn = is_drawn(seeding, node);
		stratum->count += drawn && stratum_of(seeding, node->address) == stratum;
		if (drawn || node->is_marked)
			graph->nodes.items[kept++] = *node;
	}
	graph->nodes.count = kept;
	graph->index.count = 0;
}

static bool is_wanted(struct seeding *seeding, uint64_t address)
{
	const struct spans *wanted = seeding->wanted;
	while (seeding->next_wanted < wanted->count && wanted->items[seeding->next_wanted].start < address)
		seeding->next_wanted++;
	return seeding->next_wanted < wanted->count && wanted->items[seeding->next_wanted].start == address;
}

/* Objects come by address, so this is needed only at the border between the strata. */
static void enter_stratum(struct seeding *seeding, uint64_t address)
{
	const struct spans *old = seeding->initial_heap;
	size_t next = spans_after(old, address);
	seeding->stratum = stratum_of(seeding, address);
	seeding->interest.resolution_bytes = seeding->stratum->resolution_bytes;
	seeding->interest.until = next == old->count                    ? UINT64_MAX
	                          : seeding->stratum == seeding->strata ? old->items[next].end
	                                                                : old->items[next].start;
}

void seeding_visit(void *context, const struct heap_object *object)
{
	struct seeding *seeding = context;
	struct graph *graph = seeding->graph;
	bool wanted = is_wanted(seeding, object->address);
	if (object->address >= seeding->interest.until)
		enter_stratum(seeding, object->address);
	struct stratum *stratum = seeding->stratum;
	bool drawn = object_is_drawn(stratum->resolution_bytes, object->address, object->bytes);
	uint32_t index = drawn || wanted ? graph_add(graph, seeding->walk->cursor.span, object) : NO_NODE;
	if (index == NO_NODE)
		return;
	graph->nodes.items[index].is_marked = wanted;
	stratum->count += drawn;
	seeding->is_small &= seeding->strata[0].count + seeding->strata[1].count <= SMALL_HEAP_SEEDS;
	for (size_t i = 0; i < ARRAY_SIZE(seeding->strata) && !seeding->is_small; i++)
		while (seeding->strata[i].count > seeding->strata[i].most)
			coarsen(seeding, &seeding->strata[i]);
	seeding->interest.resolution_bytes = stratum->resolution_bytes;
}

void seeding_finish(struct seeding *seeding)
{
	struct graph *graph = seeding->graph;
	for (struct node *node = graph->nodes.items; node != graph->nodes.items + graph->nodes.count;
	     node++) {
		double resolution_bytes = (double)stratum_of(seeding, node->address)->resolution_bytes;
		node->is_seed = true;
		node->is_marked = false;
		node->weight =
			is_drawn(seeding, node) ? (float)fmax(resolution_bytes / (double)node->bytes, 1) : 0;
		node->backed_bytes = (float)object_backed_bytes(
			graph->heaps->target.process, &(struct heap_object){ node->address, node->bytes });
	}
	graph_sort(graph);
}
