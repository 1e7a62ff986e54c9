#include "detectors/past.h"

#include "lib/base/clock.h"

#include <math.h>

/* Raises `height` to what the floor held for `held_ms` from point `first` on. */
static double raise_height(const struct past *past, size_t first, int64_t held_ms, double height)
{
	const struct floor_point *points = past->points;
	double held = points[first].value;
	size_t i = first + 1;
	for (; i < past->count && held > height && points[i].time_ms - points[first].time_ms < held_ms; i++)
		held = points[i].value < held ? points[i].value : held;
	return i < past->count && held > height ? held : height;
}

double past_largest_fall(const struct past *past, int64_t held_ms)
{
	const struct floor_point *points = past->points;
	double height = -INFINITY, fall = 0;
	for (size_t i = 0; i + 1 < past->count; i++) {
		/* One low window may be a single odd sample, so it takes two. */
		double low = points[i].value > points[i + 1].value ? points[i].value : points[i + 1].value;
		fall = height - low > fall ? height - low : fall;
		height = raise_height(past, i, held_ms, height);
	}
	return fall;
}

double past_height(const struct past *past, int64_t before_ms, int64_t held_ms)
{
	double height = -INFINITY;
	for (size_t i = 0; i < past->count && past->points[i].time_ms < before_ms; i++)
		height = raise_height(past, i, held_ms, height);
	return height;
}

static double kept_since(const struct past *past, int64_t time_ms)
{
	double low = INFINITY;
	for (size_t i = past->count; i-- > 0;) {
		low = fmin(low, past->points[i].value);
		if (past->points[i].time_ms <= time_ms)
			break;
	}
	return low;
}

double past_rate_per_hour(const struct past *past, int64_t from_ms, int64_t to_ms)
{
	if (from_ms < past->points[0].time_ms)
		from_ms = past->points[0].time_ms;
	if (to_ms <= from_ms)
		return 0;
	return (kept_since(past, to_ms) - kept_since(past, from_ms)) * HOUR_MS / (double)(to_ms - from_ms);
}
