#include "detectors/shape.h"

#include "detectors/fit.h"

#include <math.h>
#include <string.h>

/* A stretch with less than this share of the mean slope is a pause. */
#define PAUSE_SLOPE 0.2
/* The span must hold this many of its longest pause or swing. Three steps leave four pauses, so they fail. */
#define REPEATS 4
/* The later half must keep this share of the earlier half's slope. A saturating cache does not. */
#define LEAST_BEND 0.75
/* A rise is rough unless it stays in a straight band no wider than this share of its gain. */
#define WIDEST_BAND (1 / 6.0)

void curve_init(struct curve *curve, const struct floor_view *view)
{
	double low = INFINITY;
	curve->count = view->count;
	curve->value = view->value;
	for (int i = view->count - 1; i >= 0; i--)
		curve->kept[i] = low = view->value[i] < low ? view->value[i] : low;
}

static double kept_at(const struct curve *curve, double position)
{
	int i = (int)position, next = i + 1 < curve->count ? i + 1 : i;
	return curve->kept[i] + (position - i) * (curve->kept[next] - curve->kept[i]);
}

static double slope_between(const struct curve *curve, double from, double to)
{
	return (kept_at(curve, to) - kept_at(curve, from)) / (to - from);
}

static int longest_swing(const struct curve *curve, int first, double tolerance)
{
	int longest = 0;
	for (int i = first, run = 0; i < curve->count; i++) {
		run = curve->value[i] > curve->kept[i] + tolerance ? run + 1 : 0;
		longest = run > longest ? run : longest;
	}
	return longest;
}

static int longest_pause(const struct curve *curve, int first, int last, double slope)
{
	int longest = 1;
	for (int i = first; i + longest < last; i++)
		while (i + longest < last &&
		       curve->kept[i + longest] - curve->kept[i] < PAUSE_SLOPE * slope * longest)
			longest++;
	return longest;
}

/* A span may begin before its rise does. */
static int find_onset(const struct curve *curve, int first, int last, double slope)
{
	int onset = first;
	for (int i = first + 1; i < last; i++)
		if (curve->kept[i] - curve->kept[first] < PAUSE_SLOPE * slope * (i - first))
			onset = i;
	return onset;
}

/* Compares the halves, then the last quarter and the unsettled points after `last` with the whole. */
static bool is_slowing(const struct curve *curve, int first, int last, double least_bend)
{
	double slope = slope_between(curve, first, last), middle = (first + last) / 2.0;
	int end = curve->count - 1;
	return slope <= 0 ||
	       slope_between(curve, middle, last) < least_bend * slope_between(curve, first, middle) ||
	       slope_between(curve, (middle + last) / 2, last) < 0.5 * slope ||
	       curve->kept[end] - curve->kept[last] < 0.5 * slope * (end - last);
}

static bool is_rough(const struct curve *curve, int first, int last)
{
	double slope = slope_between(curve, first, last), above = 0, below = 0;
	for (int i = first; i <= last; i++) {
		double deviation = curve->kept[i] - curve->kept[first] - slope * (i - first);
		above = fmax(above, deviation);
		below = fmin(below, deviation);
	}
	return above - below > WIDEST_BAND * slope * (last - first);
}

/* The span must hold `pauses` of its longest pause. */
static bool rises_throughout(const struct curve *curve, int first, int pauses, double least_bend,
                             struct shape *shape)
{
	const double visible_swing = 0.02; /* of the gain */
	int last = curve->count - 1;
	int swing = longest_swing(curve, first, visible_swing * (curve->kept[last] - curve->kept[first]));
	/* What is younger than the longest swing may yet be given back. */
	last -= swing;
	int length = last - first;
	if (length < REPEATS || length < REPEATS * swing || is_slowing(curve, first, last, least_bend))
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
		                 .rough = is_rough(curve, onset, last) };
	return true;
}

bool shape_steady(const struct curve *curve, int first, struct shape *shape)
{
	return rises_throughout(curve, first, REPEATS, LEAST_BEND, shape);
}

/* Bursts come at random, so they leave longer pauses and less even halves than a steady rise. Their number
 * makes up for that. */
bool shape_bursts(const struct curve *curve, int first, struct shape *shape)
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

struct regression {
	double mean, slope;
	double noise;  /* the deviation of the residuals */
	double memory; /* their correlation with their neighbours */
};

static struct regression regress(const double *value, int count)
{
	double middle = (count - 1) / 2.0, sum = 0, moment = 0;
	for (int i = 0; i < count; i++) {
		sum += value[i];
		moment += (i - middle) * (value[i] - value[0]);
	}
	double mean = sum / count, slope = moment * 12 / (count * (count * count - 1));
	double squares = 0, products = 0, before = 0;
	for (int i = 0; i < count; i++) {
		double residual = value[i] - mean - slope * (i - middle);
		squares += residual * residual;
		products += residual * before;
		before = residual;
	}
	return (struct regression){ mean, slope, sqrt(squares / count),
		                    squares > 0 ? products / squares : 1 };
}

/* Medians, because one step would lift the means of two neighbouring fifths. */
static bool fifths_rise_evenly(const double *value, int count, double slope)
{
	double level[5], work[FLOOR_POINTS];
	for (int part = 0; part < 5; part++) {
		int from = part * count / 5, size = (part + 1) * count / 5 - from;
		memcpy(work, value + from, size * sizeof(*work));
		level[part] = median(work, size);
		if (part > 0 && level[part] - level[part - 1] < 2 * PAUSE_SLOPE * slope * count / 5)
			return false;
	}
	return level[4] - level[2] >= LEAST_BEND * (level[2] - level[0]);
}

bool shape_noisy(const struct curve *curve, int first, struct shape *shape)
{
	/* A t-test holds only for noise without memory: wander and steps would pass it. The bar is high
	 * because the test is repeated at every window. */
	const double most_memory = 0.2, least_t = 10;
	const double *value = curve->value + first;
	int count = curve->count - first;
	if (count < 15)
		return false;
	struct regression line = regress(value, count);
	if (line.memory > most_memory || line.slope * count * sqrt(count / 12.0) < least_t * line.noise ||
	    !fifths_rise_evenly(value, count, line.slope))
		return false;
	double floor = line.mean - line.noise, half_gain = line.slope * (count - 1) / 2;
	double middle_half = 1.35 * line.noise; /* the band that holds half of normal noise */
	*shape = (struct shape){ .onset = first,
		                 .swing = 1,
		                 .pause = 2,
		                 .from = floor - half_gain,
		                 .to = floor + half_gain,
		                 .slope = line.slope,
		                 .rough = middle_half > WIDEST_BAND * 2 * half_gain };
	return true;
}

/* The last half, the quarter before it and the eighth before that must each gain about twice the next. */
static bool octaves_double(const struct curve *curve, int first, int last, double min_step)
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
static bool is_mostly_one_step(const struct curve *curve, int first, int last)
{
	double step = 0;
	for (int i = first; i <= last && i + 2 < curve->count; i++)
		step = fmax(step, curve->kept[i + 2] - curve->kept[i]);
	return step >= 0.75 * (curve->kept[last] - curve->kept[first]);
}

bool shape_doubling(const struct curve *curve, int first, double min_step, struct shape *shape)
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
	    longest_swing(curve, first, slope * length / 8) > 1)
		return false;
	*shape = (struct shape){ .onset = first,
		                 .pause = length / 2,
		                 .from = curve->kept[first],
		                 .to = curve->kept[last],
		                 .slope = slope,
		                 .rough = !is_mostly_one_step(curve, first + length / 2, last) };
	return true;
}

static bool repeats_higher(const struct curve *curve, int first, int period, struct shape *shape)
{
	/* Both the gain per period and the wave itself must stand this far above the misfit. */
	const double clarity = 4;
	double sum = 0, squares = 0, height = 0;
	for (int i = first + period; i < curve->count; i++) {
		double gain = curve->value[i] - curve->value[i - period];
		if (gain <= 0)
			return false;
		sum += gain;
		squares += gain * gain;
		height = fmax(height, curve->value[i] - curve->kept[i]);
	}
	int pairs = curve->count - first - period;
	double mean = sum / pairs, misfit = sqrt(fmax(0, squares / pairs - mean * mean));
	if (mean < clarity * misfit || height <= clarity * misfit)
		return false;
	*shape = (struct shape){ .onset = first,
		                 .swing = period,
		                 .pause = period,
		                 .from = curve->kept[first],
		                 .to = curve->kept[curve->count - period],
		                 .slope = mean / period,
		                 .slope_margin = 2 * misfit / period };
	return true;
}

bool shape_cyclic(const struct curve *curve, int first, struct shape *shape)
{
	const double least_periods = 2;
	int count = curve->count - first;
	int swing = count < 30 ? 0 : longest_swing(curve, first, 0);
	/* Shorter swings repeat often enough for shape_steady(). */
	if (swing == 0 || swing < count / (REPEATS + 2))
		return false;
	for (int period = swing + 1; period * least_periods <= count; period++)
		if (repeats_higher(curve, first, period, shape))
			return true;
	return false;
}
