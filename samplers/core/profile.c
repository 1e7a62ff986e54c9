#include "samplers/core/profile.h"

#include "lib/base/alloc.h"
#include "lib/base/clock.h"
#include "lib/base/text.h"
#include "lib/base/units.h"
#include "lib/render/diagnosis_text.h"
#include "samplers/core/report.h"
#include "samplers/graph/describe.h"
#include "samplers/graph/type_names.h"
#include "samplers/trace/profile.h"

#include <math.h>
#include <sys/param.h>

enum { MAX_TYPES = 40, MAX_HOLDERS = 40, MAX_TYPES_OF_HOLDER = 8 };
static const double NOTABLE_FREE_SHARE = 0.25, NOTABLE_FREE_BYTES = 8 * MIB;

/* Seeds that have something in common. */
struct groups {
	struct group {
		uint32_t node; /* an example */
		double blocks, bytes, size;
	} * items;
	size_t count, capacity;
	struct hash_table by_key;
};

static void count_in(struct groups *groups, uint64_t key, const struct graph *graph, uint32_t node)
{
	struct tally tally = seed_tally(&graph->nodes.items[node]);
	uint32_t *index = hash_table_at(&groups->by_key, key);
	if (*index == NO_INDEX) {
		*index = (uint32_t)groups->count;
		*ARRAY_PUSH(groups) = (struct group){ node };
	}
	groups->items[*index].blocks += tally.blocks;
	groups->items[*index].bytes += tally.bytes;
	groups->items[*index].size += tally.size;
}

static int largest_group_first(const void *a, const void *b)
{
	const struct group *left = a, *right = b;
	return (left->bytes < right->bytes) - (left->bytes > right->bytes);
}

/* The caller frees the items. */
static void keep_largest(struct groups *groups, size_t most)
{
	if (groups->count)
		qsort(groups->items, groups->count, sizeof *groups->items, largest_group_first);
	groups->count = MIN(groups->count, most);
	hash_table_free(&groups->by_key);
}

static bool is_counted(const struct graph *graph, uint32_t index)
{
	const struct node *node = &graph->nodes.items[index];
	return node->weight > 0 && (node->state == REACH_HELD || !node_is_inferred(graph, node));
}

static uint32_t container_of(const struct heap_snapshot *snapshot, uint32_t node)
{
	return paths_container(&snapshot->paths, &snapshot->search.graph, snapshot->paths.of_node[node]);
}

/* A root and its container; or whether the object is lost. */
static uint64_t holder_key(struct heap_snapshot *snapshot, uint32_t index)
{
	const struct node *node = &snapshot->search.graph.nodes.items[index];
	if (node->state != REACH_HELD)
		return node->state == REACH_LOST;
	if (counted_owner(&snapshot->search.graph, index) != NO_NODE)
		return REACH_STATES;
	const struct step *container = &snapshot->paths.items[container_of(snapshot, index)];
	struct holder holder = heap_snapshot_holder(snapshot, index);
	/* The buckets of an array without a symbol are not holders of their own. */
	bool is_container =
		container->is_linked || snapshot->search.graph.nodes.items[container->node].is_table;
	return hash_word(holder.variable || !root_is_global(holder.kind) ? holder.key : holder.family_key,
	                 is_container ? container->key : 0);
}

/* `holder_keys` is NULL for the types of the whole heap. */
static struct heap_type_list list_types(const struct graph *graph, const uint64_t *holder_keys, uint64_t key,
                                        size_t most)
{
	struct groups groups = { 0 };
	struct heap_type_list types = { 0 };
	for (uint32_t i = 0; i < graph->nodes.count; i++) {
		const struct node *node = &graph->nodes.items[i];
		if (is_counted(graph, i) && (!holder_keys || holder_keys[i] == key) &&
		    !node_is_inferred(graph, node))
			count_in(&groups, node->type ? hash_text(0, node->type) : size_class(node->bytes),
			         graph, i);
	}
	keep_largest(&groups, most);
	for (const struct group *group = groups.items; group != groups.items + groups.count; group++) {
		const char *name = graph->nodes.items[group->node].type;
		struct heap_type *type = LIST_ADD(&types, heap_type);
		type->type = name ? type_plain_name(name)
		                  : xasprintf("blocks of %s",
		                              diagnosis_block_size(group->size / group->blocks).text);
		type->count = group->blocks;
		type->bytes = group->bytes;
	}
	free(groups.items);
	return types;
}

static char *describe_holder(struct heap_snapshot *snapshot, const uint64_t *keys, uint32_t node)
{
	const struct graph *graph = &snapshot->search.graph;
	if (counted_owner(graph, node) != NO_NODE)
		return xstrdup("objects of the runtime");
	struct holder holder = heap_snapshot_holder(snapshot, node);
	uint32_t container = container_of(snapshot, node);
	bool is_family = false;
	for (uint32_t i = 0; i < graph->nodes.count && !holder.variable && !is_family; i++)
		is_family = is_counted(graph, i) && keys[i] == keys[node] &&
		            heap_snapshot_holder(snapshot, i).key != holder.key;
	SCOPED char *root = holder_describe(&holder, is_family, &graph->heaps->target);
	bool is_container = snapshot->paths.items[container].is_linked ||
	                    graph->nodes.items[snapshot->paths.items[container].node].is_table;
	struct text_list path = is_container ? paths_describe(&snapshot->paths, graph, container, -1)
	                                     : (struct text_list){ 0 };
	char *text = retention_join(root, &path);
	texts_free(&path);
	return text;
}

static void add_holders(struct heap_profile *profile, struct heap_snapshot *snapshot)
{
	const struct graph *graph = &snapshot->search.graph;
	SCOPED uint64_t *keys = xcalloc(graph->nodes.count + 1, sizeof *keys);
	struct groups groups = { 0 };
	for (uint32_t i = 0; i < graph->nodes.count; i++)
		if (is_counted(graph, i))
			count_in(&groups, keys[i] = holder_key(snapshot, i), graph, i);
	keep_largest(&groups, MAX_HOLDERS);
	for (const struct group *group = groups.items; group != groups.items + groups.count; group++) {
		enum reach_state state = graph->nodes.items[group->node].state;
		struct heap_holder *holder = LIST_ADD(&profile->holders, heap_holder);
		holder->retained_by =
			state == REACH_HELD ? describe_holder(snapshot, keys, group->node) : NULL;
		holder->reachability = state == REACH_HELD   ? REACHABILITY_RETAINED
		                       : state == REACH_LOST ? REACHABILITY_LOST
		                                             : REACHABILITY_UNKNOWN;
		holder->bytes = group->bytes;
		holder->types = list_types(graph, keys, keys[group->node], MAX_TYPES_OF_HOLDER);
	}
	free(groups.items);
	profile->types = list_types(graph, NULL, 0, MAX_TYPES);
	profile->is_estimate = !seeding_took_all(&snapshot->search.seeding);
}

/* The snapshot's sample is the more exact of the two. */
static void measure_heap(struct heap_profile *profile, const struct session *session)
{
	const struct history *history = &session->evidence.history;
	const struct census *census = censuses_last(&history->censuses);
	if (session->routes[ROUTE_CENSUS].code < 0 || !census || !census_find(census, KEY_HEAP))
		return;
	double resident = 0;
	for (const struct span *span = session->heaps.spans.items;
	     span != session->heaps.spans.items + session->heaps.spans.count; span++)
		resident += span->kind == SPAN_METADATA
		                    ? 0
		                    : (double)memory_backed_bytes(&session->target, span->start,
		                                                  span->end - span->start);
	double used = census_bytes(census->resolution_bytes > 0 && session->snapshot
	                                   ? censuses_last(&history->snapshots)
	                                   : census,
	                           KEY_USED);
	/* Pages in swap are taken to be like the others. */
	double in_memory = 1 - session->status.swapped_bytes / fmax(session->status.private_bytes, 1);
	resident = fmin(resident, session->status.private_bytes);
	profile->used_bytes = round(fmin(used, resident) * in_memory);
	profile->free_resident_bytes = round(resident * in_memory) - profile->used_bytes;
	if (profile->free_resident_bytes >=
	    fmax(NOTABLE_FREE_BYTES, NOTABLE_FREE_SHARE * profile->resident_bytes))
		profile->remedy = text_copy(heaps_main_walker(&session->heaps)->free_memory_remedy);
}

/* Where the runtime's pages are not among the spans, its garbage counts as freed. Its objects may own blocks
 * of malloc, which are counted already. */
static void add_managed_heap(struct heap_profile *profile, struct session *session)
{
	const struct census *trace = censuses_last(&session->evidence.history.traces);
	double anonymous = session->status.private_bytes - session->status.swapped_bytes;
	double used = isnan(profile->used_bytes) ? 0 : profile->used_bytes,
	       unused = isnan(profile->free_resident_bytes) ? 0 : profile->free_resident_bytes;
	double pages = fmin(census_bytes(trace, KEY_HEAP), anonymous - used - unused),
	       live = fmin(census_bytes(trace, KEY_USED), pages);
	if (pages > 0) {
		profile->used_bytes = round(used + live);
		profile->free_resident_bytes = round(unused + pages - live);
	}
	trace_add_profile(profile, &session->places, trace);
}

static int largest_kind_first(const void *a, const void *b)
{
	double left = (*(struct memory_kind *const *)a)->bytes,
	       right = (*(struct memory_kind *const *)b)->bytes;
	return (left < right) - (left > right);
}

static void add_kind(struct heap_profile *profile, const char *name, double bytes)
{
	if (bytes > 0)
		*LIST_ADD(&profile->kinds, memory_kind) = (struct memory_kind){ xstrdup(name), bytes };
}

static void add_kinds(struct heap_profile *profile, const struct session *session)
{
	const struct target_status *status = &session->status;
	const struct census *census = censuses_last(&session->evidence.history.censuses);
	double anonymous = status->private_bytes - status->swapped_bytes;
	double heap = isnan(profile->used_bytes) ? 0 : profile->used_bytes + profile->free_resident_bytes;
	double stacks = census ? fmin(census_bytes(census, KEY_REGION + REGION_STACKS), anonymous - heap) : 0;
	add_kind(profile, region_name(REGION_HEAP), heap);
	add_kind(profile, region_name(REGION_STACKS), stacks);
	add_kind(profile, region_name(REGION_ANONYMOUS), anonymous - heap - stacks);
	add_kind(profile, region_name(REGION_SHARED), status->shared_bytes);
	add_kind(profile, "files", status->file_bytes);
	if (profile->kinds.count)
		qsort(profile->kinds.items, profile->kinds.count, sizeof(struct memory_kind *),
		      largest_kind_first);
}

struct heap_profile *profile_make(struct session *session)
{
	const struct target_status *status = &session->status;
	struct heap_profile *profile = RECORD_NEW(heap_profile);
	profile->pid = session->request.pid;
	profile->name = xstrdup(session->target.name);
	profile->time_ms = clock_wall_ms();
	profile->allocator = text_copy(report_allocator(session));
	profile->runtime = session->runtime.kind ? session->runtime.kind : RUNTIME_UNKNOWN;
	profile->resident_bytes =
		status->private_bytes - status->swapped_bytes + status->shared_bytes + status->file_bytes;
	profile->swapped_bytes = status->swapped_bytes;
	measure_heap(profile, session);
	if (session->places.trace)
		add_managed_heap(profile, session);
	add_kinds(profile, session);
	if (session->snapshot && !session->places.trace)
		add_holders(profile, session->snapshot);
	profile->missing = report_missing(session, true);
	if (session->runtime.kind && !heaps_managed(&session->heaps))
		report_add_missing(&profile->missing, "objects of the runtime",
		                   "only the blocks that it has from malloc are read");
	if (!session->snapshot && !session->places.trace && session->routes[ROUTE_REACH].code == 0 &&
	    session->ending != ENDING_COMPLETE)
		report_add_missing(&profile->missing, "reachability", "the reading ended early");
	profile->cost = report_cost(session);
	return profile;
}
