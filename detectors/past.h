/* Queries on the whole history of a floor, with all levels joined. */
#pragma once

#include "detectors/floors.h"

/* A rise has a precedent in a fall from a height that was held for an eighth as long as the rise has lasted,
 * and is usual until it is half as large again. */
#define SPAN_PER_HELD 8
#define FALL_MARGIN 1.5

struct past {
	size_t count;
	struct floor_point points[FLOOR_MAX_POINTS];
};

/* The largest fall from a height that the floor had held for `held_ms`. */
double past_largest_fall(const struct past *past, int64_t held_ms);
/* The greatest height that the floor reached before `before_ms` and held for `held_ms`, or -INFINITY. */
double past_height(const struct past *past, int64_t before_ms, int64_t held_ms);
/* How fast what is still kept today was gained between two times; 0 if the history does not reach there. */
double past_rate_per_hour(const struct past *past, int64_t from_ms, int64_t to_ms);
