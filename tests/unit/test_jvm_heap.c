#include "lib/base/units.h"
#include "lib/gauges/jvm_heap.h"
#include "lib/model/field.h"
#include "tests/unit/unit.h"

struct jvm_run {
	struct jvm_heap heap;
	struct hsperf counters;
	int64_t private_mib;
};

static struct jvm_run start(enum gc_kind gc)
{
	return (struct jvm_run){ .counters = { .gc = gc,
		                               .counts_cycles = gc == GC_G1,
		                               .young_committed = 100 * MIB,
		                               .old_committed = 400 * MIB,
		                               .old_limit = 1024 * MIB + 8 } };
}

static void look(struct jvm_run *run)
{
	jvm_heap_update(&run->heap, &run->counters, run->private_mib * MIB);
}

/* Each gives the floor in MiB. */
static int64_t with_old(struct jvm_run *run, int64_t old_mib)
{
	run->counters.old_used = old_mib * MIB;
	look(run);
	return jvm_heap_floor(&run->heap) / MIB;
}

static int64_t after_young(struct jvm_run *run, int64_t old_mib)
{
	run->counters.young_pauses++;
	return with_old(run, old_mib);
}

static int64_t after_full(struct jvm_run *run, int64_t old_mib)
{
	run->counters.full_pauses++;
	return with_old(run, old_mib);
}

static int64_t after_cycle(struct jvm_run *run, int64_t old_mib)
{
	run->counters.cycle_pauses += 2;
	return with_old(run, old_mib);
}

static int64_t native_mib(struct jvm_run *run, int64_t private_mib)
{
	run->private_mib = private_mib;
	look(run);
	return private_mib - jvm_heap_resident(&run->heap, private_mib * MIB) / MIB;
}

static void only_a_finished_collection_raises_the_floor(void **state)
{
	struct jvm_run run = start(GC_G1);
	with_old(&run, 50);
	assert_true(jvm_heap_floor(&run.heap) == UNKNOWN);
	assert_int_equal(jvm_heap_limit(&run.heap), 1024 * MIB);
	assert_int_equal(after_young(&run, 10), 10);
	assert_int_equal(with_old(&run, 80), 10);
	run.counters.is_in_pause = true;
	assert_int_equal(after_young(&run, 80), 10);
	run.counters.is_in_pause = false;
	assert_int_equal(with_old(&run, 12), 12);
}

static void promotions_are_presumed_live_until_a_major_collection(void **state)
{
	struct jvm_run run = start(GC_STOP_THE_WORLD);
	assert_int_equal(after_young(&run, 30), 30);
	assert_int_equal(after_young(&run, 90), 90);
	assert_int_equal(jvm_heap_presumed(&run.heap), 90 * MIB);
	assert_int_equal(after_full(&run, 90), 90);
	assert_int_equal(jvm_heap_presumed(&run.heap), 0);
	assert_int_equal(after_young(&run, 100), 100);
	assert_int_equal(jvm_heap_presumed(&run.heap), 10 * MIB);
}

static void a_collection_before_the_first_reading_confirms_nothing(void **state)
{
	struct jvm_run run = start(GC_STOP_THE_WORLD);
	assert_int_equal(after_full(&run, 300), 300);
	assert_int_equal(jvm_heap_presumed(&run.heap), 300 * MIB);
}

/* Gives the floor after so many young collections, each of which promotes `mib`. */
static int64_t promote(struct jvm_run *run, int collections, int64_t mib)
{
	for (int i = 0; i < collections; i++)
		after_young(run, run->counters.old_used / MIB + mib);
	return jvm_heap_floor(&run->heap) / MIB;
}

static void garbage_at_its_known_pace_is_presumed_only_once(void **state)
{
	struct jvm_run run = start(GC_STOP_THE_WORLD);
	assert_int_equal(promote(&run, 100, 5), 500);
	for (int tooth = 0; tooth < 3; tooth++) {
		after_full(&run, 20);
		assert_int_equal(promote(&run, 80, 6), 20);
	}
	after_full(&run, 20);
	assert_int_equal(promote(&run, 20, 19), 220);
}

static void garbage_at_start_up_does_not_hide_a_later_leak(void **state)
{
	struct jvm_run run = start(GC_STOP_THE_WORLD);
	promote(&run, 2, 30);
	after_full(&run, 40);
	assert_int_equal(promote(&run, 600, 1), 610);
}

static void without_counters_a_fall_stands_for_a_full_collection(void **state)
{
	struct jvm_run run = start(GC_STOP_THE_WORLD);
	run.counters.is_inferred = true;
	assert_int_equal(promote(&run, 10, 10), 100);
	assert_int_equal(after_young(&run, 60), 60);
	assert_int_equal(jvm_heap_presumed(&run.heap), 0);
}

static void g1_is_given_time_for_its_mixed_collections(void **state)
{
	struct jvm_run run = start(GC_G1);
	after_young(&run, 40);
	after_full(&run, 30);
	after_young(&run, 200);
	after_cycle(&run, 190);
	after_young(&run, 195);
	after_young(&run, 100);
	assert_int_equal(after_young(&run, 50), 50);
	assert_int_equal(jvm_heap_presumed(&run.heap), 20 * MIB);
	assert_int_equal(after_young(&run, 55), 50);
	assert_int_equal(after_young(&run, 45), 45);
}

static void cycles_back_to_back_still_raise_the_floor(void **state)
{
	struct jvm_run run = start(GC_G1);
	after_young(&run, 490);
	after_cycle(&run, 500);
	after_cycle(&run, 510);
	assert_int_equal(after_cycle(&run, 520), 510);
	assert_int_equal(after_cycle(&run, 530), 520);
}

static void one_concurrent_cycle_does_not_confirm_what_it_left(void **state)
{
	struct jvm_run run = start(GC_G1);
	promote(&run, 50, 1);
	for (int cycle = 0; cycle < 2; cycle++) {
		after_cycle(&run, 50);
		assert_int_equal(promote(&run, 4, 0), 50);
		assert_int_equal(jvm_heap_presumed(&run.heap), cycle ? 0 : 50 * MIB);
	}
}

static void g1_has_settled_only_when_its_old_generation_stops_falling(void **state)
{
	struct jvm_run run = start(GC_G1);
	promote(&run, 100, 1);
	after_cycle(&run, 100);
	assert_int_equal(promote(&run, 8, -10), 20);
	assert_int_equal(promote(&run, 80, 1), 20);
}

static void on_java_8_a_fall_stands_for_the_cycle(void **state)
{
	struct jvm_run run = start(GC_G1);
	run.counters.counts_cycles = false;
	after_young(&run, 200);
	assert_int_equal(after_young(&run, 40), 40);
	for (int old = 50; old < 200; old += 10)
		assert_int_equal(after_young(&run, old), 40);
}

static void whole_heap_collectors_give_the_least_since_a_cycle(void **state)
{
	struct jvm_run run = start(GC_Z);
	assert_int_equal(after_cycle(&run, 200), 200);
	assert_int_equal(with_old(&run, 40), 40);
	assert_int_equal(after_young(&run, 150), 40);
	assert_int_equal(after_cycle(&run, 60), 60);
}

static void the_warm_up_cycles_of_zgc_give_no_floor(void **state)
{
	struct jvm_run run = start(GC_Z);
	run.counters.is_warming_up = true;
	after_cycle(&run, 200);
	assert_true(jvm_heap_floor(&run.heap) == UNKNOWN);
	run.counters.is_warming_up = false;
	assert_int_equal(after_cycle(&run, 60), 60);
}

static void only_the_floor_of_zgc_depends_on_what_was_allocated(void **state)
{
	struct jvm_run zgc = start(GC_Z), shenandoah = start(GC_SHENANDOAH);
	zgc.counters.allocated_words = shenandoah.counters.allocated_words = MIB;
	after_cycle(&zgc, 60);
	after_cycle(&shenandoah, 60);
	assert_int_equal(jvm_heap_allocated(&zgc.heap), 8 * MIB);
	assert_int_equal(jvm_heap_allocated(&shenandoah.heap), 0);
}

static void what_zgc_has_marked_goes_before_its_counters(void **state)
{
	struct jvm_run run = start(GC_Z);
	run.counters.allocated_words = MIB;
	run.counters.marked = 25 * MIB;
	assert_int_equal(after_cycle(&run, 200), 25);
	run.counters.marked = 0;
	assert_int_equal(after_cycle(&run, 200), 25);
	assert_int_equal(jvm_heap_allocated(&run.heap), 0);
}

static void touching_the_heap_is_no_native_growth(void **state)
{
	struct jvm_run run = start(GC_SHENANDOAH);
	for (int touched = 0; touched <= 500; touched += 50)
		assert_int_equal(native_mib(&run, 30 + touched), 30);
	assert_in_range(native_mib(&run, 630), 110, 130);
}

static void native_growth_shows_beside_an_untouched_old_generation(void **state)
{
	struct jvm_run run = start(GC_STOP_THE_WORLD);
	assert_int_equal(native_mib(&run, 30), 30);
	assert_int_equal(native_mib(&run, 130), 30);
	assert_in_range(native_mib(&run, 180), 75, 80);
}

static void zgc_has_only_its_tables_in_private_memory(void **state)
{
	struct jvm_run run = start(GC_Z);
	assert_int_equal(native_mib(&run, 30), 30);
	assert_int_equal(native_mib(&run, 40), 30);
	assert_in_range(native_mib(&run, 130), 110, 130);
}

static void a_pretouched_heap_is_known_exactly(void **state)
{
	struct jvm_run run = start(GC_G1);
	run.counters.is_pretouched = true;
	assert_int_equal(native_mib(&run, 530), 30);
	assert_int_equal(native_mib(&run, 531), 31);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(only_a_finished_collection_raises_the_floor),
		cmocka_unit_test(promotions_are_presumed_live_until_a_major_collection),
		cmocka_unit_test(a_collection_before_the_first_reading_confirms_nothing),
		cmocka_unit_test(garbage_at_its_known_pace_is_presumed_only_once),
		cmocka_unit_test(garbage_at_start_up_does_not_hide_a_later_leak),
		cmocka_unit_test(without_counters_a_fall_stands_for_a_full_collection),
		cmocka_unit_test(g1_is_given_time_for_its_mixed_collections),
		cmocka_unit_test(cycles_back_to_back_still_raise_the_floor),
		cmocka_unit_test(one_concurrent_cycle_does_not_confirm_what_it_left),
		cmocka_unit_test(g1_has_settled_only_when_its_old_generation_stops_falling),
		cmocka_unit_test(on_java_8_a_fall_stands_for_the_cycle),
		cmocka_unit_test(whole_heap_collectors_give_the_least_since_a_cycle),
		cmocka_unit_test(the_warm_up_cycles_of_zgc_give_no_floor),
		cmocka_unit_test(only_the_floor_of_zgc_depends_on_what_was_allocated),
		cmocka_unit_test(what_zgc_has_marked_goes_before_its_counters),
		cmocka_unit_test(touching_the_heap_is_no_native_growth),
		cmocka_unit_test(native_growth_shows_beside_an_untouched_old_generation),
		cmocka_unit_test(zgc_has_only_its_tables_in_private_memory),
		cmocka_unit_test(a_pretouched_heap_is_known_exactly),
	};
	return cmocka_run_group_tests_name("jvm_heap", tests, NULL, NULL);
}
