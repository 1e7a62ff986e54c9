#include "samplers/graph/heads.h"

#include "lib/base/alloc.h"
#include "lib/base/text.h"
#include "samplers/graph/type_names.h"

/* One stale pointer can put a long chain behind an unrelated block, so there must be several heads. */
enum { MIN_HEADS = 4 };
static const double MIN_SHARE = 0.8;

/* Which member of a cycle stands for it. The nodes of a std::list or a std::map form one with their owner. */
enum rank { RANK_SHARED, RANK_TYPED, RANK_UNTYPED, RANKS };

struct tallies {
	struct head_tally {
		const char *type;
		double bytes;
		size_t heads;
	} * items;
	size_t count, capacity;
};

static enum rank rank_of(const struct node *node)
{
	if (!node->type)
		return RANK_UNTYPED;
	return type_is_control_block(node->type) ? RANK_SHARED : RANK_TYPED;
}

/* Leaves in the queue the lost nodes that `first` reaches and that were not yet taken. */
static void take_reached(const struct graph *graph, uint32_t first, bool *is_taken, struct node_queue *queue)
{
	queue->count = queue->next = 0;
	if (is_taken[first] || graph->nodes.items[first].state != REACH_LOST)
		return;
	is_taken[first] = true;
	for (*ARRAY_PUSH(queue) = first; queue->next < queue->count;) {
		uint32_t from = queue->items[queue->next++];
		FOR_EDGES(edge, graph, from) {
			if (is_taken[edge->to] || graph->nodes.items[edge->to].state != REACH_LOST)
				continue;
			is_taken[edge->to] = true;
			*ARRAY_PUSH(queue) = edge->to;
		}
	}
}

/* Together these reach every lost node, and none reaches a later one. */
static struct node_queue find_candidates(const struct graph *graph)
{
	SCOPED bool *is_taken = xcalloc(graph->nodes.count + 1, sizeof *is_taken);
	struct node_queue candidates = { 0 }, reached = { 0 };
	for (enum rank rank = 0; rank < RANKS; rank++) {
		for (uint32_t i = 0; i < graph->nodes.count; i++) {
			if (rank_of(&graph->nodes.items[i]) != rank)
				continue;
			take_reached(graph, i, is_taken, &reached);
			if (reached.count)
				*ARRAY_PUSH(&candidates) = i;
		}
	}
	free(reached.items);
	return candidates;
}

static void add_head(struct tallies *tallies, const char *type, double bytes)
{
	size_t i = 0;
	while (i < tallies->count && !text_equal(tallies->items[i].type, type))
		i++;
	if (i == tallies->count)
		*ARRAY_PUSH(tallies) = (struct head_tally){ type };
	tallies->items[i].bytes += bytes;
	tallies->items[i].heads++;
}

const char *heads_common_type(struct heap_snapshot *snapshot, uint64_t key)
{
	const struct graph *graph = &snapshot->search.graph;
	SCOPED bool *is_taken = xcalloc(graph->nodes.count + 1, sizeof *is_taken);
	struct node_queue candidates = find_candidates(graph), reached = { 0 };
	struct tallies tallies = { 0 };
	double all_bytes = 0;
	/* From the last back, a candidate that is not yet taken has nothing above it but its own cycle. */
	for (size_t i = candidates.count; i-- > 0;) {
		const char *type = graph->nodes.items[candidates.items[i]].type;
		double bytes = 0;
		take_reached(graph, candidates.items[i], is_taken, &reached);
		for (const uint32_t *at = reached.items; at != reached.items + reached.count; at++)
			if (graph->nodes.items[*at].is_seed && heap_snapshot_holds(snapshot, key, *at))
				bytes += seed_tally(&graph->nodes.items[*at]).bytes;
		all_bytes += bytes;
		if (type && bytes > 0)
			add_head(&tallies, type, bytes);
	}
	const char *common = NULL;
	for (size_t i = 0; i < tallies.count; i++)
		if (tallies.items[i].heads >= MIN_HEADS && tallies.items[i].bytes >= MIN_SHARE * all_bytes)
			common = tallies.items[i].type;
	free(tallies.items);
	free(candidates.items);
	free(reached.items);
	return common;
}
