#include "samplers/graph/sharing.h"

#include "lib/base/alloc.h"

/* Of all that is shared. An object that is in two indexes is a much smaller part. */
static const double MIN_STRUCTURE_SHARE = 0.02;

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

static struct sharing_search search_run(struct heap_snapshot *snapshot, const struct holder *holder)
{
	struct graph *graph = &snapshot->search.graph;
	bool *is_member = xcalloc(graph->nodes.count + 1, sizeof *is_member);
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
	return search;
}

static void search_end(struct sharing_search *search)
{
	for (size_t i = 0; i < search->shared.count; i++)
		search->snapshot->search.graph.nodes.items[search->shared.items[i]].is_marked = false;
	free(search->shared.items);
	free(search->is_member);
}

struct sharing sharing_find(struct heap_snapshot *snapshot, const struct holder *holder)
{
	struct sharing_search search = search_run(snapshot, holder);
	search_end(&search);
	return search.found;
}

/* Sizes do not tell: the unused end of a short string may point to a list's member of the same size. But only
 * a link has its like at the same place in its target. */
static bool is_link(struct search *search, const struct edge *edge)
{
	const struct node *from = &search->graph.nodes.items[edge->from],
			  *to = &search->graph.nodes.items[edge->to];
	struct heap_object next;
	uint64_t pointer;
	return edge->is_shortcut ||
	       (sizes_alike(from->bytes, to->bytes) && edge->offset < node_usable_bytes(to) &&
	        page_cache_read(&search->cache, to->address + edge->offset, &pointer, sizeof pointer) &&
	        heaps_find(search->graph.heaps, pointer & ADDRESS_MASK, &search->cache, &next) &&
	        sizes_alike(next.bytes, to->bytes));
}

/* Whether its parent is in a container, and holds it by something other than the container's own links. */
static bool hangs_on_entry(struct heap_snapshot *snapshot, uint32_t index)
{
	const struct graph *graph = &snapshot->search.graph;
	const struct node *nodes = graph->nodes.items;
	const struct step *steps = snapshot->paths.items;
	uint32_t parent = graph_parent(graph, index);
	if (parent == NO_NODE || nodes[parent].is_table || node_is_managed(graph, &nodes[parent]) ||
	    is_link(&snapshot->search, &graph->edges.items[nodes[index].via]))
		return false;
	for (uint32_t path = snapshot->paths.of_node[parent]; path != NO_INDEX; path = steps[path].before)
		if (steps[path].is_linked || nodes[steps[path].node].is_table)
			return true;
	return false;
}

double sharing_borrowed_bytes(struct heap_snapshot *snapshot, const struct holder *holder, uint64_t key)
{
	const struct graph *graph = &snapshot->search.graph;
	struct sharing_search search = search_run(snapshot, holder);
	/* For each shared node, the sums over itself and the shared nodes that it holds. */
	struct sums {
		double all, of_row;
	};
	SCOPED struct sums *held = xcalloc(graph->nodes.count + 1, sizeof *held);
	double borrowed = 0;
	for (size_t i = graph->held.count; i--;) {
		uint32_t index = graph->held.items[i], parent = graph_parent(graph, index);
		if (!graph->nodes.items[index].is_marked)
			continue;
		double own = seed_tally(&graph->nodes.items[index]).bytes;
		held[index].all += own;
		held[index].of_row += heap_snapshot_holds(snapshot, key, index) ? own : 0;
		if (parent != NO_NODE && graph->nodes.items[parent].is_marked) {
			held[parent].all += held[index].all;
			held[parent].of_row += held[index].of_row;
		} else if (held[index].all >= MIN_STRUCTURE_SHARE * search.found.bytes &&
		           hangs_on_entry(snapshot, index)) {
			borrowed += held[index].of_row;
		}
	}
	search_end(&search);
	return borrowed;
}
