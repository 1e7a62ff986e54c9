#include "samplers/judge/rise.h"

#include "detectors/trend.h"
#include "lib/base/alloc.h"

#include <math.h>

/* The series is replayed as this many samples, of which 96 make the detector's min_duration. */
enum { STEPS = 240, STEP_MS = DEFAULT_MIN_DURATION_MS / 96 };
static const double WARM_UP = 0.25, FLOOR_END = 0.85; /* of the span. At its end the floor is just a value */
static const double LAST_STRETCH = 0.8, MIN_LAST_PACE = 0.35;
static const double MIN_EVEN_PACE = 0.85; /* of the slower half to the faster */
static const double MIN_SWING_SHARE = 0.15;
static const double MIN_THIRD = 0.12; /* of the amount, in each of the first two thirds */

void readings_add(struct readings *series, double time_s, double value)
{
	*ARRAY_PUSH(series) = (struct timed_value){ time_s, value };
}

static void resample(const struct readings *series, double values[STEPS + 1])
{
	const struct timed_value *point = series->items, *last = point + series->count - 1;
	for (int step = 0; step <= STEPS; step++) {
		double time_s = series->items->time_s + (last->time_s - series->items->time_s) * step / STEPS;
		while (point + 1 < last && point[1].time_s < time_s)
			point++;
		double width_s = point[1].time_s - point->time_s;
		values[step] = point->value + (point[1].value - point->value) *
		                                      (width_s > 0 ? (time_s - point->time_s) / width_s : 1);
	}
}

/* The floor is the lowest value from then on: whatever comes back down does not lift it. */
static void find_floor(const double values[STEPS + 1], double floor[STEPS + 1])
{
	floor[STEPS] = values[STEPS];
	for (int step = STEPS - 1; step >= 0; step--)
		floor[step] = fmin(values[step], floor[step + 1]);
}

/* The detector takes a rise that is small beside the one before it for the end of a warm-up. One that keeps
 * its pace is not, so its line is drawn back over the start-up. */
static void leave_out_start_up(double values[STEPS + 1])
{
	double floor[STEPS + 1];
	find_floor(values, floor);
	int from = (int)(WARM_UP * STEPS), to = (int)(FLOOR_END * STEPS), middle = (from + to) / 2;
	double early = floor[middle] - floor[from], late = floor[to] - floor[middle],
	       slope = (early + late) / (to - from);
	if (fmin(early, late) <= MIN_EVEN_PACE * fmax(early, late) || floor[from] - floor[0] <= slope * STEPS)
		return;
	for (int step = 0; step < from; step++)
		values[step] = fmax(values[step], floor[from] - slope * (from - step));
}

static enum state detect(const double values[STEPS + 1], double lowest, double amount)
{
	/* In thousandths of the rise, as the detector keeps only floats. */
	struct trend_options options = { .min_duration_ms = DEFAULT_MIN_DURATION_MS, .min_growth = 50 };
	struct trend trend;
	trend_init(&trend, 0, DAY_MS);
	for (int step = 0; step <= STEPS; step++)
		trend_add(&trend, &options, NULL, (int64_t)step * STEP_MS,
		          1000 * (1 + (values[step] - lowest) / amount));
	enum state state = trend_state(&trend);
	trend_free(&trend);
	return state;
}

static double highest(const double *values, double from, double to)
{
	double most = -INFINITY;
	for (int step = (int)(from * STEPS); step <= (int)(to * STEPS); step++)
		most = fmax(most, values[step]);
	return most;
}

static double largest_step(const struct readings *series)
{
	double most = 0;
	for (size_t i = 1; i < series->count; i++)
		most = fmax(most, series->items[i].value - series->items[i - 1].value);
	return most;
}

struct rise rise_judge(const struct readings *series)
{
	struct rise rise = { 0 };
	double values[STEPS + 1], floor[STEPS + 1], falls[STEPS + 1];
	double span_s =
		series->count < 2 ? 0 : series->items[series->count - 1].time_s - series->items->time_s;
	if (span_s <= 0)
		return rise;
	resample(series, values);
	if (series->count >= RISE_MIN_POINTS)
		leave_out_start_up(values);
	find_floor(values, floor);
	for (int step = 0; step <= STEPS; step++)
		falls[step] = values[step] - floor[step];
	double from = series->count < RISE_MIN_POINTS ? 0 : WARM_UP,
	       to = series->count < RISE_MIN_POINTS ? 1 : FLOOR_END;
	rise.amount = (floor[(int)(to * STEPS)] - floor[(int)(from * STEPS)]) / (to - from);
	rise.rate = rise.amount / span_s;
	double swing = highest(falls, 0, 1);
	rise.never_falls = swing < rise.amount / 4;
	/* A floor creeps with the moments at which wide swings are read. */
	if (rise.amount <= fmax(MIN_SWING_SHARE * swing, fmin(swing, largest_step(series))) ||
	    series->count < 3)
		return rise;
	/* The detector holds a verdict for a while after a rise has stopped, and has hours to see a long
	 * tooth fall. */
	bool goes_on = highest(values, LAST_STRETCH, 1) - floor[(int)(LAST_STRETCH * STEPS)] >=
	               MIN_LAST_PACE * (1 - LAST_STRETCH) * rise.amount;
	bool regrows = highest(falls, 0, 0.5) > 0.8 * (floor[STEPS] - floor[0]) &&
	               highest(falls, 0.5, 1) < highest(falls, 0, 0.5) / 4;
	bool is_even = fmin(floor[STEPS / 3] - floor[0], floor[2 * STEPS / 3] - floor[STEPS / 3]) >=
	               MIN_THIRD * rise.amount;
	rise.is_steady =
		goes_on && !regrows && is_even && detect(values, floor[0], rise.amount) == STATE_LEAKING;
	rise.has_levelled = !rise.is_steady && rise.never_falls &&
	                    floor[STEPS] - floor[STEPS / 2] < floor[STEPS / 2] - floor[0];
	return rise;
}

double rise_steady_rate(const struct readings *series, double least)
{
	struct rise rise = rise_judge(series);
	return series->count >= RISE_MIN_POINTS && rise.is_steady && rise.amount >= least ? rise.rate : 0;
}
