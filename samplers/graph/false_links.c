#include "samplers/graph/false_links.h"

#include "lib/base/alloc.h"

#include <sys/param.h>

enum { NEARBY_BYTES = 32 }; /* a member's links lie side by side */

/* 0 if the object has no such field. */
static uint64_t read_field(const struct node *node, uint64_t offset, struct page_cache *cache)
{
	uint64_t word;
	return offset < node_usable_bytes(node) &&
	                       page_cache_read(cache, node->address + offset, &word, sizeof word)
	               ? word & ADDRESS_MASK
	               : 0;
}

bool link_is_repeated(const struct graph *graph, const struct edge *link, struct page_cache *cache)
{
	const struct node *to = &graph->nodes.items[link->to];
	struct heap_object next;
	return heaps_find(graph->heaps, read_field(to, link->offset, cache) - link->target_offset, cache,
	                  &next) &&
	       sizes_alike(next.bytes, to->bytes);
}

/* Whether its target points back, as a child does to its parent. */
static bool is_returned(const struct graph *graph, const struct edge *link, struct page_cache *cache)
{
	const struct node *from = &graph->nodes.items[link->from], *to = &graph->nodes.items[link->to];
	for (uint64_t offset = link->offset - MIN(link->offset, NEARBY_BYTES);
	     offset <= (uint64_t)link->offset + NEARBY_BYTES; offset += sizeof offset)
		if (read_field(to, offset, cache) - from->address < from->bytes)
			return true;
	return false;
}

/* Only where two objects seem to come before one does it matter which is right, so only those are read. */
static bool is_disputed(const struct graph *graph, const struct edge *edge, const uint32_t *predecessors)
{
	return predecessors[edge->to] > 1 && !edge->is_shortcut && edge_is_link(graph, edge) &&
	       !node_is_managed(graph, &graph->nodes.items[edge->from]);
}

void false_links_mark(struct graph *graph, struct page_cache *cache)
{
	const struct node *nodes = graph->nodes.items;
	struct edge *edges = graph->edges.items, *end = edges + graph->sorted_edges;
	SCOPED uint32_t *predecessors = xcalloc(graph->nodes.count + 1, sizeof *predecessors);
	SCOPED bool *follows_member = xcalloc(graph->nodes.count + 1, sizeof *follows_member);
	for (struct edge *edge = edges; edge < end; edge++) {
		/* The last pass may have found what comes before a seeming head. */
		edge->is_false_link = false;
		predecessors[edge->to] += edge_is_link(graph, edge);
	}
	for (struct edge *edge = edges; edge < end; edge++) {
		edge->is_false_link = is_disputed(graph, edge, predecessors) &&
		                      !link_is_repeated(graph, edge, cache) &&
		                      !is_returned(graph, edge, cache);
		follows_member[edge->to] |= edge_is_link(graph, edge) && nodes[edge->from].has_predecessor;
	}
	/* The word that repeats may be stale too. But no head links to the middle of a list. */
	for (struct edge *edge = edges; edge < end; edge++)
		if (follows_member[edge->to] && !nodes[edge->from].has_predecessor &&
		    is_disputed(graph, edge, predecessors))
			edge->is_false_link = !is_returned(graph, edge, cache);
}
