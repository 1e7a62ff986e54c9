#include "samplers/judge/growth.h"

#include "lib/base/alloc.h"
#include "lib/base/units.h"

#include <math.h>

/* The least rise. Pages are noisier than blocks: allocators creep. */
static const double MIN_BLOCKS = 4, MIN_BLOCK_BYTES = 16 * KIB, MIN_PAGE_BYTES = 128 * KIB,
		    MIN_CONFIRMED_PAGE_BYTES = 32 * KIB, CLEAR_PAGE_BYTES = MIB, CLEAR_FREE_BYTES = 8 * MIB;
/* A count of n blocks that come and go at random wanders by about the root of n. */
static const double POPULATION_SIGMAS = 5;
static const double SAMPLING_SIGMAS = 5.5; /* a heap has hundreds of size classes, and each is tested */
static const double MAJOR_SHARE = 0.25;    /* of the growth of the whole process */

/* Blocks of scattered sizes may grow in no one class, so ever wider bands of classes are tried. */
static const unsigned BAND_WIDTHS[] = { 1, 8, 64, SIZE_CLASSES };

struct judge {
	const struct sample_evidence *evidence;
	const struct censuses *censuses;
	struct memory_growth *growth;
	struct rise process;
};

/* The sum of the rows from `first` to `last`, less the row `less` unless that is 0. Of size classes, only
 * those in `pool` count. */
struct quantity {
	unsigned first, last, less;
	int pool;
	enum census_key needs; /* a census without this row did not measure it */
};

struct course {
	struct rise bytes;
	struct tally last, gain;
	double span_s;
	size_t points;
};

static struct tally sum_rows(const struct judge *judge, const struct census *census, struct quantity quantity)
{
	struct tally sum = { 0 };
	const struct tally *row;
	for (unsigned key = quantity.first; key <= quantity.last; key++)
		if ((key >= SIZE_CLASSES || judge->growth->pool_of_class[key] == quantity.pool) &&
		    (row = census_find(census, key)))
			tally_add(&sum, row, 1);
	if (quantity.less && (row = census_find(census, quantity.less)))
		tally_add(&sum, row, -1);
	return sum;
}

/* The gain leaves out the first quarter of a long series, which may hold the end of a warm-up. */
static struct course follow(const struct judge *judge, struct quantity quantity)
{
	const struct censuses *censuses = judge->censuses;
	struct readings series = { 0 };
	struct course course = { 0 };
	double from_s = 0, warm_s = censuses->count < RISE_MIN_POINTS
	                                    ? 0
	                                    : censuses->items[0].time_s + censuses_span_s(censuses) / 4;
	for (const struct census *census = censuses->items; census != censuses->items + censuses->count;
	     census++) {
		if (!census_find(census, quantity.needs))
			continue;
		course.last = sum_rows(judge, census, quantity);
		if (!series.count || census->time_s <= warm_s)
			course.gain = (struct tally){ 0 }, tally_add(&course.gain, &course.last, -1),
			from_s = census->time_s;
		readings_add(&series, census->time_s, course.last.bytes);
		course.span_s = census->time_s - from_s;
	}
	tally_add(&course.gain, &course.last, 1);
	course.points = series.count;
	course.bytes = rise_judge(&series);
	free(series.items);
	return course;
}

static struct course follow_key(const struct judge *judge, enum census_key key)
{
	return follow(judge, (struct quantity){ key, key, .needs = key });
}

static bool is_beyond_sampling(const struct course *course)
{
	return course->gain.bytes >= SAMPLING_SIGMAS * tally_error(&course->gain);
}

static bool is_major(const struct judge *judge, double rate)
{
	double least_bytes = judge->evidence->known_bytes_per_second > 0 ? MIN_PAGE_BYTES : CLEAR_PAGE_BYTES;
	return judge->process.is_steady && judge->process.amount >= least_bytes &&
	       rate >= MAJOR_SHARE * judge->process.rate;
}

static bool band_grows(const struct judge *judge, unsigned first, unsigned last)
{
	struct course band =
		follow(judge, (struct quantity){ first, last, .pool = NO_POOL, .needs = KEY_HEAP });
	if (band.gain.blocks < MIN_BLOCKS || band.bytes.amount < MIN_BLOCK_BYTES ||
	    !is_beyond_sampling(&band))
		return false;
	/* A short sample counts a large heap too seldom for a trend of its own. */
	if (band.points < RISE_MIN_POINTS && judge->evidence->known_bytes_per_second <= 0)
		return is_major(judge, band.bytes.rate);
	return band.bytes.is_steady && (is_major(judge, band.bytes.rate) ||
	                                (band.bytes.never_falls && band.points >= RISE_MIN_POINTS) ||
	                                band.gain.blocks >= POPULATION_SIGMAS * sqrt(band.last.blocks));
}

/* Neighbours share a pool: malloc often hands out a chunk of the next size. */
static void add_band(struct memory_growth *growth, unsigned first, unsigned last)
{
	if (!growth->count || growth->items[growth->count - 1].last_class + 1 != first)
		*ARRAY_PUSH(growth) = (struct pool){
			.of_blocks = true, .in_malloc = true, .first_class = first, .region = REGION_HEAP
		};
	growth->items[growth->count - 1].last_class = last;
	for (unsigned i = first; i <= last; i++)
		if (growth->pool_of_class[i] == NO_POOL)
			growth->pool_of_class[i] = (int)growth->count - 1;
}

static void forget_pools(struct memory_growth *growth)
{
	growth->count = 0;
	for (unsigned i = 0; i < SIZE_CLASSES; i++)
		growth->pool_of_class[i] = NO_POOL;
}

/* The type in a pool that gains most, if it gains `least_bytes`. */
static const char *growing_type(const struct judge *judge, int pool, double least_bytes)
{
	const struct named_types *types = &judge->evidence->types;
	const char *name = NULL;
	for (const struct named_type *type = types->items; type != types->items + types->count; type++) {
		struct tally gain =
			census_gain(judge->censuses->items, censuses_last(judge->censuses), type->key);
		if (judge->growth->pool_of_class[type->size_class] == pool &&
		    gain.bytes - 2 * tally_error(&gain) >= least_bytes) {
			name = type->name;
			least_bytes = gain.bytes - 2 * tally_error(&gain);
		}
	}
	return name;
}

/* Gives the pools' rate. */
static double find_block_pools(struct judge *judge, const struct course *used)
{
	struct memory_growth *growth = judge->growth;
	for (size_t i = 0; i < ARRAY_SIZE(BAND_WIDTHS); i++)
		for (unsigned first = 0; first < SIZE_CLASSES; first += BAND_WIDTHS[i])
			if (band_grows(judge, first, first + BAND_WIDTHS[i] - 1))
				add_band(growth, first, first + BAND_WIDTHS[i] - 1);
	double rate = 0;
	for (int i = 0; i < (int)growth->count; i++) {
		struct pool *pool = &growth->items[i];
		struct course course = follow(judge, (struct quantity){ pool->first_class, pool->last_class,
		                                                        .pool = i, .needs = KEY_HEAP });
		rate += pool->bytes_per_second = course.bytes.rate;
		pool->blocks_per_second = course.bytes.rate * course.gain.blocks / course.gain.bytes;
		pool->block_bytes = course.gain.size / course.gain.blocks;
		pool->type = growing_type(judge, i, course.bytes.amount / 4);
	}
	/* The total wanders with the largest blocks, so any sign that it grows will do. */
	if (!growth->count ||
	    fmax(used->bytes.rate, (used->gain.bytes + 2 * tally_error(&used->gain)) / used->span_s) >=
	            rate / 2 ||
	    is_major(judge, rate))
		return rate;
	forget_pools(growth);
	growth->remark = "blocks of some sizes replace those of others, and the heap as a whole holds steady";
	return 0;
}

static int add_page_pool(struct memory_growth *growth, double rate, enum region_kind region, bool confirmed)
{
	/* Stacks do not creep as an allocator does, but a few more threads may be alive at the end. */
	double bytes = rate * growth->span_s;
	bool faint =
		region == REGION_STACKS ? bytes < MIN_PAGE_BYTES : bytes < CLEAR_PAGE_BYTES && !confirmed;
	if (faint)
		growth->remark = "its memory crept up, by too little to judge in so short a sample";
	*ARRAY_PUSH(growth) = (struct pool){
		.bytes_per_second = rate, .region = region, .in_malloc = confirmed, .faint = faint
	};
	return (int)growth->count - 1;
}

/* False if the regions were not measured often enough. */
static bool region_rates(const struct judge *judge, double rates[REGION_COUNT])
{
	bool are_known = true;
	for (int i = 0; i < REGION_COUNT; i++) {
		struct course course = follow_key(judge, KEY_REGION + i);
		are_known &= course.points >= 3 && course.span_s > 0;
		rates[i] = are_known ? course.gain.bytes / course.span_s : 0;
	}
	return are_known;
}

static enum region_kind fastest_private_region(const double rates[REGION_COUNT])
{
	enum region_kind fastest =
		rates[REGION_HEAP] > rates[REGION_ANONYMOUS] ? REGION_HEAP : REGION_ANONYMOUS;
	return rates[REGION_STACKS] > rates[fastest] ? REGION_STACKS : fastest;
}

static void find_free_memory(struct judge *judge)
{
	struct course free =
		follow(judge, (struct quantity){ KEY_HEAP, KEY_HEAP, KEY_USED, .needs = KEY_HEAP });
	if (free.bytes.rate < MAJOR_SHARE * judge->process.rate || !is_beyond_sampling(&free))
		return;
	judge->growth->remark =
		"its heap takes more pages while the blocks in use hold steady, as with fragmentation";
	/* Every heap that is at work gains some holes. */
	if (free.bytes.is_steady &&
	    free.bytes.amount >=
	            (judge->evidence->known_bytes_per_second > 0 ? CLEAR_PAGE_BYTES : CLEAR_FREE_BYTES))
		judge->growth->free_bytes_per_second = free.bytes.rate;
}

/* The pages outside the heaps, and those of a buffer that is enlarged again and again: that adds to no count
 * of blocks, but it does add to the bytes in use, which an allocator's creep does not. */
static void find_private_pool(struct judge *judge, const struct course *used, double block_rate)
{
	struct memory_growth *growth = judge->growth;
	double rates[REGION_COUNT], outside_rate = judge->process.rate, buffer_rate = 0,
				    least = MAJOR_SHARE * judge->process.rate;
	if (!judge->process.is_steady || judge->process.amount < MIN_CONFIRMED_PAGE_BYTES)
		return;
	bool has_regions = region_rates(judge, rates);
	if (has_regions && rates[REGION_HEAP] + rates[REGION_ANONYMOUS] + rates[REGION_STACKS] < least) {
		growth->remark = "the pages that it gains may be ones that it has given up with MADV_FREE";
		return;
	}
	if (growth->has_census) {
		struct course heap = follow_key(judge, KEY_HEAP);
		double heap_rate =
			fmax(heap.bytes.rate, (heap.gain.bytes + 3 * tally_error(&heap.gain)) / heap.span_s);
		/* The floor of a total that only wanders rises too. */
		bool climbs = (used->bytes.is_steady ||
		               (used->bytes.never_falls && used->points >= RISE_MIN_POINTS)) &&
		              is_beyond_sampling(used);
		buffer_rate = climbs ? fmax(used->bytes.rate - block_rate -
		                                    2 * tally_error(&used->gain) / used->span_s,
		                            0)
		                     : 0;
		outside_rate = fmax(outside_rate - fmax(heap_rate, 0), 0);
		rates[REGION_HEAP] = judge->evidence->has_uncounted_heap
		                             ? rates[REGION_HEAP] - heap_rate
		                             : fmin(rates[REGION_HEAP], buffer_rate);
		find_free_memory(judge);
	}
	double rate = outside_rate + buffer_rate;
	bool confirmed = buffer_rate >= rate / 2 && used->bytes.never_falls;
	if (rate >= least && (confirmed || judge->process.amount >= MIN_PAGE_BYTES))
		growth->private_pages = add_page_pool(
			growth, rate, has_regions ? fastest_private_region(rates) : REGION_COUNT, confirmed);
}

/* Each time that such a buffer moves, the process's pages jump, so its own size is the better witness. */
static void find_enlarged_buffer(struct memory_growth *growth, const struct sample_evidence *evidence)
{
	double rate = 0;
	for (size_t stack = 0; stack < evidence->blocks.histories.count; stack++)
		rate = fmax(rate, resizes_steady_rate(&evidence->blocks.histories.items[stack].resizes,
		                                      evidence->duration_s));
	if (growth->private_pages == NO_POOL && rate * evidence->duration_s >= MIN_CONFIRMED_PAGE_BYTES)
		growth->private_pages = add_page_pool(growth, rate, REGION_HEAP, true);
}

/* The window has more readings, and the history may be longer. */
static struct rise judge_status(const struct judge *judge, const struct readings *window, enum census_key key)
{
	if (judge->growth->span_s > 1.5 * judge->evidence->duration_s || !window->count)
		return follow_key(judge, key).bytes;
	struct rise rise = rise_judge(window);
	rise.is_steady &= window->count >= RISE_MIN_POINTS;
	return rise;
}

/* Touching more of a shared mapping is no leak. Making ever more of them is. */
static void find_shared_pool(struct judge *judge)
{
	struct rise shared = judge_status(judge, &judge->evidence->shared_bytes, KEY_SHARED);
	struct course mapped = follow_key(judge, KEY_SHARED_MAPPED);
	if (shared.is_steady && shared.amount >= MIN_PAGE_BYTES && mapped.points >= 3 &&
	    mapped.gain.bytes >= shared.rate / 2 * mapped.span_s)
		judge->growth->shared_pages = add_page_pool(judge->growth, shared.rate, REGION_SHARED, false);
}

static void judge_process(struct judge *judge)
{
	const struct sample_evidence *evidence = judge->evidence;
	struct memory_growth *growth = judge->growth;
	bool has_mature = evidence->mature_bytes.count >= RISE_MIN_POINTS;
	struct rise *process = &judge->process;
	*process = judge_status(judge, has_mature ? &evidence->mature_bytes : &evidence->private_bytes,
	                        KEY_PRIVATE);
	/* The agent has seen far more of its shape. */
	process->is_steady |= evidence->known_bytes_per_second > 0 && judge->censuses->count >= 3 &&
	                      process->rate >= evidence->known_bytes_per_second / 2 &&
	                      process->rate <= 2 * evidence->known_bytes_per_second;
	growth->process_rises = process->is_steady;
	growth->process_bytes_per_second = process->is_steady || process->has_levelled ? process->rate : 0;
	growth->threads_rise = judge_status(judge, &evidence->threads, KEY_THREADS).is_steady;
	if (!process->is_steady && process->has_levelled && process->amount >= CLEAR_PAGE_BYTES)
		growth->remark = "its memory rose, but is levelling off";
}

void growth_judge(struct memory_growth *growth, const struct sample_evidence *evidence)
{
	const struct censuses *censuses = &evidence->history.censuses;
	struct judge judge = { evidence, censuses, growth };
	*growth = (struct memory_growth){ .private_pages = NO_POOL,
		                          .shared_pages = NO_POOL,
		                          .span_s = fmax(censuses_span_s(censuses), evidence->duration_s) };
	forget_pools(growth);
	struct course used = follow(&judge, (struct quantity){ KEY_USED, KEY_USED, .needs = KEY_HEAP });
	growth->has_census = used.points >= 2 && used.span_s >= growth->span_s / 2;
	growth->used_bytes_per_second = growth->has_census ? used.gain.bytes / used.span_s : 0;
	growth->most_used_bytes_per_second =
		growth->has_census && !evidence->has_uncounted_heap
			? fmax(used.bytes.rate, (used.gain.bytes + 2 * tally_error(&used.gain)) / used.span_s)
			: INFINITY;
	judge_process(&judge);
	find_private_pool(&judge, &used, growth->has_census ? find_block_pools(&judge, &used) : 0);
	find_enlarged_buffer(growth, evidence);
	find_shared_pool(&judge);
}

bool growth_may_have_holder(const struct memory_growth *growth, const struct sample_evidence *evidence,
                            const struct pool *pool)
{
	if (pool->region == REGION_STACKS || pool->region == REGION_SHARED || pool->faint)
		return false;
	return pool->in_malloc || evidence->has_uncounted_heap ||
	       growth->used_bytes_per_second >= pool->bytes_per_second / 2;
}

bool growth_is_in_heap(const struct memory_growth *growth, const struct sample_evidence *evidence)
{
	for (size_t i = 0; i < growth->count; i++)
		if (growth_may_have_holder(growth, evidence, &growth->items[i]))
			return true;
	return false;
}

double growth_expected_rate(const struct memory_growth *growth, const struct sample_evidence *evidence)
{
	if (evidence->known_bytes_per_second > 0)
		return evidence->known_bytes_per_second;
	double sum = growth->free_bytes_per_second;
	bool has_garbage = false;
	for (const struct pool *pool = growth->items; pool != growth->items + growth->count; pool++) {
		sum += pool->may_be_garbage ? 0 : pool->bytes_per_second;
		has_garbage |= pool->may_be_garbage;
	}
	return fmax(sum, growth->process_rises && !has_garbage ? growth->process_bytes_per_second : 0);
}

void growth_free(struct memory_growth *growth)
{
	free(growth->items);
}
