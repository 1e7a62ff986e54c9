#include "samplers/graph/graph.h"

#include "lib/base/alloc.h"

#include <sys/param.h>

enum {
	MIN_TABLE_POINTERS = 32,
	MIN_TABLE_BYTES = MIN_TABLE_POINTERS * sizeof(uint64_t),
	FINGERPRINT_WORDS = 64,
	MIN_CACHE_BINS = 24
};

void graph_open(struct graph *graph, struct heaps *heaps)
{
	*graph = (struct graph){ heaps };
	graph->edges.items = array_reserve(NULL, &graph->edges.capacity, 1, sizeof *graph->edges.items);
}

uint32_t object_fingerprint(const struct heap_object *object)
{
	uint64_t hash = 0;
	if (!object->words)
		return 0;
	for (size_t i = 0; i < MIN(object_usable_bytes(object) / sizeof hash, FINGERPRINT_WORDS); i++)
		hash = (hash << 7 | hash >> 57) + object->words[i];
	return (uint32_t)hash_mix(hash) | 1;
}

/* An object too large for the walk to have read is assumed to be one. */
static bool is_table(const struct heaps *heaps, const struct heap_object *object)
{
	uint64_t lowest = heaps->spans.items[0].start,
		 range = heaps->spans.items[heaps->spans.count - 1].end - lowest;
	size_t pointers = 0;
	if (object->bytes < MIN_TABLE_BYTES || !object->words)
		return object->bytes >= SMALL_PAGE_BYTES;
	for (size_t i = 0; i < object_usable_bytes(object) / sizeof lowest && pointers < MIN_TABLE_POINTERS;
	     i++)
		pointers += object->words[i] - lowest < range;
	return pointers == MIN_TABLE_POINTERS;
}

static struct graph_entry entry_of(const struct graph *graph, uint32_t index)
{
	const struct node *node = &graph->nodes.items[index];
	return (struct graph_entry){ node->address, index,
		                     (uint32_t)MIN(node_usable_bytes(node), UINT32_MAX) };
}

uint32_t graph_add(struct graph *graph, const struct span *span, const struct heap_object *object)
{
	uint32_t index = (uint32_t)graph->nodes.count;
	if (index == MAX_NODES)
		return NO_NODE;
	*ARRAY_PUSH(&graph->nodes) = (struct node){
		.address = object->address,
		.bytes = object->bytes,
		.type = heaps_type_name(graph->heaps, span->heap, object),
		.fingerprint = object_fingerprint(object),
		.heap = (uint8_t)span->heap,
		.overhead = (uint8_t)object->overhead,
		.is_table = is_table(graph->heaps, object),
	};
	if (graph->index.count == graph->index.sorted ||
	    graph->index.items[graph->index.count - 1].address < object->address)
		*ARRAY_PUSH(&graph->index) = entry_of(graph, index);
	else
		*hash_table_at(&graph->unordered, object->address) = index;
	return index;
}

uint32_t graph_find_or_add(struct graph *graph, uint64_t address, struct page_cache *cache)
{
	struct heap_object object;
	uint32_t known = graph_find(graph, address);
	if (known != NO_NODE && graph->nodes.items[known].address == address)
		return known;
	const struct span *span = heaps_find(graph->heaps, address, cache, &object);
	return span ? graph_add(graph, span, &object) : NO_NODE;
}

static uint32_t find_in_run(const struct graph *graph, size_t first, size_t end, uint64_t address)
{
	const struct graph_entry *entries = graph->index.items;
	if (first == end || address < entries[first].address)
		return NO_NODE;
	size_t last = first + LOWER_BOUND(i, end - first, entries[first + i].address <= address) - 1;
	return address - entries[last].address < entries[last].usable_bytes ? entries[last].node : NO_NODE;
}

bool graph_has_successor(const struct graph *graph, uint32_t index)
{
	FOR_EDGES(edge, graph, index)
		if (edge->is_shortcut ||
		    sizes_alike(graph->nodes.items[index].bytes, graph->nodes.items[edge->to].bytes))
			return true;
	return false;
}

uint32_t graph_find(const struct graph *graph, uint64_t address)
{
	uint32_t node = hash_table_get(&graph->unordered, address);
	if (node == NO_INDEX)
		node = find_in_run(graph, graph->index.sorted, graph->index.count, address);
	return node != NO_NODE ? node : find_in_run(graph, 0, graph->index.sorted, address);
}

bool graph_connect(struct graph *graph, uint32_t from, uint64_t offset, uint32_t to, uint64_t address)
{
	uint64_t target_offset = address - graph->nodes.items[to].address;
	if (graph->edges.count == MAX_EDGES)
		return false;
	if (from != to)
		*ARRAY_PUSH(&graph->edges) = (struct edge){ from, to, (uint32_t)MIN(offset, UINT32_MAX),
			                                    (uint16_t)MIN(target_offset, UINT16_MAX) };
	return true;
}

void graph_add_shortcut(struct graph *graph, uint32_t from, uint32_t to, bool is_upstream)
{
	if (from != to && from != NO_NODE && graph->edges.count < MAX_EDGES)
		*ARRAY_PUSH(&graph->edges) =
			(struct edge){ from, to, .is_shortcut = true, .is_upstream = is_upstream };
}

void graph_add_root(struct graph *graph, const struct root *root, uint32_t node)
{
	if (graph->roots.count < MAX_ROOTS)
		*ARRAY_PUSH(&graph->roots) = (struct graph_root){ *root, node };
	else
		graph->nodes.items[node].has_unrecorded_referrers = true;
}

#define COMPARE(a, b) \
	if ((a) != (b)) \
	return (a) < (b) ? -1 : 1

static int compare_entries(const void *a, const void *b)
{
	const struct graph_entry *left = a, *right = b;
	COMPARE(left->address, right->address);
	return 0;
}

static int compare_edges(const void *a, const void *b)
{
	const struct edge *left = a, *right = b;
	COMPARE(left->from, right->from);
	COMPARE(left->to, right->to);
	COMPARE(left->is_shortcut, right->is_shortcut);
	COMPARE(left->target_offset, right->target_offset);
	return 0;
}

bool graph_has_edge(const struct graph *graph, uint32_t from, uint32_t to, uint64_t address)
{
	struct edge edge = { from, to,
		             .target_offset =
		                     (uint16_t)MIN(address - graph->nodes.items[to].address, UINT16_MAX) };
	return bsearch(&edge, graph->edges.items, graph->sorted_edges, sizeof edge, compare_edges);
}

static int compare_roots(const void *a, const void *b)
{
	const struct graph_root *left = a, *right = b;
	COMPARE(left->root.kind, right->root.kind);
	COMPARE(left->root.place, right->root.place);
	COMPARE(left->root.pointer, right->root.pointer);
	return 0;
}

static bool is_gone(const struct graph *graph, uint32_t node)
{
	return graph->nodes.items[node].state == REACH_GONE;
}

static void sort_edges(struct graph *graph)
{
	struct edge *edges = graph->edges.items;
	size_t kept = 0;
	qsort(edges, graph->edges.count, sizeof *edges, compare_edges);
	for (size_t i = 0; i < graph->edges.count; i++) {
		struct edge edge = edges[i];
		struct node *from = &graph->nodes.items[edge.from], *to = &graph->nodes.items[edge.to];
		/* The pointer may have been copied to where the passes have already been, so search again. */
		if (from->state == REACH_GONE || edge.is_stale)
			to->searches = 0;
		if (edge.is_stale || from->state == REACH_GONE || to->state == REACH_GONE ||
		    (kept && !compare_edges(&edges[kept - 1], &edge)))
			continue;
		if (!kept || edges[kept - 1].from != edge.from)
			from->first_edge = (uint32_t)kept;
		to->has_predecessor |= edge.is_shortcut || sizes_alike(from->bytes, to->bytes);
		to->is_linked_at_start |=
			!edge.is_shortcut && sizes_alike(from->bytes, to->bytes) && !edge.target_offset;
		edges[kept++] = edge;
	}
	graph->edges.count = graph->sorted_edges = kept;
}

static void sort_roots(struct graph *graph)
{
	struct graph_root *roots = graph->roots.items;
	size_t kept = 0;
	if (roots)
		qsort(roots, graph->roots.count, sizeof *roots, compare_roots);
	for (size_t i = 0; roots && i < graph->roots.count; i++)
		if (!is_gone(graph, roots[i].node) && (!kept || compare_roots(&roots[kept - 1], &roots[i])))
			roots[kept++] = roots[i];
	graph->roots.count = kept;
}

/* A thread-local pointer leads into each bin of a thread's cache. The roots must be sorted. */
static void mark_thread_caches(struct graph *graph)
{
	const struct graph_root *roots = graph->roots.items;
	SCOPED uint8_t *bins = xcalloc(graph->nodes.count + 1, 1);
	for (size_t i = 0; i < graph->roots.count; i++)
		if (roots[i].root.kind == ROOT_THREAD_LOCAL &&
		    (!i || roots[i].root.place != roots[i - 1].root.place ||
		     roots[i].node != roots[i - 1].node))
			graph->nodes.items[roots[i].node].is_thread_cache |=
				++bins[roots[i].node] >= MIN_CACHE_BINS;
}

void graph_sort(struct graph *graph)
{
	graph->index.count = 0;
	for (uint32_t i = 0; i < graph->nodes.count; i++)
		if (!is_gone(graph, i))
			*ARRAY_PUSH(&graph->index) = entry_of(graph, i);
	if (graph->index.count)
		qsort(graph->index.items, graph->index.count, sizeof *graph->index.items, compare_entries);
	graph->index.sorted = graph->index.count;
	hash_table_free(&graph->unordered);
	sort_edges(graph);
	sort_roots(graph);
	mark_thread_caches(graph);
}

void graph_free(struct graph *graph)
{
	free(graph->nodes.items);
	free(graph->edges.items);
	free(graph->roots.items);
	free(graph->index.items);
	free(graph->held.items);
	hash_table_free(&graph->unordered);
	*graph = (struct graph){ 0 };
}
