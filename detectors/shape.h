/* The shapes that a leak gives to a floor. Each test looks at the minima from `first` to the last, and takes
 * them to be evenly spaced. None depends on the unit or on the time scale. */
#pragma once

#include "detectors/floors.h"

#include <stdbool.h>

/* Minima, and for each the lowest from there on: what has been kept ever since. */
struct curve {
	int count;
	const double *value;
	double kept[FLOOR_POINTS];
};

/* Lengths count points. */
struct shape {
	int onset;
	int swing; /* the longest excursion above the floor */
	int pause; /* the longest stretch without headway */
	double from, to;
	double slope, slope_margin; /* per point; the margin is 0 unless the shape itself measures it */
	bool rough;                 /* a warm-up or a few steps could have drawn it by chance */
};

/* The curve points into the view. */
void curve_init(struct curve *curve, const struct floor_view *view);

/* What is kept grows in every part of the span and does not slow. */
bool shape_steady(const struct curve *curve, int first, struct shape *shape);
/* The same in many steps of any size, at irregular times. */
bool shape_bursts(const struct curve *curve, int first, struct shape *shape);
/* A straight line under noise whose dips hide what is kept. */
bool shape_noisy(const struct curve *curve, int first, struct shape *shape);
/* Ever larger steps after ever longer pauses, as of an array or a hash table that doubles. */
bool shape_doubling(const struct curve *curve, int first, double min_step, struct shape *shape);
/* A wave that repeats, higher by about the same amount at every phase. */
bool shape_cyclic(const struct curve *curve, int first, struct shape *shape);
