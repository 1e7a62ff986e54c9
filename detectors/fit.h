/* A robust straight line through at most FLOOR_POINTS points. */
#pragma once

#include "detectors/floors.h"

struct fit {
	double rate_per_hour; /* Theil-Sen: the median slope of all pairs */
	double rate_margin;   /* half the 95% confidence interval */
	double last;          /* the line at the last point */
};

/* Times must rise, and there must be at least three points. */
struct fit fit_line(const int64_t *time_ms, const double *value, int count);
/* Reorders the values. */
double median(double *values, int count);
