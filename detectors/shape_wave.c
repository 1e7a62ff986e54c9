/* The shape that shows when the minima are compared with those a period earlier. */
#include "detectors/shape.h"

#include <math.h>

/* Periods are tried in quarters of a window. A period is seldom a whole number of windows, and on a steep
 * wave rounding it leaves a large residual.
 */
#define PERIOD_STEPS 4

/* From trough to crest, with the rise taken out: on a steep one, even a tall wave hardly falls. */
static double wave_height(const struct floor_curve *curve, int first, double slope)
{
	double crest = -INFINITY, trough = INFINITY;
	for (int i = first; i < curve->count; i++) {
		crest = fmax(crest, curve->value[i] - slope * i);
		trough = fmin(trough, curve->value[i] - slope * i);
	}
	return crest - trough;
}

static bool repeats_higher(const struct floor_curve *curve, int first, double period, struct shape *shape)
{
	/* The gain per period and the wave itself must be this many times the residual. */
	const double min_gain_ratio = 4, min_wave_ratio = 5.5;
	int points = (int)ceil(period);
	double sum = 0, squares = 0;
	for (int i = first + points; i < curve->count; i++) {
		double gain = curve->value[i] - curve_at(curve->value, i - period);
		if (gain <= 0)
			return false;
		sum += gain;
		squares += gain * gain;
	}
	int pairs = curve->count - first - points;
	double mean = sum / pairs, residual = sqrt(fmax(0, squares / pairs - mean * mean));
	if (mean < min_gain_ratio * residual ||
	    wave_height(curve, first, mean / period) <= min_wave_ratio * residual)
		return false;
	/* One step in the middle also lifts every point above an earlier one, but it has no falls. */
	if (curve_falls(curve, first, mean / 8) < 2)
		return false;
	*shape = (struct shape){ .onset = first,
		                 .swing = points,
		                 .pause = points,
		                 .from = curve->kept[first],
		                 .to = curve->kept[curve->count - points],
		                 .slope = mean / period,
		                 .slope_margin = 2 * residual / period };
	return true;
}

bool shape_cyclic(const struct floor_curve *curve, int first, struct shape *shape)
{
	const int least_periods = 2;
	int count = curve->count - first;
	int swing = count < 30 ? 0 : curve_longest_swing(curve, first, 0);
	/* Shorter swings repeat often enough for shape_steady(). */
	if (swing == 0 || swing < count / (REPEATS + 2))
		return false;
	for (int steps = PERIOD_STEPS * (swing + 1); steps * least_periods <= PERIOD_STEPS * count; steps++)
		if (repeats_higher(curve, first, (double)steps / PERIOD_STEPS, shape))
			return true;
	return false;
}
