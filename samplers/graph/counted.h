/* Explains the objects of a runtime that counts references, which so far is CPython. A search takes any word
 * for a pointer, and nearly every such object leads to every other, so the root that it finds means nothing.
 * But if it finds none, the objects were leaked or are garbage. */
#pragma once

#include "samplers/graph/graph.h"

enum object_cause {
	OBJECTS_NONE,   /* the blocks have nothing to do with the runtime's objects */
	OBJECTS_HELD,   /* by something unknown */
	OBJECTS_OWNING, /* they are native memory that its objects own */
	OBJECTS_LEAKED, /* a reference count is higher than the pointers to the object */
	OBJECTS_CYCLES, /* only each other holds them */
};

struct object_growth {
	enum object_cause cause;
	const char *type; /* of the objects, their owners, the leaked ones or the cycles' members; or NULL */
	bool has_holder;  /* a trace has found what holds the owners */
	bool has_no_collector;
	bool is_overdue; /* the cycles are more than a collector lets pile up */
};

/* The block that a pointer leads to, past an object's header or a table's prefix. The object's type is NULL
 * for a block that holds none. */
bool counted_find(const struct heaps *heaps, uint64_t pointer, struct page_cache *cache,
                  struct heap_object *block, struct counted_object *object);
/* The nearest of the runtime's objects on the path from a held node to its root, starting with the node
 * itself. Failing that, one of the runtime's tables, or else NO_NODE. */
uint32_t counted_owner(const struct graph *graph, uint32_t index);
/* The cause that explains most of the bytes of these lost seeds. */
struct object_growth counted_explain_loss(struct graph *graph, const struct node_queue *seeds);
