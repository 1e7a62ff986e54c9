#include "detectors/lives.h"

#include "detectors/codec.h"
#include "detectors/fit.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#define FORMAT CODEC_FORMAT('L', 1)

/* Growing and exiting is what most jobs do, so a life is weighted by how abnormal its end was. Three deaths
 * at a limit make a leak, or two of a supervised service, or four plain restarts. */
#define RESTART_WEIGHT 3
#define LIMIT_WEIGHT 4
#define SUSPECT_WEIGHT 7
#define LEAKING_WEIGHT 12

/* Workers that start together would otherwise fill the list with one generation. */
#define MAX_PER_GENERATION 2
/* Low, because workers that hide a leak are recycled before they have grown much. */
#define LEAST_GAIN_SHARE 0.1

static bool met_a_limit(const struct life *life)
{
	return life->end.oom_killed || life->end.near_limit;
}

/* The life that must make room, or -1. */
static int life_to_evict(const struct lives *lives, const struct life *life)
{
	int peers = 0, least = -1;
	for (int i = 0; i < lives->count; i++) {
		const struct life *other = &lives->recent[i];
		if (llabs(other->start_ms - life->start_ms) >= (life->end_ms - life->start_ms) / 2)
			continue;
		peers++;
		/* The first stays, to mark when the generation began. */
		if (peers > 1 && (least < 0 || !met_a_limit(other)))
			least = i;
	}
	if (peers >= MAX_PER_GENERATION + met_a_limit(life))
		return least;
	return lives->count == LIVES_KEPT ? 0 : -1;
}

bool lives_add(struct lives *lives, const struct life *life)
{
	/* Helpers and probes that run the same program must not push the service's own lives out. */
	if (!met_a_limit(life) && !life->end.restarted)
		return false;
	int index = life_to_evict(lives, life);
	if (index >= 0)
		memmove(lives->recent + index, lives->recent + index + 1,
		        (size_t)(--lives->count - index) * sizeof(*life));
	lives->recent[lives->count++] = *life;
	return true;
}

static int weight(const struct life *life, const struct trend_options *options,
                  const struct baseline *baseline)
{
	struct climb climb = { (float)life->from, (float)life->to,
		               (float)hours_of_ms(life->end_ms - life->start_ms), .role = options->role,
		               .onset_ms = life->start_ms };
	double gain = life->to - life->from;
	if (life->rate_per_hour <= 0 || gain < options->min_growth || life->to <= options->expected_size)
		return 0;
	if (met_a_limit(life))
		return LIMIT_WEIGHT + (life->end.restarted ? RESTART_WEIGHT : 0);
	/* A life cut short while it starts up grows to its end too. */
	if (life->end_ms - life->start_ms < options->min_duration_ms / 4 ||
	    gain < LEAST_GAIN_SHARE * life->from)
		return 0;
	return baseline_find(baseline, climb) ? 0 : RESTART_WEIGHT;
}

/* Once three more such lives could have ended and none has, the service is taken to be fixed. */
static bool has_lapsed(const struct life *last, const struct trend_options *options, int64_t now_ms)
{
	return now_ms - last->end_ms > 3 * (last->end_ms - last->start_ms) + options->min_duration_ms;
}

static void describe(struct trend_verdict *verdict, const struct life *const *grown, int count)
{
	const struct life *last = grown[0];
	double rates[LIVES_KEPT];
	verdict->reason = TREND_EVERY_LIFE;
	verdict->lives = count;
	verdict->rate_low_per_hour = INFINITY;
	verdict->is_contained = true;
	for (int i = 0; i < count; i++) {
		rates[i] = grown[i]->rate_per_hour;
		verdict->rate_low_per_hour = fmin(verdict->rate_low_per_hour, rates[i]);
		verdict->rate_high_per_hour = fmax(verdict->rate_high_per_hour, rates[i]);
		verdict->is_contained &= !met_a_limit(grown[i]);
		verdict->kills += grown[i]->end.oom_killed;
	}
	verdict->rate_per_hour = median(rates, count);
	verdict->onset_ms = grown[count - 1]->start_ms;
	verdict->scale_ms = last->end_ms - last->start_ms;
	verdict->onset_floor = last->from;
	verdict->floor = verdict->latest = verdict->peak = verdict->line_now = last->to;
}

struct trend_verdict lives_verdict(const struct lives *lives, const struct trend_options *options,
                                   const struct baseline *baseline, int64_t now_ms)
{
	const struct trend_verdict ok = { STATE_OK, TREND_STEADY, .time_ms = now_ms, .onset_ms = now_ms };
	const struct life *grown[LIVES_KEPT]; /* newest first */
	int count = 0, total = 0;
	int64_t next_start_ms = now_ms;
	for (int i = lives->count - 1; i >= 0 && !has_lapsed(&lives->recent[i], options, next_start_ms);
	     i--) {
		int own = weight(&lives->recent[i], options, baseline);
		if (own > 0) {
			grown[count++] = &lives->recent[i];
			next_start_ms = lives->recent[i].start_ms;
		}
		total += own;
	}
	if (total < SUSPECT_WEIGHT)
		return ok;
	struct trend_verdict verdict = ok;
	describe(&verdict, grown, count);
	/* Siblings that start and stop together are one event, not a pattern. Without a limit, two such
	 * events are two deploys, and only a third is recycling. */
	double generations =
		1 + (double)(grown[0]->start_ms - grown[count - 1]->start_ms) / (double)verdict.scale_ms;
	if (verdict.is_contained && generations < 1.5)
		return ok;
	bool is_repeated = generations >= (verdict.is_contained ? 2.5 : 1.5);
	verdict.state = total >= LEAKING_WEIGHT && is_repeated ? STATE_LEAKING : STATE_SUSPECT;
	return verdict;
}

static void code(struct codec *codec, struct lives *lives)
{
	lives->count = codec_small(codec, lives->count, LIVES_KEPT + 1);
	for (struct life *life = lives->recent; life < lives->recent + lives->count; life++) {
		codec_time(codec, &life->start_ms);
		codec_time(codec, &life->end_ms);
		codec_double(codec, &life->from);
		codec_double(codec, &life->to);
		codec_double(codec, &life->rate_per_hour);
		life->end.oom_killed = codec_small(codec, life->end.oom_killed, 2);
		life->end.near_limit = codec_small(codec, life->end.near_limit, 2);
		life->end.restarted = codec_small(codec, life->end.restarted, 2);
	}
}

void lives_encode(const struct lives *lives, struct buffer *out)
{
	struct lives copy = *lives;
	struct codec codec = codec_writer(out, FORMAT);
	code(&codec, &copy);
	codec_seal(&codec);
}

int lives_decode(struct lives *lives, const void *bytes, size_t length, struct error *err)
{
	struct lives read = { 0 };
	struct codec codec = codec_reader(bytes, length, FORMAT);
	code(&codec, &read);
	int result = codec_check(&codec, "record of lives", err);
	if (result == 0)
		*lives = read;
	return result;
}
