/* Shapes that show in a straight line fitted to the minima. */
#include "detectors/shape.h"

#include "detectors/fit.h"

#include <math.h>
#include <string.h>

struct regression {
	double mean, slope;
	double noise;           /* the standard deviation of the residuals */
	double autocorrelation; /* theirs, at lag 1 */
};

static double mean_of(const double *value, int count)
{
	double sum = 0;
	for (int i = 0; i < count; i++)
		sum += value[i];
	return sum / count;
}

static struct regression regress(const double *value, int count)
{
	double middle = (count - 1) / 2.0, moment = 0;
	for (int i = 0; i < count; i++)
		moment += (i - middle) * (value[i] - value[0]);
	double mean = mean_of(value, count), slope = moment * 12 / (count * (count * count - 1));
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

/* The t-test of a line through `count` points that are worth `independent` ones. */
static bool is_significant(struct regression line, int count, double independent, double least_t)
{
	return line.slope * count * sqrt(independent / 12) >= least_t * line.noise;
}

/* The floor runs one deviation below the line. */
static struct shape shape_along(struct regression line, int first, int count, int swing, int pause)
{
	double floor = line.mean - line.noise, half_gain = line.slope * (count - 1) / 2;
	return (struct shape){ .onset = first,
		               .swing = swing,
		               .pause = pause,
		               .from = floor - half_gain,
		               .to = floor + half_gain,
		               .slope = line.slope };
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
	return level[4] - level[2] >= MIN_SLOPE_RATIO * (level[2] - level[0]);
}

bool shape_noisy(const struct floor_curve *curve, int first, struct shape *shape)
{
	/* A t-test holds only for uncorrelated noise: drift and steps would pass it. The threshold is high
	 * because the test is repeated at every window. */
	const double max_autocorrelation = 0.2, least_t = 10;
	const double *value = curve->value + first;
	int count = curve->count - first;
	if (count < 15)
		return false;
	struct regression line = regress(value, count);
	if (line.autocorrelation > max_autocorrelation || !is_significant(line, count, count, least_t) ||
	    !fifths_rise_evenly(value, count, line.slope))
		return false;
	const int swing = 1, pause = 2;
	double middle_half = 1.35 * line.noise; /* the band that holds half of normal noise */
	*shape = shape_along(line, first, count, swing, pause);
	shape->rough = middle_half > WIDEST_BAND * (line.slope * (count - 1));
	return true;
}

/* The last quarter has the highest threshold, because a cache that has filled lifts only the first ones. */
static bool quarters_rise(const double *value, int count, double slope)
{
	double before = 0;
	for (int part = 0; part < 4; part++) {
		int from = part * count / 4, size = (part + 1) * count / 4 - from;
		double mean = mean_of(value + from, size);
		if (part > 0 && mean - before < (part == 3 ? 0.6 : 0.4) * slope * count / 4)
			return false;
		before = mean;
	}
	return true;
}

static bool climbs(const double *value, int count, double least_t, struct regression *line)
{
	*line = regress(value, count);
	/* Neighbours that are alike count as fewer points. */
	double autocorrelation = fmax(0, line->autocorrelation),
	       independent = count * (1 - autocorrelation) / (1 + autocorrelation);
	return line->slope > 0 && is_significant(*line, count, independent, least_t) &&
	       quarters_rise(value, count, line->slope);
}

/* Tall swings drown the line in the minima, but not in the lowest of every few. */
static bool troughs_climb(const double *value, int count, struct regression *line)
{
	const int width = 4, least_troughs = 10;
	const double least_t = 9;
	double lowest[FLOOR_POINTS];
	int troughs = count / width;
	if (troughs < least_troughs)
		return false;
	const double *block = value + count % width;
	for (int i = 0; i < troughs; i++, block += width) {
		lowest[i] = block[0];
		for (int j = 1; j < width; j++)
			lowest[i] = fmin(lowest[i], block[j]);
	}
	if (!climbs(lowest, troughs, least_t, line))
		return false;
	line->slope /= width;
	return true;
}

bool shape_swinging(const struct floor_curve *curve, int first, struct shape *shape)
{
	const int least_points = 30, usual_swing = 5;
	const double least_t = 6, visible_fall = 1 / 12.0; /* the second is a share of the gain */
	const double *value = curve->value + first;
	int count = curve->count - first;
	struct regression line;
	if (count < least_points ||
	    !(climbs(value, count, least_t, &line) || troughs_climb(value, count, &line)) ||
	    curve_falls(curve, first, visible_fall * line.slope * count) < REPEATS)
		return false;
	*shape = shape_along(line, first, count, usual_swing, usual_swing);
	shape->rough = true;
	return true;
}
