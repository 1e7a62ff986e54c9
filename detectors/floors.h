/* Window minima of a series at several widths: the finest reach back an hour and the coarsest 20 days, at the
 * default min_duration. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#define FLOOR_LEVELS 5
#define FLOOR_POINTS 60
#define FLOOR_MAX_POINTS (FLOOR_LEVELS * FLOOR_POINTS)
#define WINDOWS_PER_MIN_DURATION 20

struct codec;

struct floor_point {
	int64_t time_ms; /* the start of the window */
	double value;
};

struct floor_level {
	float closed[FLOOR_POINTS]; /* a ring by window number; NAN where there was no sample */
	float open;
	float peak, earlier_peak;
};

struct floors {
	int64_t origin_ms, window_ms;
	int64_t open_ms; /* where the finest open window starts */
	struct floor_level levels[FLOOR_LEVELS];
};

/* The closed windows of one level that had a sample, oldest first. */
struct floor_view {
	int level, count;
	int64_t window_ms;
	int64_t time_ms[FLOOR_POINTS];
	double value[FLOOR_POINTS];
};

void floors_init(struct floors *floors, int64_t origin_ms, int64_t window_ms);
/* Records that a new series stayed at `value` from its origin to `until_ms`. */
void floors_fill(struct floors *floors, int64_t until_ms, float value);
/* Returns how many levels, from the finest, closed a window. Samples before the origin are dropped. */
int floors_add(struct floors *floors, int64_t time_ms, float value);
/* Keeps the minima under another width of window. */
void floors_rescale(struct floors *floors, int64_t window_ms);

int64_t floors_window_ms(const struct floors *floors, int level);
void floors_view(const struct floors *floors, int level, struct floor_view *view);
/* The highest sample of the level's last 15 to 30 windows, or NAN. */
float floors_peak(const struct floors *floors, int level);
/* All levels joined, each moment at the finest width that still has it. */
size_t floors_points(const struct floors *floors, struct floor_point points[FLOOR_MAX_POINTS]);

void floors_code(struct codec *codec, struct floors *floors);
