/* A series as the agent uses it: intervals, gaps, reloads, saving and wording. Times are minutes, sizes MiB.
 */
#include "detectors/codec.h"
#include "lib/base/alloc.h"
#include "tests/unit/series.h"
#include "tests/unit/unit.h"

#include <errno.h>

static double flat(double t)
{
	return 50;
}

static double leak(double t)
{
	return 50 + t;
}

static double fills_for_half_an_hour(double t)
{
	return leak(fmin(t, 30));
}

static double given_back(double t)
{
	return t < 30 ? leak(t) : 50;
}

static void assert_says(struct trend_verdict verdict, const char *part)
{
	SCOPED_BUFFER text = { 0 };
	verdict_explain(&verdict, size_format, &text);
	assert_contains(text.data, part);
}

static void a_series_that_never_grows_has_no_history(void **state)
{
	SCOPED_RUN run = run_start(NULL);
	run.noise_mib = 0.02;
	assert_says(run_until(&run, flat, 19), "too little history");
	assert_int_equal(trend_state(&run.trend), STATE_WARMING);
	assert_says(run_until(&run, flat, DAYS), "no lasting rise in 1d");
	assert_int_equal(trend_state(&run.trend), STATE_OK);
	assert_false(trend_has_history(&run.trend));
	assert_between(sizeof(struct trend), 0, 56);
}

static void a_leak_passes_through_the_states_in_order(void **state)
{
	SCOPED_RUN run = run_start(NULL);
	assert_int_equal(run_until(&run, leak, 4).state, STATE_WARMING);
	assert_int_equal(run_until(&run, leak, 19.9).state, STATE_SUSPECT);
	assert_int_equal(run.flags, 0);
	struct trend_verdict verdict = run_until(&run, leak, 40);
	assert_int_equal(verdict.state, STATE_LEAKING);
	assert_between(verdict.onset_floor / MIB, 49, 52);
	assert_between(verdict.floor / MIB, 87, 90);
	assert_between(verdict_line_at(&verdict, 20 * MINUTE_MS) / MIB, 69, 71);
	verdict.rate_low_per_hour = verdict.rate_per_hour = verdict.rate_high_per_hour = 60 * MIB;
	assert_says(verdict, "at 60.0 MiB an hour.");
	verdict.rate_low_per_hour = 50 * MIB;
	assert_says(verdict, "at 60.0 MiB an hour (50.0 MiB to 60.0 MiB).");
}

static double steps_up_from_nothing(double t)
{
	return fmax(0, 20 * floor(t / 3) - 20);
}

static void a_rise_is_never_larger_than_the_size(void **state)
{
	SCOPED_RUN run = run_start(NULL);
	run.noise_mib = 0;
	for (int minutes = 1; minutes <= 60; minutes++)
		assert_true(run_until(&run, steps_up_from_nothing, minutes).onset_floor >= 0);
	assert_int_equal(trend_state(&run.trend), STATE_LEAKING);
}

static void a_plateau_or_a_fall_withdraws_the_verdict(void **state)
{
	SCOPED_RUN levelled = run_start(NULL);
	SCOPED_RUN fallen = run_start(NULL);
	assert_says(run_until(&levelled, fills_for_half_an_hour, 45), "levelled off");
	assert_says(run_until(&fallen, given_back, 37), "fell back");
	assert_int_equal(run_until(&levelled, fills_for_half_an_hour, 2 * DAYS).state, STATE_OK);
	assert_int_equal(run_until(&fallen, given_back, 2 * DAYS).state, STATE_OK);
	assert_int_equal(levelled.flags, 1);
	assert_int_equal(fallen.flags, 1);
}

static double fast_leak(double t)
{
	return 5 + 30 * t;
}

static double fast_churn(double t)
{
	return 5 + 20 * fmin(60 * t, 1) + 40 * fmod(t * 20, 1);
}

static void every_time_scales_with_min_duration(void **state)
{
	for (int64_t interval_ms = 10; interval_ms <= 1250; interval_ms *= 5) {
		SCOPED_RUN leaking = run_start(NULL);
		leaking.options.min_duration_ms = 15 * SECOND_MS;
		leaking.interval_ms = interval_ms;
		SCOPED_RUN churning = leaking;
		run_until(&leaking, fast_leak, 1);
		run_until(&churning, fast_churn, 5);
		assert_between(leaking.first_flag_minute * 60, 15, 20);
		assert_int_equal(churning.flags, 0);
	}
}

static void sparse_samples_take_longer_and_are_no_ground_for_ok(void **state)
{
	for (int64_t interval_ms = 5 * MINUTE_MS; interval_ms <= DAY_MS; interval_ms *= 4) {
		SCOPED_RUN run = run_start(NULL);
		double minutes = (double)interval_ms / MINUTE_MS;
		run.interval_ms = interval_ms;
		assert_int_not_equal(run_until(&run, leak, 8 * minutes).state, STATE_OK);
		assert_between(run_until(&run, leak, 14 * minutes).rate_per_hour / MIB, 50, 70);
		assert_int_equal(run_until(&run, leak, 40 * minutes).state, STATE_LEAKING);
		assert_int_equal(run.flags, 1);
	}
}

static void gaps_and_new_intervals_keep_the_verdict(void **state)
{
	SCOPED_RUN run = run_start(NULL);
	run_until(&run, leak, 30);
	run.now_ms += 3 * HOUR_MS;
	run.interval_ms = 2 * MINUTE_MS;
	run_until(&run, leak, 5 * HOURS);
	run.interval_ms = SECOND_MS;
	assert_between(run_until(&run, leak, 6 * HOURS).rate_per_hour / MIB, 55, 65);
	assert_int_equal(run.flags, 1);
}

static void options_may_change_at_any_time(void **state)
{
	SCOPED_RUN run = run_start(NULL);
	run.options.min_duration_ms = 2 * HOUR_MS;
	run_until(&run, leak, 100);
	assert_int_equal(run.flags, 0);
	run.options.min_duration_ms = 30 * MINUTE_MS;
	assert_int_equal(run_until(&run, leak, 110).state, STATE_LEAKING);
	run.options.expected_size = 300 * MIB;
	assert_says(run_until(&run, leak, 115), "expected");
	assert_int_equal(run_until(&run, leak, 245).state, STATE_OK);
	assert_int_equal(run_until(&run, leak, 270).state, STATE_LEAKING);
}

static void counts_are_judged_like_bytes(void **state)
{
	const struct trend_options options = { .min_duration_ms = 20 * MINUTE_MS, .min_growth = 20 };
	struct trend descriptors;
	trend_init(&descriptors, -HOUR_MS, 30 * DAY_MS);
	int renewals = 0;
	for (int i = 0; i < 360; i++)
		renewals += trend_add(&descriptors, &options, NULL, (i * 10 - 3600) * SECOND_MS,
		                      12 + (i >> 2) + i % 3);
	assert_int_equal(trend_state(&descriptors), STATE_LEAKING);
	assert_between(trend_verdict(&descriptors).rate_per_hour, 85, 95);
	assert_between(renewals, 50, 61);
	trend_free(&descriptors);
}

static void impossible_samples_are_dropped(void **state)
{
	SCOPED_RUN run = run_start(NULL);
	struct trend_verdict before = run_until(&run, leak, 30);
	assert_false(trend_add(&run.trend, &run.options, NULL, HOUR_MS, NAN));
	assert_false(trend_add(&run.trend, &run.options, NULL, HOUR_MS, -INFINITY));
	assert_false(trend_add(&run.trend, &run.options, NULL, MINUTE_MS, 0));
	assert_false(trend_add(&run.trend, &run.options, NULL, INT64_MAX, 0));
	assert_int_equal(trend_verdict(&run.trend).time_ms, before.time_ms);
}

static void the_chart_covers_weeks_in_order(void **state)
{
	SCOPED_RUN run = run_start(NULL);
	struct floor_point points[FLOOR_MAX_POINTS];
	run_until(&run, leak, 15 * DAYS);
	size_t count = trend_points(&run.trend, points);
	assert_between(points[0].time_ms, 0, MINUTE_MS);
	assert_between(run.now_ms - points[count - 1].time_ms, 0, 2 * MINUTE_MS);
	for (size_t i = 1; i < count; i++) {
		assert_true(points[i].time_ms > points[i - 1].time_ms);
		assert_between(points[i].value / MIB - leak((double)points[i].time_ms / MINUTE_MS), -1, 1);
	}
}

static void a_saved_series_goes_on_as_if_nothing_had_happened(void **state)
{
	SCOPED_RUN original = run_start(NULL);
	SCOPED_RUN restored = run_start(NULL);
	for (int minute = 0; minute < 300; minute += 7) {
		SCOPED_BUFFER expected = { 0 };
		SCOPED_BUFFER saved = { 0 };
		struct error err;
		run_until(&original, leak, minute);
		run_until(&restored, leak, minute);
		trend_encode(&original.trend, &expected);
		trend_encode(&restored.trend, &saved);
		assert_int_equal(saved.length, expected.length);
		assert_memory_equal(saved.data, expected.data, saved.length);
		trend_free(&restored.trend);
		assert_int_equal(trend_decode(&restored.trend, saved.data, saved.length, &err), 0);
	}
	assert_int_equal(trend_state(&restored.trend), STATE_LEAKING);
}

static struct buffer saved_leak(void)
{
	SCOPED_RUN run = run_start(NULL);
	struct buffer saved = { 0 };
	run_until(&run, leak, 100);
	trend_encode(&run.trend, &saved);
	return saved;
}

static void damaged_bytes_are_refused(void **state)
{
	SCOPED_BUFFER saved = saved_leak();
	struct trend trend;
	struct baseline baseline;
	struct error err;
	for (size_t i = 0; i < saved.length; i++) {
		assert_int_equal(trend_decode(&trend, saved.data, i, &err), -EBADMSG);
		saved.data[i] ^= 0x10;
		assert_int_equal(trend_decode(&trend, saved.data, saved.length, &err), -EBADMSG);
		saved.data[i] ^= 0x10;
	}
	assert_int_equal(baseline_decode(&baseline, saved.data, saved.length, &err), -EBADMSG);
	assert_contains(err.message, "another format");
}

static void nonsense_under_a_good_checksum_is_refused_or_harmless(void **state)
{
	SCOPED_BUFFER saved = saved_leak();
	struct dice dice = { 0 };
	int refused = 0;
	for (size_t i = 0; i < 2 * (saved.length - 4); i++) {
		SCOPED_BUFFER forged = { 0 };
		SCOPED_BUFFER text = { 0 };
		SCOPED_RUN run = run_start(NULL);
		struct error err;
		buffer_append(&forged, saved.data, saved.length - 4);
		forged.data[i / 2] = (char)(int)dice_uniform(&dice, 0, 256);
		codec_seal(&(struct codec){ .out = &forged });
		refused += trend_decode(&run.trend, forged.data, forged.length, &err) < 0;
		run.now_ms = 100 * MINUTE_MS;
		run.interval_ms = MINUTE_MS;
		struct trend_verdict verdict = run_until(&run, leak, 125);
		verdict_explain(&verdict, size_format, &text);
	}
	assert_between(refused, 1, saved.length);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_series_that_never_grows_has_no_history),
		cmocka_unit_test(a_leak_passes_through_the_states_in_order),
		cmocka_unit_test(a_rise_is_never_larger_than_the_size),
		cmocka_unit_test(a_plateau_or_a_fall_withdraws_the_verdict),
		cmocka_unit_test(every_time_scales_with_min_duration),
		cmocka_unit_test(sparse_samples_take_longer_and_are_no_ground_for_ok),
		cmocka_unit_test(gaps_and_new_intervals_keep_the_verdict),
		cmocka_unit_test(options_may_change_at_any_time),
		cmocka_unit_test(counts_are_judged_like_bytes),
		cmocka_unit_test(impossible_samples_are_dropped),
		cmocka_unit_test(the_chart_covers_weeks_in_order),
		cmocka_unit_test(a_saved_series_goes_on_as_if_nothing_had_happened),
		cmocka_unit_test(damaged_bytes_are_refused),
		cmocka_unit_test(nonsense_under_a_good_checksum_is_refused_or_harmless),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
