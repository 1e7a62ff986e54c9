/* The shapes that a leak gives to a floor. Each test looks at the minima from `first` to the last. None
 * depends on the unit or on the time scale. */
#pragma once

#include "detectors/curve.h"

#include <stdbool.h>

/* A stretch with less than this share of the mean slope is a pause. */
#define PAUSE_SLOPE 0.2
/* The span must hold this many of its longest pause or swing. Three steps leave four pauses, so they fail. */
#define REPEATS 4
/* The later half must keep this share of the earlier half's slope. A saturating cache does not. */
#define MIN_SLOPE_RATIO 0.75
/* A rise is rough unless it stays in a straight band no wider than this share of its gain. */
#define WIDEST_BAND (1 / 6.0)

/* Lengths count points. */
struct shape {
	int onset;
	int swing; /* the longest excursion above the floor */
	int pause; /* the longest stretch without a rise */
	double from, to;
	double slope, slope_margin; /* per point; the margin is 0 unless the shape itself measures it */
	bool rough;                 /* a warm-up or a few steps could have drawn it by chance */
};

/* What is kept grows in every part of the span and does not slow. */
bool shape_steady(const struct floor_curve *curve, int first, struct shape *shape);
/* The same in many steps of any size, at irregular times. */
bool shape_bursts(const struct floor_curve *curve, int first, struct shape *shape);
/* A straight line under noise whose dips hide what is kept. */
bool shape_noisy(const struct floor_curve *curve, int first, struct shape *shape);
/* A straight line under many swings of uneven height and length. */
bool shape_swinging(const struct floor_curve *curve, int first, struct shape *shape);
/* Ever larger steps after ever longer pauses, as of an array or a hash table that doubles. */
bool shape_doubling(const struct floor_curve *curve, int first, double min_step, struct shape *shape);
/* A wave that repeats, higher by about the same amount at every phase. */
bool shape_cyclic(const struct floor_curve *curve, int first, struct shape *shape);
