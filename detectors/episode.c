#include "detectors/episode.h"

#include "detectors/codec.h"

#include <math.h>

/* Rates within this factor of each other belong to the same rise. */
#define SAME_RATE 2.5
/* A floor that keeps less than this share of its rate has levelled off. */
#define HEADWAY 0.25
/* More than 2, since a container that doubles waits twice as long each time. */
#define PAUSE_FACTOR 2.5
/* A leak that follows the working day rests for longer than it runs. */
#define LONGEST_REST 4

static int64_t longer(int64_t a_ms, int64_t b_ms)
{
	return a_ms > b_ms ? a_ms : b_ms;
}

static bool is_rising(const struct episode *episode)
{
	return episode->phase == TREND_RISING;
}

static struct climb climb_of(const struct episode *episode)
{
	return (struct climb){ episode->from, fmax(episode->mark, episode->floor),
		               episode->mark_ms - episode->onset_ms };
}

/* How long the floor may stand still before the verdict is withdrawn. */
static int64_t patience_ms(const struct episode *episode, const struct trend_options *options)
{
	int64_t by_pauses = (int64_t)(PAUSE_FACTOR * (double)longer(episode->pause_ms, episode->scale_ms));
	return longer(longer(options->min_duration_ms / 2, climb_of(episode).duration_ms / 3), by_pauses);
}

static void mark_headway(struct episode *episode, double floor, int64_t now_ms)
{
	episode->mark = floor;
	episode->mark_ms = now_ms;
}

static void adopt(struct episode *episode, const struct rise *rise, int level)
{
	episode->level = level;
	episode->onset_ms = rise->onset_ms;
	episode->scale_ms = rise->scale_ms;
	episode->from = rise->from;
	episode->floor = rise->to;
	episode->fit = (struct fit){ .rate_per_hour = rise->rate_per_hour, .last = rise->to };
}

/* Whether a new finding describes the present better than the running episode does. */
static bool supersedes(const struct rise *rise, const struct episode *episode, int64_t now_ms,
                       const struct trend_options *options)
{
	double rate = episode->fit.rate_per_hour;
	if (rise->state != episode->evidence)
		return rise->state > episode->evidence;
	if (rise->rate_per_hour > SAME_RATE * (rate + episode->fit.rate_margin))
		return true;
	if (rise->rate_per_hour < rate / SAME_RATE)
		return now_ms - rise->onset_ms >= patience_ms(episode, options);
	return rise->onset_ms < episode->onset_ms;
}

static bool resumes(const struct rise *rise, const struct episode *episode)
{
	return episode->phase == TREND_LEVELLED && episode->evidence == STATE_LEAKING &&
	       rise->state == STATE_LEAKING &&
	       rise->rate_per_hour >= episode->fit.rate_per_hour / SAME_RATE &&
	       rise->onset_ms - episode->mark_ms <= LONGEST_REST * climb_of(episode).duration_ms;
}

static void take_finding(struct episode *episode, const struct rise *rise, int level, int64_t now_ms,
                         const struct trend_options *options, struct baseline *baseline)
{
	if (is_rising(episode)) {
		if (supersedes(rise, episode, now_ms, options))
			adopt(episode, rise, level);
		else if (rise->state < episode->evidence || rise->to <= episode->mark)
			return;
	} else if (episode->phase == TREND_LEVELLED && rise->to < episode->floor + options->min_growth / 2 &&
	           rise->onset_ms < episode->mark_ms) {
		return; /* a coarser level still shows the rise that has ended */
	} else if (resumes(rise, episode)) {
		/* The plateau was a pause, and the next one has to be longer to be believed. */
		episode->pause_ms = longer(episode->pause_ms, rise->onset_ms - episode->mark_ms);
		if (baseline)
			baseline_forget_plateau(baseline);
	} else {
		*episode = (struct episode){ 0 };
		adopt(episode, rise, level);
	}
	episode->phase = TREND_RISING;
	episode->evidence = rise->state;
	episode->pause_ms = longer(episode->pause_ms, rise->pause_ms);
	mark_headway(episode, fmax(episode->mark, rise->to), now_ms);
}

/* Fits the time since the onset, at the finest level that reaches back that far. */
static void refit(struct episode *episode, const struct floors *floors)
{
	struct floor_view view;
	while (episode->level < FLOOR_LEVELS - 1 &&
	       floors->open_ms - episode->onset_ms > FLOOR_POINTS * floors_window_ms(floors, episode->level))
		episode->level++;
	floors_view(floors, episode->level, &view);
	int first = 0;
	while (first < view.count && view.time_ms[first] < episode->onset_ms)
		first++;
	if (view.count - first < 3)
		return;
	struct fit fit = fit_line(view.time_ms + first, view.value + first, view.count - first);
	if (fit.rate_per_hour <= 0)
		return;
	episode->fit = fit;
	episode->fit_ms = view.time_ms[view.count - 1];
}

/* The lowest of the minima of the last `span_ms`. */
static double recent_floor(const struct floor_view *view, int64_t span_ms)
{
	int last = view->count - 1;
	double low = view->value[last];
	for (int i = last - 1; i >= 0 && view->time_ms[last] - view->time_ms[i] < span_ms; i--)
		low = fmin(low, view->value[i]);
	return low;
}

/* It has to stay down for a while: a process that frees its memory as it exits has not recovered. */
static bool has_fallen(const struct episode *episode, const struct floor_view *finest)
{
	int needed = WINDOWS_PER_MIN_DURATION / 4;
	for (int i = finest->count - 1; i >= 0 && needed > 0; i--, needed--)
		if (finest->value[i] > (episode->from + episode->mark) / 2)
			return false;
	return needed == 0;
}

static void follow(struct episode *episode, const struct floor_view *view, int64_t now_ms,
                   const struct trend_options *options, struct baseline *baseline)
{
	int64_t patience = patience_ms(episode, options);
	episode->floor = recent_floor(view, episode->scale_ms);
	double headway = HEADWAY * episode->fit.rate_per_hour * (double)patience / HOUR_MS;
	if (episode->floor >= episode->mark + headway) {
		mark_headway(episode, episode->floor, now_ms);
	} else if (now_ms - episode->mark_ms > patience) {
		episode->phase = TREND_LEVELLED;
		if (baseline && episode->excuse == TREND_RISING)
			baseline_learn_plateau(baseline, climb_of(episode));
	}
}

static enum trend_reason find_excuse(const struct episode *episode, const struct trend_options *options,
                                     const struct baseline *baseline)
{
	struct climb climb = climb_of(episode);
	if (options->expected_size > 0 && climb.to <= options->expected_size)
		return TREND_EXPECTED;
	if (baseline && baseline_is_warmup(baseline, climb))
		return TREND_KNOWN_WARMUP;
	if (baseline && baseline_has_recovered(baseline, climb))
		return TREND_KNOWN_RISE;
	return TREND_RISING;
}

void episode_update(struct episode *episode, const struct floors *floors, int closed,
                    const struct trend_options *options, struct baseline *baseline)
{
	int64_t now_ms = floors->open_ms;
	for (int level = 0; level < closed; level++) {
		struct floor_view view;
		floors_view(floors, level, &view);
		if (view.count == 0)
			continue;
		if (level == 0 && (is_rising(episode) || episode->phase == TREND_LEVELLED) &&
		    has_fallen(episode, &view)) {
			if (baseline && episode->excuse == TREND_RISING)
				baseline_learn_recovery(baseline, climb_of(episode));
			episode->phase = TREND_RECOVERED;
			episode->mark_ms = now_ms;
		}
		struct rise rise = rise_find(floors, level, &view, options);
		if (rise.state != STATE_OK)
			take_finding(episode, &rise, level, now_ms, options, baseline);
		if (is_rising(episode) && level == episode->level) {
			follow(episode, &view, now_ms, options, baseline);
			refit(episode, floors);
		}
	}
	if (is_rising(episode))
		episode->excuse = find_excuse(episode, options, baseline);
}

void episode_skip(struct episode *episode, int64_t gap_ms)
{
	if (is_rising(episode))
		episode->mark_ms += gap_ms;
}

enum state episode_state(const struct episode *episode)
{
	return is_rising(episode) && episode->excuse == TREND_RISING ? episode->evidence : STATE_OK;
}

void episode_describe(const struct episode *episode, struct trend_verdict *verdict)
{
	if (episode->phase == TREND_LEVELLED || episode->phase == TREND_RECOVERED) {
		verdict->reason = episode->phase;
		verdict->onset_ms = episode->mark_ms;
	}
	if (!is_rising(episode))
		return;
	const struct fit *fit = &episode->fit;
	verdict->reason = episode->excuse;
	verdict->onset_ms = episode->onset_ms;
	verdict->scale_ms = episode->scale_ms;
	verdict->rate_per_hour = fit->rate_per_hour;
	verdict->rate_low_per_hour = fmax(0, fit->rate_per_hour - fit->rate_margin);
	verdict->rate_high_per_hour = fit->rate_per_hour + fit->rate_margin;
	verdict->floor = episode->floor;
	verdict->onset_floor = episode->from;
	verdict->line_now =
		fit->last + fit->rate_per_hour * (double)(verdict->time_ms - episode->fit_ms) / HOUR_MS;
}

void episode_code(struct codec *codec, struct episode *episode)
{
	episode->evidence = codec_small(codec, episode->evidence, STATE_COUNT);
	episode->phase = codec_small(codec, episode->phase, TREND_EVERY_LIFE);
	episode->excuse = codec_small(codec, episode->excuse, TREND_EVERY_LIFE);
	episode->level = codec_small(codec, episode->level, FLOOR_LEVELS);
	codec_time(codec, &episode->onset_ms);
	codec_duration(codec, &episode->scale_ms);
	codec_duration(codec, &episode->pause_ms);
	codec_time(codec, &episode->mark_ms);
	codec_double(codec, &episode->from);
	codec_double(codec, &episode->mark);
	codec_double(codec, &episode->floor);
	codec_double(codec, &episode->fit.rate_per_hour);
	codec_double(codec, &episode->fit.rate_margin);
	codec_double(codec, &episode->fit.last);
	codec_time(codec, &episode->fit_ms);
}
