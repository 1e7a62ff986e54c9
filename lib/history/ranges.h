/* The floor, mean and peak of a subject's tracks since the last sample that thinning kept. No I/O. */
#pragma once

#include "lib/base/buffer.h"
#include "lib/history/types.h"

/* Start from { 0 }. Only the tracks that change take memory. Samples are counted from any origin. */
struct ranges {
	struct range *items;
	int count;
	int64_t first_sample; /* set by the caller */
};

/* A track has changed in that sample. A gauge had `before` until then; a counter has risen at `rate`. */
void ranges_note_gauge(struct ranges *ranges, int track, int64_t sample, int64_t before);
void ranges_note_rate(struct ranges *ranges, int track, double rate);

/* Adds the rows of memory_range and field_range, and starts anew. `values` are the tracks in `last_sample`.
 * Gives the peak of its memory, or UNKNOWN. */
int64_t ranges_put(struct ranges *ranges, enum history_kind kind, int64_t last_sample, const int64_t *values,
                   int64_t exit_peak, int64_t seq, int64_t id, struct buffer *rows);
void ranges_free(struct ranges *ranges);

/* What a gauge's range is where field_range has no row. Most gauges that change are only the memory by
 * another name. */
static inline struct spread ranges_implied(double value, double level, struct spread level_range)
{
	return value == level ? level_range : (struct spread){ value, value, value };
}
