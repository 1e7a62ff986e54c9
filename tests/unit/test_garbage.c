/* ZGC's floor rises with load, and only what goes beyond that is a leak. */
#include "tests/unit/made_host.h"
#include "tests/unit/unit.h"

#define FLOOR(process) (&(process)->value[PROCESS_heap_floor_bytes])
#define ALLOCATED(process) (&process_heap(process)->facts.allocated_bytes)

static struct process *jvm_on_zgc(struct made_host *made)
{
	struct process *jvm = made_process(made, "shop", NULL, 200 * MIB);
	jvm->value[PROCESS_heap_limit_bytes] = 8 * GIB;
	*FLOOR(jvm) = GIB;
	*ALLOCATED(jvm) = 800 * MIB;
	made_run(made, HOUR_MS, STILL);
	return jvm;
}

static void expect(const struct made_host *made, const char *state, bool may_be_garbage)
{
	const struct incident *incident = made_only_incident(made);
	assert_string_equal(signal_names[incident->signal], "heap");
	assert_string_equal(state_names[incident->state], state);
	assert_int_equal(strstr(incident->reason, "may be garbage") != NULL, may_be_garbage);
}

static void a_floor_that_rises_with_load_is_only_suspect(void **state)
{
	struct made_host *made = *state;
	struct process *jvm = jvm_on_zgc(made);
	made_run(made, 3 * HOUR_MS, RAMPS({ FLOOR(jvm), 600 * MIB }, { ALLOCATED(jvm), 500 * MIB }));
	expect(made, "suspect", true);
	made_run(made, 8 * HOUR_MS, STILL);
	assert_int_equal(made->tracker.incidents.count, 0);
	assert_int_equal(made->leaks_seen, 0);
}

static void one_short_cycle_confirms_nothing(void **state)
{
	struct made_host *made = *state;
	struct process *jvm = jvm_on_zgc(made);
	made_run(made, HOUR_MS, RAMPS({ FLOOR(jvm), 600 * MIB }, { ALLOCATED(jvm), 600 * MIB }));
	*ALLOCATED(jvm) = 100 * MIB;
	made_run(made, 2 * MINUTE_MS, STILL);
	expect(made, "suspect", true);
}

static void a_collector_that_falls_behind_a_steady_load_is_only_suspect(void **state)
{
	struct made_host *made = *state;
	struct process *jvm = jvm_on_zgc(made);
	made_run(made, HOUR_MS, RAMPS({ FLOOR(jvm), 750 * MIB }));
	expect(made, "suspect", true);
	assert_int_equal(made->leaks_seen, 0);
}

static void a_leak_is_confirmed_beyond_what_one_cycle_allocates(void **state)
{
	struct made_host *made = *state;
	struct process *jvm = jvm_on_zgc(made);
	made_run(made, HOUR_MS, RAMPS({ FLOOR(jvm), 900 * MIB }));
	expect(made, "leaking", false);
}

static void a_leak_is_confirmed_although_it_takes_the_room_for_garbage(void **state)
{
	struct made_host *made = *state;
	struct process *jvm = jvm_on_zgc(made);
	made_run(made, HOUR_MS, RAMPS({ FLOOR(jvm), 350 * MIB }, { ALLOCATED(jvm), -350 * MIB }));
	expect(made, "leaking", false);
}

static void a_leak_is_confirmed_once_it_outgrows_the_load_and_stays_so(void **state)
{
	struct made_host *made = *state;
	struct process *jvm = jvm_on_zgc(made);
	made_run(made, HOUR_MS, RAMPS({ FLOOR(jvm), 900 * MIB }, { ALLOCATED(jvm), 250 * MIB }));
	expect(made, "suspect", true);
	made_run(made, HOUR_MS, RAMPS({ FLOOR(jvm), 900 * MIB }));
	expect(made, "leaking", false);
	made_run(made, HOUR_MS, RAMPS({ FLOOR(jvm), 900 * MIB }, { ALLOCATED(jvm), 2 * GIB }));
	expect(made, "leaking", false);
}

static void a_presumed_rise_is_never_a_leak_by_itself(void **state)
{
	struct made_host *made = *state;
	struct process *jvm = made_process(made, "shop", NULL, 200 * MIB);
	jvm->value[PROCESS_heap_limit_bytes] = 4 * GIB;
	*FLOOR(jvm) = 0;
	made_run(made, 4 * HOUR_MS - MINUTE_MS,
	         RAMPS({ FLOOR(jvm), GIB }, { &process_heap(jvm)->facts.presumed_bytes, GIB }));
	expect(made, "suspect", true);
	assert_int_equal(made_only_incident(made)->severity, SEVERITY_INFO);
	process_heap(jvm)->facts.presumed_bytes = 0;
	made_run(made, 10 * SECOND_MS, STILL);
	expect(made, "leaking", false);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		host_test(a_floor_that_rises_with_load_is_only_suspect),
		host_test(a_presumed_rise_is_never_a_leak_by_itself),
		host_test(one_short_cycle_confirms_nothing),
		host_test(a_collector_that_falls_behind_a_steady_load_is_only_suspect),
		host_test(a_leak_is_confirmed_beyond_what_one_cycle_allocates),
		host_test(a_leak_is_confirmed_although_it_takes_the_room_for_garbage),
		host_test(a_leak_is_confirmed_once_it_outgrows_the_load_and_stays_so),
	};
	return cmocka_run_group_tests_name("garbage", tests, NULL, NULL);
}
