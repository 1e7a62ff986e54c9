/* What is learned and found across the lives of a service. Times are minutes, sizes MiB. */
#include "tests/unit/series.h"
#include "tests/unit/unit.h"

static const struct life_end exited = { 0 }, restarted = { .restarted = true };
static const struct life_end killed = { .oom_killed = true, .near_limit = true, .restarted = true };

struct service {
	struct baseline baseline;
	struct lives lives;
	int64_t now_ms;
};

static double leak(double t)
{
	return 50 + 10 * t;
}

static double cache(double t)
{
	return leak(fmin(t, 40));
}

static double slower_cache(double t)
{
	return cache(t / 2) * 1.1;
}

static double cache_then_leak(double t)
{
	return cache(t) + fmax(0, t - 100);
}

static double starts_up(double t)
{
	return leak(fmin(t, 2));
}

static double batch(double t)
{
	return t > 60 && t < 100 ? leak(t - 60) : 50;
}

static double frees_on_exit(double t)
{
	return t < 59 ? leak(t) : 1;
}

/* Runs one process, then saves and restores all that is known, as a restart of the agent would. Returns the
 * minute at which the process was first flagged, or NAN. */
static double live(struct service *service, curve_mib *curve, double minutes, struct life_end end)
{
	SCOPED_RUN run = run_start(&service->baseline);
	run_until(&run, curve, minutes);
	struct life life = trend_end(&run.trend, &service->baseline, end);
	life.start_ms += service->now_ms;
	service->now_ms = life.end_ms += service->now_ms;
	lives_add(&service->lives, &life);

	SCOPED_BUFFER baseline = { 0 };
	SCOPED_BUFFER lives = { 0 };
	struct error err;
	baseline_encode(&service->baseline, &baseline);
	lives_encode(&service->lives, &lives);
	*service = (struct service){ .now_ms = service->now_ms };
	assert_int_equal(baseline_decode(&service->baseline, baseline.data, baseline.length, &err), 0);
	assert_int_equal(lives_decode(&service->lives, lives.data, lives.length, &err), 0);
	return run.first_flag_minute;
}

static struct trend_verdict judge(const struct service *service)
{
	return lives_verdict(&service->lives, &TREND_DEFAULTS, &service->baseline, service->now_ms);
}

static void the_same_cache_is_flagged_once(void **state)
{
	struct service service = { 0 };
	assert_between(live(&service, cache, 3 * HOURS, restarted), 20, 21);
	assert_true(isnan(live(&service, cache, 3 * HOURS, restarted)));
	assert_true(isnan(live(&service, slower_cache, 3 * HOURS, restarted)));
	for (int deploy = 0; deploy < 8; deploy++)
		assert_true(isnan(live(&service, cache, 30, restarted)));
	assert_int_equal(judge(&service).state, STATE_OK);
}

static void a_known_cache_hides_no_leak(void **state)
{
	struct service service = { 0 };
	live(&service, cache, 3 * HOURS, restarted);
	assert_between(live(&service, leak, 3 * HOURS, restarted), 40, 55);
	assert_between(live(&service, cache_then_leak, 4 * HOURS, restarted), 100, 170);
}

static void a_rise_that_was_given_back_is_flagged_once(void **state)
{
	struct service service = { 0 };
	assert_between(live(&service, batch, 2 * HOURS, restarted), 60, 100);
	assert_true(isnan(live(&service, batch, 2 * HOURS, restarted)));
	assert_between(live(&service, leak, 2 * HOURS, restarted), 40, 65);
}

static void no_kind_of_exit_teaches_that_a_leak_is_normal(void **state)
{
	struct service service = { 0 };
	for (int round = 0; round < 3; round++) {
		assert_between(live(&service, leak, 5 * HOURS, exited), 20, 21);
		assert_between(live(&service, leak, HOURS, killed), 20, 21);
		assert_between(live(&service, frees_on_exit, HOURS + 1, restarted), 20, 21);
		/* It stands still because it has hit its limit. */
		assert_between(live(&service, cache, 3 * HOURS, killed), 20, 21);
	}
}

static void a_service_killed_every_two_minutes_is_found(void **state)
{
	struct service service = { 0 };
	live(&service, leak, 2, killed);
	assert_int_equal(judge(&service).state, STATE_SUSPECT);
	live(&service, leak, 2, killed);
	struct trend_verdict verdict = judge(&service);
	assert_int_equal(verdict.state, STATE_LEAKING);
	assert_between(verdict.rate_per_hour / MIB, 500, 700);
	SCOPED_BUFFER text = { 0 };
	verdict_explain(&verdict, size_format, &text);
	assert_contains(text.data, "the OOM killer ended 2");
	service.now_ms += HOUR_MS;
	assert_int_equal(judge(&service).state, STATE_OK);
}

static void recycled_workers_that_each_leak_are_found(void **state)
{
	struct service service = { 0 };
	for (int worker = 1; worker <= 12; worker++) {
		assert_true(isnan(live(&service, leak, 6 + worker % 5, restarted)));
		live(&service, starts_up, 0.5, exited);
		assert_int_equal(judge(&service).state == STATE_LEAKING, worker >= 4);
	}
}

static void jobs_that_grow_and_exit_are_left_alone(void **state)
{
	struct service compiler = { 0 }, recycled = { 0 }, crashing = { 0 };
	for (int job = 0; job < 20; job++) {
		live(&compiler, leak, 10, job == 7 ? (struct life_end){ .oom_killed = true } : exited);
		live(&recycled, starts_up, 10, restarted);
		live(&crashing, starts_up, 1.5, restarted);
		assert_int_equal(judge(&compiler).state, STATE_OK);
		assert_int_equal(judge(&recycled).state, STATE_OK);
		assert_int_equal(judge(&crashing).state, STATE_OK);
	}
}

static void siblings_stopped_together_are_no_pattern(void **state)
{
	struct service service = { 0 };
	for (int worker = 0; worker < 8; worker++) {
		service.now_ms = 0;
		live(&service, leak, 10, restarted);
	}
	assert_int_equal(judge(&service).state, STATE_OK);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_same_cache_is_flagged_once),
		cmocka_unit_test(a_known_cache_hides_no_leak),
		cmocka_unit_test(a_rise_that_was_given_back_is_flagged_once),
		cmocka_unit_test(no_kind_of_exit_teaches_that_a_leak_is_normal),
		cmocka_unit_test(a_service_killed_every_two_minutes_is_found),
		cmocka_unit_test(recycled_workers_that_each_leak_are_found),
		cmocka_unit_test(jobs_that_grow_and_exit_are_left_alone),
		cmocka_unit_test(siblings_stopped_together_are_no_pattern),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
