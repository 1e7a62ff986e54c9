#include "detectors/trend.h"

#include "detectors/codec.h"
#include "detectors/episode.h"
#include "detectors/sketch.h"
#include "lib/base/alloc.h"

#include <math.h>

#define FORMAT CODEC_FORMAT('T', 3)
/* Far beyond any real series, and far from where a float overflows. */
#define MAX_VALUE 1e30
/* The share of min_growth by which a series must rise to get a history. */
#define HISTORY_THRESHOLD 0.125

struct trend_history {
	struct floors floors;
	struct episode episode;
	struct sketch sketch;
};

_Static_assert(sizeof(struct trend_history) <= 1500, "10,000 growing processes must fit in 15 MB");

void trend_init(struct trend *trend, int64_t now_ms, int64_t age_ms)
{
	*trend = (struct trend){ .born_ms = now_ms - age_ms,
		                 .first_ms = now_ms,
		                 .last_ms = now_ms,
		                 .low_ms = now_ms,
		                 .low = NAN };
}

void trend_free(struct trend *trend)
{
	free(trend->history);
	trend->history = NULL;
}

int64_t trend_window_ms(const struct trend_options *options)
{
	int64_t width = options->min_duration_ms / WINDOWS_PER_MIN_DURATION;
	return width > 0 ? width : 1;
}

static void start_history(struct trend *trend, const struct trend_options *options)
{
	struct trend_history *history = trend->history = xcalloc(1, sizeof(*history));
	/* A program that is still loading has no floor yet. */
	int64_t loaded_ms = trend->born_ms + trend_window_ms(options) / 2;
	floors_init(&history->floors, trend->low_ms > loaded_ms ? trend->low_ms : loaded_ms,
	            trend_window_ms(options));
	floors_fill(&history->floors, trend->last_ms, trend->low);
	sketch_init(&history->sketch, trend->low_ms);
	for (int i = 0; i <= SKETCH_POINTS; i++)
		sketch_add(&history->sketch,
		           trend->low_ms + (trend->last_ms - trend->low_ms) * i / SKETCH_POINTS, trend->low);
}

/* Tracks the series' low, and returns whether it has risen far enough above that to need a history. */
static bool needs_history(struct trend *trend, const struct trend_options *options, int64_t time_ms,
                          float value)
{
	double band = HISTORY_THRESHOLD * options->min_growth;
	if (!(value >= trend->low - band)) {
		trend->low = value;
		trend->low_ms = time_ms;
	}
	return value > trend->low + band;
}

static bool record(struct trend *trend, const struct trend_options *options, struct baseline *baseline,
                   int64_t time_ms, float value)
{
	struct trend_history *history = trend->history;
	if (history->floors.window_ms != trend_window_ms(options))
		floors_rescale(&history->floors, trend_window_ms(options));
	sketch_add(&history->sketch, time_ms, value);
	int closed = floors_add(&history->floors, time_ms, value);
	if (closed == 0)
		return false;
	episode_update(&history->episode, &history->floors, closed, options, baseline, trend->born_ms);
	return true;
}

static bool becomes_warm(struct trend *trend, const struct trend_options *options, int64_t time_ms)
{
	trend->samples += trend->samples < RISE_MIN_POINTS;
	return trend->samples == RISE_MIN_POINTS && time_ms - trend->first_ms >= options->min_duration_ms;
}

bool trend_add(struct trend *trend, const struct trend_options *options, struct baseline *baseline,
               int64_t time_ms, double value)
{
	if (!(fabs(value) < MAX_VALUE) || time_ms < trend->last_ms || time_ms > CODEC_MAX_MS)
		return false;
	if (!trend->history && needs_history(trend, options, time_ms, (float)value))
		start_history(trend, options);
	bool renewed = trend->history && record(trend, options, baseline, time_ms, (float)value);
	if (!trend->warm && becomes_warm(trend, options, time_ms))
		renewed = trend->warm = true;
	trend->last_ms = time_ms;
	trend->latest = (float)value;
	return renewed;
}

enum state trend_state(const struct trend *trend)
{
	enum state state = trend->history ? episode_state(&trend->history->episode) : STATE_OK;
	return state == STATE_OK && !trend->warm ? STATE_WARMING : state;
}

struct trend_verdict trend_verdict(const struct trend *trend)
{
	struct trend_verdict verdict = {
		.state = trend_state(trend),
		.reason = TREND_STEADY,
		.time_ms = trend->last_ms,
		.onset_ms = trend->first_ms,
		.floor = trend->latest,
		.latest = trend->latest,
		.peak = trend->latest,
	};
	const struct trend_history *history = trend->history;
	if (history) {
		struct floor_view view;
		floors_view(&history->floors, 0, &view);
		for (int i = view.count - 1; i >= 0 && i >= view.count - WINDOWS_PER_MIN_DURATION / 2; i--)
			verdict.floor = fmin(verdict.floor, view.value[i]);
		verdict.scale_ms = view.window_ms;
		verdict.peak = fmaxf(trend->latest, floors_peak(&history->floors, history->episode.level));
	}
	verdict.onset_floor = verdict.line_now = verdict.floor;
	if (history)
		episode_describe(&history->episode, &verdict);
	/* A line that is fitted to an uneven rise can begin below zero. */
	verdict.onset_floor = fmax(verdict.onset_floor, fmin(trend->low, 0));
	if (verdict.state == STATE_WARMING) {
		verdict.reason = TREND_TOO_SHORT;
		verdict.onset_ms = trend->first_ms;
	}
	return verdict;
}

int64_t trend_born_ms(const struct trend *trend)
{
	return trend->born_ms;
}

bool trend_has_history(const struct trend *trend)
{
	return trend->history;
}

size_t trend_points(const struct trend *trend, struct floor_point points[FLOOR_MAX_POINTS])
{
	if (trend->history)
		return floors_points(&trend->history->floors, points);
	if (isnan(trend->low))
		return 0;
	points[0] = (struct floor_point){ trend->low_ms, trend->low };
	points[1] = (struct floor_point){ trend->last_ms, trend->low };
	return trend->last_ms > trend->low_ms ? 2 : 1;
}

double trend_gain_since(const struct trend *trend, int64_t from_ms)
{
	struct floor_point points[FLOOR_MAX_POINTS];
	size_t count = trend_points(trend, points);
	/* Its verdict's floor looks further back than a short life lasts. */
	double now = trend->latest, lowest = INFINITY;
	for (size_t i = count; i-- > 0;) {
		lowest = fmin(lowest, points[i].value);
		now = points[i].time_ms > trend->last_ms - (trend->last_ms - from_ms) / 4
		              ? fmin(now, points[i].value)
		              : now;
		if (points[i].time_ms <= from_ms)
			break;
	}
	return fmax(0, now - lowest);
}

struct life trend_end(const struct trend *trend, struct baseline *baseline, struct life_end end)
{
	struct outline outline =
		trend->history ? sketch_outline(&trend->history->sketch) : (struct outline){ 0 };
	if (baseline && (end.oom_killed || end.near_limit))
		baseline_forget_plateau(baseline, NAN);
	return (struct life){ trend->born_ms, trend->last_ms,        outline.from,
		              outline.to,     outline.rate_per_hour, end };
}

static void code(struct codec *codec, struct trend *trend, struct trend_history *history)
{
	codec_time(codec, &trend->born_ms);
	codec_time(codec, &trend->first_ms);
	codec_time(codec, &trend->last_ms);
	codec_time(codec, &trend->low_ms);
	codec_floats(codec, &trend->low, 1);
	codec_floats(codec, &trend->latest, 1);
	codec_require(codec, !isnan(trend->latest));
	trend->samples = (uint8_t)codec_small(codec, trend->samples, RISE_MIN_POINTS + 1);
	trend->warm = codec_small(codec, trend->warm, 2);
	trend->history = codec_small(codec, trend->history != NULL, 2) ? history : NULL;
	if (!trend->history)
		return;
	floors_code(codec, &history->floors);
	episode_code(codec, &history->episode);
	sketch_code(codec, &history->sketch);
}

void trend_encode(const struct trend *trend, struct buffer *out)
{
	struct trend copy = *trend;
	struct trend_history history = trend->history ? *trend->history : (struct trend_history){ 0 };
	struct codec codec = codec_writer(out, FORMAT);
	code(&codec, &copy, &history);
	codec_seal(&codec);
}

int trend_decode(struct trend *trend, const void *bytes, size_t length, struct error *err)
{
	struct trend read = { 0 };
	struct trend_history history = { 0 };
	struct codec codec = codec_reader(bytes, length, FORMAT);
	code(&codec, &read, &history);
	int result = codec_check(&codec, "trend", err);
	if (result < 0)
		return result;
	*trend = read;
	if (read.history)
		trend->history = xmemdup(&history, sizeof(history));
	return 0;
}
