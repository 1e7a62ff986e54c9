/* One leak is one incident, at its most specific owner. */
#include "lib/base/alloc.h"
#include "tests/unit/made_host.h"
#include "tests/unit/unit.h"

#include <math.h>

static void expect_leak(const struct made_host *made, const char *kind, const char *name, const char *signal)
{
	const struct incident *incident = made_only_incident(made);
	assert_string_equal(subject_kind_names[incident->subject.kind], kind);
	assert_string_equal(incident->subject.name, name);
	assert_string_equal(signal_names[incident->signal], signal);
	assert_string_equal(state_names[incident->state], "leaking");
	assert_int_equal(made->leaks_seen, 1);
}

static struct cgroup *nested(struct made_host *made)
{
	return made_cgroup(made, "/system.slice/app.service", made_cgroup(made, "/system.slice", NULL));
}

static void set(struct made_host *made, const char *key, const char *value)
{
	assert_int_equal(config_set(&made->config, key, value, &(struct error){ 0 }), 0);
	made->tracker.rules_changed = true;
}

static void a_process_is_blamed_and_its_cgroups_are_not(void **state)
{
	struct made_host *made = *state;
	struct process *process = made_process(made, "app", nested(made), 50 * MIB);
	made_run(made, 3 * HOUR_MS,
	         RAMPS({ ANON(process), GIB }, { &made->extra[1][CGROUP_kernel_bytes], 2 * MIB }));
	expect_leak(made, "process", "app", "memory");
}

static void a_leak_into_swap_counts_although_the_resident_size_falls(void **state)
{
	struct made_host *made = *state;
	struct process *process = made_process(made, "app", nested(made), 500 * MIB);
	made_run(made, HOUR_MS,
	         RAMPS({ ANON(process), -100 * MIB }, { &process->value[PROCESS_swap_bytes], 200 * MIB }));
	expect_leak(made, "process", "app", "memory");
	assert_float_equal(made_only_incident(made)->rate_bytes_per_hour, 100.0 * MIB, MIB);
}

static void processes_that_pile_up_are_a_leak_of_their_cgroup(void **state)
{
	struct made_host *made = *state;
	struct cgroup *cgroup = nested(made);
	for (int minute = 0; minute < 60; minute++) {
		made_process(made, "child", cgroup, 5 * MIB);
		made_run(made, MINUTE_MS, STILL);
	}
	expect_leak(made, "cgroup", "/system.slice/app.service", "memory");
	assert_string_equal(made_only_incident(made)->subject.service, "app.service");

	while (made->sample.processes.count)
		made_exit(made, made->sample.processes.items[0]);
	for (int minute = 0; minute < 40; minute++) {
		made_process(made, "child", cgroup, 5 * MIB);
		made_run(made, MINUTE_MS, STILL);
	}
	expect_leak(made, "cgroup", "/system.slice/app.service", "memory");
	assert_int_equal(made->incidents_seen, 1);
}

static void a_cgroup_is_not_blamed_for_processes_that_are_out_of_sight(void **state)
{
	struct made_host *made = *state;
	nested(made);
	made->sample.hidden_by = "a namespace";
	made_run(made, HOUR_MS, RAMPS({ &made->extra[1][CGROUP_anon_bytes], GIB }));
	assert_int_equal(made->incidents_seen, 0);
}

static void tmpfs_goes_to_the_cgroup_that_is_charged(void **state)
{
	struct made_host *made = *state;
	nested(made);
	made_run(made, HOUR_MS,
	         RAMPS({ &made->extra[1][CGROUP_shmem_bytes], GIB },
	               { &made->sample.host[HOST_shmem_bytes], GIB }));
	expect_leak(made, "cgroup", "/system.slice/app.service", "shmem");
}

static void tmpfs_that_no_cgroup_holds_goes_to_the_host(void **state)
{
	struct made_host *made = *state;
	nested(made);
	made_run(made, HOUR_MS, RAMPS({ &made->sample.host[HOST_shmem_bytes], GIB }));
	expect_leak(made, "host", "shmem", "shmem");
}

static void touching_shared_buffers_and_filling_caches_are_no_leak(void **state)
{
	struct made_host *made = *state;
	int64_t *host = made->sample.host;
	struct process *worker = made_process(made, "db", nested(made), 5 * MIB);
	worker->value[PROCESS_file_bytes] = 0;
	made_run(made, 3 * HOUR_MS,
	         RAMPS({ &worker->value[PROCESS_shmem_bytes], GIB },
	               { &made->extra[1][CGROUP_shmem_bytes], GIB }, { &host[HOST_shmem_bytes], GIB },
	               { &worker->value[PROCESS_file_bytes], GIB }, { &host[HOST_cached_bytes], GIB },
	               { &host[HOST_slab_reclaimable_bytes], GIB }));
	assert_int_equal(made->incidents_seen, 0);
}

static void each_pool_of_the_kernel_is_judged(void **state)
{
	static const struct {
		enum host_field field;
		const char *name;
	} pools[] = { { HOST_slab_unreclaimable_bytes, "slab" },
		      { HOST_vmalloc_bytes, "vmalloc" },
		      { HOST_unaccounted_bytes, "unaccounted" } };
	struct made_host *made = *state;
	for (size_t i = 0; i < ARRAY_SIZE(pools); i++) {
		made->leaks_seen = 0;
		made_run(made, HOUR_MS, RAMPS({ &made->sample.host[pools[i].field], GIB }));
		expect_leak(made, "host", pools[i].name, pools[i].name);
		made_run(made, 3 * HOUR_MS, STILL);
	}
}

static void leaked_threads_explain_their_stacks_and_their_slab(void **state)
{
	struct made_host *made = *state;
	struct process *process = made_process(made, "app", nested(made), 50 * MIB);
	made_run(made, 2 * HOUR_MS,
	         RAMPS({ &process->value[PROCESS_threads], 10000 }, { ANON(process), 160 * MIB },
	               { &made->extra[1][CGROUP_kernel_bytes], 300 * MIB },
	               { &made->sample.host[HOST_vmalloc_bytes], 160 * MIB },
	               { &made->sample.host[HOST_slab_unreclaimable_bytes], 120 * MIB }));
	expect_leak(made, "process", "app", "threads");
	assert_true(isnan(made_only_incident(made)->rate_bytes_per_hour));
}

static void growth_that_a_rule_excuses_does_not_come_back_as_the_cgroups(void **state)
{
	struct made_host *made = *state;
	set(made, "services",
	    "[{match: {name: batch}, ignore: true}, {match: {name: cache}, expected_size: 2GiB}]");
	struct cgroup *cgroup = nested(made);
	struct process *batch = made_process(made, "batch", cgroup, MIB),
		       *cache = made_process(made, "cache", cgroup, MIB);
	made_run(made, 110 * MINUTE_MS, RAMPS({ ANON(batch), GIB }, { ANON(cache), GIB }));
	assert_int_equal(made->leaks_seen, 0);
	made_run(made, HOUR_MS, RAMPS({ ANON(batch), GIB }, { ANON(cache), GIB }));
	expect_leak(made, "process", "cache", "memory");
	set(made, "services", "[{match: {user: 1000}, ignore: true}]");
	made_run(made, MINUTE_MS, STILL);
	assert_int_equal(made->tracker.incidents.count, 0);
}

static void a_cache_that_fills_after_every_deploy_is_flagged_once_at_most(void **state)
{
	struct made_host *made = *state;
	struct cgroup *cgroup = nested(made);
	for (int deploy = 0; deploy < 5; deploy++) {
		struct process *process = made_process(made, "app", cgroup, 50 * MIB);
		made_run(made, HOUR_MS, RAMPS({ ANON(process), 500 * MIB }));
		made_run(made, 6 * HOUR_MS, STILL);
		made_exit(made, process);
	}
	assert_in_range(made->leaks_seen, 0, 1);
}

static void a_leak_is_flagged_again_after_every_deploy(void **state)
{
	struct made_host *made = *state;
	for (int deploy = 1; deploy <= 8; deploy++) {
		struct process *process = made_process(made, "app", NULL, 50 * MIB);
		made_run(made, 2 * HOUR_MS, RAMPS({ ANON(process), 100 * MIB }));
		assert_string_equal(state_names[made_only_incident(made)->state], "leaking");
		made_exit(made, process);
	}
}

static void a_service_that_is_killed_again_and_again_is_one_incident(void **state)
{
	struct made_host *made = *state;
	struct cgroup *cgroup = nested(made);
	cgroup->value[CGROUP_limit_bytes] = 256 * MIB;
	cgroup->value[CGROUP_oom_kills] = 0;
	for (int life = 0; life < 12; life++) {
		struct process *process = made_process(made, "app", cgroup, 16 * MIB);
		made_run(made, 5 * MINUTE_MS, RAMPS({ ANON(process), 240 * MIB * 12 }));
		made_exit(made, process);
		cgroup->value[CGROUP_oom_kills] = ++made->sample.host[HOST_oom_kills];
	}
	made_process(made, "app", cgroup, 16 * MIB);
	made_run(made, MINUTE_MS, STILL);
	expect_leak(made, "process", "app", "memory");
	assert_string_equal(severity_names[made_only_incident(made)->severity], "critical");
	assert_contains(made_only_incident(made)->reason, "OOM killer");
	made_run(made, 2 * HOUR_MS, STILL);
	assert_int_equal(made->tracker.incidents.count, 0);
}

static void jobs_that_grow_and_exit_are_no_leak(void **state)
{
	struct made_host *made = *state;
	struct cgroup *cgroup = nested(made);
	for (uint64_t job = 0; job < 40; job++) {
		struct process *process = made_process(made, "cc1", cgroup, 16 * MIB);
		process->command_hash = job;
		made_run(made, 8 * MINUTE_MS, RAMPS({ ANON(process), 4 * GIB }));
		made_exit(made, process);
	}
	assert_int_equal(made->leaks_seen, 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		host_test(a_process_is_blamed_and_its_cgroups_are_not),
		host_test(a_leak_into_swap_counts_although_the_resident_size_falls),
		host_test(processes_that_pile_up_are_a_leak_of_their_cgroup),
		host_test(a_cgroup_is_not_blamed_for_processes_that_are_out_of_sight),
		host_test(tmpfs_goes_to_the_cgroup_that_is_charged),
		host_test(tmpfs_that_no_cgroup_holds_goes_to_the_host),
		host_test(touching_shared_buffers_and_filling_caches_are_no_leak),
		host_test(each_pool_of_the_kernel_is_judged),
		host_test(leaked_threads_explain_their_stacks_and_their_slab),
		host_test(growth_that_a_rule_excuses_does_not_come_back_as_the_cgroups),
		host_test(a_cache_that_fills_after_every_deploy_is_flagged_once_at_most),
		host_test(a_leak_is_flagged_again_after_every_deploy),
		host_test(a_service_that_is_killed_again_and_again_is_one_incident),
		host_test(jobs_that_grow_and_exit_are_no_leak),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
