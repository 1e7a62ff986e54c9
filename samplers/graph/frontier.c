#include "samplers/graph/frontier.h"

#include "lib/base/alloc.h"
#include "samplers/graph/lost.h"

/* Whether no further pass would change what is believed of it. */
static bool is_settled(const struct graph *graph, const struct node *node, unsigned round)
{
	if (node->state != REACH_HELD)
		return node->state == REACH_GONE;
	/* The first holder that is found may hold it by a stale word. */
	if (node_is_inferred(graph, node))
		return round >= USUAL_ROUNDS;
	return graph->roots.items[node->root].root.kind == ROOT_GLOBAL || round + 1 >= USUAL_ROUNDS ||
	       node->searches >= SEARCHES_TO_BE_LOST;
}

/* The unsettled seeds, and all unsettled nodes that lead to them. */
static void choose_sought(struct graph *graph, unsigned round, struct node_queue *sought)
{
	struct node *nodes = graph->nodes.items;
	/* For each node, a linked list of the edges into it. They count from 1, so that 0 ends a list. */
	SCOPED uint32_t *first = xcalloc(graph->nodes.count + 1, sizeof *first);
	SCOPED uint32_t *next = xcalloc(graph->edges.count + 1, sizeof *next);
	for (uint32_t i = 0; i < graph->edges.count; i++) {
		next[i] = first[graph->edges.items[i].to];
		first[graph->edges.items[i].to] = i + 1;
	}
	for (uint32_t i = 0; i < graph->nodes.count; i++) {
		nodes[i].is_sought = nodes[i].is_seed && !is_settled(graph, &nodes[i], round);
		if (nodes[i].is_sought)
			*ARRAY_PUSH(sought) = i;
	}
	while (sought->next < sought->count)
		for (uint32_t edge = first[sought->items[sought->next++]]; edge; edge = next[edge - 1]) {
			uint32_t from = graph->edges.items[edge - 1].from;
			if (nodes[from].is_sought || is_settled(graph, &nodes[from], round))
				continue;
			nodes[from].is_sought = true;
			*ARRAY_PUSH(sought) = from;
		}
}

/* The seeds at or below a sought node that has not had all its passes yet. */
static struct pending_seeds count_pending(struct graph *graph, const struct node_queue *sought)
{
	struct node *nodes = graph->nodes.items;
	struct node_queue queue = { 0 };
	struct pending_seeds pending = { 0 };
	for (size_t i = 0; i < sought->count; i++) {
		struct node *node = &nodes[sought->items[i]];
		bool can_be_lost = !node_is_inferred(graph, node);
		node->is_marked = node->searches < (can_be_lost ? SEARCHES_TO_BE_LOST : 1);
		if (node->is_marked)
			*ARRAY_PUSH(&queue) = sought->items[i];
	}
	while (queue.next < queue.count) {
		uint32_t from = queue.items[queue.next++];
		pending.count += nodes[from].is_seed;
		pending.wanted += nodes[from].is_seed && nodes[from].weight == 0;
		pending.bytes += nodes[from].weight * nodes[from].backed_bytes;
		FOR_EDGES(edge, graph, from) {
			if (!nodes[edge->to].is_sought || nodes[edge->to].is_marked)
				continue;
			nodes[edge->to].is_marked = true;
			*ARRAY_PUSH(&queue) = edge->to;
		}
	}
	for (size_t i = 0; i < queue.count; i++)
		nodes[queue.items[i]].is_marked = false;
	free(queue.items);
	return pending;
}

struct pending_seeds frontier_choose(struct graph *graph, unsigned round)
{
	struct node_queue sought = { 0 };
	choose_sought(graph, round, &sought);
	struct pending_seeds pending = count_pending(graph, &sought);
	free(sought.items);
	return pending;
}
