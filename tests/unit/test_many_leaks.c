/* Whatever is bounded goes to the most urgent of many leaks. */
#include "agent/escalation/diagnoser.h"
#include "agent/escalation/inspector.h"
#include "agent/tracking/kills.h"
#include "lib/base/file.h"
#include "lib/render/record_json.h"
#include "tests/unit/made_host.h"
#include "tests/unit/scratch.h"

#include <fcntl.h>
#include <math.h>
#include <sys/stat.h>
#include <unistd.h>

enum { WORKERS = 300 };

/* Workers with arguments of their own that leak slowly, and one more process that is the last in every list.
 */
struct crowd {
	struct process *workers[WORKERS], *last;
	struct ramp ramps[WORKERS + 2]; /* the last process's comes first */
};

static struct crowd start_crowd(struct made_host *made, const struct cgroup *cgroup_of_last)
{
	struct crowd crowd = { 0 };
	for (int i = 0; i < WORKERS; i++) {
		crowd.workers[i] = made_process(made, "worker", NULL, 0);
		crowd.workers[i]->role_hash = 1 + (uint64_t)i;
		crowd.ramps[1 + i] = (struct ramp){ ANON(crowd.workers[i]), 8 * MIB };
	}
	crowd.last = made_process(made, "last", cgroup_of_last, 0);
	crowd.ramps[0] = (struct ramp){ ANON(crowd.last), 0 };
	return crowd;
}

/* Inspections take real time, so each sample gives them some. */
static void run_until(struct made_host *made, const struct ramp *ramps, const struct process *process,
                      bool (*is_done)(const struct incident *record))
{
	const struct watch *watch = process_watch(process);
	for (int i = 0; !watch->incident || !is_done(watch->incident->record); i++) {
		assert_true(i < 300);
		made_run(made, 10 * SECOND_MS, ramps);
		for (int64_t end_ms = clock_awake_ms() + 100;
		     watch->incident && !watch->inspected->report && clock_awake_ms() < end_ms; usleep(1000))
			inspector_collect(&made->tracker);
	}
}

static bool is_critical(const struct incident *record)
{
	return strcmp(severity_names[record->severity], "critical") == 0;
}

static const char *limit_of(const struct incident *record)
{
	return limit_kind_names[record->limit->kind];
}

static void the_last_of_many_suspects_has_its_own_limits_read(void **state)
{
	struct made_host *made = *state;
	struct crowd crowd = start_crowd(made, NULL);
	void *proc;
	assert_int_equal(scratch_make(&proc), 0);
	SCOPED_FD proc_fd = made->host.proc_fd = directory_open(AT_FDCWD, proc);
	SCOPED char *folder = xasprintf("%d", crowd.last->pid), *path = xasprintf("%s/limits", folder);
	assert_int_equal(mkdirat(proc_fd, folder, 0700), 0);
	SCOPED_FD limits = openat(proc_fd, path, O_CREAT | O_WRONLY, 0600);
	dprintf(limits, "Limit\nMax address space %lld\n", (long long)(4 * GIB + MIB));

	made_run(made, HOUR_MS, crowd.ramps);
	crowd.ramps[0].per_hour = 64 * MIB;
	run_until(made, crowd.ramps, crowd.last, is_critical);
	assert_string_equal(limit_of(process_watch(crowd.last)->incident->record), "address_space");
	made->host.proc_fd = -1;
	scratch_remove(&proc);
}

static void a_new_rise_awaits_its_inspection_although_the_last_was_one_of_many(void **state)
{
	struct made_host *made = *state;
	struct crowd crowd = start_crowd(made, NULL);
	crowd.ramps[0].per_hour = 8 * MIB;
	made_run(made, HOUR_MS, crowd.ramps);
	assert_int_equal(made->leaks_seen, WORKERS + 1);
	crowd.last->value[PROCESS_anon_bytes] = 0;
	made_run(made, 2 * HOUR_MS, STILL);
	assert_null(process_watch(crowd.last)->incident);
	assert_false(process_watch(crowd.last)->inspected->is_ready);
}

static void the_most_urgent_is_listed_first_and_is_never_stale(void **state)
{
	struct made_host *made = *state;
	struct cgroup *cgroup = made_cgroup(made, "/last", NULL);
	cgroup->value[CGROUP_limit_bytes] = 64 * MIB;
	struct crowd crowd = start_crowd(made, cgroup);
	made_run(made, HOUR_MS, crowd.ramps);
	crowd.ramps[0].per_hour = 64 * MIB;
	made_run(made, 45 * MINUTE_MS, crowd.ramps);
	for (int i = 0; i < 3; i++) {
		made_run(made, 10 * SECOND_MS, crowd.ramps);
		const struct incident *record = process_watch(crowd.last)->incident->record;
		assert_int_equal(record->updated_ms, made->sample.time_ms);
		SCOPED struct tracked_incident **open = incidents_ranked(&made->tracker.incidents);
		assert_ptr_equal(open[0]->record, record);
	}
	assert_int_equal(cgroup_watch(cgroup)->family->urgency.severity, SEVERITY_CRITICAL);
}

static bool has_counters(const struct incident *record)
{
	return record->inspection && record->inspection->events_per_second.count;
}

static void the_counters_go_to_a_more_severe_leak(void **state)
{
	struct made_host *made = *state;
	made->host.has_own_pids = true;
	struct cgroup *cgroup = made_cgroup(made, "/last", NULL);
	cgroup->value[CGROUP_limit_bytes] = 128 * MIB;
	struct crowd crowd = start_crowd(made, cgroup);
	crowd.ramps[1 + 6] = (struct ramp){ 0 };
	made_run(made, HOUR_MS, crowd.ramps);
	crowd.ramps[0].per_hour = 64 * MIB;
	made_run(made, 90 * MINUTE_MS, crowd.ramps);
	for (int64_t end_ms = clock_awake_ms() + 10 * SECOND_MS;
	     !has_counters(process_watch(crowd.last)->incident->record); usleep(1000)) {
		assert_true(clock_awake_ms() < end_ms);
		made_run(made, 10 * SECOND_MS, crowd.ramps);
	}
}

static void a_leak_has_its_post_mortem_however_many_die_with_it(void **state)
{
	struct made_host *made = *state;
	struct crowd crowd = start_crowd(made, NULL);
	made_run(made, HOUR_MS, RAMPS({ ANON(crowd.last), GIB }));
	for (int i = WORKERS - 50; i <= WORKERS; i++) {
		struct process *victim = i < WORKERS ? crowd.workers[i] : crowd.last;
		*ARRAY_PUSH(&made->sample.oom_kills) = (struct oom_kill){
			.pid = victim->pid, .process = victim, .anon_bytes = UNKNOWN, .limit_bytes = UNKNOWN
		};
	}
	kills_record(&made->tracker);
	const struct incident *record = process_watch(crowd.last)->incident->record;
	const struct oom_victim *victim = record->post_mortem->victim;
	assert_int_equal(victim->pid, crowd.last->pid);
	assert_int_equal(made->sample.events.count, 51);
	for (size_t i = 0; i < made->sample.events.count; i++)
		assert_non_null(made->sample.events.items[i].detail);
	sample_settle(&made->sample);
}

static void the_nearest_limit_is_found_behind_many_others(void **state)
{
	struct made_host *made = *state;
	struct cgroup *cgroup = NULL;
	SCOPED_BUFFER path = { 0 };
	for (int depth = 0; depth < 25; depth++) {
		buffer_puts(&path, "/a");
		cgroup = made_cgroup(made, path.data, cgroup);
		cgroup->value[CGROUP_limit_bytes] = cgroup->value[CGROUP_high_bytes] = depth ? 8 * GIB : GIB;
	}
	struct process *process = made_process(made, "app", cgroup, 0);
	made_run(made, HOUR_MS, RAMPS({ ANON(process), 256 * MIB }));
	assert_string_equal(made_only_incident(made)->limit->name, "/a");
}

static void a_kill_decides_among_warnings_and_the_state_among_the_rest(void **state)
{
	const struct urgency order[] = {
		{ STATE_LEAKING, SEVERITY_CRITICAL, 1000, true },
		{ STATE_LEAKING, SEVERITY_CRITICAL, 10, false },
		{ STATE_SUSPECT, SEVERITY_WARNING, 30, true },
		{ STATE_LEAKING, SEVERITY_WARNING, 3000, true },
		{ STATE_LEAKING, SEVERITY_INFO, 1e6, true },
		{ STATE_LEAKING, SEVERITY_INFO, NAN, false },
		{ STATE_SUSPECT, SEVERITY_INFO, 1000, true },
		{ 0 },
	};
	for (size_t i = 0; i < ARRAY_SIZE(order); i++)
		for (size_t j = 0; j < ARRAY_SIZE(order); j++)
			assert_int_equal(urgency_compare(order[i], order[j]) < 0, i < j);
}

/* On the made host every attempt fails, which shows in the record. */
static bool is_sampled_again_after_a_restart(struct made_host *made, const char *diagnosis)
{
	struct process *process = made_process(made, "app", NULL, 0);
	made_run(made, HOUR_MS, RAMPS({ ANON(process), 64 * MIB }));
	struct tracked_incident *incident = process_watch(process)->incident;
	SCOPED_JSON *json = json_loads(diagnosis, 0, NULL);
	incident_amend(incident)->diagnosis = RECORD_OF_JSON(diagnosis, json);
	struct diagnoser diagnoser = { 0 };
	for (int minutes = 0; minutes < 30; minutes++) {
		diagnoser_consider(&diagnoser, &made->tracker);
		made_run(made, MINUTE_MS, RAMPS({ ANON(process), 64 * MIB }));
	}
	return incident->record->diagnosis_error;
}

static void a_partial_diagnosis_is_still_partial_after_a_restart(void **state)
{
	assert_true(is_sampled_again_after_a_restart(*state,
	                                             "{\"findings\": [{}], \"next_duration_seconds\": 60}"));
}

static void a_complete_diagnosis_stands_after_a_restart(void **state)
{
	assert_false(is_sampled_again_after_a_restart(*state, "{\"findings\": [{}]}"));
}

static void of_hidden_java_heaps_a_suspects_is_named(void **state)
{
	extern const struct collector jvm_collector;
	struct made_host *made = *state;
	process_heap(made_process(made, "quiet", NULL, 0))->hidden_by = "no counters";
	struct process *suspect = made_process(made, "suspect", NULL, 0);
	process_heap(suspect)->hidden_by = "no counters";
	suspect->suspect = true;
	void *watcher;
	struct error err;
	jvm_collector.open(&made->host, &watcher, &err);
	jvm_collector.read(&made->host, watcher, &made->sample, &err);
	jvm_collector.close(watcher);
	assert_contains(err.message, "2 JVMs");
	assert_contains(err.message, "PID 2 ");
}

static void a_sampler_that_was_stopped_after_the_poll_is_not_read(void **state)
{
	struct made_host *made = *state;
	struct diagnoser diagnoser = { 0 };
	diagnoser_stop(&diagnoser);
	diagnoser_read(&diagnoser, &made->tracker);
	assert_int_equal(diagnoser_fd(&diagnoser), -1);
	assert_int_equal(made->sample.events.count, 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		host_test(the_last_of_many_suspects_has_its_own_limits_read),
		host_test(a_new_rise_awaits_its_inspection_although_the_last_was_one_of_many),
		host_test(the_most_urgent_is_listed_first_and_is_never_stale),
		host_test(the_counters_go_to_a_more_severe_leak),
		host_test(a_leak_has_its_post_mortem_however_many_die_with_it),
		host_test(the_nearest_limit_is_found_behind_many_others),
		cmocka_unit_test(a_kill_decides_among_warnings_and_the_state_among_the_rest),
		host_test(a_partial_diagnosis_is_still_partial_after_a_restart),
		host_test(a_complete_diagnosis_stands_after_a_restart),
		host_test(a_sampler_that_was_stopped_after_the_poll_is_not_read),
		host_test(of_hidden_java_heaps_a_suspects_is_named),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
