/* One bug, one incident: from the first suspicion to the proof that the fix worked. */
#include "agent/escalation/results.h"
#include "agent/escalation/target.h"
#include "lib/base/alloc.h"
#include "lib/render/incident_text.h"
#include "tests/unit/made_host.h"
#include "tests/unit/unit.h"

#define CPU(process) (&(process)->value[PROCESS_cpu_seconds])
/* Microseconds an hour. */
#define HALF_A_CORE INT64_C(1800000000)

/* As by default, a diagnosis can come. */
static struct made_host *with_sampler(void **state)
{
	struct made_host *made = *state;
	made->host.has_own_pids = true;
	assert_int_equal(config_set(&made->config, "collectors.pmc", "off", &(struct error){ 0 }), 0);
	return made;
}

static struct process *start(struct made_host *made, const char *build, int64_t bytes)
{
	struct process *process = made_process(made, "shop", NULL, bytes);
	process->identity->build_id = build;
	process->role_hash = process->command_hash = 1;
	*CPU(process) = 0;
	return process;
}

static void diagnose(struct made_host *made, const struct process *process, enum cause cause,
                     int64_t per_hour, const char *holder)
{
	SCOPED_RECORD struct diagnosis *diagnosis = RECORD_NEW(diagnosis);
	struct finding *finding = LIST_ADD(&diagnosis->findings, finding);
	diagnosis->pid = process->pid;
	diagnosis->time_ms = made->sample.time_ms;
	finding->cause = cause;
	finding->reachability = cause == CAUSE_LOST ? REACHABILITY_LOST : REACHABILITY_UNKNOWN;
	finding->rate_bytes_per_hour = (double)per_hour;
	finding->retained_by = holder ? xstrdup(holder) : NULL;
	diagnosis->signature = diagnosis_signature(diagnosis);
	results_take(process_watch(process)->incident, diagnosis, NULL, false, made->sample.clock_ms);
}

static void expect(const struct made_host *made, const char *word, enum severity severity)
{
	assert_string_equal(incident_state_word(made_only_incident(made)), word);
	assert_string_equal(severity_names[made_only_incident(made)->severity], severity_names[severity]);
}

/* 52 MiB an hour in a gigabyte, for 45 minutes. */
static struct process *slow_suspect(struct made_host *made, struct cgroup *cgroup)
{
	struct process *shop = made_process(made, "shop", cgroup, GIB);
	made_run(made, 45 * MINUTE_MS, RAMPS({ ANON(shop), 52 * MIB }));
	expect(made, "suspect", SEVERITY_INFO);
	return shop;
}

static struct cgroup *limited_to(struct made_host *made, int64_t bytes)
{
	struct cgroup *cgroup = made_cgroup(made, "/shop", NULL);
	cgroup->value[CGROUP_limit_bytes] = bytes;
	return cgroup;
}

static void lost_blocks_confirm_a_suspect_and_warn_a_day_ahead(void **state)
{
	struct made_host *made = with_sampler(state);
	struct process *shop = slow_suspect(made, limited_to(made, 2 * GIB));
	diagnose(made, shop, CAUSE_LOST, MIB, NULL);
	made_run(made, MINUTE_MS, RAMPS({ ANON(shop), 52 * MIB }));
	expect(made, "suspect", SEVERITY_INFO);
	diagnose(made, shop, CAUSE_LOST, 50 * MIB, NULL);
	made_run(made, MINUTE_MS, RAMPS({ ANON(shop), 52 * MIB }));
	expect(made, "leaking", SEVERITY_WARNING);
	assert_in_range(made_only_incident(made)->seconds_to_limit / 3600, 17, 20);
}

static void a_holder_confirms_a_suspect_if_it_keeps_gaining(void **state)
{
	struct made_host *made = with_sampler(state);
	struct process *shop = slow_suspect(made, limited_to(made, GIB + 160 * MIB));
	diagnose(made, shop, CAUSE_RETAINED, 50 * MIB, "global sessions");
	made_run(made, 5 * MINUTE_MS, RAMPS({ ANON(shop), 52 * MIB }));
	expect(made, "suspect", SEVERITY_INFO);
	made_run(made, 10 * MINUTE_MS, RAMPS({ ANON(shop), 52 * MIB }));
	expect(made, "leaking", SEVERITY_WARNING);
}

static void the_holder_of_a_cache_that_fills_confirms_nothing(void **state)
{
	struct made_host *made = with_sampler(state);
	struct process *shop = made_process(made, "shop", NULL, GIB);
	for (int64_t per_hour = 600 * MIB; per_hour > MIB; per_hour -= per_hour / 5) {
		made_run(made, 4 * MINUTE_MS, RAMPS({ ANON(shop), per_hour }));
		if (process_watch(shop)->incident)
			diagnose(made, shop, CAUSE_RETAINED, per_hour, "global cache");
	}
	assert_int_equal(made->incidents_seen, 1);
	assert_int_equal(made->leaks_seen, 0);
}

static void a_modest_rise_waits_for_evidence_unless_a_limit_is_near(void **state)
{
	struct made_host *made = with_sampler(state);
	struct cgroup *cgroup = limited_to(made, 8 * GIB);
	struct process *shop = slow_suspect(made, cgroup);
	made_run(made, 3 * HOUR_MS, RAMPS({ ANON(shop), 52 * MIB }));
	expect(made, "suspect", SEVERITY_INFO);
	cgroup->value[CGROUP_limit_bytes] = GIB + 300 * MIB;
	made_run(made, MINUTE_MS, RAMPS({ ANON(shop), 52 * MIB }));
	expect(made, "leaking", SEVERITY_WARNING);
}

static void fragmentation_and_garbage_are_called_by_their_names(void **state)
{
	struct made_host *made = with_sampler(state);
	struct process *shop = slow_suspect(made, NULL);
	diagnose(made, shop, CAUSE_GARBAGE, 50 * MIB, NULL);
	made_run(made, 48 * HOUR_MS, RAMPS({ ANON(shop), 52 * MIB }));
	expect(made, "garbage", SEVERITY_INFO);
	assert_int_equal(made->leaks_seen, 0);
	diagnose(made, shop, CAUSE_FRAGMENTATION, 50 * MIB, NULL);
	made_run(made, MINUTE_MS, RAMPS({ ANON(shop), 52 * MIB }));
	expect(made, "fragmentation", SEVERITY_INFO);
}

static void flat_siblings_confirm_the_one_that_rises(void **state)
{
	struct made_host *made = with_sampler(state);
	struct process *odd = start(made, "a", GIB);
	for (int i = 0; i < 3; i++)
		start(made, "a", GIB);
	made_run(made, 45 * MINUTE_MS, RAMPS({ ANON(odd), 52 * MIB }));
	expect(made, "leaking", SEVERITY_INFO);
	assert_int_equal(made_only_incident(made)->pids.count, 1);
}

static void workers_share_an_incident_which_outlives_the_worst(void **state)
{
	struct made_host *made = *state;
	struct process *one = start(made, "a", 50 * MIB), *two = start(made, "a", 90 * MIB),
		       *late = start(made, "a", 50 * MIB);
	made_run(made, 30 * MINUTE_MS, RAMPS({ ANON(one), 100 * MIB }, { ANON(two), 120 * MIB }));
	made_run(made, 10 * MINUTE_MS,
	         RAMPS({ ANON(one), 100 * MIB }, { ANON(two), 120 * MIB }, { ANON(late), 200 * MIB }));
	const struct incident *incident = made_only_incident(made);
	assert_int_equal(incident->subject.pid, two->pid);
	assert_true(incident_has_pid(incident, one->pid) && !incident_has_pid(incident, late->pid));
	made_exit(made, two);
	made_run(made, 30 * MINUTE_MS, RAMPS({ ANON(one), 100 * MIB }, { ANON(late), 200 * MIB }));
	assert_int_equal(made_only_incident(made)->pids.count, 2);
	assert_int_equal(made->incidents_seen, 1);
}

static void instances_with_other_arguments_share_one_only_once_their_signatures_agree(void **state)
{
	struct made_host *made = *state;
	struct process *all[] = { start(made, "a", 50 * MIB), start(made, "a", 50 * MIB),
		                  start(made, "a", 50 * MIB) };
	const char *const holders[] = { "global jobs (shop.c:12)", "global users (shop.c:12)",
		                        "global jobs (shop.c:14)" };
	const struct ramp *ramps =
		RAMPS({ ANON(all[0]), 100 * MIB }, { ANON(all[1]), 100 * MIB }, { ANON(all[2]), 100 * MIB });
	for (int i = 0; i < 3; i++)
		all[i]->role_hash += (uint64_t)i;
	made_run(made, 30 * MINUTE_MS, ramps);
	assert_int_equal(made->tracker.incidents.count, 3);
	for (int i = 0; i < 3; i++)
		diagnose(made, all[i], CAUSE_RETAINED, 100 * MIB, holders[i]);
	made_run(made, MINUTE_MS, ramps);
	assert_int_equal(made->tracker.incidents.count, 2);
	assert_ptr_equal(process_watch(all[0])->incident, process_watch(all[2])->incident);
}

static void a_healthy_heap_is_not_accused_of_the_leak_in_its_twin(void **state)
{
	struct made_host *made = with_sampler(state);
	struct process *leak = start(made, "a", 50 * MIB), *twin = start(made, "a", 50 * MIB);
	int64_t *floors[] = { &leak->value[PROCESS_heap_floor_bytes],
		              &twin->value[PROCESS_heap_floor_bytes] };
	*floors[0] = *floors[1] = 0;
	const struct ramp *ramps =
		RAMPS({ floors[0], 150 * MIB }, { &process_heap(leak)->facts.presumed_bytes, 150 * MIB },
	              { floors[1], 100 * MIB }, { &process_heap(twin)->facts.presumed_bytes, 100 * MIB });
	made_run(made, 30 * MINUTE_MS, ramps);
	diagnose(made, leak, CAUSE_RETAINED, 50 * MIB, "static Web.AUDITS");
	made_run(made, 30 * MINUTE_MS, ramps);
	assert_int_equal(process_watch(leak)->incident->state, STATE_LEAKING);
	assert_false(incident_has_pid(process_watch(leak)->incident->record, twin->pid));
	assert_int_equal(process_watch(twin)->incident->state, STATE_SUSPECT);
}

static void recycled_workers_are_one_contained_incident_and_a_young_one_is_sampled(void **state)
{
	enum { WORKERS = 12 };
	struct made_host *made = *state;
	struct process *master = start(made, "a", 30 * MIB), *workers[WORKERS];
	struct ramp ramps[WORKERS + 1] = { 0 };
	for (int generation = 0; generation < 8; generation++) {
		for (int i = 0; i < WORKERS; i++) {
			if (generation)
				made_exit(made, workers[i]);
			workers[i] = start(made, "a", 200 * MIB);
			workers[i]->ppid = master->pid;
			ramps[i] = (struct ramp){ ANON(workers[i]), 220 * MIB };
		}
		made_run(made, (generation < 7 ? 12 : 3) * MINUTE_MS, ramps);
	}
	assert_int_equal(made->incidents_seen, 1);
	expect(made, "contained", SEVERITY_INFO);
	struct tracked_incident *incident = made->tracker.incidents.items[0];
	target_update(&made->tracker, incident);
	assert_int_equal(incident->sampled->process->ppid, master->pid);

	/* The recycling is switched off. */
	made_run(made, 4 * HOUR_MS, ramps);
	expect(made, "leaking", SEVERITY_WARNING);
	assert_int_equal(made_only_incident(made)->pids.count, WORKERS);
	assert_int_equal(made->incidents_seen, 1);
}

static void a_leak_that_rests_at_night_is_one_incident(void **state)
{
	struct made_host *made = *state;
	struct process *shop = start(made, "a", 100 * MIB);
	for (int day = 0; day < 3; day++) {
		made_run(made, 10 * HOUR_MS, RAMPS({ ANON(shop), 60 * MIB }));
		made_run(made, 14 * HOUR_MS, STILL);
		if (!day)
			expect(made, "paused", SEVERITY_INFO);
	}
	assert_int_equal(made->incidents_seen, 1);
}

static void what_gave_back_little_has_not_recovered(void **state)
{
	struct made_host *made = *state;
	struct process *shop = start(made, "a", 100 * MIB);
	made_run(made, 4 * HOUR_MS, RAMPS({ ANON(shop), GIB }));
	made_run(made, 2 * HOUR_MS, STILL);
	made_run(made, 30 * MINUTE_MS, RAMPS({ ANON(shop), 400 * MIB }));
	*ANON(shop) -= 190 * MIB;
	made_run(made, 20 * MINUTE_MS, STILL);
	expect(made, "paused", SEVERITY_INFO);
	assert_int_equal(process_watch(shop)->incident->pause.outcome, OUTCOME_LEVELLED);
}

static void leaks_under_one_limit_say_which_to_restart_first(void **state)
{
	struct made_host *made = *state;
	struct cgroup *cgroup = limited_to(made, 4 * GIB);
	struct process *old = made_process(made, "old", cgroup, 50 * MIB),
		       *fast = made_process(made, "fast", cgroup, 500 * MIB);
	made_run(made, 10 * HOUR_MS, RAMPS({ ANON(old), 100 * MIB }));
	assert_null(made_only_incident(made)->restart);
	made_run(made, HOUR_MS, RAMPS({ ANON(old), 100 * MIB }, { ANON(fast), 400 * MIB }));
	const struct restart_advice *first = process_watch(old)->incident->record->restart;
	assert_int_equal(first->order, 1);
	assert_in_range(first->frees_bytes / MIB, 1000, 1100);
	assert_int_equal(process_watch(fast)->incident->record->restart->order, 2);
}

/* Gives the closed incident, which the tracker holds until a sample after its follow-up has ended. */
static struct tracked_incident *leak_and_stop(struct made_host *made)
{
	struct process *shop = start(made, "a", 50 * MIB);
	made_run(made, HOUR_MS, RAMPS({ ANON(shop), 100 * MIB }, { CPU(shop), HALF_A_CORE }));
	struct tracked_incident *incident = process_watch(shop)->incident;
	made_exit(made, shop);
	made_run(made, 10 * SECOND_MS, STILL);
	assert_int_equal(incident->record->follow_up->result, FOLLOW_UP_WAITING);
	return incident;
}

/* Gives the minutes that it took, or -1. */
static int minutes_until(struct made_host *made, const struct tracked_incident *incident,
                         enum follow_up_result result, int most, const struct ramp *ramps)
{
	for (int samples = 0; samples < 6 * most; samples++) {
		made_run(made, 10 * SECOND_MS, ramps);
		if (incident->record->follow_up && incident->record->follow_up->result == result)
			return samples / 6;
	}
	return -1;
}

static void the_same_build_is_soon_found_to_leak_again(void **state)
{
	struct made_host *made = *state;
	const struct tracked_incident *first = leak_and_stop(made);
	struct process *again = start(made, "a", 50 * MIB);
	assert_in_range(minutes_until(made, first, FOLLOW_UP_RECURRED, 30, RAMPS({ ANON(again), 100 * MIB })),
	                5, 13);
	assert_int_equal(made_only_incident(made)->recurrence_of, first->id);
}

static void a_fix_is_believed_only_under_a_like_load(void **state)
{
	struct made_host *made = *state;
	const struct tracked_incident *first = leak_and_stop(made);
	struct process *fixed = start(made, "b", 50 * MIB);
	assert_int_equal(
		minutes_until(made, first, FOLLOW_UP_FIXED, 600, RAMPS({ CPU(fixed), HALF_A_CORE / 200 })),
		-1);
	assert_in_range(minutes_until(made, first, FOLLOW_UP_FIXED, 60, RAMPS({ CPU(fixed), HALF_A_CORE })),
	                5, 45);
	assert_string_equal(first->record->follow_up->build_id, "b");
}

static void a_fix_that_bounds_a_cache_is_believed_once_that_is_full(void **state)
{
	struct made_host *made = *state;
	const struct tracked_incident *first = leak_and_stop(made);
	struct process *fixed = start(made, "b", 50 * MIB);
	made_run(made, 30 * MINUTE_MS, RAMPS({ ANON(fixed), 100 * MIB }, { CPU(fixed), HALF_A_CORE }));
	assert_int_equal(first->record->follow_up->result, FOLLOW_UP_RECURRED);
	assert_in_range(minutes_until(made, first, FOLLOW_UP_FIXED, 180, RAMPS({ CPU(fixed), HALF_A_CORE })),
	                20, 120);
}

static void a_slower_leak_is_no_fix(void **state)
{
	struct made_host *made = *state;
	const struct tracked_incident *first = leak_and_stop(made);
	struct process *next = start(made, "b", 50 * MIB);
	assert_in_range(minutes_until(made, first, FOLLOW_UP_RECURRED, 120,
	                              RAMPS({ ANON(next), 30 * MIB }, { CPU(next), HALF_A_CORE })),
	                15, 60);
}

static void a_fix_is_taken_back_when_the_signature_returns(void **state)
{
	struct made_host *made = *state;
	struct process *shop = start(made, "a", 50 * MIB);
	made_run(made, HOUR_MS, RAMPS({ ANON(shop), 100 * MIB }));
	diagnose(made, shop, CAUSE_RETAINED, 100 * MIB, "global jobs");
	const struct tracked_incident *first = process_watch(shop)->incident;
	made_exit(made, shop);
	shop = start(made, "b", 50 * MIB);
	assert_in_range(minutes_until(made, first, FOLLOW_UP_FIXED, 60, STILL), 40, 50);
	made_run(made, 2 * HOUR_MS, RAMPS({ ANON(shop), 10 * MIB }));
	diagnose(made, shop, CAUSE_RETAINED, 10 * MIB, "global jobs");
	assert_int_equal(minutes_until(made, first, FOLLOW_UP_RECURRED, 1, RAMPS({ ANON(shop), 10 * MIB })),
	                 0);
}

static void a_proven_leak_that_is_restarted_while_it_rests_excuses_nothing(void **state)
{
	struct made_host *made = *state;
	struct process *shop = start(made, "a", 50 * MIB);
	made_run(made, 10 * HOUR_MS, RAMPS({ ANON(shop), 100 * MIB }));
	diagnose(made, shop, CAUSE_LOST, 100 * MIB, NULL);
	const struct tracked_incident *first = process_watch(shop)->incident;
	made_run(made, 14 * HOUR_MS, STILL);
	made_exit(made, shop);
	shop = start(made, "a", 50 * MIB);
	assert_in_range(minutes_until(made, first, FOLLOW_UP_RECURRED, 60, RAMPS({ ANON(shop), 100 * MIB })),
	                10, 25);
}

static void a_crash_loop_ends_up_in_one_incident_which_a_fix_closes(void **state)
{
	struct made_host *made = *state;
	for (int life = 0; life < 12; life++) {
		struct process *shop = start(made, "a", 50 * MIB);
		made_run(made, 30 * MINUTE_MS, RAMPS({ ANON(shop), 100 * MIB }));
		made_exit(made, shop);
	}
	assert_int_equal(made->incidents_seen, 3);
	expect(made, "contained", SEVERITY_INFO);
	const struct tracked_incident *last = made->tracker.incidents.items[0];
	start(made, "b", 50 * MIB);
	made_run(made, 25 * MINUTE_MS, STILL);
	assert_true(last->is_closed);
	assert_in_range(minutes_until(made, last, FOLLOW_UP_FIXED, 600, STILL), 30, 300);
}

static void a_reload_contains_no_leak(void **state)
{
	enum { WORKERS = 4 };
	struct made_host *made = *state;
	struct process *master = start(made, "a", 30 * MIB), *workers[WORKERS];
	struct ramp ramps[WORKERS + 1] = { 0 };
	for (int generation = 0; generation < 3; generation++) {
		for (int i = 0; i < WORKERS; i++) {
			if (generation)
				made_exit(made, workers[i]);
			workers[i] = start(made, "a", 50 * MIB);
			workers[i]->ppid = master->pid;
			ramps[i] = (struct ramp){ ANON(workers[i]), 100 * MIB };
		}
		made_run(made, 90 * MINUTE_MS, ramps);
		expect(made, "leaking", SEVERITY_INFO);
	}
	assert_int_equal(made->incidents_seen, 1);
}

static void the_diagnosis_of_a_sibling_that_levels_off_is_dropped(void **state)
{
	struct made_host *made = *state;
	struct process *cache = start(made, "a", 50 * MIB), *leak = start(made, "a", 50 * MIB);
	made_run(made, 30 * MINUTE_MS, RAMPS({ ANON(cache), 150 * MIB }, { ANON(leak), 100 * MIB }));
	diagnose(made, cache, CAUSE_RETAINED, 150 * MIB, "global cache");
	made_run(made, 30 * MINUTE_MS, RAMPS({ ANON(leak), 100 * MIB }));
	assert_int_equal(made_only_incident(made)->subject.pid, leak->pid);
	assert_null(made_only_incident(made)->diagnosis);
}

static void the_holder_of_a_warm_up_is_not_blamed_for_the_leak_that_follows(void **state)
{
	struct made_host *made = *state;
	struct process *shop = start(made, "a", 50 * MIB);
	made_run(made, 30 * MINUTE_MS, RAMPS({ ANON(shop), GIB }));
	diagnose(made, shop, CAUSE_RETAINED, GIB, "global rows");
	made_run(made, 90 * MINUTE_MS, RAMPS({ ANON(shop), 150 * MIB }));
	assert_int_equal(made->incidents_seen, 1);
	assert_null(made_only_incident(made)->diagnosis);
}

/* A cache fills in 40 minutes, and the service is deployed. Gives the state of the next rise after 25. */
static enum state after_a_cache(struct made_host *made, const char *build, uint64_t role, int64_t per_hour)
{
	struct process *first = start(made, "a", 50 * MIB);
	made_run(made, 40 * MINUTE_MS, RAMPS({ ANON(first), 600 * MIB }));
	made_run(made, 3 * HOUR_MS, STILL);
	made_exit(made, first);
	struct process *next = start(made, build, 50 * MIB);
	next->role_hash = role;
	made_run(made, 25 * MINUTE_MS, RAMPS({ ANON(next), per_hour }));
	return process_watch(next)->incident ? process_watch(next)->incident->state : STATE_OK;
}

static void a_precedent_excuses_a_like_rise(void **state)
{
	assert_int_equal(after_a_cache(*state, "a", 1, 500 * MIB), STATE_OK);
}

static void a_precedent_excuses_no_rise_of_another_pace(void **state)
{
	assert_int_equal(after_a_cache(*state, "a", 1, 100 * MIB), STATE_LEAKING);
}

static void a_precedent_excuses_no_instance_with_other_arguments(void **state)
{
	assert_int_equal(after_a_cache(*state, "a", 2, 500 * MIB), STATE_LEAKING);
}

static void a_new_build_is_examined_before_it_is_excused(void **state)
{
	assert_int_equal(after_a_cache(*state, "b", 1, 500 * MIB), STATE_SUSPECT);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		host_test(lost_blocks_confirm_a_suspect_and_warn_a_day_ahead),
		host_test(a_holder_confirms_a_suspect_if_it_keeps_gaining),
		host_test(the_holder_of_a_cache_that_fills_confirms_nothing),
		host_test(a_modest_rise_waits_for_evidence_unless_a_limit_is_near),
		host_test(fragmentation_and_garbage_are_called_by_their_names),
		host_test(flat_siblings_confirm_the_one_that_rises),
		host_test(workers_share_an_incident_which_outlives_the_worst),
		host_test(instances_with_other_arguments_share_one_only_once_their_signatures_agree),
		host_test(a_healthy_heap_is_not_accused_of_the_leak_in_its_twin),
		host_test(recycled_workers_are_one_contained_incident_and_a_young_one_is_sampled),
		host_test(a_leak_that_rests_at_night_is_one_incident),
		host_test(what_gave_back_little_has_not_recovered),
		host_test(leaks_under_one_limit_say_which_to_restart_first),
		host_test(the_same_build_is_soon_found_to_leak_again),
		host_test(a_fix_is_believed_only_under_a_like_load),
		host_test(a_fix_that_bounds_a_cache_is_believed_once_that_is_full),
		host_test(a_slower_leak_is_no_fix),
		host_test(a_fix_is_taken_back_when_the_signature_returns),
		host_test(a_proven_leak_that_is_restarted_while_it_rests_excuses_nothing),
		host_test(a_crash_loop_ends_up_in_one_incident_which_a_fix_closes),
		host_test(a_reload_contains_no_leak),
		host_test(the_diagnosis_of_a_sibling_that_levels_off_is_dropped),
		host_test(the_holder_of_a_warm_up_is_not_blamed_for_the_leak_that_follows),
		host_test(a_precedent_excuses_a_like_rise),
		host_test(a_precedent_excuses_no_rise_of_another_pace),
		host_test(a_precedent_excuses_no_instance_with_other_arguments),
		host_test(a_new_build_is_examined_before_it_is_excused),
	};
	return cmocka_run_group_tests_name("incident_life", tests, NULL, NULL);
}
