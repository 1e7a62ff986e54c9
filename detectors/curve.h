/* The minima of one level, taken to be evenly spaced, and the measures that the shape tests share. */
#pragma once

#include "detectors/floors.h"

/* Minima, and their suffix minima: `kept[i]` is the memory that has not been given back since point i. */
struct floor_curve {
	int count;
	const double *value;
	double kept[FLOOR_POINTS];
};

/* The curve points into the view. */
void curve_init(struct floor_curve *curve, const struct floor_view *view);

/* Interpolates a curve's `value` or `kept`. The position must not lie past the last point. */
static inline double curve_at(const double *points, double position)
{
	int i = (int)position;
	return position > i ? points[i] + (position - i) * (points[i + 1] - points[i]) : points[i];
}

/* The most points in a row, from `first` on, that lie more than `tolerance` above what is kept. */
int curve_longest_swing(const struct floor_curve *curve, int first, double tolerance);
/* How often the minima fall by more than `depth`. A fall ends when they have risen by as much. */
int curve_falls(const struct floor_curve *curve, int first, double depth);
