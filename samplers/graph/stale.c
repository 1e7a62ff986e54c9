#include "samplers/graph/stale.h"

#include "lib/base/alloc.h"
#include "samplers/graph/false_links.h"
#include "samplers/graph/owners.h"

enum {
	MAX_REASSIGNMENTS = 16,
	ENTRIES_PER_LIST = 4,      /* a table with more lists than that is a hash table with chains */
	MIN_BOTTLENECK_SEEDS = 16, /* an edge that holds this many is worth reading again */
	LINK_WORDS = 8,            /* a list's link is looked for in the first words of a block */
	REREADS = 4,
	MAX_HOPS = 2048,      /* along one list */
	MAX_ALL_HOPS = 40000, /* in one check of the graph */
};

struct recheck {
	struct graph *graph;
	struct page_cache *cache;
	size_t hops_left;
};

static bool read_pointer(struct page_cache *cache, uint64_t address, uint64_t *pointer)
{
	if (!page_cache_read(cache, address, pointer, sizeof *pointer))
		return false;
	*pointer &= ADDRESS_MASK;
	return true;
}

static bool points_into(uint64_t pointer, const struct node *node)
{
	return pointer - node->address < node->bytes;
}

/* Whether the edge's pointer now has a value, `now`, that is outside its target. */
static bool has_changed(const struct recheck *check, const struct edge *edge, uint64_t *now)
{
	const struct node *nodes = check->graph->nodes.items;
	return read_pointer(check->cache, nodes[edge->from].address + edge->offset, now) &&
	       !points_into(*now, &nodes[edge->to]);
}

static bool links_lead_to(struct recheck *check, uint64_t pointer, uint64_t link_offset,
                          const struct node *goal)
{
	for (size_t hops = 0; hops < MAX_HOPS && check->hops_left; hops++, check->hops_left--) {
		if (!spans_find_grown(&check->graph->heaps->spans, pointer) ||
		    !read_pointer(check->cache, pointer + link_offset, &pointer))
			return false;
		if (points_into(pointer, goal))
			return true;
	}
	return false;
}

/* A pointer to the head of a list changes with each push, but still holds the old head. */
static bool is_new_head(struct recheck *check, uint64_t pointer, const struct node *old_head)
{
	for (uint64_t word = 0; word < LINK_WORDS; word++)
		if (links_lead_to(check, pointer, word * sizeof word, old_head))
			return true;
	const struct edge *link = &check->graph->edges.items[old_head->first_edge];
	return links_lead_to(check, pointer, link->offset - link->target_offset, old_head);
}

/* Whether the pointer at that address no longer leads to the node. It must pass for a new head several times:
 * its block could be freed and join the list just after one read, but not after each. */
static bool has_moved_away(struct recheck *check, uint64_t address, uint32_t index)
{
	const struct node *node = &check->graph->nodes.items[index];
	uint64_t now = 0;
	if (!read_pointer(check->cache, address, &now) || points_into(now, node))
		return false;
	for (int i = 0; i < REREADS; i++) {
		page_cache_clear(check->cache);
		if (!read_pointer(check->cache, address, &now) || !is_new_head(check, now, node))
			return true;
	}
	return false;
}

/* It takes three members. Two may be a cache's entry and a field of the same size, and dropping those as the
 * cache replaces them would keep the search from ending. */
static bool starts_list(const struct graph *graph, uint32_t index)
{
	FOR_EDGES(edge, graph, index)
		if (edge->is_shortcut ||
		    (sizes_alike(graph->nodes.items[index].bytes, graph->nodes.items[edge->to].bytes) &&
		     graph_has_successor(graph, edge->to)))
			return true;
	return false;
}

static bool has_chains(const struct graph *graph, uint32_t table)
{
	size_t entries = 0, lists = 0;
	FOR_EDGES(edge, graph, table) {
		entries++;
		lists += starts_list(graph, edge->to);
	}
	return lists * ENTRIES_PER_LIST > entries;
}

/* Marks the entries of tables that seemed to hold a list and have changed since. This and the other mark_
 * functions give whether they found any. */
static bool mark_table_entries(struct graph *graph, struct page_cache *cache)
{
	struct recheck check = { graph, cache, MAX_ALL_HOPS };
	bool found = false;
	for (uint32_t table = 0; table < graph->nodes.count; table++) {
		if (!graph->nodes.items[table].is_table)
			continue;
		bool is_hash_table = has_chains(graph, table);
		FOR_EDGES(edge, graph, table) {
			uint64_t now = 0;
			if (edge->is_shortcut || !starts_list(graph, edge->to) ||
			    !has_changed(&check, edge, &now))
				continue;
			if (is_hash_table &&
			    (!check.hops_left || is_new_head(&check, now, &graph->nodes.items[edge->to])))
				continue;
			graph->edges.items[edge - graph->edges.items].is_stale = found = true;
		}
	}
	return found;
}

/* A global that has left its list is only ranked last, since the head of a queue moves on like that too. */
static void note_moved_globals(struct graph *graph, struct page_cache *cache)
{
	struct recheck check = { graph, cache, MAX_ALL_HOPS };
	for (size_t i = 0; i < graph->roots.count; i++) {
		struct graph_root *root = &graph->roots.items[i];
		bool is_of_libc = root->root.kind == ROOT_LIBC_GLOBAL;
		if (root_is_global(root->root.kind) && !root->has_moved &&
		    (is_of_libc || (check.hops_left && graph_has_successor(graph, root->node))))
			root->has_moved = has_moved_away(&check, root->root.place, root->node);
		/* libc has no queues. This was its pointer to the top of the heap, and holds nothing. */
		if (is_of_libc && root->has_moved)
			root->root.kind = ROOT_DEAD_STACK;
	}
}

/* It was freed, and a block of another size may start there now. */
static bool is_replaced(const struct recheck *check, const struct node *node)
{
	struct heap_object now;
	if (node_is_inferred(check->graph, node) || node_is_managed(check->graph, node))
		return false;
	return !heaps_find(check->graph->heaps, node->address, check->cache, &now) ||
	       now.bytes != node->bytes;
}

/* For each node, the number of seeds that it holds, itself included. The caller frees it. */
static uint32_t *count_held_seeds(const struct graph *graph)
{
	uint32_t *seeds = xcalloc(graph->nodes.count + 1, sizeof *seeds);
	for (size_t i = graph->held.count; i--;) {
		uint32_t index = graph->held.items[i], parent = graph_parent(graph, index);
		seeds[index] += graph->nodes.items[index].is_seed;
		if (parent != NO_NODE)
			seeds[parent] += seeds[index];
	}
	return seeds;
}

/* Whether it is held as the third or a later member of a list. */
static bool is_within_list(const struct graph *graph, uint32_t index)
{
	const struct node *nodes = graph->nodes.items;
	uint32_t parent = graph_parent(graph, index), grandparent = graph_parent(graph, parent);
	return sizes_alike(nodes[parent].bytes, nodes[index].bytes) && grandparent != NO_NODE &&
	       sizes_alike(nodes[grandparent].bytes, nodes[index].bytes);
}

/* Marks the edges that hold many seeds and have changed. Links within a list are left alone, since the list
 * keeps its holder when they change. */
static bool mark_bottlenecks(struct graph *graph, struct page_cache *cache)
{
	struct recheck check = { graph, cache, MAX_ALL_HOPS };
	SCOPED uint32_t *seeds = count_held_seeds(graph);
	bool found = false;
	for (size_t i = 0; i < graph->held.count && check.hops_left; i++) {
		uint32_t index = graph->held.items[i];
		const struct node *node = &graph->nodes.items[index];
		if (node->via == NO_INDEX || seeds[index] < MIN_BOTTLENECK_SEEDS || node->is_table ||
		    is_within_list(graph, index))
			continue;
		struct edge *edge = &graph->edges.items[node->via];
		uint64_t address = graph->nodes.items[edge->from].address + edge->offset;
		if (is_replaced(&check, node) ||
		    (!edge->is_shortcut && has_moved_away(&check, address, index)))
			edge->is_stale = found = true;
	}
	return found;
}

/* Whether the edge is a link of a list that goes on past its target, which is then not the head. */
static bool continues_list(const struct recheck *check, const struct edge *link)
{
	const struct node *from = &check->graph->nodes.items[link->from],
			  *to = &check->graph->nodes.items[link->to];
	if (link->target_offset || !sizes_alike(from->bytes, to->bytes))
		return false;
	return link->is_shortcut ? link->is_upstream : link_is_repeated(check->graph, link, check->cache);
}

/* For each node that a table holds, directly or not: the first of the blocks of its size through which it is
 * held. NO_NODE for any other. The caller frees it. */
static uint32_t *find_list_starts(const struct graph *graph)
{
	const struct node *nodes = graph->nodes.items;
	uint32_t *starts = xcalloc(graph->nodes.count + 1, sizeof *starts);
	for (size_t i = 0; i < graph->nodes.count; i++)
		starts[i] = NO_NODE;
	for (size_t i = 0; i < graph->held.count; i++) {
		uint32_t index = graph->held.items[i], parent = graph_parent(graph, index);
		if (parent == NO_NODE)
			continue;
		bool is_next = sizes_alike(nodes[parent].bytes, nodes[index].bytes) &&
		               !graph->edges.items[nodes[index].via].is_false_link;
		if (starts[parent] != NO_NODE)
			starts[index] = is_next ? starts[parent] : index;
		else if (nodes[parent].is_table)
			starts[index] = index;
	}
	return starts;
}

/* An object in a table may have a field that was never written, and that still points into the middle of
 * someone else's list. Such a pointer does not change, so it is recognised by the list's earlier members. */
static bool mark_uninitialised_fields(struct graph *graph, struct page_cache *cache)
{
	struct recheck check = { graph, cache };
	const struct node *nodes = graph->nodes.items;
	struct edge *edges = graph->edges.items;
	SCOPED uint32_t *starts = find_list_starts(graph);
	bool found = false;
	for (const struct edge *link = edges; link < edges + graph->sorted_edges; link++) {
		bool enters_start_from_outside =
			starts[link->to] == link->to && starts[link->from] != link->to;
		if (!enters_start_from_outside)
			continue;
		struct edge *field = &edges[nodes[link->to].via];
		uint64_t now;
		if (!nodes[field->from].is_table && !field->is_shortcut &&
		    graph_has_successor(graph, link->to) && !has_changed(&check, field, &now) &&
		    continues_list(&check, link))
			field->is_stale = found = true;
	}
	return found;
}

/* Stacks keep copies of a list's recent heads, and its newest members may lie in memory that passes for a
 * plain mapping. Such a root holds nothing until a pass has found no earlier member of the list. */
static bool demote_stack_roots(struct graph *graph)
{
	struct node *nodes = graph->nodes.items;
	SCOPED bool *has_unheld_predecessor = xcalloc(graph->nodes.count + 1, sizeof(bool));
	bool found = false;
	for (size_t i = 0; i < graph->edges.count; i++) {
		const struct edge *edge = &graph->edges.items[i];
		has_unheld_predecessor[edge->to] |=
			nodes[edge->from].state == REACH_UNREACHED &&
			sizes_alike(nodes[edge->from].bytes, nodes[edge->to].bytes);
	}
	for (size_t i = 0; i < graph->roots.count; i++) {
		struct graph_root *root = &graph->roots.items[i];
		bool is_stack_or_mapping = root->root.kind == ROOT_STACK || root->root.kind == ROOT_MAPPING;
		bool is_known_head = nodes[root->node].searches && !has_unheld_predecessor[root->node];
		if (!is_stack_or_mapping || is_known_head || !graph_has_successor(graph, root->node))
			continue;
		root->root.kind = ROOT_DEAD_STACK;
		nodes[root->node].has_unrecorded_referrers = found = true;
	}
	return found;
}

void stale_assign_owners(struct graph *graph, struct page_cache *cache, bool is_whole, bool distrusts_stacks)
{
	graph_sort(graph);
	page_cache_clear(cache);
	if (mark_table_entries(graph, cache))
		graph_sort(graph);
	note_moved_globals(graph, cache);
	false_links_mark(graph, cache);
	owners_assign(graph, is_whole);
	if (distrusts_stacks && demote_stack_roots(graph))
		owners_assign(graph, is_whole);
	for (int tries = 0; mark_uninitialised_fields(graph, cache) || mark_bottlenecks(graph, cache);
	     tries++) {
		if (tries == MAX_REASSIGNMENTS) {
			owners_release_stale(graph);
			break;
		}
		graph_sort(graph);
		if (distrusts_stacks)
			demote_stack_roots(graph);
		owners_assign(graph, is_whole);
	}
}
