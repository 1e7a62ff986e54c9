#include "lib/history/ranges.h"

#include "lib/base/alloc.h"
#include "lib/history/tracks.h"
#include "lib/store/rows.h"

#include <math.h>
#include <sys/param.h>

/* A rate is stored to about this share of a unit, or as a whole number once that is as good. */
#define RATE_DIVISOR 10000

struct range {
	int track, samples; /* in the sum */
	int64_t next_sample;
	double low, high, sum;
};

static struct range *find(const struct ranges *ranges, int track)
{
	for (int i = 0; i < ranges->count; i++)
		if (ranges->items[i].track == track)
			return &ranges->items[i];
	return NULL;
}

static struct range *range_of(struct ranges *ranges, int track)
{
	struct range *range = find(ranges, track);
	if (range)
		return range;
	/* One at a time, as every busy process has some. */
	ranges->items = xreallocarray(ranges->items, (size_t)ranges->count + 1, sizeof *range);
	range = &ranges->items[ranges->count++];
	*range = (struct range){ track, 0, ranges->first_sample, INFINITY, -INFINITY };
	return range;
}

static void add(struct range *range, double value, int64_t samples)
{
	range->low = MIN(range->low, value);
	range->high = MAX(range->high, value);
	range->sum += value * (double)samples;
	range->samples += (int)samples;
}

static void hold(struct range *range, int64_t value, int64_t until_sample)
{
	if (value != UNKNOWN && until_sample > range->next_sample)
		add(range, (double)value, until_sample - range->next_sample);
	range->next_sample = until_sample;
}

void ranges_note_gauge(struct ranges *ranges, int track, int64_t sample, int64_t before)
{
	hold(range_of(ranges, track), before, sample);
}

void ranges_note_rate(struct ranges *ranges, int track, double rate)
{
	add(range_of(ranges, track), rate, 1);
}

static double as_double(int64_t value)
{
	return value == UNKNOWN ? NAN : (double)value;
}

static struct spread close_gauge(const struct ranges *ranges, int track, int64_t value, int64_t last_sample)
{
	struct range *range = find(ranges, track);
	if (range)
		hold(range, value, last_sample + 1);
	if (!range || !range->samples)
		return (struct spread){ as_double(value), as_double(value), as_double(value) };
	return (struct spread){ range->low, round(range->sum / range->samples), range->high };
}

static void put_value(struct buffer *rows, double value, int64_t divisor)
{
	rows_quotient(rows, fabs(value) < 9e18 ? llround(value) : UNKNOWN, divisor);
}

static void put_rate(struct buffer *rows, double rate)
{
	int64_t divisor = rate < RATE_DIVISOR ? RATE_DIVISOR : 1;
	put_value(rows, rate * (double)divisor, divisor);
}

static void begin_row(struct buffer *rows, enum table table, int64_t seq, int64_t id)
{
	rows_begin(rows, table);
	rows_number(rows, seq);
	rows_number(rows, id);
}

static void put_spread(struct buffer *rows, struct spread spread, int64_t divisor)
{
	put_value(rows, spread.low, divisor);
	put_value(rows, spread.mean, divisor);
	put_value(rows, spread.high, divisor);
}

int64_t ranges_put(struct ranges *ranges, enum history_kind kind, int64_t last_sample, const int64_t *values,
                   int64_t exit_peak, int64_t seq, int64_t id, struct buffer *rows)
{
	int level_track = tracks_level_index(kind);
	double level = level_track < 0 ? NAN : as_double(values[level_track]);
	struct spread memory = { NAN, NAN, NAN };
	if (level_track >= 0)
		memory = close_gauge(ranges, level_track, values[level_track], last_sample);
	if (kind != HISTORY_HOST) {
		begin_row(rows, TABLE_MEMORY_RANGE, seq, id);
		put_spread(rows, memory, 1);
		rows_number(rows, exit_peak);
	}
	for (int track = 0, count = (int)tracks_count(kind); track < count; track++) {
		const struct field *field = tracks_field(kind, (size_t)track);
		const struct range *range = find(ranges, track);
		if (field->kind == KIND_COUNTER && range) {
			/* The mean follows from the totals. */
			begin_row(rows, TABLE_FIELD_RANGE, seq, id);
			rows_text(rows, field->id);
			put_rate(rows, range->samples > last_sample - ranges->first_sample ? range->low : 0);
			rows_number(rows, UNKNOWN);
			put_rate(rows, range->high);
		} else if (field->kind == KIND_GAUGE && track != level_track) {
			struct spread own = close_gauge(ranges, track, values[track], last_sample);
			struct spread implied = ranges_implied(as_double(values[track]), level, memory);
			if (isnan(own.mean) ||
			    (own.low == implied.low && own.mean == implied.mean && own.high == implied.high))
				continue;
			begin_row(rows, TABLE_FIELD_RANGE, seq, id);
			rows_text(rows, field->id);
			put_spread(rows, own, field_divisor(field));
		}
	}
	ranges_free(ranges);
	return MAX(exit_peak, memory.high < 9e18 ? llround(memory.high) : UNKNOWN);
}

void ranges_free(struct ranges *ranges)
{
	free(ranges->items);
	*ranges = (struct ranges){ 0 };
}
