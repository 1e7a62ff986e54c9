#include "samplers/judge/blame.h"

#include "lib/base/alloc.h"
#include "samplers/judge/ages.h"

#include <math.h>
#include <sys/param.h>

/* A stack whose survivors pile up much faster than the pool grows is losing them unseen: it is a cache whose
 * entries outlive the window. */
static const double PLAUSIBLE_EXCESS = 1.5, IMPOSSIBLE_EXCESS = 4;
/* If the stacks together keep this much more, some of them is such a cache, and only a holder can tell which.
 */
static const double AMBIGUOUS_EXCESS = 1.8;
/* Together the stacks must be able to account for this much of the pool. */
static const double MIN_EXPLAINED_SHARE = 0.2, WELL_SAMPLED = 8;
static const double DOUBT = 0.1;          /* what is left of a score when one sign speaks against it */
static const double MUTATION_PRIOR = 0.3; /* that a changed block is the same object, before any evidence */

/* Evictions for each survivor. Far more are those of some other, busier code nearby. */
static const double FEWEST_EVICTED = 0.7, MOST_EVICTED = 4, CLEARING_SHARE = 0.3;
enum { NEARBY_CODE_BYTES = 512 };

struct allocation_tally {
	struct survivors survivors;
	double watched_s[AGES]; /* by a probe at its caller */
	struct suspect suspect;
	double rate; /* credible, in bytes a second */
	double on_old_pages, replacing;
	double blocks;  /* that its survivors stand for */
	double evicted; /* old blocks freed beside it, for each of those */
};

struct coverage {
	double total_s;
	double stretch; /* the mean of the bursts' */
};

static struct coverage measure_coverage(const struct blocks *blocks)
{
	double total_s = 0, stretched_s = 0;
	for (size_t i = 0; i < blocks->bursts.count; i++) {
		const struct burst_record *burst = &blocks->bursts.items[i];
		total_s += burst->end_s - burst->start_s;
		stretched_s += (burst->end_s - burst->start_s) * burst->stretch;
	}
	return (struct coverage){ total_s, total_s > 0 ? stretched_s / total_s : 1 };
}

/* Adds how long the bursts recorded in each age, between those two times. */
static void add_watched(const struct sample_evidence *evidence, double from_s, double until_s,
                        double watched_s[AGES])
{
	double span_s = age_span_s(evidence->duration_s);
	for (size_t i = 0; i < evidence->blocks.bursts.count; i++) {
		const struct burst_record *burst = &evidence->blocks.bursts.items[i];
		double start_s = fmax(burst->start_s, from_s), end_s = fmin(burst->end_s, until_s);
		for (int age = 0; age < AGES; age++)
			watched_s[age] +=
				fmax(fmin(end_s, (age + 1) * span_s) - fmax(start_s, age * span_s), 0);
	}
}

static void measure_watched(const struct sample_evidence *evidence, const struct stack_history *history,
                            double watched_s[AGES])
{
	struct late_probe late = { 0 };
	/* A stack's addresses lie within its calls. */
	for (size_t i = 0; i < evidence->blocks.late_probes.count; i++)
		if (evidence->blocks.late_probes.items[i].return_address == history->callers[0] + 1)
			late = evidence->blocks.late_probes.items[i];
	add_watched(evidence, 0, late.from_s, watched_s);
	add_watched(evidence, late.until_s, INFINITY, watched_s);
}

static int ages_watched(const struct allocation_tally *tally)
{
	int count = 0;
	for (int age = 0; age < AGES; age++)
		count += tally->watched_s[age] > 0;
	return count;
}

static int pool_of_block(const struct memory_growth *growth, const struct block *block)
{
	if (block->is_placed)
		return block->pool;
	if (block->source == SOURCE_KERNEL && growth->private_pages == NO_POOL)
		return growth->shared_pages;
	if (!block->chunk_bytes || !growth->has_census)
		return growth->private_pages;
	int pool = growth->pool_of_class[size_class(block->chunk_bytes)];
	bool heap_pages_grow = growth->private_pages != NO_POOL &&
	                       growth->items[growth->private_pages].region == REGION_HEAP;
	return pool == NO_POOL && heap_pages_grow ? growth->private_pages : pool;
}

/* How likely it is that a block has not been freed in a gap between bursts. */
static double survival_chance(const struct sample_evidence *evidence, const struct coverage *coverage,
                              const struct block *block)
{
	const struct stack_history *history = &evidence->blocks.histories.items[block->stack];
	const struct site *site = &evidence->blocks.sites[block->site];
	bool all_alike = history->same_as_previous > (history->sampled - 1) / 2;
	if (block->gaps_when_checked == 0 && coverage->total_s > 0.9 * evidence->duration_s)
		return 1;
	if (block->content == CONTENT_INTACT && !all_alike)
		return 1;
	/* The content proves nothing, so the block is judged by the others of its kind. */
	double exposure_s = history->exposure_s[block->content];
	double frees_per_second = exposure_s > 0 ? history->frees[block->content] / exposure_s : 0;
	double unseen_s = (evidence->duration_s - block->born_s) *
	                  fmax(1 - coverage->total_s / evidence->duration_s, 0);
	double chance = exp(-frees_per_second * unseen_s);
	chance *= DOUBT + (1 - DOUBT) * fmin(site->outlived_nursery / fmax(site->births, 1), 1);
	if (block->content == CONTENT_INTACT)
		return chance;
	/* Had each change been a free, the probes would have caught about this many. */
	double expected_frees = exposure_s * history->changes / history->age_at_change_s;
	return chance * (1 - (1 - MUTATION_PRIOR) * exp(-expected_frees));
}

static void count_block(struct allocation_tally *tally, const struct sample_evidence *evidence,
                        const struct block *block, int age, double bytes)
{
	struct suspect *suspect = &tally->suspect;
	tally->survivors.amount[age] += bytes;
	tally->survivors.count[age]++;
	tally->blocks += block->weight;
	tally->replacing += block->replaces;
	tally->on_old_pages += page_snapshot_holds(&evidence->old_pages, block->address);
	suspect->smallest_bytes =
		suspect->survivors++ ? MIN(suspect->smallest_bytes, block->bytes) : block->bytes;
	suspect->largest_bytes = MAX(suspect->largest_bytes, block->bytes);
	suspect->mean_bytes += ((double)block->bytes - suspect->mean_bytes) / suspect->survivors;
	suspect->type = block->type ? block->type : suspect->type;
}

static void count_blocks(struct allocation_tally *tallies, const struct sample_evidence *evidence,
                         const struct coverage *coverage, const struct memory_growth *growth, int pool)
{
	for (size_t i = 0; i < evidence->blocks.count; i++) {
		const struct block *block = &evidence->blocks.items[i];
		int age = age_of(block->born_s, evidence->duration_s);
		if (!block->address || age == TOO_YOUNG || pool_of_block(growth, block) != pool)
			continue;
		uint64_t bytes = growth->items[pool].of_blocks && block->chunk_bytes &&
		                                 block->chunk_bytes < SPARSE_OBJECT_BYTES
		                         ? block->chunk_bytes
		                         : block->backed_bytes;
		if (bytes)
			count_block(&tallies[block->stack], evidence, block, age,
			            (double)bytes * block->weight *
			                    survival_chance(evidence, coverage, block));
	}
}

static uint64_t distance(const struct stack_history *history, uint64_t address)
{
	uint64_t least = UINT64_MAX;
	for (int i = 0; i < NEAR_CALLERS; i++)
		least = MIN(least, MAX(history->callers[i], address) - MIN(history->callers[i], address));
	return least;
}

/* A call that frees old blocks is put down to the stacks that allocate nearest to it in the code. */
static void count_evictions(struct allocation_tally *tallies, const struct blocks *blocks,
                            const struct evictor *evictor)
{
	uint64_t least = NEARBY_CODE_BYTES;
	double survivors = 0;
	for (size_t stack = 0; stack < blocks->histories.count; stack++) {
		uint64_t away = distance(&blocks->histories.items[stack], evictor->return_address);
		survivors = away < least ? 0 : survivors;
		least = MIN(least, away);
		survivors += away == least ? tallies[stack].blocks : 0;
	}
	for (size_t stack = 0; survivors > 0 && stack < blocks->histories.count; stack++)
		if (distance(&blocks->histories.items[stack], evictor->return_address) == least)
			tallies[stack].evicted += (double)evictor->frees / survivors;
}

/* The bytes a second that survive, or 0 if the stack cannot be what grows. */
static double credible_rate(const struct allocation_tally *tally, const struct stack_history *history,
                            const struct pool *pool)
{
	const struct survivors *survivors = &tally->survivors;
	double count = survivors_count(survivors), rate = survivors_steady_rate(survivors, tally->watched_s);
	/* A leak that comes in batches can miss all the bursts of one age. Unlike a cache, it loses no block.
	 */
	if (!pool->faint && count >= WELL_SAMPLED && history->late_ends + history->changes == 0)
		rate = fmax(rate, survivors_mean_rate(survivors, tally->watched_s) / AGES);
	/* Where old blocks are seen to go, those that are left will go on thinning out. */
	if (history->late_ends >= WELL_SAMPLED)
		rate *= survivors_lasting_share(survivors, tally->watched_s);
	double excess = rate * fmax(1 - 2 / sqrt(count), 0) / pool->bytes_per_second;
	if (count == 0 || excess > IMPOSSIBLE_EXCESS || count == survivors->count[AGES - 1])
		return 0;
	if (survivors_spread(survivors) < MIN(ages_watched(tally), 2) || count < 2)
		return pool->of_blocks ? DOUBT * fmin(rate, pool->bytes_per_second) : 0;
	return excess > PLAUSIBLE_EXCESS ? rate * pow(PLAUSIBLE_EXCESS / excess, 2) : rate;
}

/* A cache puts its entries where those that it evicts have been, and without a census that is the best sign
 * of a size that does not grow. */
static double turnover_discount(const struct allocation_tally *tally, const struct pool *pool)
{
	double count = survivors_count(&tally->survivors);
	double discount = 1 - (1 - DOUBT) * tally->replacing / count;
	return pool->of_blocks ? discount : discount * (1 - (1 - DOUBT) * tally->on_old_pages / count);
}

/* Either its blocks thin out with age, or they outlast the window and one is evicted for each. */
static bool is_cache(const struct allocation_tally *tally, const struct stack_history *history)
{
	double evicted = tally->evicted, count = tally->suspect.survivors;
	if (history->late_ends >= WELL_SAMPLED &&
	    survivors_lasting_share(&tally->survivors, tally->watched_s) < 0.5)
		return true;
	return count >= WELL_SAMPLED && count >= history->sampled / 2 && evicted > FEWEST_EVICTED &&
	       evicted < MOST_EVICTED;
}

/* An allocator creeps wherever blocks turn over, so such a stack does not make a faint growth sure. */
static bool turns_over(const struct allocation_tally *tally, const struct stack_history *history,
                       const struct pool *pool)
{
	return (is_cache(tally, history) && turnover_discount(tally, pool) < 0.5) ||
	       history->late_ends >= fmax(WELL_SAMPLED, tally->suspect.survivors);
}

/* A cache can leak too, so it is cleared only if the other stacks account for the growth. */
static void rate_stacks(struct allocation_tally *tallies, const struct blocks *blocks,
                        const struct coverage *coverage, const struct pool *pool)
{
	const struct stack_history *histories = blocks->histories.items;
	double others = 0;
	for (size_t stack = 0; stack < blocks->histories.count; stack++) {
		tallies[stack].rate = credible_rate(&tallies[stack], &histories[stack], pool);
		if (pool->faint && turns_over(&tallies[stack], &histories[stack], pool))
			tallies[stack].rate = 0;
		others += is_cache(&tallies[stack], &histories[stack]) ? 0 : tallies[stack].rate;
	}
	if (others * coverage->stretch <
	    CLEARING_SHARE * (1 - blocks->dropped_share) * pool->bytes_per_second)
		return;
	for (size_t stack = 0; stack < blocks->histories.count; stack++)
		if (is_cache(&tallies[stack], &histories[stack]))
			tallies[stack].rate = 0;
}

bool blame_allocations(struct suspects *out, const struct sample_evidence *evidence,
                       const struct memory_growth *growth, int pool)
{
	size_t stacks = evidence->blocks.histories.count, first = out->count;
	SCOPED struct allocation_tally *tallies = xcalloc(stacks + 1, sizeof *tallies);
	struct coverage coverage = measure_coverage(&evidence->blocks);
	const struct pool *grown = &growth->items[pool];
	double explained = 0, surviving = 0;
	for (size_t stack = 0; stack < stacks; stack++)
		measure_watched(evidence, &evidence->blocks.histories.items[stack], tallies[stack].watched_s);
	count_blocks(tallies, evidence, &coverage, growth, pool);
	for (int i = 0; i < EVICTORS; i++)
		if (evidence->blocks.evictors[i].frees > 0)
			count_evictions(tallies, &evidence->blocks, &evidence->blocks.evictors[i]);
	rate_stacks(tallies, &evidence->blocks, &coverage, grown);
	for (uint32_t stack = 0; stack < stacks; stack++) {
		struct allocation_tally *tally = &tallies[stack];
		double rate = tally->rate;
		if (rate <= 0)
			continue;
		surviving += survivors_steady_rate(&tally->survivors, tally->watched_s) *
		             turnover_discount(tally, grown) *
		             fmax(1 - 2 / sqrt(survivors_count(&tally->survivors)), 0);
		tally->suspect.basis = BASIS_ALLOCATED;
		tally->suspect.pool = pool;
		tally->suspect.stack = stack;
		tally->suspect.score = rate * turnover_discount(tally, grown);
		*ARRAY_PUSH(out) = tally->suspect;
		/* A leak beside a cache is handed the blocks that the cache frees, and so bears the signs of
		 * one. Where the growth is sure, a stack sampled this often would not have hidden the true
		 * one. */
		bool is_well_sampled = !grown->faint && tally->suspect.survivors >= WELL_SAMPLED;
		explained += is_well_sampled ? rate : tally->suspect.score;
	}
	/* The more the probes slowed the target, the more their measure of it falls short. */
	explained *= pow(coverage.stretch, 2) / fmax(1 - evidence->blocks.dropped_share, DOUBT);
	bool is_ambiguous =
		grown->of_blocks && !grown->holder && surviving > AMBIGUOUS_EXCESS * grown->bytes_per_second;
	if (is_ambiguous || explained < MIN_EXPLAINED_SHARE * grown->bytes_per_second)
		out->count = first;
	return !is_ambiguous;
}

void blame_resizes(struct suspects *out, const struct sample_evidence *evidence,
                   const struct memory_growth *growth, int pool)
{
	const struct pool *grown = &growth->items[pool];
	if (grown->of_blocks || grown->region == REGION_SHARED || grown->region == REGION_STACKS)
		return;
	for (uint32_t stack = 0; stack < evidence->blocks.histories.count; stack++) {
		const struct resizes *resizes = &evidence->blocks.histories.items[stack].resizes;
		double rate = resizes_steady_rate(resizes, evidence->duration_s);
		if (rate >= grown->bytes_per_second / 2)
			*ARRAY_PUSH(out) = (struct suspect){ BASIS_ALLOCATED,
				                             pool,
				                             stack,
				                             rate,
				                             .survivors = (unsigned)resizes->count,
				                             .mean_bytes = resizes->last_bytes,
				                             .is_one_block = true };
	}
}
