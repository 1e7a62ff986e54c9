#include "samplers/graph/retention.h"

#include "lib/base/alloc.h"
#include "lib/base/units.h"
#include "samplers/graph/sharing.h"
#include "samplers/heaps/native.h"

#include <math.h>

enum { FEW_ENTRIES = 16 };
static const double MAJORITY = 0.6, MIN_TYPE_SHARE = 0.1;
/* CPython collects its oldest generation once that has grown by a quarter. */
static const double USUAL_GARBAGE_SHARE = 0.25, USUAL_GARBAGE_BYTES = 128 * MIB;

static const struct node *node_of(const struct heap_snapshot *snapshot, const struct holding *holding)
{
	return &snapshot->search.graph.nodes.items[holding->node];
}

static uint32_t index_of(const struct heap_snapshot *snapshot, const struct holding *holding)
{
	return (uint32_t)(holding - snapshot->holdings.items);
}

/* Of a row's children at one level, the one whose gain has the highest lower bound, or NULL. */
static const struct holding *best_member(const struct growing_holders *all, const struct holding *parent,
                                         enum key_level level, bool only_named)
{
	const struct heap_snapshot *snapshot = all->snapshot;
	const struct holding *best = NULL;
	double most = -INFINITY;
	for (const struct holding *one = parent; one < snapshot->holdings.items + snapshot->holdings.count;
	     one++) {
		if (one->parent != index_of(snapshot, parent) || census_key_level(one->key) != level ||
		    (only_named &&
		     (!node_of(snapshot, one)->type || node_of(snapshot, one)->type == MANAGED_TABLE)))
			continue;
		struct tally gain = proof_gain(&all->proof, one->key);
		double sure_bytes = gain.bytes - 2 * tally_error(&gain);
		best = sure_bytes > most ? one : best;
		most = fmax(most, sure_bytes);
	}
	return best;
}

static void add_holder(struct growing_holders *all, const struct holding *holding,
                       const struct holding *family)
{
	const struct proof *proof = &all->proof;
	const struct holding *path = best_member(all, family, LEVEL_PATH, false),
			     *leaf = best_member(all, path, LEVEL_LEAF, false);
	const struct holding *named = best_member(all, family, LEVEL_PATH, true);
	struct tally gain = proof_gain(proof, holding->key), of_path = proof_gain(proof, path->key);
	/* A block that is enlarged passes from leaf to leaf. */
	bool is_one_size =
		proof_gain(proof, leaf->key).bytes >= MAJORITY * of_path.bytes && of_path.blocks >= 1;
	const struct holding *objects = is_one_size ? leaf : path;
	const struct tally *now = census_find(proof->after, objects->key);
	struct tally of_objects = proof_gain(proof, objects->key);
	*ARRAY_PUSH(all) = (struct growing_holder){
		.holding = holding,
		.objects = objects,
		.type = named && proof_gain(proof, named->key).bytes >= MIN_TYPE_SHARE * gain.bytes
		                ? node_of(all->snapshot, named)->type
		                : NULL,
		.state = node_of(all->snapshot, holding)->state,
		.bytes_per_second = gain.bytes / proof_span_s(proof),
		.blocks_per_second = fmax(of_objects.blocks, 0) / proof_span_s(proof),
		.block_bytes = now->size / now->blocks,
		.is_mixed = of_objects.bytes < MAJORITY * gain.bytes,
	};
}

static void consider_family(struct growing_holders *all, const struct holding *family)
{
	const struct holding *member = best_member(all, family, LEVEL_HOLDER, false);
	enum reach_state state = node_of(all->snapshot, member)->state;
	double family_bytes = proof_gain(&all->proof, family->key).bytes;
	if (state != REACH_HELD && state != REACH_LOST && state != REACH_HIDDEN)
		return;
	bool is_dominant = proof_gain(&all->proof, member->key).bytes >= MAJORITY * family_bytes;
	/* Unreached blocks pass from unsure to lost as they pile up, so only their family's gain is real. */
	if (state != REACH_HELD && is_dominant && proof_shows(&all->proof, family->key, family->key)) {
		add_holder(all, family, family);
		all->items[all->count - 1].state = state;
	} else if (state == REACH_HELD && is_dominant && proof_shows(&all->proof, member->key, family->key)) {
		add_holder(all, member, family);
	} else if (state == REACH_HELD && proof_shows(&all->proof, family->key, family->key)) {
		add_holder(all, family, family);
	}
}

struct growing_holders retention_find(struct heap_snapshot *snapshot, const struct proof *proof)
{
	struct growing_holders all = { .snapshot = snapshot, .proof = *proof };
	for (size_t i = 0; i < snapshot->holdings.count; i++)
		if (snapshot->holdings.items[i].parent == NO_INDEX)
			consider_family(&all, &snapshot->holdings.items[i]);
	return all;
}

bool retention_holds(const struct growing_holders *all, const struct growing_holder *holder, uint64_t address)
{
	uint32_t node = graph_find(&all->snapshot->search.graph, address);
	return node != NO_NODE && heap_snapshot_holds(all->snapshot, holder->holding->key, node);
}

/* Of a row's seeds, the largest share that so many entries of tables hold. */
static double share_of_entries(struct heap_snapshot *snapshot, uint64_t key, size_t count)
{
	const struct graph *graph = &snapshot->search.graph;
	/* For each node, the entry of the outermost table through which it is held, or NO_NODE. */
	SCOPED uint32_t *entries = xcalloc(graph->nodes.count + 1, sizeof *entries);
	SCOPED double *bytes = xcalloc(graph->nodes.count + 1, sizeof *bytes);
	double most = 0, all = 0;
	for (size_t i = 0; i < graph->held.count; i++) {
		uint32_t index = graph->held.items[i], parent = graph_parent(graph, index);
		uint32_t entry = parent == NO_NODE ? NO_NODE : entries[parent];
		if (entry == NO_NODE && parent != NO_NODE && graph->nodes.items[parent].is_table)
			entry = index;
		entries[index] = entry;
		if (!heap_snapshot_holds(snapshot, key, index))
			continue;
		double own = seed_tally(&graph->nodes.items[index]).bytes;
		all += own;
		if (entry != NO_NODE)
			bytes[entry] += own;
	}
	while (count--) {
		double *largest = bytes;
		for (size_t i = 0; i < graph->nodes.count; i++)
			largest = bytes[i] > *largest ? &bytes[i] : largest;
		most += *largest;
		*largest = 0;
	}
	return most / all;
}

/* Stale words in a cache's blocks can point into someone else's growing list. That list is then a small part
 * of the cache, and yet all of its gain. */
static bool is_small_list_in_table(const struct growing_holders *all, const struct growing_holder *growing)
{
	const struct heap_snapshot *snapshot = all->snapshot;
	const struct step *steps = snapshot->paths.items;
	bool is_linked = false, is_in_table = false;
	for (uint32_t path = snapshot->paths.of_node[growing->objects->node]; path != NO_INDEX;
	     path = steps[path].before) {
		is_in_table |= is_linked && snapshot->search.graph.nodes.items[steps[path].node].is_table;
		is_linked |= steps[path].is_linked;
	}
	return is_in_table && census_bytes(all->proof.after, growing->objects->key) <
	                              MIN_TYPE_SHARE * census_bytes(all->proof.after, growing->holding->key);
}

bool retention_may_be_stale(const struct growing_holders *all, const struct growing_holder *growing)
{
	struct heap_snapshot *snapshot = all->snapshot;
	struct holder holder = heap_snapshot_holder(snapshot, growing->holding->node);
	double gain_bytes = proof_gain(&all->proof, growing->holding->key).bytes;
	/* A vector that moves leaves freed buffers that still list its items. A cache's new entries are put
	 * there, so that a few of them seem to hold all those items at once. */
	size_t entries = proof_is_steady(&all->proof, growing->objects->key) ? 1 : FEW_ENTRIES;
	return holder.kind > ROOT_THREAD_LOCAL || is_small_list_in_table(all, growing) ||
	       share_of_entries(snapshot, growing->objects->key, entries) > MAJORITY ||
	       sharing_find(snapshot, &holder).bytes > gain_bytes / 2;
}

static struct object_growth explain_loss(const struct growing_holders *all,
                                         const struct growing_holder *holder)
{
	struct heap_snapshot *snapshot = all->snapshot;
	struct graph *graph = &snapshot->search.graph;
	struct node_queue seeds = { 0 };
	for (uint32_t i = 0; i < graph->nodes.count; i++)
		if (graph->nodes.items[i].state == REACH_LOST &&
		    heap_snapshot_holds(snapshot, holder->objects->key, i))
			*ARRAY_PUSH(&seeds) = i;
	struct object_growth growth = counted_explain_loss(graph, &seeds);
	free(seeds.items);
	double bytes = snapshot->by_state[REACH_LOST].bytes;
	growth.is_overdue =
		growth.has_no_collector ||
		bytes > USUAL_GARBAGE_BYTES +
				USUAL_GARBAGE_SHARE * (census_bytes(all->proof.after, KEY_USED) - bytes);
	return growth;
}

struct object_growth retention_of_objects(const struct growing_holders *all,
                                          const struct growing_holder *holder)
{
	const struct graph *graph = &all->snapshot->search.graph;
	const struct types *types = graph->heaps->target.types;
	const struct node *example = node_of(all->snapshot, holder->objects);
	if (!heaps_counted(graph->heaps))
		return (struct object_growth){ OBJECTS_NONE };
	if (holder->state == REACH_LOST)
		return explain_loss(all, holder);
	uint32_t owner = example->state == REACH_HELD ? counted_owner(graph, holder->objects->node) : NO_NODE;
	const struct node *object = owner == NO_NODE ? example : &graph->nodes.items[owner];
	if (object->type != MANAGED_TABLE && !types_is_managed(types, object->type))
		return (struct object_growth){ OBJECTS_NONE };
	bool is_native = object != example && example->type != MANAGED_TABLE;
	return (struct object_growth){ is_native ? OBJECTS_OWNING : OBJECTS_HELD,
		                       object->type == MANAGED_TABLE ? NULL : object->type };
}

double retention_list_owners(const struct growing_holders *all, const struct growing_holder *holder,
                             const char *type, struct hash_table *out)
{
	const struct graph *graph = &all->snapshot->search.graph;
	double sum = 0;
	for (uint32_t i = 0; i < graph->nodes.count; i++) {
		const struct node *node = &graph->nodes.items[i];
		if (node->state != REACH_HELD || node->weight <= 0)
			continue;
		uint32_t owner = counted_owner(graph, i);
		if (owner == NO_NODE || owner == i || graph->nodes.items[owner].type != type)
			continue;
		struct heap_object block = node_object(&graph->nodes.items[owner]);
		struct counted_object object;
		if (!heaps_identify(graph->heaps, &block, &object))
			continue;
		uint32_t *bytes = hash_table_at(out, object.address);
		*bytes = (uint32_t)fmin((*bytes == NO_INDEX ? 0 : *bytes) + seed_tally(node).bytes,
		                        NO_INDEX - 1);
		sum += seed_tally(node).bytes;
	}
	return fmax(sum - proof_gain(&all->proof, holder->objects->key).bytes / 2, sum / 2);
}
