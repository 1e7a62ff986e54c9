#include "detectors/rise.h"

#include "detectors/past.h"
#include "detectors/shape.h"

#include <math.h>

#define MIN_SUSPECT_POINTS 5
/* In min_durations: twelve hours, at the default. */
#define LONGEST_LOAD_RISE 36
/* In min_durations. A rough rise that has lasted longer is no accident. */
#define SHORT_SPAN 2

struct search {
	const struct floors *floors;
	const struct floor_view *view;
	const struct trend_options *options;
	bool is_leaking;
	struct floor_curve curve;
	struct past past; /* fetched once a shape calls for it */
};

/* Runtimes and allocators settle for a while, the larger ones by more. `span` is in min_durations. */
static double settling_allowance(const struct trend_options *options, double floor, double span)
{
	return fmax(options->min_growth, 0.7 * sqrt(fabs(floor) * options->min_growth) / span);
}

/* Load moves a healthy floor by some percent in the course of a day, and for hours that looks like a leak. */
static double load_allowance(const struct trend_options *options, double floor, double span)
{
	double size = fabs(floor);
	return fmin(size / 20, 1.5 * sqrt(size * options->min_growth)) / fmax(1, span / LONGEST_LOAD_RISE);
}

static bool find_shape(const struct search *search, int first, double span, struct shape *shape)
{
	const struct floor_curve *curve = &search->curve;
	return shape_steady(curve, first, shape) ||
	       (span > SHORT_SPAN && shape_bursts(curve, first, shape)) ||
	       (span >= 1.5 && shape_doubling(curve, first, search->options->min_growth / 2, shape)) ||
	       shape_noisy(curve, first, shape) || shape_cyclic(curve, first, shape) ||
	       (span > SHORT_SPAN && shape_swinging(curve, first, shape));
}

/* A short spike is no precedent for a long rise, nor are the swings that ride on the rise itself. */
static int64_t precedent_ms(const struct rise *rise, int64_t span_ms)
{
	return span_ms / SPAN_PER_HELD > rise->scale_ms ? span_ms / SPAN_PER_HELD : rise->scale_ms;
}

/* Whether this process has given back about as much before. */
static bool is_usual(const struct past *past, const struct rise *rise, int64_t span_ms)
{
	return rise->to - rise->from < FALL_MARGIN * past_largest_fall(past, precedent_ms(rise, span_ms));
}

/* The end of a curve that flattens looks straight by itself. A leak that follows a warm-up differs only in
 * that it outlasts it: here, by twice. */
static bool is_tail(const struct past *past, const struct rise *rise, int64_t span_ms)
{
	int64_t before_ms = rise->onset_ms - span_ms / 2;
	return past_rate_per_hour(past, before_ms, rise->onset_ms) > 0.8 * rise->rate_per_hour &&
	       past_rate_per_hour(past, before_ms - span_ms, before_ms) > 1.1 * rise->rate_per_hour;
}

/* Of the many spans that are tried, one will make a curve that slows look nearly straight. So a small rise
 * that follows a much steeper one has to keep its whole pace. */
static bool is_settling(const struct past *past, const struct rise *rise, int64_t end_ms)
{
	const double small_share = 0.25, steeper = 2, min_slope_ratio = 0.95;
	int64_t half_ms = (end_ms - rise->onset_ms) / 2, middle_ms = rise->onset_ms + half_ms;
	double early = past_rate_per_hour(past, rise->onset_ms, middle_ms);
	return rise->to - rise->from < small_share * rise->from &&
	       past_rate_per_hour(past, rise->onset_ms - half_ms, rise->onset_ms) > steeper * early &&
	       past_rate_per_hour(past, middle_ms, end_ms) < min_slope_ratio * early;
}

/* Growth with the logarithm of time looks straight in any late stretch, but slows over the whole history. */
static bool is_fading(const struct past *past, const struct rise *rise, int64_t end_ms)
{
	const double small_share = 0.3, steeper = 2;
	int64_t start_ms = past->points[0].time_ms, quarter_ms = (end_ms - start_ms) / 4;
	int64_t middle_ms = start_ms + 2 * quarter_ms;
	return rise->to - rise->from < small_share * rise->from &&
	       past_rate_per_hour(past, start_ms, start_ms + quarter_ms) > steeper * rise->rate_per_hour &&
	       past_rate_per_hour(past, middle_ms, end_ms) <
	               MIN_SLOPE_RATIO * past_rate_per_hour(past, start_ms + quarter_ms, middle_ms);
}

static bool is_dying_down(const struct past *past, const struct rise *rise, bool rough, int64_t end_ms)
{
	return is_settling(past, rise, end_ms) || (!rough && is_fading(past, rise, end_ms));
}

/* The search starts spans in troughs, so a floor that wanders seems to gain more than it does. */
static bool is_rebound(const struct past *past, const struct rise *rise, int64_t span_ms)
{
	const double least_new_share = 0.75;
	double height = past_height(past, rise->onset_ms, precedent_ms(rise, span_ms));
	return rise->to - height < least_new_share * (rise->to - rise->from);
}

static struct rise judge_span(struct search *search, int first)
{
	const struct rise none = { .state = STATE_OK };
	const struct floor_view *view = search->view;
	const double *kept = search->curve.kept;
	int last = view->count - 1, count = view->count - first;
	int64_t span_ms = view->time_ms[last] - view->time_ms[first] + view->window_ms;
	double span = (double)span_ms / (double)(WINDOWS_PER_MIN_DURATION * search->floors->window_ms);
	double allowance = settling_allowance(search->options, kept[first], span);
	struct shape shape;
	/* Few points are excused only where there has been no time for more. */
	if (count < RISE_MIN_POINTS && span > 2)
		return none;
	/* Most spans end here, cheaply: they gain too little, or all of it on the latest swing. */
	if (kept[last] - kept[first] < allowance || kept[last - count / 5] - kept[first] < allowance / 2)
		return none;
	if (!find_shape(search, first, span, &shape) || shape.to - shape.from < allowance)
		return none;
	double step_ms = (double)span_ms / count;
	struct rise rise = {
		.onset_ms = view->time_ms[shape.onset],
		.scale_ms = (int64_t)(step_ms * (shape.swing + 1)),
		.pause_ms = (int64_t)(step_ms * shape.pause),
		.from = shape.from,
		.to = shape.to,
		.rate_per_hour = shape.slope / step_ms * HOUR_MS,
		.rate_margin = shape.slope_margin / step_ms * HOUR_MS,
	};
	if (search->past.count == 0)
		search->past.count = floors_points(search->floors, search->past.points);
	if (is_usual(&search->past, &rise, span_ms) ||
	    (!search->is_leaking && is_rebound(&search->past, &rise, span_ms)))
		return (struct rise){ .state = STATE_OK, .usual = true };
	int64_t settled_ms = view->time_ms[last] + view->window_ms - rise.scale_ms;
	rise.is_steady =
		!is_tail(&search->past, &rise, span_ms) &&
		(search->is_leaking || !is_dying_down(&search->past, &rise, shape.rough, settled_ms));
	bool proven = count >= RISE_MIN_POINTS && span >= 1 && rise.is_steady &&
	              rise.to - rise.from >= load_allowance(search->options, rise.from, span);
	rise.state = proven ? STATE_LEAKING : STATE_SUSPECT;
	rise.needs_confirmation = proven && !search->is_leaking && shape.rough && span <= SHORT_SPAN;
	return rise;
}

struct rise rise_find(const struct floors *floors, const struct floor_view *view,
                      const struct trend_options *options, bool is_leaking)
{
	struct search search;
	search.floors = floors;
	search.view = view;
	search.options = options;
	search.is_leaking = is_leaking;
	search.past.count = 0;
	curve_init(&search.curve, view);
	const double *kept = search.curve.kept;
	struct rise found = { .state = STATE_OK };
	for (int count = view->count; count >= MIN_SUSPECT_POINTS; count -= 1 + count / 24) {
		int first = view->count - count;
		if (kept[view->count - 1] - kept[first] < options->min_growth)
			break;
		struct rise rise = judge_span(&search, first);
		if (rise.state == STATE_LEAKING)
			return rise;
		if (found.state == STATE_OK && (rise.state == STATE_SUSPECT || rise.usual))
			found = rise;
	}
	return found;
}
