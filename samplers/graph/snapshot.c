#include "samplers/graph/snapshot.h"

#include "lib/base/alloc.h"
#include "lib/base/text.h"
#include "samplers/graph/counted.h"
#include "samplers/graph/lost.h"

#include <sys/param.h>

static bool trusts_root(void *context, const struct root *root)
{
	struct heap_snapshot *snapshot = context;
	struct holder holder = holder_of(&snapshot->names, root);
	return !holder_may_be_allocator(&holder, snapshot->names.modules);
}

struct heap_snapshot *heap_snapshot_start(struct heap_target target, const struct spans *initial_heap,
                                          struct spans wanted)
{
	struct heap_snapshot *snapshot = xcalloc(1, sizeof *snapshot);
	snapshot->names.modules = target.modules;
	search_start(&snapshot->search, target, initial_heap, wanted);
	snapshot->search.trusts_root = trusts_root;
	snapshot->search.context = snapshot;
	return snapshot;
}

struct holder heap_snapshot_holder(struct heap_snapshot *snapshot, uint32_t node)
{
	const struct graph *graph = &snapshot->search.graph;
	return holder_of(&snapshot->names, &graph->roots.items[graph->nodes.items[node].root].root);
}

struct holding_keys heap_snapshot_keys(struct heap_snapshot *snapshot, uint32_t index)
{
	const struct node *node = &snapshot->search.graph.nodes.items[index];
	struct holding_keys keys = { 0 };
	uint64_t shape, bytes = node->bytes;
	uint32_t owner = node->state == REACH_HELD ? counted_owner(&snapshot->search.graph, index) : NO_NODE;
	if (owner != NO_NODE) {
		/* A runtime's objects all share one holder; counted.h says why. */
		keys.of[LEVEL_FAMILY] = census_key(LEVEL_FAMILY, hash_mix(REACH_STATES));
		keys.of[LEVEL_HOLDER] = census_key(LEVEL_HOLDER, hash_mix(REACH_STATES));
		shape = hash_text(hash_text(0, text_or(node->type, "")),
		                  snapshot->search.graph.nodes.items[owner].type);
	} else if (node->state == REACH_HELD) {
		struct holder holder = heap_snapshot_holder(snapshot, index);
		const struct step *step = &snapshot->paths.items[snapshot->paths.of_node[index]];
		keys.of[LEVEL_FAMILY] = holder.family_key;
		keys.of[LEVEL_HOLDER] = holder.key;
		shape = step->shape;
		bytes = step->is_linked && !step->has_many_sizes ? step->bytes : bytes;
	} else {
		keys.of[LEVEL_FAMILY] = census_key(LEVEL_FAMILY, hash_mix(node->state >= REACH_LOST));
		keys.of[LEVEL_HOLDER] = census_key(LEVEL_HOLDER, hash_mix(node->state));
		shape = hash_text(0, text_or(node->type, ""));
	}
	keys.of[LEVEL_PATH] = census_key(LEVEL_PATH, hash_word(keys.of[LEVEL_FAMILY], shape));
	keys.of[LEVEL_LEAF] = census_key(LEVEL_LEAF, hash_word(keys.of[LEVEL_PATH], size_class(bytes)));
	return keys;
}

bool heap_snapshot_holds(struct heap_snapshot *snapshot, uint64_t key, uint32_t node)
{
	return heap_snapshot_keys(snapshot, node).of[census_key_level(key)] == key;
}

struct tally seed_tally(const struct node *node)
{
	return tally_of(node->backed_bytes, (double)node_usable_bytes(node), node->weight,
	                hash_mix(node->address));
}

static uint32_t count_in(struct heap_snapshot *snapshot, struct census *census, struct holding holding,
                         const struct tally *tally)
{
	uint32_t *index = hash_table_at(&snapshot->by_key, holding.key);
	if (*index == NO_INDEX) {
		*index = (uint32_t)snapshot->holdings.count;
		*ARRAY_PUSH(&snapshot->holdings) = holding;
	}
	tally_add(census_at(census, holding.key), tally, 1);
	return *index;
}

struct census heap_snapshot_count(struct heap_snapshot *snapshot, int threads, const struct census *earlier)
{
	struct graph *graph = &snapshot->search.graph;
	struct census census = { .resolution_bytes =
		                         (double)MAX(snapshot->search.seeding.strata[0].resolution_bytes,
		                                     snapshot->search.seeding.strata[1].resolution_bytes) };
	double structures = lost_judge(graph, threads, snapshot->search.knows_free_blocks, earlier);
	census_at(&census, KEY_UNREACHED_STRUCTURES)->bytes = structures;
	census_at(&census, KEY_THREADS)->bytes = threads;
	paths_trace(&snapshot->paths, graph);
	for (uint32_t i = 0; i < graph->nodes.count; i++) {
		const struct node *node = &graph->nodes.items[i];
		if (node->weight <= 0)
			continue;
		struct tally tally = seed_tally(node);
		struct holding_keys keys = heap_snapshot_keys(snapshot, i);
		uint32_t family = count_in(snapshot, &census,
		                           (struct holding){ keys.of[LEVEL_FAMILY], NO_INDEX, i }, &tally);
		uint32_t path = count_in(snapshot, &census,
		                         (struct holding){ keys.of[LEVEL_PATH], family, i }, &tally);
		count_in(snapshot, &census, (struct holding){ keys.of[LEVEL_HOLDER], family, i }, &tally);
		count_in(snapshot, &census, (struct holding){ keys.of[LEVEL_LEAF], path, i }, &tally);
		tally_add(census_at(&census, KEY_USED), &tally, 1);
		tally_add(&snapshot->by_state[node->state], &tally, 1);
	}
	return census;
}

void heap_snapshot_free(struct heap_snapshot *snapshot)
{
	if (!snapshot)
		return;
	search_free(&snapshot->search);
	names_free(&snapshot->names);
	paths_free(&snapshot->paths);
	free(snapshot->holdings.items);
	hash_table_free(&snapshot->by_key);
	free(snapshot);
}
