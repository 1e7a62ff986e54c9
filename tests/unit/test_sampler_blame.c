/* The evidence of a busy process: one burst of 20 ms each second, in which blocks of one size are sampled. */
#include "samplers/judge/blame.h"

#include "lib/base/alloc.h"
#include "tests/unit/unit.h"

enum { WINDOW_S = 25, CHUNK_BYTES = 208, LEAKED_PER_BURST = 5, LEAK = 0, INNOCENT = 1, NOBODY = -1 };
static const double BURST_S = 0.02;

struct kind {
	int per_burst, from_s, until_s;
	bool alike, changed, replaces, evicts, is_probed_late;
	double frees_caught;
	double late_ends;
	const char *type;
};

static const struct kind PLAIN_LEAK = { LEAKED_PER_BURST, 0, WINDOW_S };

static void add_survivors(struct blocks *blocks, uint32_t stack, struct kind kind)
{
	for (int second = kind.from_s; second < kind.until_s; second++)
		for (int i = 0; i < kind.per_burst; i++) {
			uint32_t index = blocks_reserve(blocks);
			struct block block = { .address = 16 + 16 * (uint64_t)index,
				               .bytes = 200,
				               .chunk_bytes = CHUNK_BYTES,
				               .fingerprint = kind.alike ? 1 : index,
				               .type = kind.type,
				               .weight = 1,
				               .born_s = second,
				               .stack = stack,
				               .site = stack,
				               .gaps = 1,
				               .gaps_when_checked = 1,
				               .content = kind.changed,
				               .replaces = kind.replaces };
			blocks_commit(blocks, index, &block);
		}
	if (!kind.per_burst)
		return;
	struct stack_history *history = &blocks->histories.items[stack];
	history->callers[0] = 0x1000 + 0x100 * stack;
	if (kind.is_probed_late)
		*ARRAY_PUSH(&blocks->late_probes) =
			(struct late_probe){ history->callers[0] + 1, 0, kind.from_s };
	if (kind.evicts)
		blocks->evictors[stack] =
			(struct evictor){ history->callers[0] + 16, (int64_t)history->sampled };
	history->exposure_s[kind.changed] = history->sampled * BURST_S * WINDOW_S / 2;
	history->frees[kind.changed] = kind.frees_caught * history->sampled;
	history->late_ends = kind.late_ends * history->sampled;
	history->age_at_change_s = history->changes = kind.changed ? history->sampled : 0;
	blocks->sites[stack].births = blocks->sites[stack].outlived_nursery = history->sampled;
}

static uint64_t by_number(const void *context, uint32_t stack, bool with_callees)
{
	return stack;
}

/* For a faint pool the probes slow the target too, so that less evidence will do. */
static struct suspects blame(struct kind leak, struct kind innocent, stack_identity *identify, bool faint)
{
	SCOPED struct sample_evidence *evidence = xcalloc(1, sizeof *evidence);
	struct pool pool = { CHUNK_BYTES * LEAKED_PER_BURST / BURST_S, .of_blocks = true,
		             .blocks_per_second = LEAKED_PER_BURST / BURST_S, .faint = faint };
	struct memory_growth growth = { &pool, 1, .private_pages = NO_POOL, .shared_pages = NO_POOL,
		                        .has_census = true };
	evidence->duration_s = WINDOW_S;
	for (int second = 0; second < WINDOW_S; second++)
		*ARRAY_PUSH(&evidence->blocks.bursts) =
			(struct burst_record){ second, second + BURST_S, faint ? 2 : 1 };
	add_survivors(&evidence->blocks, INNOCENT, innocent);
	add_survivors(&evidence->blocks, LEAK, leak);
	struct suspects suspects = blame_all(evidence, &growth, identify, NULL);
	blocks_free(&evidence->blocks);
	return suspects;
}

static int first_blamed(struct kind leak, struct kind innocent)
{
	struct suspects suspects = blame(leak, innocent, by_number, false);
	assert_true(suspects.count > 0);
	int first = suspects.items[0].basis == BASIS_ALLOCATED ? (int)suspects.items[0].stack : NOBODY;
	free(suspects.items);
	return first;
}

/* Each has more survivors than the leak. */
static const struct kind INNOCENTS[] = {
	{ 50, 15, WINDOW_S },                                     /* a cache whose early entries are gone */
	{ 50, 0, 4 },                                             /* a warm-up */
	{ 50, 0, WINDOW_S },                                      /* survivors far beyond the growth */
	{ 7, 0, WINDOW_S, .alike = true, .frees_caught = 0.2 },   /* identical entries, turning over */
	{ 7, 0, WINDOW_S, .changed = true, .frees_caught = 0.2 }, /* new owners at old addresses */
	{ 7, 0, WINDOW_S, .replaces = true },                     /* each entry evicts one */
	{ 7, 0, WINDOW_S, .evicts = true },                       /* but does not take its place */
};

static void a_leak_outranks_innocent_survivors(void **state)
{
	for (size_t i = 0; i < ARRAY_SIZE(INNOCENTS); i++)
		assert_int_equal(first_blamed(PLAIN_LEAK, INNOCENTS[i]), LEAK);
}

static void so_does_one_whose_blocks_keep_changing_or_are_all_alike(void **state)
{
	struct kind changing = PLAIN_LEAK, alike = PLAIN_LEAK;
	changing.changed = alike.alike = true;
	for (size_t i = 0; i < ARRAY_SIZE(INNOCENTS); i++) {
		assert_int_equal(first_blamed(changing, INNOCENTS[i]), LEAK);
		assert_int_equal(first_blamed(alike, INNOCENTS[i]), LEAK);
	}
}

static void an_innocent_is_not_blamed_for_a_leak_that_was_never_sampled(void **state)
{
	/* Alone, the last two are what a leak looks like in the midst of a cache. */
	for (size_t i = 0; i + 2 < ARRAY_SIZE(INNOCENTS); i++)
		assert_int_equal(first_blamed((struct kind){ 0 }, INNOCENTS[i]), NOBODY);
}

static void a_leak_in_the_holes_of_a_large_cache_is_named(void **state)
{
	struct kind in_holes = PLAIN_LEAK;
	in_holes.replaces = true;
	assert_int_equal(first_blamed(in_holes, (struct kind){ 50, 0, WINDOW_S }), LEAK);
}

static void a_slow_cache_that_shows_no_sign_leaves_both_unnamed(void **state)
{
	assert_int_equal(first_blamed(PLAIN_LEAK, (struct kind){ 8, 0, WINDOW_S }), NOBODY);
}

static void a_leak_in_batches_is_named(void **state)
{
	assert_int_equal(first_blamed((struct kind){ 30, 5, 9 }, (struct kind){ 0 }), LEAK);
}

static void the_time_before_a_caller_was_probed_does_not_count_against_it(void **state)
{
	struct kind leak = { LEAKED_PER_BURST, 8, WINDOW_S, .late_ends = 0.01 };
	assert_int_equal(first_blamed(leak, (struct kind){ 0 }), NOBODY);
	leak.is_probed_late = true;
	assert_int_equal(first_blamed(leak, (struct kind){ 0 }), LEAK);
}

static uint64_t all_alike(const void *context, uint32_t stack, bool with_callees)
{
	return 0;
}

static size_t findings_of_one_place(const char *type, const char *other_type)
{
	struct suspects suspects =
		blame((struct kind){ 3, 0, WINDOW_S, .type = type },
	              (struct kind){ 2, 0, WINDOW_S, .type = other_type }, all_alike, false);
	free(suspects.items);
	return suspects.count;
}

static void one_place_is_one_finding_for_each_type(void **state)
{
	assert_int_equal(findings_of_one_place("Order", "Order"), 1);
	assert_int_equal(findings_of_one_place("Order", "Refund"), 2);
}

static bool confirms_faint_growth(struct kind kind)
{
	struct suspects suspects = blame(kind, (struct kind){ 0 }, by_number, true);
	free(suspects.items);
	return suspects.count > 0;
}

static void turnover_does_not_confirm_a_faint_growth(void **state)
{
	struct kind cache = PLAIN_LEAK, churn = PLAIN_LEAK, beside_a_free = PLAIN_LEAK;
	cache.evicts = cache.replaces = beside_a_free.evicts = true;
	churn.late_ends = 5;
	assert_true(confirms_faint_growth(PLAIN_LEAK));
	assert_true(confirms_faint_growth(beside_a_free));
	assert_false(confirms_faint_growth(cache));
	assert_false(confirms_faint_growth(churn));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_leak_outranks_innocent_survivors),
		cmocka_unit_test(so_does_one_whose_blocks_keep_changing_or_are_all_alike),
		cmocka_unit_test(an_innocent_is_not_blamed_for_a_leak_that_was_never_sampled),
		cmocka_unit_test(a_leak_in_the_holes_of_a_large_cache_is_named),
		cmocka_unit_test(a_slow_cache_that_shows_no_sign_leaves_both_unnamed),
		cmocka_unit_test(a_leak_in_batches_is_named),
		cmocka_unit_test(the_time_before_a_caller_was_probed_does_not_count_against_it),
		cmocka_unit_test(one_place_is_one_finding_for_each_type),
		cmocka_unit_test(turnover_does_not_confirm_a_faint_growth),
	};
	return cmocka_run_group_tests_name("sampler_blame", tests, NULL, NULL);
}
