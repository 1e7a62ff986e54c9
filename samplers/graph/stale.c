#include "samplers/graph/stale.h"

#include "lib/base/alloc.h"

/* Where more of a table's entries lead on, those are its own chains. */
enum { ENTRIES_PER_SUSPECT = 4, GATEWAY_SEEDS = 16 };
enum { LINK_WORDS = 8, TRIALS = 4, MAX_HOPS = 2048, MAX_ALL_HOPS = 40000 };

static bool has_changed(const struct graph *graph, const struct edge *edge, struct page_cache *cache,
                        uint64_t *now)
{
	const struct node *to = &graph->nodes.items[edge->to];
	return page_cache_read(cache, graph->nodes.items[edge->from].address + edge->offset, now,
	                       sizeof *now) &&
	       (*now &= ADDRESS_MASK) - to->address >= to->bytes;
}

/* As the new head of a list does to the old. */
static bool leads_to(const struct graph *graph, uint64_t start, uint64_t offset, const struct node *old,
                     struct page_cache *cache, size_t *hops_left)
{
	for (size_t hops = 0; hops < MAX_HOPS && *hops_left && spans_find_grown(&graph->heaps->spans, start);
	     hops++, --*hops_left) {
		if (!page_cache_read(cache, start + offset, &start, sizeof start))
			return false;
		if ((start &= ADDRESS_MASK) - old->address < old->bytes)
			return true;
	}
	return false;
}

static bool read_pointer(struct page_cache *cache, uint64_t address, uint64_t *pointer)
{
	bool is_read = page_cache_read(cache, address, pointer, sizeof *pointer);
	*pointer &= ADDRESS_MASK;
	return is_read;
}

static bool heads_list(const struct graph *graph, uint64_t pointer, const struct node *old,
                       struct page_cache *cache, size_t *hops_left)
{
	const struct edge *first = &graph->edges.items[old->first_edge];
	for (uint64_t word = 0; word < LINK_WORDS; word++)
		if (leads_to(graph, pointer, word * sizeof word, old, cache, hops_left))
			return true;
	return leads_to(graph, pointer, first->offset - first->landing, old, cache, hops_left);
}

/* Of the pointer at an address, which pointed to that node. A cache's next block may join the list just after
 * the pointer was read, but not every time. */
static bool has_moved_away(const struct graph *graph, uint64_t address, uint32_t node,
                           struct page_cache *cache, size_t *hops_left)
{
	const struct node *old = &graph->nodes.items[node];
	uint64_t now = 0;
	if (!read_pointer(cache, address, &now) || now - old->address < old->bytes)
		return false;
	for (int trial = 0; trial < TRIALS; trial++) {
		page_cache_clear(cache);
		if (!read_pointer(cache, address, &now) || !heads_list(graph, now, old, cache, hops_left))
			return true;
	}
	return false;
}

/* An object with a member of its own size is none. Dropping such entries as a cache turns over would keep a
 * search going. */
static bool starts_chain(const struct graph *graph, uint32_t index)
{
	FOR_EDGES(edge, graph, index)
		if (edge->skips ||
		    (sizes_alike(graph->nodes.items[index].bytes, graph->nodes.items[edge->to].bytes) &&
		     graph_leads_on(graph, edge->to)))
			return true;
	return false;
}

bool stale_mark_entries(struct graph *graph, struct page_cache *cache)
{
	size_t hops_left = MAX_ALL_HOPS;
	bool found = false;
	for (uint32_t table = 0; table < graph->nodes.count; table++) {
		size_t entries = 0, suspects = 0;
		if (!graph->nodes.items[table].is_table)
			continue;
		FOR_EDGES(edge, graph, table)
			entries++, suspects += starts_chain(graph, edge->to);
		bool has_chains = suspects * ENTRIES_PER_SUSPECT > entries;
		FOR_EDGES(edge, graph, table) {
			uint64_t now = 0;
			if (edge->skips || !starts_chain(graph, edge->to) ||
			    !has_changed(graph, edge, cache, &now) ||
			    (has_chains &&
			     (!hops_left ||
			      heads_list(graph, now, &graph->nodes.items[edge->to], cache, &hops_left))))
				continue;
			graph->edges.items[edge - graph->edges.items].is_stale = found = true;
		}
	}
	return found;
}

void stale_mark_roots(struct graph *graph, struct page_cache *cache)
{
	size_t hops_left = MAX_ALL_HOPS;
	for (struct graph_root *root = graph->roots.items; root != graph->roots.items + graph->roots.count;
	     root++) {
		bool is_of_libc = root->root.kind == ROOT_LIBC_GLOBAL;
		if (root_is_global(root->root.kind) && !root->has_moved &&
		    (is_of_libc || (hops_left && graph_leads_on(graph, root->node))))
			root->has_moved =
				has_moved_away(graph, root->root.place, root->node, cache, &hops_left);
		/* libc has no queues. This is an earlier end of the heap, where there are blocks by now. */
		if (is_of_libc && root->has_moved)
			root->root.kind = ROOT_DEAD_STACK;
	}
}

/* It was freed, and a block of another size may start there now. */
static bool is_replaced(const struct graph *graph, const struct node *node, struct page_cache *cache)
{
	struct heap_object now;
	return !node_is_inferred(graph, node) && !node_is_managed(graph, node) &&
	       (!heaps_find(graph->heaps, node->address, cache, &now) || now.bytes != node->bytes);
}

bool stale_mark_gateways(struct graph *graph, struct page_cache *cache)
{
	SCOPED uint32_t *seeds = xcalloc(graph->nodes.count + 1, sizeof *seeds);
	size_t hops_left = MAX_ALL_HOPS;
	bool found = false;
	for (size_t i = graph->held.count; i--;) {
		const struct node *node = &graph->nodes.items[graph->held.items[i]];
		seeds[graph->held.items[i]] += node->is_seed;
		if (node->via != NO_INDEX)
			seeds[graph->edges.items[node->via].from] += seeds[graph->held.items[i]];
	}
	for (size_t i = 0; i < graph->held.count && hops_left; i++) {
		uint32_t index = graph->held.items[i];
		const struct node *node = &graph->nodes.items[index];
		if (node->via == NO_INDEX)
			continue;
		struct edge *edge = &graph->edges.items[node->via];
		const struct node *from = &graph->nodes.items[edge->from];
		/* Within a list, a changed link takes nothing from its holder. */
		bool is_within = sizes_alike(from->bytes, node->bytes) && from->via != NO_INDEX &&
		                 sizes_alike(graph->nodes.items[graph->edges.items[from->via].from].bytes,
		                             node->bytes);
		if (seeds[index] >= GATEWAY_SEEDS && !is_within && !node->is_table &&
		    (is_replaced(graph, node, cache) ||
		     (!edge->skips &&
		      has_moved_away(graph, from->address + edge->offset, index, cache, &hops_left))))
			edge->is_stale = found = true;
	}
	return found;
}

/* Whether that node has a link like the one that leads to it, and so is not the head of its list. */
static bool continues_list(const struct graph *graph, const struct edge *link, struct page_cache *cache)
{
	const struct node *from = &graph->nodes.items[link->from], *to = &graph->nodes.items[link->to];
	struct heap_object next;
	uint64_t pointer;
	if (link->landing || !sizes_alike(from->bytes, to->bytes))
		return false;
	return link->skips ? link->is_upstream
	                   : read_pointer(cache, to->address + link->offset, &pointer) &&
	                             heaps_find(graph->heaps, pointer, cache, &next) &&
	                             sizes_alike(next.bytes, to->bytes);
}

bool stale_mark_side_entries(struct graph *graph, struct page_cache *cache)
{
	const struct node *nodes = graph->nodes.items;
	struct edge *edges = graph->edges.items;
	/* For each node below a table, one more than the first of the run of like blocks by which it is held.
	 */
	SCOPED uint32_t *first = xcalloc(graph->nodes.count + 1, sizeof *first);
	bool found = false;
	for (size_t i = 0; i < graph->held.count; i++) {
		uint32_t index = graph->held.items[i];
		uint32_t from = nodes[index].via == NO_INDEX ? NO_NODE : edges[nodes[index].via].from;
		if (from != NO_NODE && (first[from] || nodes[from].is_table))
			first[index] = first[from] && sizes_alike(nodes[from].bytes, nodes[index].bytes)
			                       ? first[from]
			                       : index + 1;
	}
	for (const struct edge *link = edges; link < edges + graph->sorted_edges; link++) {
		if (first[link->to] != link->to + 1 || first[link->from] == link->to + 1)
			continue;
		struct edge *entry = &edges[nodes[link->to].via];
		uint64_t now;
		if (!nodes[entry->from].is_table && !entry->skips && graph_leads_on(graph, link->to) &&
		    !has_changed(graph, entry, cache, &now) && continues_list(graph, link, cache))
			entry->is_stale = found = true;
	}
	return found;
}

bool stale_demote_stacks(struct graph *graph)
{
	struct node *nodes = graph->nodes.items;
	SCOPED bool *is_behind = xcalloc(graph->nodes.count + 1, sizeof *is_behind);
	bool found = false;
	for (const struct edge *edge = graph->edges.items; edge < graph->edges.items + graph->edges.count;
	     edge++)
		is_behind[edge->to] |= nodes[edge->from].state == REACH_UNREACHED &&
		                       sizes_alike(nodes[edge->from].bytes, nodes[edge->to].bytes);
	for (struct graph_root *root = graph->roots.items; root != graph->roots.items + graph->roots.count;
	     root++) {
		if ((root->root.kind != ROOT_STACK && root->root.kind != ROOT_MAPPING) ||
		    !graph_leads_on(graph, root->node) ||
		    (nodes[root->node].searches && !is_behind[root->node]))
			continue;
		root->root.kind = ROOT_DEAD_STACK;
		nodes[root->node].is_crowded = found = true;
	}
	return found;
}
