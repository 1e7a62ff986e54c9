/* Shapes that show in what is kept: the lowest value from each point on. */
#include "detectors/shape.h"

#include <math.h>

static double slope_between(const struct floor_curve *curve, double from, double to)
{
	return (curve_at(curve->kept, to) - curve_at(curve->kept, from)) / (to - from);
}

static int longest_pause(const struct floor_curve *curve, int first, int last, double slope)
{
	int longest = 1;
	for (int i = first; i + longest < last; i++)
		while (i + longest < last &&
		       curve->kept[i + longest] - curve->kept[i] < PAUSE_SLOPE * slope * longest)
			longest++;
	return longest;
}

/* A span may begin before its rise does. */
static int find_onset(const struct floor_curve *curve, int first, int last, double slope)
{
	int onset = first;
	for (int i = first + 1; i < last; i++)
		if (curve->kept[i] - curve->kept[first] < PAUSE_SLOPE * slope * (i - first))
			onset = i;
	return onset;
}

/* Compares the halves, then the last quarter and the unsettled points after `last` with the whole. */
static bool is_slowing(const struct floor_curve *curve, int first, int last, double min_slope_ratio)
{
	double slope = slope_between(curve, first, last), middle = (first + last) / 2.0;
	int end = curve->count - 1;
	return slope <= 0 ||
	       slope_between(curve, middle, last) < min_slope_ratio * slope_between(curve, first, middle) ||
	       slope_between(curve, (middle + last) / 2, last) < 0.5 * slope ||
	       curve->kept[end] - curve->kept[last] < 0.5 * slope * (end - last);
}

/* The width of the straight band that holds what is kept, as a share of the gain. */
static double band_width(const struct floor_curve *curve, int first, int last)
{
	double slope = slope_between(curve, first, last), above = 0, below = 0;
	for (int i = first; i <= last; i++) {
		double deviation = curve->kept[i] - curve->kept[first] - slope * (i - first);
		above = fmax(above, deviation);
		below = fmin(below, deviation);
	}
	return (above - below) / (slope * (last - first));
}

/* The span must hold `pauses` of its longest pause. */
static bool rises_throughout(const struct floor_curve *curve, int first, int pauses, double min_slope_ratio,
                             struct shape *shape)
{
	const double visible_swing = 0.02; /* of the gain */
	int last = curve->count - 1;
	int swing =
		curve_longest_swing(curve, first, visible_swing * (curve->kept[last] - curve->kept[first]));
	/* What is younger than the longest swing may yet be given back. */
	last -= swing;
	int length = last - first;
	if (length < REPEATS || length < REPEATS * swing || is_slowing(curve, first, last, min_slope_ratio))
		return false;
	double slope = slope_between(curve, first, last);
	if (length < pauses * longest_pause(curve, first, last, slope))
		return false;
	int onset = find_onset(curve, first, last, slope);
	*shape = (struct shape){ .onset = onset,
		                 .swing = swing,
		                 .pause = longest_pause(curve, onset, last, slope),
		                 .from = curve->kept[first],
		                 .to = curve->kept[last],
		                 .slope = slope,
		                 .rough = band_width(curve, onset, last) > WIDEST_BAND };
	return true;
}

bool shape_steady(const struct floor_curve *curve, int first, struct shape *shape)
{
	if (!rises_throughout(curve, first, REPEATS, MIN_SLOPE_RATIO, shape))
		return false;
	/* A swing bends what is kept by its depth. A floor that is more crooked than that is a few steps. */
	double excess = band_width(curve, shape->onset, curve->count - 1 - shape->swing) - 2 * WIDEST_BAND;
	return excess <= 0 || curve_falls(curve, first, excess * (shape->to - shape->from)) > 0;
}

/* Bursts come at random, so they leave longer pauses and less even halves than a steady rise. Their number
 * makes up for that. */
bool shape_bursts(const struct floor_curve *curve, int first, struct shape *shape)
{
	const double least_bursts = 5;
	int last = curve->count - 1, still = 0;
	double gain = curve->kept[last] - curve->kept[first], squares = 0;
	for (int i = first; i < last; i++) {
		double step = curve->kept[i + 1] - curve->kept[i];
		squares += step * step;
		still += fabs(curve->value[i + 1] - curve->value[i]) < PAUSE_SLOPE * gain / (last - first);
	}
	/* N equal steps give N, and a small step beside large ones counts for little. */
	double bursts = gain * gain / squares;
	return bursts >= least_bursts && 2 * still >= last - first &&
	       rises_throughout(curve, first, REPEATS - 1, 0.5, shape);
}

/* The last half, the quarter before it and the eighth before that must each gain about twice the next. */
static bool octaves_double(const struct floor_curve *curve, int first, int last, double min_step)
{
	double later = 0;
	for (int octave = 0, end = last; octave < 3; octave++) {
		int start = (first + end) / 2;
		double gain = curve->kept[end] - curve->kept[start];
		if (gain < min_step || (octave > 0 && (later < 1.3 * gain || later > 6 * gain)))
			return false;
		later = gain;
		end = start;
	}
	return true;
}

/* A container doubles at one stroke, which may straddle a window. A heap that a runtime enlarges creeps. */
static bool is_mostly_one_step(const struct floor_curve *curve, int first)
{
	double step = 0;
	for (int i = first; i + 2 < curve->count; i++)
		step = fmax(step, curve->kept[i + 2] - curve->kept[i]);
	return step >= 0.75 * (curve->kept[curve->count - 1] - curve->kept[first]);
}

bool shape_doubling(const struct floor_curve *curve, int first, double min_step, struct shape *shape)
{
	const int least_points = 16, held = 2;
	int last = curve->count - 1 - held, length = last - first;
	/* Three steps are thin evidence, so the last must also be a large share of the whole size. */
	if (curve->count - first < least_points ||
	    curve->kept[last] < 1.25 * curve->kept[first + length / 2] ||
	    !octaves_double(curve, first, last, min_step))
		return false;
	double slope = slope_between(curve, first, last);
	bool just_stepped = slope_between(curve, last - 3, last) >= slope;
	if (!just_stepped || longest_pause(curve, first, last, slope) < length / 3.0 ||
	    curve_longest_swing(curve, first, slope * length / 8) > 1)
		return false;
	*shape = (struct shape){ .onset = first,
		                 .pause = length / 2,
		                 .from = curve->kept[first],
		                 .to = curve->kept[last],
		                 .slope = slope,
		                 .rough = !is_mostly_one_step(curve, first + length / 2) };
	return true;
}
