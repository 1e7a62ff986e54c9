#include "samplers/graph/lost.h"

#include "lib/base/alloc.h"
#include "samplers/graph/garbage.h"
#include "samplers/target/registers.h"

#include <math.h>

enum {
	MIN_NEW_STRUCTURES = 4,
	TURNOVERS_PER_MISS = 16,
	MAX_UNLISTED_FREE_BYTES = 176,
};

static bool is_unreached(const struct graph *graph, uint32_t index)
{
	return graph->nodes.items[index].state == REACH_UNREACHED;
}

/* Gives the state to an unreached node and to all unreached ones behind it, which join the queue. */
static void spread(struct graph *graph, struct node_queue *queue, uint32_t first, enum reach_state state)
{
	if (!is_unreached(graph, first))
		return;
	graph->nodes.items[first].state = state;
	for (*ARRAY_PUSH(queue) = first; queue->next < queue->count;) {
		uint32_t from = queue->items[queue->next++];
		FOR_EDGES(edge, graph, from) {
			if (!is_unreached(graph, edge->to))
				continue;
			graph->nodes.items[edge->to].state = state;
			*ARRAY_PUSH(queue) = edge->to;
		}
	}
}

/* A structure is an unreached node to which no other one points, or one of a cycle, and all that it reaches
 * first. Counts them by the size of their heads, and leaves their members unreached. */
static double count_structures(struct graph *graph, double by_class[SIZE_CLASSES])
{
	struct node *nodes = graph->nodes.items;
	struct node_queue members = { 0 };
	double count = 0;
	for (size_t i = 0; i < graph->edges.count; i++) {
		const struct edge *edge = &graph->edges.items[i];
		nodes[edge->to].is_marked |= is_unreached(graph, edge->from) && is_unreached(graph, edge->to);
	}
	for (int cycles = 0; cycles <= 1; cycles++) {
		for (uint32_t i = 0; i < graph->nodes.count; i++) {
			if (!is_unreached(graph, i) || (nodes[i].is_marked && !cycles))
				continue;
			by_class[size_class(nodes[i].bytes)]++;
			count++;
			spread(graph, &members, i, REACH_LOST);
		}
	}
	for (size_t i = 0; i < members.count; i++) {
		nodes[members.items[i]].is_marked = false;
		nodes[members.items[i]].state = REACH_UNREACHED;
	}
	free(members.items);
	return count;
}

static bool is_unproven(const struct graph *graph, const struct node *node, bool knows_free_blocks)
{
	return (node->searches < SEARCHES_TO_BE_LOST && !node->is_changing) ||
	       node->has_unrecorded_referrers || node->is_contested || node_is_inferred(graph, node) ||
	       (!knows_free_blocks && node->bytes <= MAX_UNLISTED_FREE_BYTES);
}

static void spare_unproven(struct graph *graph, struct node_queue *queue, bool knows_free_blocks)
{
	for (uint32_t i = 0; i < graph->nodes.count; i++)
		if (is_unproven(graph, &graph->nodes.items[i], knows_free_blocks))
			spread(graph, queue, i, REACH_OPEN);
	for (size_t i = 0; i < graph->edges.count; i++)
		if (graph->nodes.items[graph->edges.items[i].from].is_thread_cache)
			spread(graph, queue, graph->edges.items[i].to, REACH_OPEN);
	/* The process can only change what it has a pointer to. */
	for (uint32_t i = 0; i < graph->nodes.count; i++)
		if (graph->nodes.items[i].is_changing)
			spread(graph, queue, i, REACH_HIDDEN);
}

/* A pointer below the stack pointer may be a copy of a live register, or one that the program has dropped. If
 * more blocks of its size are unreached than all registers could hold, it is taken to be dropped. */
static void spare_recently_seen(struct graph *graph, struct node_queue *queue, double registers)
{
	double by_class[SIZE_CLASSES] = { 0 };
	count_structures(graph, by_class);
	for (size_t i = 0; i < graph->roots.count; i++) {
		const struct graph_root *root = &graph->roots.items[i];
		if (root->root.kind == ROOT_DEAD_STACK &&
		    by_class[size_class(graph->nodes.items[root->node].bytes)] <= registers)
			spread(graph, queue, root->node, REACH_UNSURE);
	}
}

/* Whether there are more structures than at first, by more than new threads could hold in registers. */
static bool pile_up(double structures, int threads, const struct census *earlier)
{
	if (!earlier)
		return false;
	double new_registers = fmax(threads - census_bytes(earlier, KEY_THREADS), 0) * CALLEE_SAVED_REGISTERS;
	return structures >= census_bytes(earlier, KEY_UNREACHED_STRUCTURES) +
	                             fmax(MIN_NEW_STRUCTURES, threads) + new_registers;
}

/* In a heap that turns over during the search, some blocks are missed by every pass: each time they had just
 * changed hands, and they look as before. */
static double missed_by_chance(const struct graph *graph)
{
	double freed = 0;
	for (uint32_t i = 0; i < graph->nodes.count; i++)
		freed += graph->nodes.items[i].state == REACH_GONE;
	return freed ? freed * freed / (double)graph->nodes.count / TURNOVERS_PER_MISS : 0;
}

double lost_judge(struct graph *graph, int threads, bool knows_free_blocks, const struct census *earlier)
{
	struct node_queue queue = { 0 };
	double registers = (double)threads * CALLEE_SAVED_REGISTERS, by_class[SIZE_CLASSES] = { 0 };
	garbage_mark(graph);
	spare_unproven(graph, &queue, knows_free_blocks);
	double still = count_structures(graph, by_class);
	spare_recently_seen(graph, &queue, registers);
	double structures = count_structures(graph, by_class) - missed_by_chance(graph);
	bool are_lost = structures > registers || pile_up(structures, threads, earlier);
	for (uint32_t i = 0; i < graph->nodes.count; i++)
		spread(graph, &queue, i, are_lost ? REACH_LOST : REACH_UNSURE);
	free(queue.items);
	return still;
}
