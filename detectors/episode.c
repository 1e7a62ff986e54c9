#include "detectors/episode.h"

#include "detectors/codec.h"

#include <math.h>
#include <sys/param.h>

/* Rates within this factor of each other belong to the same rise. */
#define SAME_RATE 2.5
/* A floor that keeps less than this share of its rate has levelled off. */
#define MIN_RATE_SHARE (1 / 3.0)
/* More than 2, since a container that doubles waits twice as long each time. */
#define PAUSE_FACTOR 2.5
/* A leak that follows the working day rests for longer than it runs. */
#define LONGEST_REST 4
/* In min_durations. At the default, four days (a long weekend) and ten days (half of the history). */
#define MAX_PAUSE_BY_AGE 288
#define MAX_TOLERATED_PAUSE 720
/* A series that is neither new nor suspect is searched at every third of its finest windows. */
#define CALM_STRIDE 3

struct context {
	const struct floors *floors;
	const struct trend_options *options;
	struct baseline *baseline;
	int64_t now_ms, born_ms;
};

static bool is_rising(const struct episode *episode)
{
	return episode->phase == TREND_RISING;
}

static bool is_confirming(const struct episode *episode)
{
	return episode->confirming_since_ms != 0;
}

static int64_t duration_ms(const struct episode *episode)
{
	return MAX(1, episode->until_ms - episode->onset_ms);
}

/* Per hour. The median slope alone would follow a curve down as it flattens. */
static double growth_rate(const struct episode *episode)
{
	return fmax(episode->fit.rate_per_hour,
	            (episode->floor - episode->from) / hours_of_ms(duration_ms(episode)));
}

/* How long the floor may stand still before the verdict is withdrawn. */
static int64_t tolerated_pause_ms(const struct episode *episode, const struct context *context)
{
	int64_t unit_ms = context->options->min_duration_ms;
	int64_t by_age = MIN(duration_ms(episode) / 3, MAX_PAUSE_BY_AGE * unit_ms);
	int64_t by_pauses = (int64_t)(PAUSE_FACTOR * (double)MAX(episode->pause_ms, episode->scale_ms));
	int64_t wanted_ms = MAX(by_age, by_pauses);
	return MIN(MAX(unit_ms * 3 / 5, wanted_ms), MAX_TOLERATED_PAUSE * unit_ms);
}

static struct climb climb_of(double from, double to, int64_t onset_ms, int64_t until_ms,
                             const struct context *context)
{
	return (struct climb){
		.from = (float)from,
		.to = (float)to,
		.hours = (float)hours_of_ms(MAX(1, until_ms - onset_ms)),
		.age_hours = (float)hours_of_ms(onset_ms - context->born_ms),
		.build = context->options->build,
		.role = context->options->role,
		.onset_ms = onset_ms,
	};
}

static enum state state_with(enum trend_reason excuse, enum state evidence)
{
	return excuse == TREND_RISING ? evidence : excuse == TREND_OTHER_BUILD ? STATE_SUSPECT : STATE_OK;
}

static enum trend_reason find_excuse(struct climb climb, const struct context *context)
{
	if (context->options->expected_size > 0 && climb.to <= context->options->expected_size)
		return TREND_EXPECTED;
	const struct precedent *known = baseline_find(context->baseline, climb);
	if (!known)
		return TREND_RISING;
	if (!precedent_is_of_build(known, climb.build))
		return TREND_OTHER_BUILD;
	return known->was_given_back ? TREND_KNOWN_RISE : TREND_KNOWN_WARMUP;
}

/* Once a rise has outgrown its baseline or expected size, a dip does not excuse it again. */
static void renew_excuse(struct episode *episode, const struct context *context)
{
	bool is_excused = episode->excuse > TREND_TOO_SHORT && episode->excuse != TREND_RISING;
	struct climb climb = climb_of(episode->from, is_excused ? episode->floor : episode->top,
	                              episode->onset_ms, episode->until_ms, context);
	climb.has_matched = is_excused;
	episode->excuse = find_excuse(climb, context);
}

static void add_to_baseline(const struct episode *episode, double to, bool was_given_back,
                            const struct context *context)
{
	struct climb climb = climb_of(episode->from, to, episode->onset_ms, episode->until_ms, context);
	climb.has_matched = episode->excuse != TREND_RISING;
	if (context->baseline && episode->excuse != TREND_EXPECTED)
		baseline_learn(context->baseline,
		               (struct precedent){ climb, was_given_back, episode->evidence == STATE_LEAKING,
		                                   context->now_ms });
}

/* Fits the lowest point of each stretch of `scale_ms` since the onset. Returns whether that gave a rise. */
static bool refit(struct episode *episode, const struct floor_view *view, int64_t scale_ms)
{
	int64_t time_ms[FLOOR_POINTS];
	double value[FLOOR_POINTS];
	int first = FLOOR_POINTS;
	for (int i = view->count - 1; i >= 0 && view->time_ms[i] >= episode->onset_ms;) {
		int low = i;
		for (int64_t end_ms = view->time_ms[i--]; i >= 0 && end_ms - view->time_ms[i] < scale_ms; i--)
			low = view->value[i] < view->value[low] ? i : low;
		time_ms[--first] = view->time_ms[low];
		value[first] = view->value[low];
	}
	if (FLOOR_POINTS - first < 4)
		return false;
	struct fit fit = fit_line(time_ms + first, value + first, FLOOR_POINTS - first);
	if (fit.rate_per_hour <= 0)
		return false;
	episode->fit = fit;
	episode->fit_ms = time_ms[FLOOR_POINTS - 1];
	return true;
}

static void adopt(struct episode *episode, const struct rise *rise, const struct floor_view *view,
                  int64_t now_ms)
{
	episode->evidence = rise->state;
	if (!rise->needs_confirmation)
		episode->confirming_since_ms = 0;
	else if (!is_confirming(episode))
		episode->confirming_since_ms = now_ms;
	episode->level = view->level;
	episode->onset_ms = rise->onset_ms;
	episode->scale_ms = rise->scale_ms;
	episode->from = rise->from;
	episode->floor = episode->top = rise->to;
	episode->fit = (struct fit){ rise->rate_per_hour, rise->rate_margin, rise->to };
	episode->fit_ms = now_ms - rise->scale_ms;
	/* With too few troughs to fit, the rate is known no better than to within itself. */
	if (rise->rate_margin == 0 && !refit(episode, view, rise->scale_ms))
		episode->fit.rate_margin = rise->rate_per_hour;
}

/* Whether a new finding describes the present better than the running episode does. */
static bool supersedes(const struct rise *rise, const struct episode *episode, const struct context *context)
{
	struct climb climb = climb_of(rise->from, rise->to, rise->onset_ms, context->now_ms, context);
	enum state state = state_with(find_excuse(climb, context), rise->state);
	if (state != episode_state(episode))
		return state > episode_state(episode);
	if (rise->state != episode->evidence)
		return rise->state > episode->evidence;
	if (rise->needs_confirmation != is_confirming(episode))
		return rise->needs_confirmation;
	double rate = episode->fit.rate_per_hour;
	if (rise->rate_per_hour > SAME_RATE * rate)
		return rise->to - rise->from >= (episode->top - episode->from) / 2;
	if (rise->pause_ms > tolerated_pause_ms(episode, context))
		return false;
	if (rise->rate_per_hour < rate / SAME_RATE)
		return rise->onset_ms > episode->onset_ms &&
		       context->now_ms - rise->onset_ms >= tolerated_pause_ms(episode, context);
	return rise->onset_ms + 2 * rise->scale_ms < episode->onset_ms;
}

static bool corroborates(const struct rise *rise, const struct episode *episode,
                         const struct context *context)
{
	return rise->state == episode->evidence && rise->pause_ms <= tolerated_pause_ms(episode, context) &&
	       rise->onset_ms + 2 * rise->scale_ms >= episode->onset_ms;
}

/* A coarser level goes on showing a rise for a while after it has levelled off. But the crest of a wave
 * levels off too, so a rise that proves more, or that lies mostly after the plateau began, is another one. */
static bool is_ended_rise(const struct rise *rise, const struct episode *episode,
                          const struct context *context)
{
	return episode->phase == TREND_LEVELLED && rise->state <= episode->evidence &&
	       episode->until_ms - rise->onset_ms > context->now_ms - episode->until_ms &&
	       rise->to < episode->top + context->options->min_growth &&
	       rise->rate_per_hour >= growth_rate(episode) / 2;
}

/* A leak that has been proven once need not be proven again. */
static bool resumes(const struct rise *rise, const struct episode *episode)
{
	return episode->phase == TREND_LEVELLED && episode->evidence == STATE_LEAKING &&
	       rise->rate_per_hour >= episode->fit.rate_per_hour / SAME_RATE &&
	       rise->onset_ms - episode->until_ms <= LONGEST_REST * duration_ms(episode);
}

static void take_finding(struct episode *episode, struct rise *rise, const struct floor_view *view,
                         const struct context *context)
{
	if (rise->needs_confirmation)
		rise->state = STATE_SUSPECT;
	if (is_rising(episode)) {
		bool is_superseded = supersedes(rise, episode, context);
		/* A warm-up can end in a slow rise as well as in a plateau. */
		if (is_superseded && rise->rate_per_hour < growth_rate(episode) / SAME_RATE)
			add_to_baseline(episode, episode->top, false, context);
		if (is_superseded)
			adopt(episode, rise, view, context->now_ms);
		else if (!corroborates(rise, episode, context))
			return;
	} else if (is_ended_rise(rise, episode, context)) {
		return;
	} else if (resumes(rise, episode)) {
		/* The plateau was a pause: the baseline forgets it, and the next one has to be longer. */
		episode->pause_ms =
			MAX(tolerated_pause_ms(episode, context), rise->onset_ms - episode->until_ms);
		episode->floor = episode->top = rise->to;
		if (context->baseline)
			baseline_forget_plateau(context->baseline, (float)episode->from);
	} else {
		*episode = (struct episode){ 0 };
		adopt(episode, rise, view, context->now_ms);
	}
	episode->phase = TREND_RISING;
	episode->pause_ms = MAX(episode->pause_ms, rise->pause_ms);
	episode->found_ms = episode->until_ms = context->now_ms;
	episode->is_steady = rise->is_steady;
	renew_excuse(episode, context);
}

/* The lowest of the last `count` minima. */
static double lowest(const struct floor_view *view, int64_t count)
{
	double low = INFINITY;
	for (int i = view->count - 1; i >= 0 && i >= view->count - count; i--)
		low = view->value[i] < low ? view->value[i] : low;
	return low;
}

/* Spans are counted in points, so that time in which nothing was seen cannot pass for a plateau. */
static int64_t points_in(const struct floor_view *view, int64_t span_ms)
{
	double steps_ms[FLOOR_POINTS];
	for (int i = 1; i < view->count; i++)
		steps_ms[i - 1] = (double)(view->time_ms[i] - view->time_ms[i - 1]);
	return (int64_t)fmax(1, ceil((double)span_ms / median(steps_ms, view->count - 1)));
}

static bool has_stalled(const struct episode *episode, const struct floor_view *view,
                        const struct context *context)
{
	int64_t tolerated_ms = tolerated_pause_ms(episode, context);
	int64_t waited = points_in(view, episode->scale_ms) + points_in(view, tolerated_ms);
	if (waited > view->count || context->now_ms - episode->found_ms < tolerated_ms / 2)
		return false;
	int64_t active_ms = tolerated_ms - MIN(episode->pause_ms, tolerated_ms / 2);
	return episode->floor - lowest(view, waited) <
	       MIN_RATE_SHARE * growth_rate(episode) * hours_of_ms(active_ms);
}

/* A search tries many spans, so a few steps will fit one of them. Only a leak also fits what comes next. The
 * first windows do not count, as they finish the step that set the finding off. */
static bool rose_as_predicted(const struct episode *episode, const struct floor_view *finest, int64_t now_ms)
{
	const int ignored_windows = 2, least_windows = 3;
	const double least_gain = 0.15; /* of the rise so far */
	int64_t waited_ms = now_ms - episode->confirming_since_ms - ignored_windows * finest->window_ms;
	if (waited_ms < least_windows * finest->window_ms || finest->count < 2)
		return false;
	int64_t swing = points_in(finest, episode->scale_ms);
	double before = lowest(finest, swing + points_in(finest, waited_ms));
	double so_far = before - episode->from, since = lowest(finest, swing) - before;
	/* A jump larger than the whole rise is another event, and confirms nothing. */
	return since <= so_far && since >= fmax(least_gain * so_far, MIN_RATE_SHARE * growth_rate(episode) *
	                                                                     hours_of_ms(waited_ms));
}

static void follow(struct episode *episode, const struct floor_view *view, const struct context *context)
{
	episode->floor = lowest(view, points_in(view, episode->scale_ms));
	episode->top = fmax(episode->top, episode->floor);
	if (!has_stalled(episode, view, context)) {
		episode->until_ms = context->now_ms;
		return;
	}
	int64_t flat_ms = (int64_t)((1 - MIN_RATE_SHARE) * (double)tolerated_pause_ms(episode, context));
	episode->phase = TREND_LEVELLED;
	episode->until_ms = MAX(episode->onset_ms, context->now_ms - flat_ms);
	add_to_baseline(episode, episode->floor, false, context);
}

/* It has to stay down for a while: a process that frees its memory as it exits has not recovered. */
static bool has_fallen(const struct episode *episode, const struct floor_view *finest)
{
	double gain = fmin(episode->top - episode->from,
	                   episode->fit.rate_per_hour * hours_of_ms(duration_ms(episode)));
	int needed = WINDOWS_PER_MIN_DURATION / 4;
	for (int i = finest->count - 1; i >= 0 && needed > 0; i--, needed--)
		if (finest->value[i] > episode->from + gain / 2)
			return false;
	return needed == 0;
}

static int level_reaching(const struct floors *floors, int level, int64_t span_ms)
{
	while (level < FLOOR_LEVELS - 1 && span_ms > FLOOR_POINTS * floors_window_ms(floors, level))
		level++;
	return level;
}

static void review(struct episode *episode, int closed, const struct context *context)
{
	const struct floors *floors = context->floors;
	struct floor_view view;
	floors_view(floors, 0, &view);
	if (has_fallen(episode, &view)) {
		add_to_baseline(episode, episode->top, true, context);
		episode->phase = TREND_RECOVERED;
		episode->until_ms = context->now_ms;
	}
	if (!is_rising(episode))
		return;
	if (is_confirming(episode) && rose_as_predicted(episode, &view, context->now_ms)) {
		episode->evidence = STATE_LEAKING;
		episode->confirming_since_ms = 0;
	}
	episode->level = level_reaching(floors, episode->level, context->now_ms - episode->onset_ms);
	/* A finer level than the fit's shows a plateau sooner. */
	int level =
		level_reaching(floors, 0, 5 * (tolerated_pause_ms(episode, context) + episode->scale_ms) / 4);
	if (level < closed) {
		floors_view(floors, level, &view);
		if (view.count > 1)
			follow(episode, &view, context);
	}
	if (!is_rising(episode))
		return;
	if (episode->level < closed) {
		floors_view(floors, episode->level, &view);
		refit(episode, &view, episode->scale_ms);
	}
	renew_excuse(episode, context);
}

static bool is_due(const struct episode *episode, const struct floors *floors)
{
	int64_t windows = (floors->open_ms - floors->origin_ms) / floors->window_ms;
	return windows <= FLOOR_POINTS || windows % CALM_STRIDE == 0 ||
	       (episode_state(episode) == STATE_SUSPECT && episode->level == 0);
}

void episode_update(struct episode *episode, const struct floors *floors, int closed,
                    const struct trend_options *options, struct baseline *baseline, int64_t born_ms)
{
	const struct context context = { floors, options, baseline, floors->open_ms, born_ms };
	bool was_rising = is_rising(episode), due = is_due(episode, floors);
	if (was_rising || (episode->phase == TREND_LEVELLED && due))
		review(episode, closed, &context);
	/* The end of a fast rise may uncover a slow one, which should take over without a gap. */
	int levels = was_rising && !is_rising(episode) ? FLOOR_LEVELS : closed;
	for (int level = due ? 0 : 1; level < levels; level++) {
		struct floor_view view;
		floors_view(floors, level, &view);
		bool is_leaking = is_rising(episode) && episode->evidence == STATE_LEAKING;
		struct rise rise = rise_find(floors, &view, options, is_leaking);
		if (rise.state != STATE_OK)
			take_finding(episode, &rise, &view, &context);
		else if (rise.usual)
			episode->usual_until_ms =
				context.now_ms + MAX(view.window_ms, CALM_STRIDE * floors->window_ms);
	}
}

enum state episode_state(const struct episode *episode)
{
	return is_rising(episode) ? state_with(episode->excuse, episode->evidence) : STATE_OK;
}

void episode_describe(const struct episode *episode, struct trend_verdict *verdict)
{
	if (episode->phase == TREND_LEVELLED || episode->phase == TREND_RECOVERED) {
		verdict->reason = episode->phase;
		verdict->onset_ms = episode->until_ms;
	}
	if (episode->usual_until_ms != 0 && verdict->time_ms < episode->usual_until_ms)
		verdict->reason = TREND_KNOWN_RISE;
	if (!is_rising(episode))
		return;
	const struct fit *fit = &episode->fit;
	verdict->reason = episode->excuse;
	/* A curve that has begun to bend is no longer found. */
	bool is_still_found = verdict->time_ms - episode->found_ms <= (CALM_STRIDE + 1) * episode->scale_ms;
	verdict->is_steady = episode->excuse == TREND_RISING && !is_confirming(episode) &&
	                     (episode->evidence == STATE_LEAKING || (episode->is_steady && is_still_found));
	verdict->onset_ms = episode->onset_ms;
	verdict->scale_ms = episode->scale_ms;
	verdict->rate_per_hour = fit->rate_per_hour;
	verdict->rate_low_per_hour = fmax(0, fit->rate_per_hour - fit->rate_margin);
	verdict->rate_high_per_hour = fit->rate_per_hour + fit->rate_margin;
	verdict->floor = episode->floor;
	verdict->onset_floor = episode->from;
	verdict->line_now = fit->last + fit->rate_per_hour * hours_of_ms(verdict->time_ms - episode->fit_ms);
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
	codec_time(codec, &episode->until_ms);
	codec_time(codec, &episode->found_ms);
	codec_time(codec, &episode->confirming_since_ms);
	codec_time(codec, &episode->usual_until_ms);
	codec_double(codec, &episode->from);
	codec_double(codec, &episode->top);
	codec_double(codec, &episode->floor);
	codec_double(codec, &episode->fit.rate_per_hour);
	codec_double(codec, &episode->fit.rate_margin);
	codec_double(codec, &episode->fit.last);
	codec_time(codec, &episode->fit_ms);
}
