/* The time to the nearest limit, and the severity that follows. */
#include "tests/unit/made_host.h"
#include "tests/unit/unit.h"

static void expect_forecast(const struct incident *incident, const char *limit, double hours,
                            const char *severity)
{
	double seconds = incident->seconds_to_limit;
	assert_string_equal(limit_kind_names[incident->limit->kind], limit);
	assert_float_equal(seconds / 3600, hours, hours / 20);
	assert_true(incident->seconds_to_limit_low <= seconds);
	assert_true(incident->seconds_to_limit_high >= seconds);
	assert_string_equal(severity_names[incident->severity], severity);
}

static void leak_for_an_hour(struct made_host *made, struct process *process, int64_t per_hour)
{
	made_run(made, HOUR_MS, RAMPS({ ANON(process), per_hour }));
}

static void far_from_any_limit_a_leak_pages_nobody(void **state)
{
	struct made_host *made = *state;
	made->sample.host[HOST_swap_total_bytes] = 4 * GIB;
	leak_for_an_hour(made, made_process(made, "app", NULL, 0), 64 * MIB);
	expect_forecast(made_only_incident(made), "host", 319, "info");
}

static void an_ancestors_limit_counts_and_page_cache_does_not(void **state)
{
	struct made_host *made = *state;
	struct cgroup *slice = made_cgroup(made, "/a", NULL), *unit = made_cgroup(made, "/a/b", slice);
	slice->value[CGROUP_limit_bytes] = GIB;
	unit->value[CGROUP_limit_bytes] = 8 * GIB;
	slice->value[CGROUP_file_bytes] = made->extra[0][CGROUP_usage_bytes] = 700 * MIB;
	struct process *process = made_process(made, "app", unit, 0);
	leak_for_an_hour(made, process, 256 * MIB);
	expect_forecast(made_only_incident(made), "cgroup", 3, "info");
	assert_string_equal(made_only_incident(made)->limit->name, "/a");
	made_run(made, 90 * MINUTE_MS, RAMPS({ ANON(process), 256 * MIB }));
	expect_forecast(made_only_incident(made), "cgroup", 1.5, "warning");
	made_run(made, 75 * MINUTE_MS, RAMPS({ ANON(process), 256 * MIB }));
	expect_forecast(made_only_incident(made), "cgroup", 0.25, "critical");
}

static void swap_stretches_a_limit_as_far_as_the_cgroup_may_use_it(void **state)
{
	struct made_host *made = *state;
	struct cgroup *unit = made_cgroup(made, "/a", NULL);
	unit->value[CGROUP_limit_bytes] = GIB;
	unit->value[CGROUP_swap_limit_bytes] = 512 * MIB;
	made->sample.host[HOST_swap_total_bytes] = 8 * GIB;
	leak_for_an_hour(made, made_process(made, "app", unit, 0), 256 * MIB);
	expect_forecast(made_only_incident(made), "cgroup", 5, "info");
}

static void workers_that_each_leak_share_the_headroom(void **state)
{
	struct made_host *made = *state;
	struct cgroup *unit = made_cgroup(made, "/a", NULL);
	unit->value[CGROUP_limit_bytes] = GIB;
	struct process *one = made_process(made, "worker", unit, 0),
		       *two = made_process(made, "worker", unit, 0);
	made_run(made, HOUR_MS, RAMPS({ ANON(one), 64 * MIB }, { ANON(two), 192 * MIB }));
	assert_int_equal(made->leaks_seen, 1);
	expect_forecast(made_only_incident(made), "cgroup", 3, "info");
	assert_in_range(made_only_incident(made)->total_rate_bytes_per_hour / MIB, 250, 262);
}

static void a_runtimes_heap_cap_is_a_limit(void **state)
{
	struct made_host *made = *state;
	struct process *process = made_process(made, "server.js", NULL, 0);
	process->identity->runtime = RUNTIME_NODE;
	leak_for_an_hour(made, process, 128 * MIB);
	expect_forecast(made_only_incident(made), "heap", 31, "info");
	process->identity->heap_limit_bytes = 448 * MIB;
	leak_for_an_hour(made, process, 128 * MIB);
	expect_forecast(made_only_incident(made), "heap", 1.5, "warning");
}

static void node_takes_half_of_its_cgroups_limit_by_default(void **state)
{
	struct made_host *made = *state;
	struct cgroup *unit = made_cgroup(made, "/a", NULL);
	unit->value[CGROUP_limit_bytes] = GIB;
	struct process *process = made_process(made, "node", unit, 0);
	process->identity->runtime = RUNTIME_NODE;
	leak_for_an_hour(made, process, 128 * MIB);
	expect_forecast(made_only_incident(made), "heap", 3, "info");
}

static void the_cap_of_node_is_reached_at_the_pace_of_its_old_generation(void **state)
{
	struct made_host *made = *state;
	struct process *process = made_process(made, "node", NULL, 400 * MIB);
	process_heap(process)->facts = (struct heap_facts){ RUNTIME_NODE, .old_bytes = 64 * MIB };
	process->value[PROCESS_heap_limit_bytes] = 320 * MIB;
	made_run(made, HOUR_MS,
	         RAMPS({ ANON(process), 256 * MIB }, { &process_heap(process)->facts.old_bytes, 64 * MIB }));
	expect_forecast(made_only_incident(made), "heap", 3, "info");
}

static void go_takes_twice_what_is_live_unless_gomemlimit_holds_it(void **state)
{
	struct made_host *made = *state;
	struct cgroup *unit = made_cgroup(made, "/a", NULL);
	unit->value[CGROUP_limit_bytes] = GIB;
	struct process *process = made_process(made, "app", unit, 0);
	int64_t *floor = &process->value[PROCESS_heap_floor_bytes],
		*resident = &process->value[PROCESS_heap_resident_bytes];
	*floor = *resident = 0;
	process_heap(process)->facts = (struct heap_facts){ RUNTIME_GO, .growth = 2 };
	const struct ramp *ramps =
		RAMPS({ floor, 64 * MIB }, { resident, 128 * MIB }, { ANON(process), 128 * MIB });
	made_run(made, HOUR_MS, ramps);
	expect_forecast(made_only_incident(made), "cgroup", 7, "info");
	process_heap(process)->facts.soft_limit_bytes = 900 * MIB;
	made_run(made, HOUR_MS, ramps);
	expect_forecast(made_only_incident(made), "cgroup", 14, "info");
}

static void pressure_makes_a_near_leak_urgent(void **state)
{
	struct made_host *made = *state;
	struct process *process = made_process(made, "app", NULL, 0);
	leak_for_an_hour(made, process, 512 * MIB);
	expect_forecast(made_only_incident(made), "host", 31, "info");
	int64_t a_quarter_of_the_time = HOUR_MS * 1000 / 4;
	made_run(made, HOUR_MS,
	         RAMPS({ ANON(process), 512 * MIB },
	               { &made->sample.host[HOST_psi_memory_full_seconds], a_quarter_of_the_time }));
	expect_forecast(made_only_incident(made), "host", 30, "critical");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		host_test(far_from_any_limit_a_leak_pages_nobody),
		host_test(an_ancestors_limit_counts_and_page_cache_does_not),
		host_test(swap_stretches_a_limit_as_far_as_the_cgroup_may_use_it),
		host_test(workers_that_each_leak_share_the_headroom),
		host_test(a_runtimes_heap_cap_is_a_limit),
		host_test(node_takes_half_of_its_cgroups_limit_by_default),
		host_test(the_cap_of_node_is_reached_at_the_pace_of_its_old_generation),
		host_test(go_takes_twice_what_is_live_unless_gomemlimit_holds_it),
		host_test(pressure_makes_a_near_leak_urgent),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
