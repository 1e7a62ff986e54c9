/* Whether the gain of a cache is believed, in a heap whose objects are only inferred. */
#include "lib/base/alloc.h"
#include "samplers/graph/owners.h"
#include "samplers/graph/retention.h"
#include "tests/unit/unit.h"

#include <unistd.h>

enum { ENTRIES = 1000, ENTRY_BYTES = 64, ITEM_BYTES = 200, TABLE_BYTES = 1 << 16, WEIGHT = 50 };
enum { INTERVAL_S = 10, ITEMS_PER_INTERVAL = 600 };

static const char *no_type(const struct heap_target *target, const struct heap_object *object)
{
	return NULL;
}

static const struct heap_walker WALKER = { .is_conservative = true, .type_name = no_type };
static struct span span = { TABLE_BYTES, UINT32_MAX };
static struct target_process self;
static struct modules modules;

static uint32_t add_block(struct graph *graph, uint32_t parent, uint64_t bytes)
{
	uint64_t address = (graph->nodes.count + 1) * TABLE_BYTES;
	uint32_t index = graph_add(graph, &span, &(struct heap_object){ address, bytes });
	struct node *node = &graph->nodes.items[index];
	node->is_seed = bytes < TABLE_BYTES;
	node->weight = node->is_seed ? WEIGHT : 0;
	node->backed_bytes = (float)bytes;
	if (parent == NO_NODE)
		graph_add_root(graph, &(struct root){ address, 8, ROOT_GLOBAL }, index);
	else
		graph_connect(graph, parent, 8 * (uint64_t)index, index, address);
	return index;
}

/* Beside its usual entries, the cache points to so many tables, which share the items. */
static struct heap_snapshot *snapshot_of(int tables, int items)
{
	struct heap_snapshot *snapshot = xcalloc(1, sizeof *snapshot);
	struct graph *graph = &snapshot->search.graph;
	struct heaps heaps = { { &self }, { { &WALKER } }, 1, { &span, 1 } };
	snapshot->names.modules = &modules;
	graph_open(graph, xmemdup(&heaps, sizeof heaps));
	uint32_t cache = add_block(graph, NO_NODE, TABLE_BYTES);
	for (int i = 0; i < ENTRIES; i++)
		add_block(graph, cache, ENTRY_BYTES);
	for (int i = 0; i < tables; i++) {
		uint32_t table = add_block(graph, cache, TABLE_BYTES);
		for (int k = 0; k < items / tables; k++)
			add_block(graph, table, ITEM_BYTES);
	}
	graph_sort(graph);
	owners_assign(graph, false);
	return snapshot;
}

static void release(struct heap_snapshot *snapshot)
{
	SCOPED struct heaps *heaps = snapshot ? snapshot->search.graph.heaps : NULL;
	heap_snapshot_free(snapshot);
}

/* Takes a snapshot for each interval's worth of items in `steps`. */
static bool is_believed(int tables, const int *steps, size_t count)
{
	struct history history = { 0 };
	struct heap_snapshot *snapshot = NULL;
	for (size_t i = 0; i < count; i++) {
		release(snapshot);
		snapshot = snapshot_of(tables, steps[i] * ITEMS_PER_INTERVAL);
		struct census census = heap_snapshot_count(snapshot, 1, NULL);
		census.time_s = (double)i * INTERVAL_S;
		censuses_add(&history.snapshots, census, count);
	}
	struct proof proof;
	assert_true(proof_open(&proof, &history.snapshots,
	                       (double)ITEMS_PER_INTERVAL * ITEM_BYTES * WEIGHT / INTERVAL_S, true));
	struct growing_holders holders = retention_find(snapshot, &proof);
	assert_int_equal(holders.count, 1);
	bool may_be_stale = retention_may_be_stale(&holders, holders.items);
	free(holders.items);
	release(snapshot);
	history_free(&history);
	return !may_be_stale;
}

#define IS_BELIEVED(tables, ...) \
	is_believed(tables, (const int[]){ __VA_ARGS__ }, ARRAY_SIZE(((const int[]){ __VA_ARGS__ })))

static void the_old_buffers_of_a_vector_are_not_the_caches(void **state)
{
	for (int buffers = 1; buffers <= 8; buffers++)
		assert_false(IS_BELIEVED(buffers, 0, 1));
}

static void a_few_entries_are_believed_once_they_have_gained_twice(void **state)
{
	assert_false(IS_BELIEVED(4, 1, 2));
	assert_true(IS_BELIEVED(4, 1, 2, 3));
}

static void many_entries_are_believed_at_once(void **state)
{
	assert_true(IS_BELIEVED(100, 1, 2));
}

static int set_up(void **state)
{
	int code = target_open(&self, getpid(), 0, &(struct error){ 0 });
	modules_open(&modules, &self);
	return code;
}

static int tear_down(void **state)
{
	modules_close(&modules);
	target_close(&self);
	return 0;
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_old_buffers_of_a_vector_are_not_the_caches),
		cmocka_unit_test(a_few_entries_are_believed_once_they_have_gained_twice),
		cmocka_unit_test(many_entries_are_believed_at_once),
	};
	return cmocka_run_group_tests_name("sampler_retention", tests, set_up, tear_down);
}
