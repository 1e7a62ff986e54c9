#include "samplers/graph/counted.h"

#include "lib/base/alloc.h"
#include "lib/base/text.h"
#include "samplers/heaps/native.h"

#include <sys/param.h>

enum {
	MAX_CLIMB = 256,
	MAX_READ_BYTES = 1 << 20,
	TAG_MASK = 3,
	MAX_INTERIOR_BYTES = 32,
	BLOCK_ALIGNMENT = 16
};

struct loss {
	struct graph *graph;
	struct lost_node {
		struct counted_object object; /* its type is NULL for any other block */
		uint32_t pointers;            /* to it, from other lost nodes */
		uint32_t origin;              /* the node whose loss explains this one's, or NO_NODE */
		enum object_cause cause;      /* of an origin */
		bool has_referrer;
	} * nodes;
};

bool counted_find(const struct heaps *heaps, uint64_t pointer, struct page_cache *cache,
                  struct heap_object *block, struct counted_object *object)
{
	uint64_t start = pointer - pointer % BLOCK_ALIGNMENT,
		 words[(MAX_INTERIOR_BYTES + BLOCK_ALIGNMENT) / sizeof pointer];
	*object = (struct counted_object){ 0 };
	for (uint64_t back = 0; back <= MAX_INTERIOR_BYTES; back += BLOCK_ALIGNMENT) {
		if (!heaps_find(heaps, start - back, cache, block) ||
		    pointer - block->address >= object_usable_bytes(block))
			continue;
		if (page_cache_read(cache, block->address, words,
		                    MIN(sizeof words, object_usable_bytes(block))))
			heaps_identify(heaps,
			               &(struct heap_object){ block->address, block->bytes, block->overhead,
			                                      .words = words },
			               object);
		return !object->type || object->address == pointer;
	}
	return false;
}

uint32_t counted_owner(const struct graph *graph, uint32_t index)
{
	uint32_t table = NO_NODE;
	if (!heaps_counted(graph->heaps))
		return NO_NODE;
	for (int steps = 0; steps < MAX_CLIMB && index != NO_NODE; steps++) {
		const struct node *node = &graph->nodes.items[index];
		if (node->type == MANAGED_TABLE)
			table = index;
		else if (types_is_managed(graph->heaps->target.types, node->type))
			return index;
		index = graph_parent(graph, index);
	}
	return table;
}

static bool is_lost(const struct graph *graph, uint32_t index)
{
	return graph->nodes.items[index].state == REACH_LOST;
}

/* The edges do not say how often one block points to another. */
static void count_pointers(struct loss *loss, uint32_t from)
{
	struct graph *graph = loss->graph;
	const struct node *node = &graph->nodes.items[from];
	struct window *window = &graph->heaps->scratch;
	uint64_t address = loss->nodes[from].object.type ? loss->nodes[from].object.start : node->address,
		 end = node->address + MIN(node_usable_bytes(node), MAX_READ_BYTES);
	for (size_t count; (count = window_next_words(window, &address, end));
	     address += count * sizeof address) {
		for (const uint64_t *word = (const void *)window->bytes;
		     word < (const uint64_t *)window->bytes + count; word++) {
			uint32_t to = graph_find(graph, *word);
			if (to != NO_NODE && loss->nodes[to].object.address == (*word & ~(uint64_t)TAG_MASK))
				loss->nodes[to].pointers++;
		}
	}
}

static void read_nodes(struct loss *loss)
{
	struct graph *graph = loss->graph;
	for (uint32_t i = 0; i < graph->nodes.count; i++) {
		const struct node *node = &graph->nodes.items[i];
		struct heap_object block = node_object(node);
		loss->nodes[i].origin = NO_NODE;
		if (is_lost(graph, i) && !node->cycle_type)
			heaps_identify(graph->heaps, &block, &loss->nodes[i].object);
	}
	for (uint32_t i = 0; i < graph->nodes.count; i++) {
		if (!is_lost(graph, i))
			continue;
		if (!graph->nodes.items[i].cycle_type)
			count_pointers(loss, i);
		FOR_EDGES(edge, graph, i)
			loss->nodes[edge->to].has_referrer = true;
	}
}

static void explain_below(struct loss *loss, uint32_t origin, enum object_cause cause)
{
	struct graph *graph = loss->graph;
	struct node_queue queue = { 0 };
	loss->nodes[origin].origin = origin;
	loss->nodes[origin].cause = cause;
	for (*ARRAY_PUSH(&queue) = origin; queue.next < queue.count;) {
		uint32_t from = queue.items[queue.next++];
		FOR_EDGES(edge, graph, from) {
			if (!is_lost(graph, edge->to) || loss->nodes[edge->to].origin != NO_NODE)
				continue;
			loss->nodes[edge->to].origin = origin;
			*ARRAY_PUSH(&queue) = edge->to;
		}
	}
	free(queue.items);
}

/* Why a node is lost, and with it all that it holds. An earlier kind is the better explanation. */
enum origin_kind { GARBAGE, UNOWNED_OBJECT, UNOWNED_BLOCK, OVERCOUNTED, HIDDEN_CYCLE, CYCLE, NO_ORIGIN };

static enum origin_kind origin_kind_of(const struct loss *loss, uint32_t index)
{
	const struct lost_node *node = &loss->nodes[index];
	const struct node *in_graph = &loss->graph->nodes.items[index];
	if (in_graph->cycle_type)
		return GARBAGE;
	if (!node->object.type)
		return node->has_referrer ? NO_ORIGIN : UNOWNED_BLOCK;
	if (node->object.references > node->pointers)
		return node->has_referrer ? OVERCOUNTED : UNOWNED_OBJECT;
	/* The collector cannot break a cycle that passes through an object that it does not track. */
	FOR_EDGES(edge, loss->graph, index)
		if (is_lost(loss->graph, edge->to))
			return node->object.is_collected ? CYCLE : HIDDEN_CYCLE;
	return NO_ORIGIN;
}

static void find_origins(struct loss *loss)
{
	static const enum object_cause causes[NO_ORIGIN] = {
		[GARBAGE] = OBJECTS_CYCLES,      [UNOWNED_OBJECT] = OBJECTS_LEAKED,
		[UNOWNED_BLOCK] = OBJECTS_NONE,  [OVERCOUNTED] = OBJECTS_LEAKED,
		[HIDDEN_CYCLE] = OBJECTS_LEAKED, [CYCLE] = OBJECTS_CYCLES,
	};
	for (enum origin_kind kind = 0; kind < NO_ORIGIN; kind++)
		for (uint32_t i = 0; i < loss->graph->nodes.count; i++)
			if (is_lost(loss->graph, i) && loss->nodes[i].origin == NO_NODE &&
			    origin_kind_of(loss, i) == kind)
				explain_below(loss, i, causes[kind]);
}

static struct object_growth explanation_of(const struct loss *loss, uint32_t seed, bool with_type)
{
	uint32_t origin = loss->nodes[seed].origin;
	if (origin == NO_NODE)
		return (struct object_growth){ loss->nodes[seed].object.type ? OBJECTS_HELD : OBJECTS_NONE };
	const char *type =
		text_or(loss->graph->nodes.items[origin].cycle_type, loss->nodes[origin].object.type);
	return (struct object_growth){ loss->nodes[origin].cause, with_type ? type : NULL };
}

/* The Boyer-Moore majority vote, weighted by bytes. Gives whether the winner has a majority. */
static bool elect(const struct loss *loss, const struct node_queue *seeds, bool with_type,
                  struct object_growth *winner)
{
	double lead = 0;
	for (int is_check = 0; is_check <= 1; is_check++) {
		lead = 0;
		for (size_t i = 0; i < seeds->count; i++) {
			const struct node *node = &loss->graph->nodes.items[seeds->items[i]];
			struct object_growth one = explanation_of(loss, seeds->items[i], with_type);
			double bytes = (double)node->weight * node->backed_bytes;
			lead += one.cause == winner->cause && one.type == winner->type ? bytes : -bytes;
			if (lead < 0 && !is_check)
				*winner = one, lead = -lead;
		}
	}
	return lead > 0;
}

struct object_growth counted_explain_loss(struct graph *graph, const struct node_queue *seeds)
{
	const struct heap *heap = heaps_counted(graph->heaps);
	struct object_growth growth = { OBJECTS_NONE };
	if (!heap)
		return growth;
	struct loss loss = { graph, xcalloc(graph->nodes.count + 1, sizeof *loss.nodes) };
	read_nodes(&loss);
	find_origins(&loss);
	if (!elect(&loss, seeds, true, &growth) && !elect(&loss, seeds, false, &growth))
		growth = (struct object_growth){ OBJECTS_HELD };
	growth.has_no_collector =
		growth.cause == OBJECTS_CYCLES && heap->walker->has_no_collector(heap->state);
	free(loss.nodes);
	return growth;
}
