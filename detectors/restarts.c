#include "detectors/restarts.h"

#include <math.h>
#include <sys/param.h>

/* A restart leaves at most this share of the floor. */
#define LEFT_AT_MOST (2.0 / 3)
/* Lives that end this close to the highest end have met one limit. */
#define NEAR_LIMIT 0.9
/* Samples are missing if a step is so much longer than each of those before it. */
#define GAP 1.8
#define GAP_STEPS 8

/* A collector or a cache also grows and falls at once, so the less a fall says of a restart, the more it
 * takes. */
struct bar {
	double life; /* in min_duration */
	double fall; /* in min_growth */
};

static const struct bar after_gap = { 0.25, 4 };
static const struct bar bars[] = {
	[SERIES_OF_CONTAINER] = { 1, 8 },
	[SERIES_OF_UNKNOWN] = { 3, 40 },
	[SERIES_OF_HEAP] = { INFINITY, INFINITY },
};

static bool follows_gap(const struct point *points, size_t index)
{
	double step_ms = (double)(points[index].time_ms - points[index - 1].time_ms);
	for (size_t i = index - 1; i > 0 && i + GAP_STEPS >= index; i--)
		if (step_ms < GAP * (double)(points[i].time_ms - points[i - 1].time_ms))
			return false;
	return true;
}

/* Whether the series falls here, and for good, far below the floor of the last eighth of its life. */
static bool falls(const struct restarts *restarts, size_t index, double least_fall)
{
	const struct point *points = restarts->series->items;
	/* An export that averages has a point on the way down, and one low point may be a failed scrape. */
	double after = points[MIN(index + 1, restarts->series->count - 1)].value;
	double floor = fmax(after / LEFT_AT_MOST, after + least_fall);
	int64_t end_ms = points[index - 1].time_ms;
	int64_t held_ms = MAX((end_ms - points[restarts->life_start].time_ms) / 8,
	                      restarts->options->min_duration_ms / 8);
	if (index < restarts->life_start + 2 || points[index].value > NEAR_LIMIT * points[index - 1].value)
		return false;
	for (size_t i = index;
	     i-- > restarts->life_start && (i + 2 >= index || points[i].time_ms >= end_ms - held_ms);)
		if (points[i].value < floor)
			return false;
	return true;
}

static void end_life(struct restarts *restarts, size_t index, const struct bar *bar)
{
	const struct point *next = &restarts->series->items[index], *end = next - 1;
	int64_t min_duration_ms = restarts->options->min_duration_ms;
	struct life life = trend_end(&restarts->trend, NULL, (struct life_end){ .restarted = true });
	int64_t lived_ms = life.end_ms - life.start_ms, down_ms = next->time_ms - end->time_ms;
	/* The outline misses a leak in bursts, and one that rests at its limit before the kill. */
	struct trend_verdict own = trend_verdict(&restarts->trend);
	if (life.rate_per_hour <= 0 && own.state == STATE_LEAKING &&
	    own.onset_ms < life.start_ms + lived_ms / 4)
		life = (struct life){ life.start_ms, life.end_ms,       own.onset_floor,
			              own.floor,     own.rate_per_hour, life.end };
	/* A job that runs at night is gone, or at 0, for the rest of the day. */
	if ((double)lived_ms < bar->life * (double)min_duration_ms ||
	    down_ms > MAX(lived_ms / 4, min_duration_ms / 3))
		life.rate_per_hour = 0;
	if (life.rate_per_hour > 0) {
		life.end.near_limit = life.to >= NEAR_LIMIT * restarts->highest;
		restarts->highest = fmax(restarts->highest, life.to);
		lives_add(&restarts->lives, &life);
	}
	restarts->last = life;
	trend_free(&restarts->trend);
	restarts->life_start = index;
}

bool restarts_add(struct restarts *restarts, size_t index)
{
	const struct series *series = restarts->series;
	const struct point *point = &series->items[index];
	if (series->kind == SERIES_OF_PROCESS)
		return false;
	if (index > 0) {
		const struct bar *bar = follows_gap(series->items, index) ? &after_gap : &bars[series->kind];
		if (falls(restarts, index, bar->fall * restarts->options->min_growth))
			end_life(restarts, index, bar);
	}
	if (index == restarts->life_start)
		trend_init(&restarts->trend, point->time_ms, 0);
	return trend_add(&restarts->trend, restarts->options, NULL, point->time_ms, point->value) ||
	       index == restarts->life_start;
}

struct trend_verdict restarts_verdict(const struct restarts *restarts)
{
	const struct life *last = &restarts->last;
	if (last->rate_per_hour <= 0)
		return (struct trend_verdict){ STATE_OK };
	struct trend_verdict present = trend_verdict(&restarts->trend);
	int64_t age_ms = present.time_ms - restarts->series->items[restarts->life_start].time_ms;
	/* A life that stays low for long was given the fix. */
	if (age_ms > (last->end_ms - last->start_ms) / 2 && present.floor < (2 * last->from + last->to) / 3 &&
	    present.state < STATE_SUSPECT)
		return (struct trend_verdict){ STATE_OK };
	struct trend_verdict verdict =
		lives_verdict(&restarts->lives, restarts->options, NULL, present.time_ms);
	if (verdict.lives < 2)
		return present;
	verdict.state = MAX(verdict.state, present.state);
	return verdict;
}

void restarts_free(struct restarts *restarts)
{
	trend_free(&restarts->trend);
}
