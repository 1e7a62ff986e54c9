/* The paths from the roots to the nodes, shortened for people: a whole list or tree is one step. */
#pragma once

#include "lib/model/record.h"
#include "samplers/graph/graph.h"

/* A path is known by the index of its last step. */
struct step {
	uint32_t before; /* NO_INDEX next to a root */
	uint32_t node;   /* an example */
	uint64_t bytes;
	/* Hashes of the path that are the same in every search. `shape` leaves out the size of this step. */
	uint64_t shape, key;
	uint8_t depth;
	bool is_linked, has_many_sizes, follows_gap;
};

struct paths {
	struct step *items;
	size_t count, capacity;
	struct hash_table by_key;
	uint32_t *of_node; /* for those that are held */
};

/* Needs owners_assign. */
void paths_trace(struct paths *paths, const struct graph *graph);
/* The path up to its first table, list or tree, or else its first step. */
uint32_t paths_container(const struct paths *paths, const struct graph *graph, uint32_t path);
/* A label for each step. With `mean_bytes` above 0 the last stands for blocks of several sizes, and below 0
 * it is a container. */
struct text_list paths_describe(const struct paths *paths, const struct graph *graph, uint32_t path,
                                double mean_bytes);
void paths_free(struct paths *paths);
