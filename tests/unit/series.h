/* Plays a made-up series to the detector and notes what it said. */
#pragma once

#include "detectors/trend.h"
#include "tests/unit/dice.h"

/* MiB at a time in minutes. */
typedef double curve_mib(double minute);

struct run {
	struct trend trend;
	struct trend_options options;
	struct baseline *baseline;
	struct dice dice;
	int64_t now_ms, interval_ms;
	double noise_mib;
	int flags; /* times that the state became leaking */
	double first_flag_minute;
};

static inline void run_release(struct run *run)
{
	trend_free(&run->trend);
}
#define SCOPED_RUN __attribute__((cleanup(run_release))) struct run

static inline struct run run_start(struct baseline *baseline)
{
	struct run run = { .options = TREND_DEFAULTS,
		           .baseline = baseline,
		           .interval_ms = 10 * SECOND_MS,
		           .noise_mib = 0.1,
		           .first_flag_minute = NAN };
	trend_init(&run.trend, 0, 0);
	return run;
}

static inline struct trend_verdict run_until(struct run *run, curve_mib *curve, double end_minute)
{
	for (; (double)run->now_ms <= end_minute * MINUTE_MS; run->now_ms += run->interval_ms) {
		double minute = (double)run->now_ms / MINUTE_MS;
		double mib = curve(minute) + run->noise_mib * dice_noise(&run->dice);
		bool was_leaking = trend_state(&run->trend) == STATE_LEAKING;
		trend_add(&run->trend, &run->options, run->baseline, run->now_ms, mib * MIB);
		if (!was_leaking && trend_state(&run->trend) == STATE_LEAKING && run->flags++ == 0)
			run->first_flag_minute = minute;
	}
	return trend_verdict(&run->trend);
}

#define HOURS 60.0
#define DAYS (24 * HOURS)

/* A failure shows the value, which assert_true would not. */
#define assert_between(value, low, high) \
	do { \
		double actual = (double)(value); \
		if (!(actual >= (double)(low) && actual <= (double)(high))) \
			fail_msg("%s is %g, not from %g to %g", #value, actual, (double)(low), \
			         (double)(high)); \
	} while (0)
