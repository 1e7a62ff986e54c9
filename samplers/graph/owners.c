#include "samplers/graph/owners.h"

#include "lib/base/alloc.h"

/* A doubtful pointer is followed only when no better one is left, so that a cursor or a stale word takes
 * nothing from the true head. */
enum doubt {
	DOUBT_NONE,
	DOUBT_MIDDLE, /* into the middle of a block, or of a list or a tree */
	/* Into the middle of a list or a tree, from one of a container's entries. With so many of those, some
	 * have a stale word. */
	DOUBT_FROM_ENTRY,
	/* From a root that has moved, or into the middle of a block whose list links the blocks' starts. */
	DOUBT_STRAY,
};

struct owner_search {
	struct graph *graph;
	struct node_queue deferred; /* nodes with doubtful pointers that were not followed yet */
	size_t next_entry;          /* how far into those DOUBT_FROM_ENTRY was followed */
};

static enum doubt doubt_about(const struct node *target, bool is_interior, bool is_link)
{
	if (is_interior && target->is_linked_at_start)
		return DOUBT_STRAY;
	return !is_link && (is_interior || target->has_predecessor) ? DOUBT_MIDDLE : DOUBT_NONE;
}

static enum doubt doubt_about_edge(const struct graph *graph, const struct edge *edge)
{
	const struct node *from = &graph->nodes.items[edge->from], *to = &graph->nodes.items[edge->to];
	if (edge_may_be_stale(graph, edge) && !to->is_table && !from->is_linked_at_start)
		return DOUBT_MIDDLE;
	enum doubt doubt = doubt_about(to, edge->target_offset, edge_is_link(graph, edge));
	bool is_from_entry = from->is_in_container && !from->is_table && !node_is_managed(graph, from);
	return doubt == DOUBT_MIDDLE && to->has_predecessor && is_from_entry ? DOUBT_FROM_ENTRY : doubt;
}

static enum doubt doubt_about_root(const struct graph *graph, const struct graph_root *root)
{
	const struct node *target = &graph->nodes.items[root->node];
	return root->has_moved ? DOUBT_STRAY
	                       : doubt_about(target, root->root.pointer != target->address, false);
}

static bool is_unclaimed(const struct graph *graph, uint32_t index)
{
	return graph->nodes.items[index].state == REACH_UNREACHED;
}

static bool enters_container(const struct graph *graph, const struct edge *edge)
{
	const struct node *from = &graph->nodes.items[edge->from];
	return from->is_in_container || from->is_table || edge_is_link(graph, edge);
}

static void claim(struct graph *graph, uint32_t index, uint32_t via, uint32_t root)
{
	struct node *node = &graph->nodes.items[index];
	node->state = REACH_HELD;
	node->via = via;
	node->root = root;
	node->is_in_container = via != NO_INDEX && enters_container(graph, &graph->edges.items[via]);
	*ARRAY_PUSH(&graph->held) = index;
}

/* Gives whether it skipped any as too doubtful. */
static bool follow_edges(struct graph *graph, uint32_t from, enum doubt most)
{
	bool leaves_any = false;
	if (graph->nodes.items[from].is_thread_cache)
		return false;
	FOR_EDGES(edge, graph, from) {
		if (!is_unclaimed(graph, edge->to))
			continue;
		if (doubt_about_edge(graph, edge) > most)
			leaves_any = true;
		else
			claim(graph, edge->to, (uint32_t)(edge - graph->edges.items),
			      graph->nodes.items[from].root);
	}
	return leaves_any;
}

static void follow_claimed(struct owner_search *search)
{
	struct node_queue *held = &search->graph->held;
	while (held->next < held->count) {
		uint32_t from = held->items[held->next++];
		if (follow_edges(search->graph, from, DOUBT_NONE))
			*ARRAY_PUSH(&search->deferred) = from;
	}
}

static void follow_deferred(struct owner_search *search, enum doubt most)
{
	while (search->deferred.next < search->deferred.count) {
		follow_edges(search->graph, search->deferred.items[search->deferred.next++], most);
		follow_claimed(search);
	}
}

static void follow_entries(struct owner_search *search)
{
	while (search->next_entry < search->deferred.count) {
		follow_edges(search->graph, search->deferred.items[search->next_entry++], DOUBT_FROM_ENTRY);
		follow_claimed(search);
		follow_deferred(search, DOUBT_MIDDLE);
	}
}

static void follow_roots(struct owner_search *search, enum root_kind kind, enum doubt doubt)
{
	struct graph *graph = search->graph;
	for (uint32_t i = 0; i < graph->roots.count; i++) {
		const struct graph_root *root = &graph->roots.items[i];
		if (root->root.kind != kind || !is_unclaimed(graph, root->node) ||
		    doubt_about_root(graph, root) != doubt)
			continue;
		claim(graph, root->node, NO_INDEX, i);
		/* At once, or the head and the tail pointer would each get half of a list. */
		if (doubt != DOUBT_NONE)
			follow_claimed(search);
	}
	follow_claimed(search);
}

static void release_below_contested(struct graph *graph)
{
	struct node *nodes = graph->nodes.items;
	size_t kept = 0;
	for (size_t i = 0; i < graph->held.count; i++) {
		struct node *node = &nodes[graph->held.items[i]];
		node->is_contested |=
			node->via != NO_INDEX && nodes[graph->edges.items[node->via].from].is_contested;
		if (node->is_contested)
			node->state = REACH_UNREACHED;
		else
			graph->held.items[kept++] = graph->held.items[i];
	}
	graph->held.count = kept;
}

/* A list whose head was not reached is held by nobody yet, whatever points into it further down. */
static void release_contested(struct graph *graph, bool is_whole)
{
	struct node *nodes = graph->nodes.items;
	/* A free block in a thread's cache is no member of the list. */
	for (size_t i = 0; i < graph->edges.count; i++)
		nodes[graph->edges.items[i].to].is_marked |=
			nodes[graph->edges.items[i].from].is_thread_cache;
	for (const struct edge *edge = graph->edges.items; edge < graph->edges.items + graph->edges.count;
	     edge++) {
		const struct node *from = &nodes[edge->from];
		bool links = edge->is_upstream ||
		             (is_whole && from->is_seed && from->has_predecessor &&
		              from->bytes == nodes[edge->to].bytes && nodes[edge->to].has_predecessor);
		nodes[edge->to].is_contested |= links && from->state == REACH_UNREACHED && !from->is_marked &&
		                                nodes[edge->to].state == REACH_HELD;
	}
	for (size_t i = 0; i < graph->edges.count; i++)
		nodes[graph->edges.items[i].to].is_marked = false;
	release_below_contested(graph);
}

void owners_release_stale(struct graph *graph)
{
	for (size_t i = 0; i < graph->held.count; i++) {
		struct node *node = &graph->nodes.items[graph->held.items[i]];
		node->is_contested = node->via != NO_INDEX && graph->edges.items[node->via].is_stale;
	}
	release_below_contested(graph);
}

void owners_assign(struct graph *graph, bool is_whole)
{
	struct owner_search search = { graph };
	graph->held.count = graph->held.next = 0;
	for (struct node *node = graph->nodes.items; node != graph->nodes.items + graph->nodes.count;
	     node++) {
		node->state = node->state == REACH_GONE ? REACH_GONE : REACH_UNREACHED;
		node->is_contested = false;
	}
	for (enum root_kind kind = 0; kind < ROOT_HOLDING_KINDS; kind++) {
		follow_roots(&search, kind, DOUBT_NONE);
		follow_roots(&search, kind, DOUBT_MIDDLE);
		follow_deferred(&search, DOUBT_MIDDLE);
		follow_entries(&search);
	}
	for (enum root_kind kind = 0; kind < ROOT_HOLDING_KINDS; kind++)
		follow_roots(&search, kind, DOUBT_STRAY);
	search.deferred.next = 0;
	follow_deferred(&search, DOUBT_STRAY);
	free(search.deferred.items);
	release_contested(graph, is_whole);
}
