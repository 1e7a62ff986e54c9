/* The part of a heap's pointer graph that a search has seen: a sample of the objects (the seeds), and the
 * objects that were found between them and the roots.
 *
 * Most types are unknown, so structures are recognised by shape. Objects of about one size that point to each
 * other are taken for a list or a tree, and an object with many pointers for a table. */
#pragma once

#include "samplers/graph/census.h"
#include "samplers/heaps/heaps.h"
#include "samplers/heaps/roots.h"

#define NO_NODE UINT32_MAX
/* These bound the sampler's memory. */
enum { MAX_NODES = 160000, MAX_EDGES = 400000, MAX_ROOTS = 100000 };
enum { MAX_NEIGHBOUR_BYTES = 1024 };

enum reach_state {
	REACH_UNREACHED, /* no root is known to reach it; lost_judge turns this into one of the last four */
	REACH_HELD,
	REACH_GONE, /* it was freed during the search */
	REACH_OPEN, /* the search ended before all pointers to it were found */
	/* No root reaches any of these three. */
	REACH_LOST,
	REACH_HIDDEN, /* the process still changes it or its structure, so it has a pointer somewhere */
	REACH_UNSURE, /* a register may hold it */
	REACH_STATES,
};

struct node {
	uint64_t address, bytes;
	const char *type;
	const char *cycle_type; /* if it is a runtime's garbage: the type in the cycle that keeps it */
	float weight;           /* how many objects a seed stands for; 0 for any other node */
	float backed_bytes;     /* of a seed, in memory or in swap */
	uint32_t fingerprint;   /* a hash of its first words; 0 until they were seen */
	uint32_t
		referrer_kinds; /* a bit for each size and offset from which it was pointed to in this pass */
	uint32_t first_edge;
	uint32_t via;  /* if it is held: the edge from its parent, or NO_INDEX if a root points to it */
	uint32_t root; /* if it is held: an index into the graph's roots */
	uint8_t heap, overhead;
	uint8_t state;
	uint8_t referrers; /* how many were recorded */
	uint8_t searches;  /* how many whole passes looked for pointers to it */
	uint8_t depth;     /* steps from the nodes with which this pass began */
	bool is_seed : 1;
	bool is_table : 1;
	bool is_sought : 1;                /* this pass looks for pointers to it */
	bool is_seen : 1;                  /* in this pass */
	bool has_unrecorded_referrers : 1; /* some pointers to it were not recorded */
	bool is_changing : 1;              /* it was allocated or written to during the search */
	bool has_predecessor : 1;    /* an object of its size points to it, as within a list or a tree */
	bool is_linked_at_start : 1; /* such an object points to its first byte */
	bool is_thread_cache : 1;    /* an allocator's cache of one thread's free blocks, which has stale
	                                pointers too */
	bool is_in_container : 1;    /* if it is held: it is so by way of a table, a list or a tree */
	bool is_contested : 1;       /* a root reaches it, but perhaps only by a stale pointer */
	bool is_marked : 1;          /* scratch: whoever sets it must clear it again */
};

struct edge {
	uint32_t from, to;
	uint32_t offset;        /* of the pointer in `from` */
	uint16_t target_offset; /* where in `to` it points, capped at UINT16_MAX */
	bool is_shortcut : 1;   /* it is no single pointer, but a walk along a list or a tree */
	bool is_stale : 1;      /* the next graph_sort drops it */
	bool is_upstream : 1;   /* the shortcut was found by walking towards the head of a list */
	bool is_false_link : 1; /* it joins objects of about one size only by chance */
};

struct graph_root {
	struct root root;
	uint32_t node;
	bool has_moved; /* it now points to an object that does not lead to this node */
};

struct node_queue {
	uint32_t *items;
	size_t count, capacity;
	size_t next;
};

struct graph {
	struct heaps *heaps;
	struct {
		struct node *items;
		size_t count, capacity;
	} nodes;
	struct {
		struct edge *items; /* by `from`, after graph_sort */
		size_t count, capacity;
	} edges;
	struct {
		struct graph_root *items;
		size_t count, capacity;
	} roots;
	/* Two runs, each sorted by address: the nodes as of the last graph_sort, and those added since. */
	struct {
		struct graph_entry {
			uint64_t address;
			uint32_t node, usable_bytes;
		} * items;
		size_t count, capacity, sorted;
	} index;
	struct hash_table unordered; /* the nodes that were added out of order, by their start address */
	struct node_queue held;      /* set by owners_assign; each comes after its parent */
	size_t sorted_edges;
};

/* Within 16 bytes, because malloc hands out the next larger chunk rather than leave a sliver. */
static inline bool sizes_alike(uint64_t a, uint64_t b)
{
	return a - b + 16 <= 32;
}

static inline uint64_t node_usable_bytes(const struct node *node)
{
	return node->bytes - node->overhead;
}

static inline struct heap_object node_object(const struct node *node)
{
	return (struct heap_object){ node->address, node->bytes, node->overhead };
}

/* Of a node that is held. NO_NODE if a root points to it directly. */
static inline uint32_t graph_parent(const struct graph *graph, uint32_t index)
{
	uint32_t via = graph->nodes.items[index].via;
	return via == NO_INDEX ? NO_NODE : graph->edges.items[via].from;
}

/* In a heap of an unknown allocator, an object's bounds are guessed from the pointers to it. */
static inline bool node_is_inferred(const struct graph *graph, const struct node *node)
{
	return graph->heaps->items[node->heap].walker->is_conservative;
}

/* A runtime's objects get no shortcuts, since those could follow weak references. */
static inline bool node_is_managed(const struct graph *graph, const struct node *node)
{
	return graph->heaps->items[node->heap].walker->model;
}

/* Whether it leads from one member of a list or a tree to another. */
static inline bool edge_is_link(const struct graph *graph, const struct edge *edge)
{
	return edge->is_shortcut || (!edge->is_false_link && sizes_alike(graph->nodes.items[edge->from].bytes,
	                                                                 graph->nodes.items[edge->to].bytes));
}

/* A block whose first word was never written still points to the free block that came after it. */
static inline bool edge_may_be_stale(const struct graph *graph, const struct edge *edge)
{
	const struct node *from = &graph->nodes.items[edge->from], *to = &graph->nodes.items[edge->to];
	return node_is_inferred(graph, from) && !edge->is_shortcut && !edge->offset && !edge->target_offset &&
	       to->address - from->address <= MAX_NEIGHBOUR_BYTES;
}

// NOLINTBEGIN(bugprone-macro-parentheses): it declares a name
#define FOR_EDGES(name, graph, node) \
	for (const struct edge *name = (graph)->edges.items + (graph)->nodes.items[node].first_edge; \
	     name < (graph)->edges.items + (graph)->sorted_edges && name->from == (node); name++)
// NOLINTEND(bugprone-macro-parentheses)

void graph_open(struct graph *graph, struct heaps *heaps);
/* NO_NODE if the graph is full. */
uint32_t graph_add(struct graph *graph, const struct span *span, const struct heap_object *object);
/* The node of the object in use that starts at the address, which is added if need be. Or NO_NODE. */
uint32_t graph_find_or_add(struct graph *graph, uint64_t address, struct page_cache *cache);
/* The node that holds the address, or NO_NODE. */
uint32_t graph_find(const struct graph *graph, uint64_t address);
/* Whether it points to another member of a list or a tree, as of the last graph_sort. */
bool graph_has_successor(const struct graph *graph, uint32_t index);
/* Whether a pointer to that address was recorded, as of the last graph_sort. */
bool graph_has_edge(const struct graph *graph, uint32_t from, uint32_t to, uint64_t address);
/* False if the graph is full. */
bool graph_connect(struct graph *graph, uint32_t from, uint64_t offset, uint32_t to, uint64_t address);
/* Does nothing if `from` is NO_NODE. */
void graph_add_shortcut(struct graph *graph, uint32_t from, uint32_t to, bool is_upstream);
void graph_add_root(struct graph *graph, const struct root *root, uint32_t node);
/* Sorts the index, the edges and the roots, and drops duplicates, stale edges and freed nodes. */
void graph_sort(struct graph *graph);
/* 0 if the walk has not read its words. */
uint32_t object_fingerprint(const struct heap_object *object);
void graph_free(struct graph *graph);
