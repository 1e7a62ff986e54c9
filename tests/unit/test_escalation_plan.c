#include "agent/escalation/plan.h"
#include "lib/base/clock.h"
#include "tests/unit/unit.h"

#include <math.h>

#define DURATION_MS (30 * SECOND_MS)
#define MIN_DURATION_MS (20 * MINUTE_MS)

static struct plan_candidate leaking(struct escalation *escalation)
{
	return (struct plan_candidate){ { STATE_LEAKING, SEVERITY_INFO, INFINITY, true },
		                        ESCALATION_PASSIVE,
		                        MIN_DURATION_MS,
		                        escalation };
}

/* Runs one attempt as soon as the plan allows it, and gives how long that took to come. */
static int64_t attempt(struct schedule *schedule, const struct plan_candidate *candidate, enum attempt result,
                       int64_t *now_ms, int64_t *duration_ms)
{
	int64_t asked_ms = *now_ms;
	while (plan_choose(schedule, candidate, 1, DURATION_MS, *now_ms) < 0)
		*now_ms += 10 * SECOND_MS;
	int64_t waited_ms = *now_ms - asked_ms;
	*duration_ms = plan_start(schedule, candidate, DURATION_MS, *now_ms);
	*now_ms += *duration_ms;
	plan_finish(schedule, result, MIN_DURATION_MS, *now_ms);
	return waited_ms;
}

static bool is_chosen(const struct plan_candidate *candidate)
{
	return plan_choose(&(struct schedule){ 0 }, candidate, 1, DURATION_MS, 0) == 0;
}

static void a_leak_is_sampled_and_a_suspect_only_near_a_kill(void **state)
{
	struct plan_candidate candidate = leaking(&(struct escalation){ 0 });
	assert_true(is_chosen(&candidate));
	candidate.urgency.state = STATE_SUSPECT;
	assert_false(is_chosen(&candidate));
	candidate.urgency.seconds_to_limit = 120;
	assert_true(is_chosen(&candidate));
	candidate.mode = ESCALATION_OFF;
	assert_false(is_chosen(&candidate));
}

static void the_most_urgent_goes_first_and_one_at_a_time(void **state)
{
	struct escalation states[3] = { 0 };
	struct plan_candidate candidates[] = { leaking(&states[0]), leaking(&states[1]),
		                               leaking(&states[2]) };
	candidates[1].urgency.severity = candidates[2].urgency.severity = SEVERITY_WARNING;
	candidates[1].urgency.seconds_to_limit = 20000;
	candidates[2].urgency.seconds_to_limit = 10000;
	struct schedule schedule = { 0 };
	int64_t now_ms = 0;
	for (int expected = 2; expected >= 0; expected--) {
		assert_int_equal(plan_choose(&schedule, candidates, 3, DURATION_MS, now_ms), expected);
		now_ms += plan_start(&schedule, &candidates[expected], DURATION_MS, now_ms);
		assert_int_equal(plan_choose(&schedule, candidates, 3, DURATION_MS, now_ms), -1);
		plan_finish(&schedule, ATTEMPT_FOUND, MIN_DURATION_MS, now_ms);
		assert_int_equal(plan_choose(&schedule, candidates, 3, DURATION_MS, now_ms + DURATION_MS - 1),
		                 -1);
		now_ms += DURATION_MS;
	}
	assert_int_equal(plan_choose(&schedule, candidates, 3, DURATION_MS, now_ms + HOUR_MS), -1);
}

static void a_finding_without_its_stack_is_tried_again_for_longer(void **state)
{
	struct plan_candidate candidate = leaking(&(struct escalation){ 0 });
	struct schedule schedule = { 0 };
	int64_t now_ms = 0, duration_ms;
	for (int doublings = 0; doublings <= 3; doublings++) {
		assert_true(attempt(&schedule, &candidate, ATTEMPT_FOUND_IN_PART, &now_ms, &duration_ms) <
		            HOUR_MS);
		assert_int_equal(duration_ms, DURATION_MS << doublings);
	}
	assert_true(attempt(&schedule, &candidate, ATTEMPT_FOUND_IN_PART, &now_ms, &duration_ms) > DAY_MS);
}

static void inconclusive_attempts_come_later_and_last_longer(void **state)
{
	struct plan_candidate candidate = leaking(&(struct escalation){ 0 });
	struct schedule schedule = { 0 };
	int64_t now_ms = 0, duration_ms;
	assert_int_equal(attempt(&schedule, &candidate, ATTEMPT_FOUND_NOTHING, &now_ms, &duration_ms), 0);
	assert_int_equal(attempt(&schedule, &candidate, ATTEMPT_FAILED, &now_ms, &duration_ms),
	                 10 * MINUTE_MS);
	assert_int_equal(duration_ms, 2 * DURATION_MS);
	assert_int_equal(attempt(&schedule, &candidate, ATTEMPT_FOUND_NOTHING, &now_ms, &duration_ms),
	                 20 * MINUTE_MS);
	assert_int_equal(duration_ms, 2 * DURATION_MS);
	for (int i = 0; i < 70; i++)
		assert_in_range(attempt(&schedule, &candidate, ATTEMPT_FOUND_NOTHING, &now_ms, &duration_ms),
		                MIN_DURATION_MS, DAY_MS);
	assert_int_equal(duration_ms, 8 * DURATION_MS);
}

static void a_near_kill_gets_one_short_attempt_despite_any_back_off(void **state)
{
	struct plan_candidate candidate = leaking(&(struct escalation){ 0 });
	struct schedule schedule = { 0 };
	int64_t now_ms = 0, duration_ms;
	attempt(&schedule, &candidate, ATTEMPT_FOUND_NOTHING, &now_ms, &duration_ms);
	candidate.urgency.seconds_to_limit = 20;
	assert_int_equal(attempt(&schedule, &candidate, ATTEMPT_FAILED, &now_ms, &duration_ms), 0);
	assert_int_equal(duration_ms, 10 * SECOND_MS);
	assert_int_equal(plan_choose(&schedule, &candidate, 1, DURATION_MS, now_ms + MINUTE_MS), -1);
}

static void permission_to_probe_ends_the_back_off_after_a_passive_diagnosis(void **state)
{
	struct plan_candidate candidate = leaking(&(struct escalation){ 0 });
	struct schedule schedule = { 0 };
	int64_t now_ms = 0, duration_ms;
	attempt(&schedule, &candidate, ATTEMPT_FOUND, &now_ms, &duration_ms);
	candidate.mode = ESCALATION_PROBES;
	assert_int_equal(attempt(&schedule, &candidate, ATTEMPT_FOUND, &now_ms, &duration_ms), DURATION_MS);
	assert_int_equal(attempt(&schedule, &candidate, ATTEMPT_FOUND, &now_ms, &duration_ms), 6 * HOUR_MS);
}

static void one_that_yields_nothing_lets_its_equals_go_first(void **state)
{
	struct escalation states[2] = { { .attempts = 1, .inconclusive = 1, .mode = ESCALATION_PASSIVE } };
	struct plan_candidate candidates[] = { leaking(&states[0]), leaking(&states[1]) };
	candidates[0].urgency.seconds_to_limit = 10000;
	assert_int_equal(plan_choose(&(struct schedule){ 0 }, candidates, 2, DURATION_MS, 0), 1);
	candidates[0].urgency.severity = candidates[1].urgency.severity = SEVERITY_CRITICAL;
	assert_int_equal(plan_choose(&(struct schedule){ 0 }, candidates, 2, DURATION_MS, 0), 0);
}

static struct plan_candidate killed_in(double seconds, struct escalation *escalation)
{
	struct plan_candidate candidate = leaking(escalation);
	candidate.urgency = (struct urgency){ STATE_LEAKING, SEVERITY_CRITICAL, seconds, true };
	return candidate;
}

/* With the first of the two sampled for 10 s so far. */
static bool second_preempts(struct plan_candidate first, struct plan_candidate second)
{
	struct schedule schedule = { 0 };
	plan_start(&schedule, &first, DURATION_MS, 0);
	return plan_choose(&schedule, (struct plan_candidate[]){ first, second }, 2, DURATION_MS,
	                   10 * SECOND_MS) == 1;
}

static void only_one_that_cannot_wait_preempts_and_never_its_equal(void **state)
{
	struct escalation first = { 0 }, second = { 0 };
	assert_true(second_preempts(leaking(&first), killed_in(40, &second)));
	assert_false(second_preempts(leaking(&first), killed_in(200, &second)));
	assert_true(second_preempts(killed_in(200, &first), killed_in(40, &second)));
	assert_false(second_preempts(killed_in(50, &first), killed_in(40, &second)));
	assert_false(second_preempts(killed_in(3, &first), killed_in(0, &second)));
	second.is_awaited = true;
	assert_true(second_preempts(leaking(&first), leaking(&second)));
	assert_false(second_preempts(killed_in(50, &first), leaking(&second)));
}

static void a_preempted_attempt_does_not_count_but_its_time_does(void **state)
{
	struct escalation states[2] = { { .not_before_ms = DAY_MS } };
	struct plan_candidate candidates[] = { leaking(&states[0]), killed_in(20, &states[1]) };
	struct schedule schedule = { 0 };
	plan_start(&schedule, &candidates[0], DURATION_MS, 0);
	assert_int_equal(plan_start(&schedule, &candidates[1], DURATION_MS, 5000), 10000);
	assert_int_equal(plan_choose(&schedule, candidates, 2, DURATION_MS, 6000), -1);
	plan_finish(&schedule, ATTEMPT_FOUND, MIN_DURATION_MS, 15000);
	assert_int_equal(plan_choose(&schedule, candidates, 2, DURATION_MS, 29999), -1);
	assert_int_equal(plan_choose(&schedule, candidates, 2, DURATION_MS, 30000), 0);
	assert_int_equal(plan_start(&schedule, &candidates[0], DURATION_MS, 30000), DURATION_MS);
}

static void a_suspect_near_its_kill_goes_before_a_critical_leak_that_has_time(void **state)
{
	struct escalation states[2] = { 0 };
	struct plan_candidate candidates[] = { killed_in(250, &states[0]), killed_in(30, &states[1]) };
	candidates[1].urgency.state = STATE_SUSPECT;
	candidates[1].urgency.severity = SEVERITY_WARNING;
	assert_int_equal(plan_choose(&(struct schedule){ 0 }, candidates, 2, DURATION_MS, 0), 1);
	/* Under a limit that they share, the leak is the likelier cause. */
	candidates[0].urgency.seconds_to_limit = 31;
	assert_int_equal(plan_choose(&(struct schedule){ 0 }, candidates, 2, DURATION_MS, 0), 0);
}

static void an_attempt_ends_early_only_if_the_kill_comes_nearer(void **state)
{
	struct plan_candidate candidate = killed_in(40, &(struct escalation){ 0 });
	struct schedule schedule = { 0 };
	plan_start(&schedule, &candidate, DURATION_MS, 0);
	candidate.urgency.seconds_to_limit = 30;
	assert_false(plan_is_out_of_time(&schedule, candidate.urgency, 10 * SECOND_MS, 10 * SECOND_MS));
	candidate.urgency.seconds_to_limit = 8;
	assert_true(plan_is_out_of_time(&schedule, candidate.urgency, 10 * SECOND_MS, 10 * SECOND_MS));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_leak_is_sampled_and_a_suspect_only_near_a_kill),
		cmocka_unit_test(the_most_urgent_goes_first_and_one_at_a_time),
		cmocka_unit_test(a_finding_without_its_stack_is_tried_again_for_longer),
		cmocka_unit_test(one_that_yields_nothing_lets_its_equals_go_first),
		cmocka_unit_test(inconclusive_attempts_come_later_and_last_longer),
		cmocka_unit_test(a_near_kill_gets_one_short_attempt_despite_any_back_off),
		cmocka_unit_test(permission_to_probe_ends_the_back_off_after_a_passive_diagnosis),
		cmocka_unit_test(only_one_that_cannot_wait_preempts_and_never_its_equal),
		cmocka_unit_test(a_preempted_attempt_does_not_count_but_its_time_does),
		cmocka_unit_test(a_suspect_near_its_kill_goes_before_a_critical_leak_that_has_time),
		cmocka_unit_test(an_attempt_ends_early_only_if_the_kill_comes_nearer),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
