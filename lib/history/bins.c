#include "lib/history/bins.h"

#include "lib/base/alloc.h"
#include "lib/history/tracks.h"

#include <math.h>
#include <sys/param.h>

struct bin {
	int64_t first_ms, last_ms;
	bool is_used, after_gap;
};

void bins_init(struct bins *bins, struct history *history, enum history_kind kind, size_t count)
{
	history->track_count = tracks_count(kind);
	history->tracks = xcalloc(history->track_count, sizeof *history->tracks);
	history->points = xcalloc(count, sizeof *history->points);
	if (history->begin_ms != UNKNOWN)
		history->step_ms = (history->end_ms - history->begin_ms) / (int64_t)count + 1;
	for (size_t i = 0; i < history->track_count; i++)
		history->tracks[i] =
			(struct track){ tracks_field(kind, i), xcalloc(count, sizeof(struct spread)), NAN };
	*bins = (struct bins){ history, count, xcalloc(count, sizeof *bins->items),
		               xcalloc(count * history->track_count, sizeof *bins->known) };
}

static void widen(struct spread *spread, int64_t *known, struct spread value, int samples)
{
	if (isnan(value.mean))
		return;
	if (!*known)
		*spread = value;
	*known += samples;
	spread->low = MIN(spread->low, value.low);
	spread->high = MAX(spread->high, value.high);
	spread->mean += (value.mean - spread->mean) * samples / (double)*known;
}

void bins_add_spreads(struct bins *bins, int64_t time_ms, int64_t absent_ms, const struct spread *values,
                      const struct spread *ends, int samples)
{
	struct history *history = bins->history;
	if (time_ms < history->begin_ms || time_ms > history->end_ms)
		return;
	size_t index = (size_t)((time_ms - history->begin_ms) / history->step_ms);
	struct bin *bin = &bins->items[index];
	if (!bin->is_used)
		*bin = (struct bin){ time_ms, time_ms, true, absent_ms > history->step_ms };
	bin->first_ms = MIN(bin->first_ms, time_ms);
	bin->last_ms = MAX(bin->last_ms, time_ms);
	int64_t *known = &bins->known[index * history->track_count];
	for (size_t i = 0; i < history->track_count; i++) {
		struct track *track = &history->tracks[i];
		widen(&track->values[index], &known[i], values[i], samples);
		if (!isnan(values[i].mean))
			track->last = isnan(ends[i].mean) ? values[i].mean : ends[i].mean;
	}
	history->samples++;
}

void bins_add(struct bins *bins, int64_t time_ms, int64_t absent_ms, const double *values)
{
	struct spread spreads[MAX_TRACKS];
	for (size_t i = 0; i < bins->history->track_count; i++)
		spreads[i] = (struct spread){ values[i], values[i], values[i] };
	bins_add_spreads(bins, time_ms, absent_ms, spreads, spreads, 1);
}

void bins_finish(struct bins *bins)
{
	struct history *history = bins->history;
	for (size_t index = 0; index < bins->count; index++) {
		const struct bin *bin = &bins->items[index];
		if (!bin->is_used)
			continue;
		for (size_t i = 0; i < history->track_count; i++) {
			struct spread *values = history->tracks[i].values;
			bool is_known = bins->known[index * history->track_count + i];
			values[history->count] = is_known ? values[index] : (struct spread){ NAN, NAN, NAN };
		}
		history->points[history->count] = (struct history_point){
			.time_ms = bin->first_ms + (bin->last_ms - bin->first_ms) / 2,
			.after_gap = bin->after_gap && history->count,
		};
		history->count++;
	}
	free(bins->items);
	free(bins->known);
}
