/* A snapshot is one search, summed up by holder. */
#pragma once

#include "samplers/graph/holders.h"
#include "samplers/graph/path.h"
#include "samplers/graph/search.h"

/* A row of the snapshot's census. The rows form a tree: a family (see struct holder) has holders and paths,
 * and a path has a leaf for each block size. The unreached nodes are a family too, with a holder for each
 * reach_state. */
struct holding {
	uint64_t key;
	uint32_t parent; /* NO_INDEX for a family */
	uint32_t node;   /* an example */
};

struct heap_snapshot {
	struct search search;
	struct names names;
	struct paths paths;
	struct {
		struct holding *items;
		size_t count, capacity;
	} holdings;
	struct hash_table by_key;
	struct tally by_state[REACH_STATES];
	double time_s, cpu_s;
};

/* The keys of the rows in which a node counts. */
struct holding_keys {
	uint64_t of[LEVEL_FIXED];
};

struct heap_snapshot *heap_snapshot_start(struct heap_target target, const struct spans *initial_heap,
                                          struct spans wanted);
/* Once its search is done. `earlier` is the investigation's first snapshot, or NULL. */
struct census heap_snapshot_count(struct heap_snapshot *snapshot, int threads, const struct census *earlier);
/* Accepts NULL. */
void heap_snapshot_free(struct heap_snapshot *snapshot);

/* Of a node that is held. */
struct holder heap_snapshot_holder(struct heap_snapshot *snapshot, uint32_t node);
struct holding_keys heap_snapshot_keys(struct heap_snapshot *snapshot, uint32_t index);
/* Whether the node counts in that row. */
bool heap_snapshot_holds(struct heap_snapshot *snapshot, uint64_t key, uint32_t node);
/* What a seed stands for. */
struct tally seed_tally(const struct node *node);
