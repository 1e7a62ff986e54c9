#include "agent/tracking/garbage.h"

#include "detectors/past.h"
#include "lib/base/alloc.h"
#include "lib/hotspot/jvm_heap.h"

#include <math.h>
#include <sys/param.h>

void garbage_note(struct watch *watch, int64_t now_ms, int64_t allocated_bytes)
{
	if (!watch->allocation) {
		watch->allocation = xcalloc(1, sizeof *watch->allocation);
		struct trend_options options = watch_options(watch, SIGNAL_HEAP);
		floors_init(watch->allocation, now_ms, trend_window_ms(&options));
	}
	floors_add(watch->allocation, now_ms, (float)allocated_bytes);
}

/* A time before the history, as after a restart of the agent, gets its first point. */
static double least_within(const struct past *past, int64_t from_ms, int64_t width_ms)
{
	double least = past->points[0].value;
	for (size_t i = 1; i < past->count && past->points[i].time_ms < from_ms + width_ms; i++)
		least = fmin(past->points[i].time_ms <= from_ms ? INFINITY : least, past->points[i].value);
	return least;
}

bool garbage_explains(const struct watch *watch, const struct trend_verdict *verdict)
{
	struct past past;
	past.count = watch->allocation ? floors_points(watch->allocation, past.points) : 0;
	if (past.count == 0)
		return false;
	/* Minima as wide as those that show the rise leave out the same swings. Several, because one short
	 * cycle must not confirm a leak. */
	int64_t span_ms = verdict->time_ms - verdict->onset_ms;
	int64_t width_ms = MAX(verdict->scale_ms, 1 + span_ms / FLOOR_POINTS);
	double lately = 0;
	for (int64_t end_ms = verdict->time_ms; end_ms >= verdict->time_ms - span_ms / 4; end_ms -= width_ms)
		lately = fmax(lately, least_within(&past, end_ms - width_ms, width_ms));
	double at_onset = least_within(&past, verdict->onset_ms, width_ms);
	return verdict->floor - verdict->onset_floor <= jvm_heap_garbage_rise(at_onset, lately);
}
