/* Resident sizes that leave out a batch of pages for each of 192 CPUs. */
#include "collectors/process/resident_lag.h"
#include "lib/base/alloc.h"
#include "tests/unit/dice.h"
#include "tests/unit/made_host.h"
#include "tests/unit/unit.h"

#include <sys/sysinfo.h>
#include <unistd.h>

enum { CPUS = 192, BATCH = 2 * CPUS, PAGE = 4096, PROCESSES = 30 };

/* The kernel's percpu_counter. /proc gives `count`. */
struct counter {
	int64_t count, batch, held[CPUS];
	int cpu, cpu_step;
};

static void counter_add(struct counter *counter, int cpu, int64_t pages)
{
	counter->held[cpu] += pages;
	if (llabs(counter->held[cpu]) >= counter->batch) {
		counter->count += counter->held[cpu];
		counter->held[cpu] = 0;
	}
}

static int64_t touch(void *context)
{
	struct counter *counter = context;
	counter->cpu = (counter->cpu + counter->cpu_step) % CPUS;
	counter_add(counter, counter->cpu, 1);
	return counter->count;
}

static void the_lag_is_found_by_trial(void **state)
{
	assert_int_equal(
		resident_lag_pages(CPUS, touch, &(struct counter){ .batch = BATCH, .held = { -100 } }),
		BATCH * CPUS);
	assert_int_equal(resident_lag_pages(CPUS, touch, &(struct counter){ .batch = BATCH, .cpu_step = 1 }),
	                 BATCH * CPUS);
	assert_int_equal(resident_lag_pages(4, touch, &(struct counter){ .batch = 32 }), 32 * 4);
	/* A kernel with the fix, and one before 6.2. */
	assert_int_equal(resident_lag_pages(CPUS, touch, &(struct counter){ .batch = 1 }), 0);
	assert_int_equal(resident_lag_pages(CPUS, touch, &(struct counter){ .batch = 65 }), 0);
	int64_t cpus = get_nprocs(), bytes = resident_lag_measure();
	assert_true(bytes == 0 || bytes == cpus * (cpus < 16 ? 32 : 2 * cpus) * getpagesize());
}

/* Each frees on one CPU what it took on another. Every other one takes huge pages, which count at once, and
 * frees them bit by bit. */
static void run_constant_processes(struct made_host *made)
{
	SCOPED struct counter *counters = xcalloc(PROCESSES, sizeof *counters);
	struct process *processes[PROCESSES];
	struct dice dice = { 1 };
	for (int i = 0; i < PROCESSES; i++) {
		SCOPED char *name = xasprintf("steady-%c%c", 'a' + i / 26, 'a' + i % 26);
		processes[i] = made_process(made, name, NULL, 200 * MIB);
		counters[i] = (struct counter){ 200 * MIB / PAGE, BATCH };
	}
	for (int step = 0; step < 4 * 360; step++) {
		for (int i = 0; i < PROCESSES; i++) {
			int64_t pages = i % 2 ? (step % 32 ? 0 : 512) : 64;
			counter_add(&counters[i], (int)dice_uniform(&dice, 0, CPUS), pages);
			counter_add(&counters[i], (int)dice_uniform(&dice, 0, CPUS), i % 2 ? -16 : -64);
			*ANON(processes[i]) = counters[i].count * PAGE;
		}
		made_run(made, 10 * SECOND_MS, STILL);
	}
}

static void lag(struct made_host *made, const char *why_not_bpf)
{
	made->sample.resident_lag_bytes = (int64_t)BATCH * CPUS * PAGE;
	made->sample.why_not_bpf = why_not_bpf;
}

static void taken_for_exact_such_sizes_look_like_leaks(void **state)
{
	struct made_host *made = *state;
	run_constant_processes(made);
	assert_true(made->leaks_seen > 0);
}

static void constant_processes_do_not_leak(void **state)
{
	struct made_host *made = *state;
	lag(made, "not root");
	run_constant_processes(made);
	assert_int_equal(made->leaks_seen, 0);
}

static void a_leak_is_confirmed_beyond_the_lag(void **state)
{
	struct made_host *made = *state;
	lag(made, NULL);
	struct process *shop = made_process(made, "shop", NULL, 100 * MIB);
	shop->value[PROCESS_threads] = 200;
	made_run(made, 2 * HOUR_MS, RAMPS({ ANON(shop), 100 * MIB }));
	assert_int_equal(made_only_incident(made)->state, STATE_SUSPECT);
	assert_non_null(strstr(made_only_incident(made)->reason, "can be off by that much"));
	made_run(made, 75 * MINUTE_MS, RAMPS({ ANON(shop), 100 * MIB }));
	assert_int_equal(made_only_incident(made)->state, STATE_LEAKING);
}

static void what_the_iterator_reads_is_in_no_doubt(void **state)
{
	struct made_host *made = *state;
	struct process *shop = made_process(made, "shop", NULL, 100 * MIB);
	lag(made, "it is being loaded");
	made_run(made, 20 * SECOND_MS, RAMPS({ ANON(shop), 100 * MIB }));
	lag(made, NULL);
	made_run(made, HOUR_MS, RAMPS({ ANON(shop), 100 * MIB }));
	assert_int_equal(made_only_incident(made)->state, STATE_LEAKING);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_lag_is_found_by_trial),
		host_test(taken_for_exact_such_sizes_look_like_leaks),
		host_test(constant_processes_do_not_leak),
		host_test(a_leak_is_confirmed_beyond_the_lag),
		host_test(what_the_iterator_reads_is_in_no_doubt),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
