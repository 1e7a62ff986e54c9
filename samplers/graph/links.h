/* A pass climbs only a step or two of a linked list. So once a field is seen to link objects, the next pass
 * records its value in every object of that size, and whole lists are then climbed in those records. */
#pragma once

#include "samplers/graph/graph.h"

enum { MAX_LINK_FIELDS = 6 };

struct link_field {
	uint32_t offset, target_offset;      /* as in struct edge */
	uint64_t classes[SIZE_CLASSES / 64]; /* of the objects that have it */
	size_t links;                        /* how many were seen */
	size_t last_link;                    /* its index plus 1, or 0 */
	bool last_is_pinned;
};

struct links {
	struct link_field fields[MAX_LINK_FIELDS];
	size_t field_count;
	struct link *items;
	size_t count, capacity;
	uint64_t lowest, range; /* the addresses of the heaps */
};

/* Learns the fields from the edges between the nodes that are sought. `is_eager` also takes those that may be
 * part of a longer loop. */
void links_learn(struct links *links, const struct graph *graph, bool is_eager);
/* Records the object's links. Objects must come by address. A pinned one is never merged into a run. */
void links_note(struct links *links, const struct heap_object *object, bool is_pinned);
/* Connects each node that is sought to the one at which its list begins, and drops the records. */
void links_climb(struct links *links, struct graph *graph, struct page_cache *cache);
void links_free(struct links *links);
