#include "samplers/graph/sharing.h"

#include "lib/base/alloc.h"

struct sharing_search {
	struct heap_snapshot *snapshot;
	const struct holder *holder;
	bool *is_member;          /* for each node, whether the holder's family holds it */
	struct node_queue shared; /* the members that a rival reaches; they are marked */
	struct sharing found;
	double main_rival_bytes;
};

static bool is_unshared_member(const struct sharing_search *search, uint32_t index)
{
	return search->is_member[index] && !search->snapshot->search.graph.nodes.items[index].is_marked;
}

static void add_shared(struct sharing_search *search, uint32_t index)
{
	search->snapshot->search.graph.nodes.items[index].is_marked = true;
	*ARRAY_PUSH(&search->shared) = index;
}

/* Counts the members that it reaches from `first`, except those that were counted before. */
static void add_rival(struct sharing_search *search, struct holder rival, uint32_t first)
{
	const struct graph *graph = &search->snapshot->search.graph;
	double bytes = 0;
	if (rival.family_key == search->holder->family_key || rival.kind > search->holder->kind)
		return;
	for (add_shared(search, first); search->shared.next < search->shared.count;) {
		uint32_t from = search->shared.items[search->shared.next++];
		bytes += seed_tally(&graph->nodes.items[from]).bytes;
		FOR_EDGES(edge, graph, from)
			if (is_unshared_member(search, edge->to))
				add_shared(search, edge->to);
	}
	search->found.bytes += bytes;
	if (bytes > search->main_rival_bytes) {
		search->main_rival_bytes = bytes;
		search->found.main_rival = rival;
	}
}

/* The target may have been freed and reused since the pointer was seen, as a cache's entries often are. */
static bool is_current(struct search *search, const struct edge *edge)
{
	const struct graph *graph = &search->graph;
	const struct node *from = &graph->nodes.items[edge->from], *to = &graph->nodes.items[edge->to];
	uint64_t word;
	if (from->state != REACH_HELD || from->is_thread_cache || to->is_changing ||
	    edge_may_be_stale(graph, edge))
		return false;
	if (edge->is_shortcut || !from->is_table ||
	    !page_cache_read(&search->cache, from->address + edge->offset, &word, sizeof word))
		return true;
	return (word & ADDRESS_MASK) - to->address < to->bytes;
}

struct sharing sharing_find(struct heap_snapshot *snapshot, const struct holder *holder)
{
	struct graph *graph = &snapshot->search.graph;
	SCOPED bool *is_member = xcalloc(graph->nodes.count + 1, sizeof *is_member);
	struct sharing_search search = { snapshot, holder, is_member };
	for (uint32_t i = 0; i < graph->nodes.count; i++)
		is_member[i] = graph->nodes.items[i].state == REACH_HELD &&
		               heap_snapshot_holder(snapshot, i).family_key == holder->family_key;
	for (size_t i = 0; i < graph->roots.count; i++) {
		const struct graph_root *root = &graph->roots.items[i];
		if (is_unshared_member(&search, root->node) && !root->has_moved)
			add_rival(&search, holder_of(&snapshot->names, &root->root), root->node);
	}
	for (size_t i = 0; i < graph->edges.count; i++) {
		const struct edge *edge = &graph->edges.items[i];
		if (is_unshared_member(&search, edge->to) && !is_member[edge->from] &&
		    is_current(&snapshot->search, edge))
			add_rival(&search, heap_snapshot_holder(snapshot, edge->from), edge->to);
	}
	for (size_t i = 0; i < search.shared.count; i++)
		graph->nodes.items[search.shared.items[i]].is_marked = false;
	free(search.shared.items);
	return search.found;
}
