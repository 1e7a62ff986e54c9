#include "detectors/floors.h"

#include "detectors/codec.h"

#include <math.h>

#define PEAK_WINDOWS 15

/* In finest windows. Each divides the next, and at the default they divide a day. */
static const int64_t widths[FLOOR_LEVELS] = { 1, 5, 20, 120, 480 };

int64_t floors_window_ms(const struct floors *floors, int level)
{
	return floors->window_ms * widths[level];
}

static int64_t window_number(const struct floors *floors, int level, int64_t time_ms)
{
	return (time_ms - floors->origin_ms) / floors_window_ms(floors, level);
}

static void set_all(struct floors *floors, float value)
{
	for (struct floor_level *level = floors->levels; level < floors->levels + FLOOR_LEVELS; level++) {
		level->open = level->peak = level->earlier_peak = value;
		for (int i = 0; i < FLOOR_POINTS; i++)
			level->closed[i] = value;
	}
}

void floors_init(struct floors *floors, int64_t origin_ms, int64_t window_ms)
{
	*floors = (struct floors){ .origin_ms = origin_ms, .window_ms = window_ms, .open_ms = origin_ms };
	set_all(floors, NAN);
}

void floors_fill(struct floors *floors, int64_t until_ms, float value)
{
	if (until_ms < floors->origin_ms)
		return;
	floors->open_ms += window_number(floors, 0, until_ms) * floors->window_ms;
	set_all(floors, value);
}

static void close_windows(struct floor_level *level, int64_t open, int64_t next)
{
	level->closed[open % FLOOR_POINTS] = level->open;
	level->open = NAN;
	for (int64_t skipped = open + 1; skipped < next && skipped <= open + FLOOR_POINTS; skipped++)
		level->closed[skipped % FLOOR_POINTS] = NAN;
	if (next / PEAK_WINDOWS != open / PEAK_WINDOWS) {
		level->earlier_peak = level->peak;
		level->peak = NAN;
	}
}

/* Coarser levels are updated only here, so that most samples touch the finest level alone. */
static int advance(struct floors *floors, int64_t time_ms)
{
	float low = floors->levels[0].open, high = floors->levels[0].peak;
	int closed = 0;
	for (int i = 0; i < FLOOR_LEVELS; i++) {
		struct floor_level *level = &floors->levels[i];
		level->open = fminf(level->open, low);
		level->peak = fmaxf(level->peak, high);
		if (closed < i)
			continue;
		int64_t open = window_number(floors, i, floors->open_ms),
			next = window_number(floors, i, time_ms);
		if (next > open) {
			close_windows(level, open, next);
			closed++;
		}
	}
	floors->open_ms = floors->origin_ms + window_number(floors, 0, time_ms) * floors->window_ms;
	return closed;
}

int floors_add(struct floors *floors, int64_t time_ms, float value)
{
	if (time_ms < floors->open_ms)
		return 0;
	int closed = time_ms - floors->open_ms >= floors->window_ms ? advance(floors, time_ms) : 0;
	struct floor_level *finest = &floors->levels[0];
	if (!(finest->open <= value))
		finest->open = value;
	if (!(finest->peak >= value))
		finest->peak = value;
	return closed;
}

void floors_rescale(struct floors *floors, int64_t window_ms)
{
	struct floor_point points[FLOOR_MAX_POINTS];
	size_t count = floors_points(floors, points);
	floors_init(floors, floors->origin_ms, window_ms);
	for (size_t i = 0; i < count; i++)
		floors_add(floors, points[i].time_ms, (float)points[i].value);
}

void floors_view(const struct floors *floors, int level, struct floor_view *view)
{
	int64_t open = window_number(floors, level, floors->open_ms);
	int64_t number = open > FLOOR_POINTS ? open - FLOOR_POINTS : 0;
	view->level = level;
	view->count = 0;
	view->window_ms = floors_window_ms(floors, level);
	for (int slot = (int)(number % FLOOR_POINTS); number < open; number++) {
		float value = floors->levels[level].closed[slot];
		slot = slot + 1 < FLOOR_POINTS ? slot + 1 : 0;
		if (isnan(value))
			continue;
		view->time_ms[view->count] = floors->origin_ms + number * view->window_ms;
		view->value[view->count++] = value;
	}
}

float floors_peak(const struct floors *floors, int level)
{
	const struct floor_level *own = &floors->levels[level];
	return fmaxf(floors->levels[0].peak, fmaxf(own->peak, own->earlier_peak));
}

size_t floors_points(const struct floors *floors, struct floor_point points[FLOOR_MAX_POINTS])
{
	size_t count = 0;
	for (int level = FLOOR_LEVELS - 1; level >= 0; level--) {
		struct floor_view view;
		floors_view(floors, level, &view);
		while (view.count > 0 && count > 0 && points[count - 1].time_ms >= view.time_ms[0])
			count--;
		for (int i = 0; i < view.count; i++)
			points[count++] = (struct floor_point){ view.time_ms[i], view.value[i] };
	}
	return count;
}

void floors_code(struct codec *codec, struct floors *floors)
{
	codec_time(codec, &floors->origin_ms);
	codec_duration(codec, &floors->window_ms);
	codec_time(codec, &floors->open_ms);
	codec_require(codec, floors->window_ms > 0 && floors->window_ms <= CODEC_MAX_MS / FLOOR_POINTS &&
	                             floors->open_ms >= floors->origin_ms);
	for (struct floor_level *level = floors->levels; level < floors->levels + FLOOR_LEVELS; level++) {
		codec_floats(codec, level->closed, FLOOR_POINTS);
		codec_floats(codec, &level->open, 1);
		codec_floats(codec, &level->peak, 1);
		codec_floats(codec, &level->earlier_peak, 1);
	}
}
