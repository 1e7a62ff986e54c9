/* Which curves are leaks, how soon they are found, and what is said of them. Times are minutes, sizes MiB. */
#include "lib/base/alloc.h"
#include "tests/unit/series.h"
#include "tests/unit/unit.h"

static double wave(double t, double period)
{
	return (1 - cos(2 * M_PI * t / period)) / 2;
}

static double steady(double t)
{
	return 50 + t;
}

static double under_sawtooth(double t)
{
	return steady(t) + 80 * fmod(t, 6) / 6;
}

static double under_spikes(double t)
{
	return steady(t) + (fmod(t, 9) > 7 ? 300 : 0);
}

static double in_bursts(double t)
{
	return 50 + 4 * floor((t + 2 * sin(t / 3)) / 4);
}

static double in_random_bursts(double t)
{
	static const double minutes[] = { 1, 2, 4, 5, 7, 21, 23, 37, 39, 53, 55, 57 };
	double size = 50 + 60 * floor(t / HOURS);
	for (size_t i = 0; i < ARRAY_SIZE(minutes); i++)
		size += fmod(t, HOURS) > minutes[i] ? 5 : 0;
	return size;
}

static double doubling(double t)
{
	return 10 + exp2(floor(log2(t + 0.1))) * 1.5;
}

static double after_warmup(double t)
{
	return steady(t) + 12 * fmin(t, 8);
}

static double late(double t)
{
	return 50 + fmax(0, t - 300);
}

static double with_load(double t)
{
	return steady(t) + 40 * wave(t, 21);
}

/* The first crest is a rise that levels off. */
static double with_load_from_a_trough(double t)
{
	return steady(t) + 15 * wave(t + 2, 21);
}

static double with_load_between_windows(double t)
{
	return steady(t) + 200 * wave(t, 17.5);
}

static double gigabyte_an_hour(double t)
{
	return 2000 + 1024 * t / HOURS;
}

static double twenty_a_day(double t)
{
	return 300 + 20 * t / DAYS + 30 * fmod(t, 4) / 4;
}

static double twenty_a_day_under_daily_load(double t)
{
	return twenty_a_day(t) + 25 * wave(t, DAYS);
}

static const struct leak {
	const char *name;
	curve_mib *curve;
	double per_hour, onset, found_by;
	int false_starts; /* a first morning looks like a faster leak, which the first night refutes */
} leaks[] = {
	{ "steady", steady, 60, 0, 21 },
	{ "under a sawtooth", under_sawtooth, 60, 0, 40 },
	{ "under spikes", under_spikes, 60, 0, 25 },
	{ "in bursts", in_bursts, 60, 0, 40 },
	{ "in random bursts", in_random_bursts, 60, 0, 45 },
	{ "doubling", doubling, 60, 0, 40 },
	{ "after a warm-up", after_warmup, 60, 8, 35 },
	{ "with a late onset", late, 60, 300, 325 },
	{ "rising and falling with load", with_load, 60, 0, 55 },
	{ "with load from a trough", with_load_from_a_trough, 60, 0, 45 },
	{ "with load whose period is no whole minutes", with_load_between_windows, 60, 0, 45 },
	{ "1 GiB an hour", gigabyte_an_hour, 1024, 0, 21 },
	{ "20 MiB a day", twenty_a_day, 20 / 24.0, 0, 1.5 * DAYS },
	{ "20 MiB a day under daily load", twenty_a_day_under_daily_load, 20 / 24.0, 0, 3 * DAYS, 1 },
};

static void leaks_are_found_measured_dated_and_held(void **state)
{
	for (const struct leak *leak = leaks; leak < leaks + ARRAY_SIZE(leaks); leak++) {
		print_message("%s\n", leak->name);
		SCOPED_RUN run = run_start(NULL);
		double delay = leak->found_by - leak->onset;
		struct trend_verdict verdict = run_until(&run, leak->curve, leak->onset + 5 * delay);
		assert_between(run.first_flag_minute, leak->onset, leak->found_by);
		assert_int_equal(verdict.state, STATE_LEAKING);
		assert_int_equal(run.flags, 1 + leak->false_starts);
		assert_between(verdict.rate_per_hour / MIB, 0.8 * leak->per_hour, 1.25 * leak->per_hour);
		assert_between((double)verdict.onset_ms / MINUTE_MS - leak->onset, -delay / 3, delay / 3);
	}
}

static double warmup(double t)
{
	return 20 + 8 * fmin(t, 11);
}

static double saturating_cache(double t)
{
	return 20 + 200 * (1 - exp(-t / 12));
}

static double three_steps(double t)
{
	return 30 + 20 * ((t > 12) + (t > 25) + (t > 39));
}

static double creeping_steps(double t)
{
	double size = 11;
	for (int step = 1; step <= 3 && t > 6.1 * step; step++)
		size += exp2(step + 1) * (1 - exp(6.1 * step - t));
	return size;
}

/* A runtime that enlarges its heap a few times, and then has enough. */
static double stepped_warmup(double t)
{
	return 30 + 6 * ((t > 3) + (t > 7) + (t > 11)) + 9 * ((t > 14) + (t > 17) + (t > 20));
}

static double stepped_warmup_then_a_jump(double t)
{
	return 30 + 6 * fmin(floor(t / 4), 5) + (t > 22 ? 200 : 0);
}

static double settling_then_a_backlog(double t)
{
	return 30 + fmin(t, 14) / 2 + 4 * fmin(fmax(t - 14, 0), 12);
}

static double settling(double t)
{
	return 80 + 4 * log1p(t);
}

static double sawtooth(double t)
{
	return 50 + 200 * fmod(t, 13) / 13;
}

static double growing_peaks(double t)
{
	return 50 + t * fmod(t, 3);
}

static double load_cycle(double t)
{
	return 50 + 40 * wave(t, 27);
}

static double light_daily_load(double t)
{
	return 1000 + 40 * wave(t, DAYS);
}

static double tiny_creep(double t)
{
	return 50 + 2 * t / (4 * DAYS);
}

static void healthy_curves_are_never_leaking(void **state)
{
	curve_mib *const healthy[] = { warmup,
		                       saturating_cache,
		                       three_steps,
		                       settling,
		                       sawtooth,
		                       growing_peaks,
		                       load_cycle,
		                       light_daily_load,
		                       tiny_creep,
		                       creeping_steps,
		                       stepped_warmup,
		                       stepped_warmup_then_a_jump,
		                       settling_then_a_backlog };
	for (size_t i = 0; i < ARRAY_SIZE(healthy); i++) {
		SCOPED_RUN run = run_start(NULL);
		run_until(&run, healthy[i], 4 * DAYS);
		if (run.flags > 0)
			fail_msg("curve %zu was flagged at minute %g", i, run.first_flag_minute);
	}
}

static double heavy_daily_load(double t)
{
	return 500 + (400 + 40 * sin(t / DAYS)) * wave(t, DAYS);
}

static void a_daily_cycle_is_flagged_on_its_first_morning_at_most(void **state)
{
	SCOPED_RUN run = run_start(NULL);
	run_until(&run, heavy_daily_load, DAYS);
	int first_day = run.flags;
	assert_between(first_day, 0, 1);
	assert_int_equal(run_until(&run, heavy_daily_load, 14.3 * DAYS).reason, TREND_KNOWN_RISE);
	assert_int_equal(run.flags, first_day);
}

static struct dice walk_dice;
static double walk;

static double wander(double t)
{
	walk += 1.2 * dice_noise(&walk_dice) - walk / 40;
	return 60 + walk;
}

static void wander_is_seldom_flagged(void **state)
{
	int flagged = 0;
	for (int process = 0; process < 100; process++) {
		SCOPED_RUN run = run_start(NULL);
		run_until(&run, wander, 12 * HOURS);
		flagged += run.flags > 0;
	}
	assert_between(flagged, 0, 6);
}

/* Spikes of any height that last for minutes, as when an allocator returns memory late. */
static double under_uneven_swings(double t)
{
	if (dice_chance(&walk_dice, 1 / 12.0))
		walk = dice_uniform(&walk_dice, 0, 30);
	return steady(t) + walk;
}

static void leaks_under_uneven_swings_are_mostly_found_in_an_hour(void **state)
{
	int flagged = 0;
	for (int process = 0; process < 100; process++) {
		SCOPED_RUN run = run_start(NULL);
		flagged += run_until(&run, under_uneven_swings, HOURS).state == STATE_LEAKING;
	}
	assert_between(flagged, 85, 100);
}

static double work_done;

/* The load drifts, so stretches of the curve look straight. */
static double settling_with_varying_load(double t)
{
	walk += 0.09 * dice_noise(&walk_dice) - walk / 15;
	work_done += (1 + walk) / 6;
	return 15 + 5 * log1p(work_done);
}

static void settling_is_seldom_flagged_in_its_first_hour(void **state)
{
	int flagged = 0;
	for (int process = 0; process < 200; process++) {
		SCOPED_RUN run = run_start(NULL);
		walk = work_done = 0;
		run_until(&run, settling_with_varying_load, HOURS);
		flagged += run.flags > 0;
	}
	assert_between(flagged, 0, 15);
}

static double leak_with_varying_load(double t)
{
	walk += (1 + 3 * dice_noise(&walk_dice)) / 6;
	return 50 + walk;
}

static void the_interval_of_the_rate_mostly_holds_the_truth(void **state)
{
	int held = 0;
	for (int process = 0; process < 200; process++) {
		SCOPED_RUN run = run_start(NULL);
		walk = 0;
		struct trend_verdict verdict = run_until(&run, leak_with_varying_load, 3 * HOURS);
		held += verdict.rate_low_per_hour <= 60 * MIB && verdict.rate_high_per_hour >= 60 * MIB;
	}
	assert_between(held, 180, 199);
}

static double slow_then_fast(double t)
{
	return twenty_a_day(t) + 10 * fmax(0, t - 3 * DAYS);
}

static void a_fast_leak_takes_over_from_a_slow_one(void **state)
{
	SCOPED_RUN run = run_start(NULL);
	struct trend_verdict verdict = run_until(&run, slow_then_fast, 3 * DAYS + 30);
	assert_between(verdict.rate_per_hour / MIB, 500, 700);
	assert_between((double)verdict.onset_ms / MINUTE_MS - 3 * DAYS, -10, 10);
	assert_int_equal(run.flags, 1);
}

static double working_days(double t)
{
	return 100 + 0.5 * (8 * HOURS * floor(t / DAYS) + fmin(fmod(t, DAYS), 8 * HOURS));
}

static void a_leak_that_rests_at_night_is_withdrawn_once_and_never_learned(void **state)
{
	struct baseline baseline = { 0 };
	SCOPED_RUN run = run_start(&baseline);
	assert_int_equal(run_until(&run, working_days, 6.9 * DAYS).state, STATE_LEAKING);
	assert_int_equal(run.flags, 2);
	SCOPED_RUN next = run_start(&baseline);
	assert_int_equal(run_until(&next, working_days, 45).state, STATE_LEAKING);
}

static double fixed_after_three_months(double t)
{
	return 100 + 20 * fmin(t, 90 * DAYS) / DAYS;
}

static void even_a_leak_older_than_the_history_is_withdrawn(void **state)
{
	SCOPED_RUN run = run_start(NULL);
	run.interval_ms = 5 * MINUTE_MS;
	assert_int_equal(run_until(&run, fixed_after_three_months, 92 * DAYS).state, STATE_LEAKING);
	assert_int_equal(run_until(&run, fixed_after_three_months, 96 * DAYS).reason, TREND_LEVELLED);
	assert_int_equal(run.flags, 1);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(leaks_are_found_measured_dated_and_held),
		cmocka_unit_test(healthy_curves_are_never_leaking),
		cmocka_unit_test(a_daily_cycle_is_flagged_on_its_first_morning_at_most),
		cmocka_unit_test(wander_is_seldom_flagged),
		cmocka_unit_test(leaks_under_uneven_swings_are_mostly_found_in_an_hour),
		cmocka_unit_test(settling_is_seldom_flagged_in_its_first_hour),
		cmocka_unit_test(the_interval_of_the_rate_mostly_holds_the_truth),
		cmocka_unit_test(a_fast_leak_takes_over_from_a_slow_one),
		cmocka_unit_test(a_leak_that_rests_at_night_is_withdrawn_once_and_never_learned),
		cmocka_unit_test(even_a_leak_older_than_the_history_is_withdrawn),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
