#include "detectors/baseline.h"

#include "detectors/codec.h"
#include "detectors/past.h"
#include "lib/base/clock.h"

#include <math.h>
#include <string.h>

#define FORMAT CODEC_FORMAT('B', 3)
#define FORMAT_V2 CODEC_FORMAT('B', 2)

/* No two runs are alike. Load decides how fast a cache fills, so time gets more room than size. */
#define SIZE_MARGIN 0.25
#define TIME_MARGIN 3
#define DRIFT_MARGIN 0.05
/* Against the mean pace of the precedent. A curve that flattens begins above its mean, the more so the
 * earlier. */
#define SLOWEST_PACE 0.4
#define FASTEST_PACE 2

static double gain_of(struct climb climb)
{
	return climb.to - climb.from;
}

/* Comparisons with an unknown age or floor are false, and so rule out nothing. */
static bool is_on_the_way(struct climb climb, struct climb known)
{
	double gain = gain_of(known), margin = SIZE_MARGIN * fmax(gain, fabsf(known.from));
	bool is_of_another_age = climb.age_hours > 2 * known.age_hours + known.hours ||
	                         climb.age_hours < known.age_hours / 2 - known.hours;
	/* A rise that starts at the plateau is not on its way there. */
	return !is_of_another_age && climb.from >= known.from - margin && climb.from < known.to - gain / 4 &&
	       climb.to <= known.to + SIZE_MARGIN * gain + DRIFT_MARGIN * known.to;
}

/* Work that comes and goes does so at any age, and on whatever the process holds by then. */
static bool comes_again(struct climb climb, struct climb known)
{
	double gain = gain_of(known), margin = SIZE_MARGIN * gain;
	return gain_of(climb) <= FALL_MARGIN * gain &&
	       (known.from == 0 ||
	        (climb.from >= known.from / 2 - margin && climb.from <= 2 * known.from + margin));
}

static bool resembles(struct climb climb, const struct precedent *precedent)
{
	struct climb known = precedent->climb;
	double pace = gain_of(climb) / climb.hours / (gain_of(known) / known.hours);
	if (climb.role && known.role && climb.role != known.role)
		return false;
	return (pace >= SLOWEST_PACE || climb.has_matched) &&
	       pace <= FASTEST_PACE * fmax(1, sqrt((double)known.hours / climb.hours)) &&
	       climb.hours <= TIME_MARGIN * known.hours &&
	       (precedent->was_given_back ? comes_again(climb, known) : is_on_the_way(climb, known));
}

bool precedent_is_of_build(const struct precedent *precedent, uint32_t build)
{
	return !build || !precedent->climb.build || precedent->climb.build == build;
}

const struct precedent *baseline_find(const struct baseline *baseline, struct climb climb)
{
	const struct precedent *found = NULL;
	for (int i = 0; baseline && i < baseline->count; i++)
		if (baseline->items[i].learned_ms <= climb.onset_ms &&
		    resembles(climb, &baseline->items[i]) &&
		    (!found || precedent_is_of_build(&baseline->items[i], climb.build)))
			found = &baseline->items[i];
	return found;
}

static void drop(struct baseline *baseline, int index)
{
	baseline->count--;
	memmove(&baseline->items[index], &baseline->items[index + 1],
	        (size_t)(baseline->count - index) * sizeof *baseline->items);
	baseline->changed = true;
}

/* The many small rises that were only suspects must not push out a warm-up. */
static int least_useful(const struct baseline *baseline)
{
	for (int i = baseline->count; i-- > 0;)
		if (!baseline->items[i].was_flagged)
			return i;
	return baseline->count - 1;
}

void baseline_learn(struct baseline *baseline, struct precedent precedent)
{
	if (!(precedent.climb.hours > 0 && gain_of(precedent.climb) > 0))
		return;
	precedent.climb.onset_ms = precedent.learned_ms;
	const struct precedent *known = baseline_find(baseline, precedent.climb);
	/* A precedent that is met again does not grow, or a slow leak would raise it step by step. */
	if (known && known->was_given_back >= precedent.was_given_back) {
		uint32_t build = precedent.climb.build;
		precedent = *known;
		precedent.climb.build = build;
		drop(baseline, (int)(known - baseline->items));
	} else if (baseline->count == MAX_PRECEDENTS) {
		drop(baseline, least_useful(baseline));
	}
	memmove(baseline->items + 1, baseline->items, baseline->count++ * sizeof precedent);
	baseline->items[0] = precedent;
	baseline->changed = true;
}

void baseline_forget_plateau(struct baseline *baseline, float from)
{
	for (int i = baseline->count; i-- > 0;)
		if (!baseline->items[i].was_given_back &&
		    (isnan(from) || baseline->items[i].climb.from == from))
			drop(baseline, i);
}

static void code(struct codec *codec, struct baseline *baseline)
{
	baseline->count = (uint8_t)codec_small(codec, baseline->count, MAX_PRECEDENTS + 1);
	for (struct precedent *one = baseline->items; one < baseline->items + baseline->count; one++) {
		int64_t build = one->climb.build;
		codec_floats(codec, &one->climb.from, 1);
		codec_floats(codec, &one->climb.to, 1);
		codec_floats(codec, &one->climb.hours, 1);
		codec_floats(codec, &one->climb.age_hours, 1);
		codec_size(codec, &build);
		one->climb.build = (uint32_t)build;
		one->climb.role = (uint8_t)codec_small(codec, one->climb.role, UINT8_MAX + 1);
		one->was_given_back = codec_small(codec, one->was_given_back, 2);
		one->was_flagged = codec_small(codec, one->was_flagged, 2);
	}
}

void baseline_encode(const struct baseline *baseline, struct buffer *out)
{
	struct baseline copy = *baseline;
	struct codec codec = codec_writer(out, FORMAT);
	code(&codec, &copy);
	codec_seal(&codec);
}

/* Version 2 had one warm-up, and the largest fall from a height that was held for 2^i ms. */
static void migrate_v2(struct codec *codec, struct baseline *baseline)
{
	enum { OCTAVES = 32 };
	/* A wave or a ramp rises for this many times as long as it stays near its top. */
	const double rise_per_held = 2.5;
	double from = 0, to = 0;
	int64_t duration_ms = 0;
	float falls[OCTAVES + 1] = { 0 };
	codec_double(codec, &from);
	codec_double(codec, &to);
	codec_duration(codec, &duration_ms);
	codec_floats(codec, falls, OCTAVES);
	for (int i = 0; i < OCTAVES; i++)
		if (falls[i] > FALL_MARGIN * falls[i + 1]) {
			float hours = (float)(rise_per_held * hours_of_ms(INT64_C(1) << i));
			baseline_learn(baseline, (struct precedent){ { 0, falls[i], hours, NAN }, true });
		}
	struct climb warmup = { (float)from, (float)to, (float)hours_of_ms(duration_ms), NAN };
	baseline_learn(baseline, (struct precedent){ warmup, .was_flagged = true });
}

int baseline_decode(struct baseline *baseline, const void *bytes, size_t length, struct error *err)
{
	struct baseline read = { 0 };
	struct codec codec = codec_reader(bytes, length, FORMAT_V2);
	if (codec.problem) {
		codec = codec_reader(bytes, length, FORMAT);
		code(&codec, &read);
	} else {
		migrate_v2(&codec, &read);
	}
	int result = codec_check(&codec, "baseline", err);
	if (result == 0)
		*baseline = read;
	return result;
}
