#include "samplers/judge/holdings.h"

#include "lib/base/alloc.h"

#include <math.h>

static const double MIN_BLOCKS = 4;
static const double EXPLAINING_SHARE = 0.5, CLEARING_SHARE = 0.15, CONSERVATIVE_SHARE = 0.6;

struct growing_holders holdings_prove(struct heap_snapshot *snapshot, const struct memory_growth *growth,
                                      const struct sample_evidence *evidence)
{
	struct proof proof;
	bool is_in_heap = growth_is_in_heap(growth, evidence);
	if (!snapshot || !(is_in_heap || evidence->known_bytes_per_second > 0) ||
	    !proof_open(&proof, &evidence->history.snapshots, growth_expected_rate(growth, evidence),
	                is_in_heap))
		return (struct growing_holders){ 0 };
	struct growing_holders holders = retention_find(snapshot, &proof);
	/* Inferred objects have wrong edges, so there only the one holder of most of the growth is believed.
	 */
	if (evidence->has_uncounted_heap &&
	    (holders.count != 1 || holders.items->state != REACH_HELD ||
	     retention_may_be_stale(&holders, holders.items) ||
	     holdings_rate(&holders) < CONSERVATIVE_SHARE * proof.expected_bytes_per_second))
		holders.count = 0;
	/* Objects that only move about in a heap can be seen to arrive where they were not seen to leave. */
	if (holdings_rate(&holders) * EXPLAINING_SHARE > growth->most_used_bytes_per_second)
		holders.count = 0;
	return holders;
}

double holdings_rate(const struct growing_holders *holders)
{
	double rate = 0;
	for (size_t i = 0; i < holders->count; i++)
		rate += holders->items[i].bytes_per_second;
	return rate;
}

/* The pools that the holders explain for the most part are gone, and else they keep the rest. */
static void replace_pools(struct memory_growth *growth, size_t count, double explained_rate)
{
	double rate = 0;
	for (size_t i = 0; i < count; i++) {
		struct pool *pool = &growth->items[i];
		pool->is_replaced = !pool->holder && pool->region != REGION_STACKS &&
		                    pool->region != REGION_SHARED &&
		                    (pool->in_malloc || !growth->has_census ||
		                     growth->used_bytes_per_second < explained_rate / 2);
		rate += pool->is_replaced ? pool->bytes_per_second : 0;
	}
	double left = explained_rate >= EXPLAINING_SHARE * rate ? 0 : 1 - explained_rate / rate;
	for (struct pool *pool = growth->items; pool < growth->items + count; pool++) {
		pool->bytes_per_second *= pool->is_replaced ? left : 1;
		pool->blocks_per_second *= pool->is_replaced ? left : 1;
	}
}

/* A few blocks that grow are found by the calls that enlarge them, or by their pages. */
static bool join_private_pages(struct memory_growth *growth, const struct growing_holder *holder)
{
	struct pool *pool = growth->private_pages == NO_POOL ? NULL : &growth->items[growth->private_pages];
	if (!pool || pool->holder || pool->region == REGION_STACKS ||
	    holder->bytes_per_second < EXPLAINING_SHARE * pool->bytes_per_second)
		return false;
	pool->holder = holder;
	pool->in_malloc = true;
	pool->faint = pool->may_be_garbage = false;
	pool->bytes_per_second = holder->bytes_per_second;
	return true;
}

static bool is_cleared(const struct growing_holders *holders, uint64_t address)
{
	const struct graph *graph = &holders->snapshot->search.graph;
	uint32_t node = graph_find(graph, address);
	if (node == NO_NODE || graph->nodes.items[node].state != REACH_HELD ||
	    node_is_inferred(graph, &graph->nodes.items[node]))
		return false;
	struct tally gain =
		proof_gain(&holders->proof, heap_snapshot_holder(holders->snapshot, node).family_key);
	double expected_bytes = holders->proof.expected_bytes_per_second * proof_span_s(&holders->proof);
	return holdings_rate(holders) >= EXPLAINING_SHARE * holders->proof.expected_bytes_per_second ||
	       gain.bytes + 2 * tally_error(&gain) < CLEARING_SHARE * expected_bytes;
}

static void place_block(const struct memory_growth *growth, const struct growing_holders *holders,
                        struct block *block)
{
	for (size_t i = 0; i < growth->count && !block->is_placed; i++) {
		block->is_placed = growth->items[i].holder &&
		                   retention_holds(holders, growth->items[i].holder, block->address);
		block->pool = (int)i;
	}
	if (!block->is_placed) {
		block->is_placed = is_cleared(holders, block->address);
		block->pool = NO_POOL;
	}
}

/* Only some of a stack's blocks were sought. Each of the others goes where the last of those went. */
static void place_blocks(const struct memory_growth *growth, const struct growing_holders *holders,
                         struct blocks *blocks)
{
	SCOPED const struct block **examples = xcalloc(blocks->histories.count + 1, sizeof(struct block *));
	for (int round = 0; round < 2; round++) {
		for (struct block *block = blocks->items; block != blocks->items + blocks->count; block++) {
			const struct block **example = &examples[block->stack];
			if (block->address && spans_find(&holders->snapshot->search.wanted, block->address)) {
				place_block(growth, holders, block);
				*example = block->is_placed ? block : *example;
			} else if (block->address && *example && block->source != SOURCE_KERNEL) {
				block->is_placed = true;
				block->pool = (*example)->pool;
			}
		}
	}
}

void holdings_apply(struct memory_growth *growth, const struct growing_holders *holders,
                    struct blocks *blocks)
{
	size_t count = growth->count;
	double explained_rate = 0;
	for (const struct growing_holder *holder = holders->items; holder != holders->items + holders->count;
	     holder++) {
		bool of_blocks = holder->blocks_per_second * proof_span_s(&holders->proof) >= MIN_BLOCKS;
		if (!of_blocks && join_private_pages(growth, holder))
			continue;
		explained_rate += holder->bytes_per_second;
		*ARRAY_PUSH(growth) = (struct pool){ holder->bytes_per_second,  of_blocks,
			                             holder->blocks_per_second, holder->block_bytes,
			                             .type = holder->type,      .holder = holder,
			                             .region = REGION_HEAP,     .in_malloc = true };
	}
	if (explained_rate > 0)
		replace_pools(growth, count, explained_rate);
	if (holders->snapshot)
		place_blocks(growth, holders, blocks);
}
