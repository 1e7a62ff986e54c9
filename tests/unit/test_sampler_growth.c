#include "samplers/judge/growth.h"

#include "lib/base/alloc.h"
#include "tests/unit/unit.h"

#include <math.h>

enum { WINDOW_S = 25, RUNS = 200, CLASS = 13, CLASS_BYTES = 208, MB = 1000000 };

/* A curve gets a parameter from 0 to 1, which differs from run to run. */
typedef double curve(double time_s, double parameter);

static double flat(double t, double p)
{
	return 0;
}

static double ramp(double t, double p)
{
	return t;
}

static double noisy_ramp(double t, double p)
{
	return t + 2 * drand48();
}

static double stairs(double t, double p)
{
	return 3 * floor(t / 3 + p);
}

static double ramp_under_sawtooth(double t, double p)
{
	return t + 10 * fmod(t / 2 + p, 1);
}

static double warm_up_then_ramp(double t, double p)
{
	return t + 20 * fmin(t, 4 * p);
}

static double start_up_then_ramp(double t, double p)
{
	return t + 5000 * fmin(t / (0.1 + 5 * p), 1);
}

static double noise(double t, double p)
{
	return 50 * drand48();
}

static double step(double t, double p)
{
	return t > WINDOW_S * p ? 50 : 0;
}

static double plateau(double t, double p)
{
	return fmin(t, 0.8 * WINDOW_S * p);
}

static double filling_cache(double t, double p)
{
	return -50 * expm1(-t / (2 + 12 * p));
}

static double start_up(double t)
{
	return 5000 * fmin(t / 0.1, 1);
}

static double start_up_then_noise(double t, double p)
{
	return start_up(t) + noise(t, p);
}

static double start_up_then_plateau(double t, double p)
{
	return start_up(t) + plateau(t, p);
}

static double start_up_then_filling_cache(double t, double p)
{
	return start_up(t) + filling_cache(t, p);
}

static double start_up_then_logarithm(double t, double p)
{
	return start_up(t) + 10 * log1p(t);
}

static double sawtooth(double t, double p)
{
	return 50 * fmod(t / (1 + 23 * p) + 1000 * p, 1);
}

static double wave(double t, double p)
{
	return 50 * sin(t * 2 * M_PI / (2 + 23 * p) + 1000 * p);
}

static void free_measurements(struct sample_evidence *evidence)
{
	history_free(&evidence->history);
	free(evidence->private_bytes.items);
	evidence->private_bytes = (struct readings){ 0 };
}

static void add_blocks(struct census *census, unsigned class, double count, double bytes)
{
	struct tally tally = { count, count * bytes, count * bytes };
	tally_add(census_at(census, class), &tally, 1);
	tally_add(census_at(census, KEY_USED), &tally, 1);
}

static struct census *add_census(struct sample_evidence *evidence, double time_s, double heap_bytes,
                                 double stack_bytes)
{
	struct census *census = ARRAY_PUSH(&evidence->history.censuses);
	*census = (struct census){ .time_s = time_s };
	census_at(census, KEY_HEAP)->bytes = heap_bytes;
	census_at(census, KEY_PRIVATE)->bytes = heap_bytes + stack_bytes;
	for (int i = 0; i < REGION_COUNT; i++)
		census_at(census, KEY_REGION + i)->bytes = i == REGION_HEAP     ? heap_bytes
		                                           : i == REGION_STACKS ? stack_bytes
		                                                                : 0;
	return census;
}

/* In how many runs there is a pool. The curves are in thousands of blocks of a class and of its successor
 * but one, and in megabytes of other pages. */
static int runs_that_grow(curve *blocks, curve *pages, double successor_factor)
{
	SCOPED struct sample_evidence *evidence = xcalloc(1, sizeof *evidence);
	int grown = 0;
	srand48(1);
	evidence->duration_s = WINDOW_S;
	for (int run = 0; run < RUNS; run++) {
		double parameter = drand48();
		for (int tick = 0; tick <= 10 * WINDOW_S; tick++)
			readings_add(&evidence->private_bytes, tick / 10.0,
			             MB * (100 + pages(tick / 10.0, parameter)));
		for (int second = 0; blocks && second <= WINDOW_S; second++) {
			struct census *census = add_census(evidence, second + 0.6 * drand48(), 100 * MB, 0);
			double count = 1000 * blocks(census->time_s, parameter);
			add_blocks(census, CLASS, 1e5 + count, CLASS_BYTES);
			add_blocks(census, CLASS + 2, 1e5 + successor_factor * count, CLASS_BYTES + 32);
		}
		struct memory_growth growth;
		growth_judge(&growth, evidence);
		grown += growth.count > 0;
		growth_free(&growth);
		free_measurements(evidence);
	}
	return grown;
}

static void leaks_grow(void **state)
{
	curve *const leaks[] = {
		ramp, noisy_ramp, stairs, ramp_under_sawtooth, warm_up_then_ramp, start_up_then_ramp,
	};
	for (size_t i = 0; i < ARRAY_SIZE(leaks); i++) {
		assert_in_range(runs_that_grow(NULL, leaks[i], 0), RUNS * 95 / 100, RUNS);
		assert_in_range(runs_that_grow(leaks[i], flat, 0), RUNS * 95 / 100, RUNS);
	}
}

static void healthy_shapes_do_not(void **state)
{
	curve *const healthy[] = { flat, noise, step, plateau, filling_cache, sawtooth, wave };
	for (size_t i = 0; i < ARRAY_SIZE(healthy); i++) {
		assert_int_equal(runs_that_grow(NULL, healthy[i], 0), 0);
		assert_int_equal(runs_that_grow(healthy[i], flat, 0), 0);
	}
}

static void a_start_up_makes_no_leak_of_them(void **state)
{
	curve *const healthy[] = { start_up_then_noise, start_up_then_plateau, start_up_then_filling_cache,
		                   start_up_then_logarithm };
	for (size_t i = 0; i < ARRAY_SIZE(healthy); i++) {
		assert_int_equal(runs_that_grow(NULL, healthy[i], 0), 0);
		assert_int_equal(runs_that_grow(healthy[i], flat, 0), 0);
	}
}

static void blocks_that_replace_others_are_no_growth(void **state)
{
	assert_int_equal(runs_that_grow(ramp, flat, -1), 0);
}

/* The heap gains a megabyte of pages each second. The curve is in megabytes of one large class. */
static bool is_fragmentation(curve *in_use)
{
	SCOPED struct sample_evidence *evidence = xcalloc(1, sizeof *evidence);
	struct memory_growth growth;
	evidence->duration_s = WINDOW_S;
	for (int second = 0; second <= WINDOW_S; second++) {
		readings_add(&evidence->private_bytes, second, second * MB);
		add_blocks(add_census(evidence, second, (50 + second) * MB, 0), SIZE_CLASSES - 1, 1,
		           MB * (1 + in_use(second, 0.7)));
	}
	growth_judge(&growth, evidence);
	bool excused = growth.count == 0;
	if (excused)
		assert_contains(growth.remark, "fragmentation");
	if (in_use == flat)
		assert_in_range(growth.free_bytes_per_second, 0.99 * MB, 1.01 * MB);
	growth_free(&growth);
	free_measurements(evidence);
	return excused;
}

static double swell(double t, double p)
{
	return 30 + 8 * cos(t * 2 * M_PI / (WINDOW_S - 3));
}

static void free_space_in_the_heap_is_no_leak(void **state)
{
	assert_true(is_fragmentation(flat));
	assert_true(is_fragmentation(swell));
	assert_false(is_fragmentation(ramp) || is_fragmentation(stairs) ||
	             is_fragmentation(ramp_under_sawtooth));
}

static bool buffer_grows(curve *size)
{
	SCOPED struct sample_evidence *evidence = xcalloc(1, sizeof *evidence);
	struct memory_growth growth;
	evidence->duration_s = WINDOW_S;
	for (int second = 0; second < WINDOW_S; second++)
		blocks_note_resize(&evidence->blocks, 0, second, (uint64_t)(10000 * (1 + size(second, 0.7))));
	growth_judge(&growth, evidence);
	bool grows = growth.count > 0;
	growth_free(&growth);
	blocks_free(&evidence->blocks);
	return grows;
}

static void a_buffer_grows_only_if_it_is_enlarged_to_the_end(void **state)
{
	assert_true(buffer_grows(ramp));
	assert_false(buffer_grows(flat) || buffer_grows(plateau) || buffer_grows(sawtooth) ||
	             buffer_grows(step));
}

/* Beside them, the heap gains 6 KB of free pages each second. */
static bool stacks_are_faint(double bytes_per_second)
{
	SCOPED struct sample_evidence *evidence = xcalloc(1, sizeof *evidence);
	struct memory_growth growth;
	evidence->duration_s = WINDOW_S;
	for (int second = 0; second <= WINDOW_S; second++) {
		double heap = second * 6000, stacks = second * bytes_per_second;
		readings_add(&evidence->private_bytes, second, heap + stacks);
		add_blocks(add_census(evidence, second, MB + heap, stacks), CLASS, 100, CLASS_BYTES);
	}
	growth_judge(&growth, evidence);
	assert_int_equal(growth.count, 1);
	bool faint = growth.items[0].faint;
	growth_free(&growth);
	free_measurements(evidence);
	return faint;
}

static void a_few_pages_of_stacks_are_faint(void **state)
{
	assert_true(stacks_are_faint(2500));
	assert_false(stacks_are_faint(10000));
}

/* Three looks of the agent, minutes apart. A sample's noise falls into one of its groups. */
static size_t pools_of_looks(double first_gain, double second_gain, bool is_noise)
{
	SCOPED struct sample_evidence *evidence = xcalloc(1, sizeof *evidence);
	struct memory_growth growth;
	double gains[] = { 0, first_gain, first_gain + second_gain };
	evidence->known_bytes_per_second = 2.0 * MB / 150;
	for (int look = 0; look < 3; look++) {
		struct census *census = add_census(evidence, 150 * look, 1000.0 * MB + 2 * MB * look, 0);
		add_blocks(census, CLASS, (900 + gains[look]) * MB / CLASS_BYTES, CLASS_BYTES);
		for (int i = 0; i < GROUPS; i++)
			census_at(census, KEY_USED)->groups[i] = census_at(census, CLASS)->groups[i] =
				(float)(gains[look] * MB * (is_noise ? i == 0 : 1.0 / GROUPS));
	}
	growth_judge(&growth, evidence);
	size_t count = growth.count;
	growth_free(&growth);
	free_measurements(evidence);
	return count;
}

static void a_known_leak_needs_a_size_that_grew_twice_running(void **state)
{
	assert_int_equal(pools_of_looks(2, 2, false), 1);
	assert_int_equal(pools_of_looks(1.6, 2.4, false), 1);
	assert_int_equal(pools_of_looks(4, 0, false), 0);
	assert_int_equal(pools_of_looks(0, 4, false), 0);
	assert_int_equal(pools_of_looks(2, 2, true), 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(leaks_grow),
		cmocka_unit_test(a_known_leak_needs_a_size_that_grew_twice_running),
		cmocka_unit_test(healthy_shapes_do_not),
		cmocka_unit_test(a_start_up_makes_no_leak_of_them),
		cmocka_unit_test(blocks_that_replace_others_are_no_growth),
		cmocka_unit_test(free_space_in_the_heap_is_no_leak),
		cmocka_unit_test(a_buffer_grows_only_if_it_is_enlarged_to_the_end),
		cmocka_unit_test(a_few_pages_of_stacks_are_faint),
	};
	return cmocka_run_group_tests_name("sampler_growth", tests, NULL, NULL);
}
