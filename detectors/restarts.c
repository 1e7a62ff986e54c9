#include "detectors/restarts.h"

#include "detectors/sketch.h"

#include <math.h>
#include <sys/param.h>

/* Lives that end this close to the highest end have met one limit. */
#define NEAR_LIMIT 0.9
/* Samples are missing if a step is so much longer than each of those before it. */
#define GAP 1.8
#define GAP_STEPS 8
#define PARTS_OF_A_LIFE 6

/* A collector or a cache also grows and falls at once, so the less surely a fall is a restart, the longer the
 * life and the deeper the fall must be. */
struct threshold {
	double life; /* in min_duration */
	double fall; /* in min_growth */
};

static const struct rule {
	double left; /* the share of the floor that a fall leaves at most */
	double held; /* in min_duration: how long that floor must have held */
	int lives;   /* how many make a verdict */
	struct threshold container, unknown, after_gap;
} rules[] = {
	[FALLS_DEEP] = { 2.0 / 3, 0.125, 1, { 0.25, 8 }, { 3, 40 }, { 0.25, 4 } },
	[FALLS_SHALLOW] = { 0.85, 0.125, 3, { 1, 8 }, { 3, 40 }, { 1, 8 } },
	[FALLS_DOUBTFUL] = { 0.85, 0, 3, { 0, 4 }, { 0, 4 }, { 0, 4 } },
};

static bool follows_gap(const struct point *points, size_t index)
{
	double step_ms = (double)(points[index].time_ms - points[index - 1].time_ms);
	for (size_t i = index - 1; i > 0 && i + GAP_STEPS >= index; i--)
		if (step_ms < GAP * (double)(points[i].time_ms - points[i - 1].time_ms))
			return false;
	return true;
}

/* What a fall at this point must meet, or NULL if none is a restart. */
static const struct threshold *threshold_at(const struct restarts *restarts, size_t index)
{
	const struct rule *rule = &rules[restarts->falls];
	enum series_kind kind = restarts->series->kind;
	if (follows_gap(restarts->series->items, index))
		return &rule->after_gap;
	return kind == SERIES_OF_HEAP        ? NULL
	       : kind == SERIES_OF_CONTAINER ? &rule->container
	                                     : &rule->unknown;
}

/* Whether the present life was never below `level` in the `span_ms` up to the point `last`. */
static bool stays_above(const struct restarts *restarts, size_t last, int64_t span_ms, double level)
{
	const struct point *points = restarts->series->items;
	for (size_t i = last + 1;
	     i-- > restarts->life_start && points[i].time_ms >= points[last].time_ms - span_ms;)
		if (points[i].value < level)
			return false;
	return true;
}

/* Whether the series falls here, and for good, far below the floor of the last eighth of its life. */
static bool falls(const struct restarts *restarts, size_t index, const struct threshold *threshold)
{
	const struct rule *rule = &rules[restarts->falls];
	const struct point *points = restarts->series->items;
	/* An export that averages has a point on the way down, and one low point may be a failed scrape. */
	double after = points[MIN(index + 1, restarts->series->count - 1)].value;
	double floor = fmax(after / rule->left, after + threshold->fall * restarts->options->min_growth);
	int64_t held_ms = MAX((points[index - 1].time_ms - points[restarts->life_start].time_ms) / 8,
	                      (int64_t)(rule->held * (double)restarts->options->min_duration_ms));
	return points[index].value <= NEAR_LIMIT * points[index - 1].value &&
	       points[index - 2].value >= floor && stays_above(restarts, index - 1, held_ms, floor);
}

/* Sums up the present life. Its parts are equal, so its length does not decide what they show. */
static struct life outline_life(const struct restarts *restarts, const struct point *last)
{
	const struct point *first = &restarts->series->items[restarts->life_start];
	int64_t lived_ms = last->time_ms - first->time_ms;
	struct sketch sketch;
	sketch_init(&sketch, first->time_ms);
	sketch.window_ms = lived_ms / PARTS_OF_A_LIFE + 1;
	for (const struct point *point = first; point <= last; point++)
		sketch_add(&sketch, point->time_ms, (float)point->value);
	struct outline outline = sketch_outline(&sketch);
	struct trend_verdict own = trend_verdict(&restarts->trend);
	double top = fmax(fmax(outline.to, own.floor), fmin(last->value, last[-1].value));
	/* The outline misses a leak in bursts, and one that rests at its limit before the kill. */
	if (outline.rate_per_hour <= 0 && own.state == STATE_LEAKING &&
	    own.onset_ms < first->time_ms + lived_ms / 4)
		outline = (struct outline){ own.onset_floor, own.floor, own.rate_per_hour };
	/* A batch has hardly begun to climb halfway through, even if its floor creeps. */
	if (sketch.minima[PARTS_OF_A_LIFE / 2] - outline.from < (top - outline.from) / 10)
		outline.rate_per_hour = 0;
	return (struct life){
		.start_ms = first->time_ms,
		.end_ms = last->time_ms,
		.from = outline.from,
		.to = top,
		.rate_per_hour = outline.rate_per_hour,
		.end.restarted = true,
	};
}

static void end_life(struct restarts *restarts, size_t index, const struct threshold *threshold)
{
	const struct point *next = &restarts->series->items[index], *end = next - 1;
	int64_t min_duration_ms = restarts->options->min_duration_ms;
	struct life life = outline_life(restarts, end);
	int64_t lived_ms = life.end_ms - life.start_ms, down_ms = next->time_ms - end->time_ms;
	/* A job that runs at night is gone, or at 0, for the rest of the day. */
	if ((double)lived_ms < threshold->life * (double)min_duration_ms ||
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
	const struct threshold *threshold =
		index >= restarts->life_start + 2 ? threshold_at(restarts, index) : NULL;
	if (threshold && falls(restarts, index, threshold))
		end_life(restarts, index, threshold);
	restarts->latest = index;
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
	if (age_ms > (last->end_ms - last->start_ms) * 2 / 3 && present.state < STATE_SUSPECT &&
	    !stays_above(restarts, restarts->latest, MIN(restarts->options->min_duration_ms / 2, age_ms / 8),
	                 (2 * last->from + last->to) / 3))
		return (struct trend_verdict){ STATE_OK };
	struct trend_verdict verdict =
		lives_verdict(&restarts->lives, restarts->options, NULL, present.time_ms);
	int least_lives = rules[restarts->falls].lives;
	if (verdict.lives < MAX(least_lives, 2))
		return least_lives == 1 ? present : (struct trend_verdict){ STATE_OK };
	verdict.state = MAX(verdict.state, present.state);
	return verdict;
}

void restarts_free(struct restarts *restarts)
{
	trend_free(&restarts->trend);
}
