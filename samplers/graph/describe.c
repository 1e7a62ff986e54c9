#include "samplers/graph/describe.h"

#include "lib/base/alloc.h"
#include "lib/base/buffer.h"
#include "samplers/graph/contents.h"
#include "samplers/graph/heads.h"
#include "samplers/graph/sharing.h"
#include "samplers/graph/type_names.h"
#include "samplers/timing.h"

#include <math.h>

enum { MAX_EXAMPLES = 1024 };

static void describe_root(struct retention *retention, struct heap_snapshot *snapshot,
                          const struct growing_holder *growing)
{
	const struct graph *graph = &snapshot->search.graph;
	struct holder holder = heap_snapshot_holder(snapshot, growing->holding->node);
	bool has_several_sizes =
		census_key_level(growing->objects->key) == LEVEL_PATH && growing->blocks_per_second > 0;
	retention->root =
		holder_describe(&holder, growing->holding->parent == NO_INDEX, &graph->heaps->target);
	retention->root_module = holder.module ? xstrdup(holder.module->path) : NULL;
	retention->path =
		paths_describe(&snapshot->paths, graph, snapshot->paths.of_node[growing->objects->node],
	                       has_several_sizes ? round(growing->block_bytes) : 0);
	struct sharing sharing = sharing_find(snapshot, &holder);
	retention->shared_bytes = sharing.bytes;
	if (sharing.bytes > 0)
		retention->shared_with = holder_describe(&sharing.main_rival, false, &graph->heaps->target);
}

static void describe_amounts(struct retention *retention, const struct proof *proof,
                             const struct growing_holder *holder)
{
	const struct tally *shallow = census_find(proof->after, holder->objects->key),
			   *retained = census_find(proof->after, holder->holding->key);
	struct tally shallow_gain = proof_gain(proof, holder->objects->key),
		     gain = proof_gain(proof, holder->holding->key);
	retention->share =
		round(100 * fmin(holder->bytes_per_second / proof->expected_bytes_per_second, 1)) / 100;
	retention->shallow_bytes = fmin(shallow->bytes, retained->bytes);
	retention->shallow_blocks = fmin(shallow->blocks, retained->blocks);
	retention->shallow_growth_bytes = fmin(shallow_gain.bytes, gain.bytes);
	retention->shallow_growth_blocks = fmin(shallow_gain.blocks, gain.blocks);
	retention->retained_bytes = retained->bytes;
	retention->retained_blocks = retained->blocks;
	retention->retained_growth_bytes = gain.bytes;
	retention->retained_growth_blocks = gain.blocks;
}

/* Of a reservoir sample of the seeds in that row. */
static struct common_string_list common_strings(struct heap_snapshot *snapshot, uint64_t key)
{
	const struct graph *graph = &snapshot->search.graph;
	uint32_t examples[MAX_EXAMPLES];
	size_t seen = 0;
	for (uint32_t i = 0; i < graph->nodes.count; i++) {
		if (!graph->nodes.items[i].is_seed || !heap_snapshot_holds(snapshot, key, i))
			continue;
		size_t place = seen < MAX_EXAMPLES ? seen : hash_mix(i) % (seen + 1);
		if (place < MAX_EXAMPLES)
			examples[place] = i;
		seen++;
	}
	return contents_strings(graph, examples, seen < MAX_EXAMPLES ? seen : MAX_EXAMPLES);
}

char *retention_join(const char *root, const struct text_list *path)
{
	struct buffer text = { 0 };
	buffer_puts(&text, root);
	for (size_t i = 0; i < path->count; i++)
		buffer_printf(&text, " → %s", path->items[i]);
	return text.data;
}

void retention_describe(struct finding *finding, const struct growing_holders *all,
                        const struct growing_holder *holder, bool with_strings)
{
	struct retention *retention = finding->retention = RECORD_NEW(retention);
	retention->shared_bytes = 0;
	if (holder->state == REACH_HELD)
		describe_root(retention, all->snapshot, holder);
	else if (holder->state == REACH_HIDDEN)
		retention->root = xstrdup("a thread's register or a disguised pointer");
	const char *head =
		holder->state == REACH_LOST ? heads_common_type(all->snapshot, holder->objects->key) : NULL;
	retention->lost_with = head ? type_label(head) : NULL;
	describe_amounts(retention, &all->proof, holder);
	finding->reachability = holder->state == REACH_LOST ? REACHABILITY_LOST : REACHABILITY_RETAINED;
	finding->retained_by = retention->root ? retention_join(retention->root, &retention->path) : NULL;
	if (with_strings)
		finding->strings = common_strings(all->snapshot, holder->objects->key);
}

struct heap_totals *retention_totals(const struct heap_snapshot *snapshot, double swapped_bytes, double cpu_s)
{
	const struct tally *by_state = snapshot->by_state;
	struct heap_totals *heap = RECORD_NEW(heap_totals);
	heap->swapped_bytes = swapped_bytes;
	heap->cpu_seconds = round_to_millisecond(cpu_s);
	heap->reachable_bytes = by_state[REACH_HELD].bytes;
	heap->reachable_blocks = by_state[REACH_HELD].blocks;
	heap->lost_bytes = by_state[REACH_LOST].bytes;
	heap->lost_blocks = by_state[REACH_LOST].blocks;
	heap->unsure_bytes =
		by_state[REACH_HIDDEN].bytes + by_state[REACH_UNSURE].bytes + by_state[REACH_OPEN].bytes;
	heap->unsure_blocks =
		by_state[REACH_HIDDEN].blocks + by_state[REACH_UNSURE].blocks + by_state[REACH_OPEN].blocks;
	return heap;
}
