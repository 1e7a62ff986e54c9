#include "detectors/evidence.h"

#include "detectors/past.h"

#include <math.h>
#include <sys/param.h>

/* More specific subjects explain a rise if they account for this share of its rate. */
#define EXPLAINED 0.5
/* Pages hold slack and garbage beside what a diagnosis counts, and workers get unequal shares of the load. */
#define DIAGNOSED_RATE_FACTOR 4
#define KNOWN_RATE_FACTOR 2
/* In min_durations: three hours, at the default. */
#define TRUSTED_HOLDER 9
/* What warming up may add to a floor, if it begins within so many min_durations of the start. */
#define WARM_UP_SHARE 0.3
#define START_UP 0.25
/* What load may add: in all, and in one min_duration. */
#define LOAD_SHARE 1
#define LOAD_PACE 0.1
/* In min_durations. Load rises for up to a day and a half, and repeats within eight days, at the default. */
#define LONGEST_LOAD_RISE 108
#define LONGEST_LOAD_CYCLE 576

/* A time before the history, as after a restart of the agent, gets its first point. */
static double least_within(const struct past *past, int64_t from_ms, int64_t width_ms)
{
	double least = past->points[0].value;
	for (size_t i = 1; i < past->count && past->points[i].time_ms < from_ms + width_ms; i++)
		least = fmin(past->points[i].time_ms <= from_ms ? INFINITY : least, past->points[i].value);
	return least;
}

/* Whether the JVM allocates so much that the whole rise of its heap may be garbage. */
static bool garbage_explains(const struct floors *allocation, const struct trend_verdict *verdict)
{
	struct past past;
	past.count = allocation ? floors_points(allocation, past.points) : 0;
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
	return verdict->floor - verdict->onset_floor <= heap_garbage_rise(at_onset, lately);
}

static int64_t lasted_ms(const struct trend_verdict *verdict)
{
	return verdict->time_ms - verdict->onset_ms;
}

static bool is_within(double value, double known, double factor)
{
	return value >= known / factor && value <= known * factor;
}

/* A holder alone proves little, as a cache that fills has one too. So the rise must go on, and not slow. */
static bool keeps_gaining(const struct trend_verdict *verdict, const struct evidence *evidence)
{
	return verdict->is_steady && lasted_ms(verdict) >= evidence->min_duration_ms &&
	       verdict->time_ms - evidence->diagnosed.since_ms >= evidence->min_duration_ms / 2;
}

static enum proof find_proof(const struct trend_verdict *verdict, const struct evidence *evidence)
{
	const struct diagnosed *diagnosed = &evidence->diagnosed;
	if (!evidence->min_duration_ms)
		return PROOF_NONE;
	/* The rate of a presumed rise holds garbage too. */
	bool explains_it = evidence->heap_is_presumed ||
	                   is_within(diagnosed->rate_per_hour, verdict->rate_per_hour, DIAGNOSED_RATE_FACTOR);
	if (diagnosed->is_of_sibling)
		explains_it =
			is_within(diagnosed->rate_per_hour, verdict->rate_per_hour, KNOWN_RATE_FACTOR) &&
			keeps_gaining(verdict, evidence);
	if (diagnosed->found == FOUND_LOST && explains_it)
		return PROOF_LOST;
	if (diagnosed->found == FOUND_HOLDER && explains_it && keeps_gaining(verdict, evidence))
		return PROOF_HOLDER;
	if (verdict->is_steady && lasted_ms(verdict) >= evidence->min_duration_ms / 2 &&
	    (evidence->has_known_signature ||
	     is_within(verdict->rate_per_hour, evidence->known_per_hour, KNOWN_RATE_FACTOR)))
		return evidence->has_known_signature ? PROOF_HOLDER : PROOF_KNOWN_LEAK;
	if (evidence->siblings_are_flat && verdict->is_steady &&
	    (verdict->state == STATE_LEAKING || lasted_ms(verdict) >= 2 * evidence->min_duration_ms))
		return PROOF_SIBLINGS;
	return PROOF_NONE;
}

/* A holder may be a cache that is about to be full, or a job that is about to end, which grows less likely as
 * it goes on. */
static double trust_in(const struct trend_verdict *verdict, const struct evidence *evidence)
{
	if (verdict->proof == PROOF_HOLDER)
		return fmin(1, pow((double)lasted_ms(verdict) /
		                           (double)(TRUSTED_HOLDER * evidence->min_duration_ms),
		                   2));
	return verdict->proof == PROOF_LOST;
}

/* Until a process is a week old, a modest rise looks like any start or any morning. Waiting for
 * more evidence costs nothing while no limit is near. */
static bool load_explains(const struct trend *trend, const struct trend_verdict *verdict,
                          const struct evidence *evidence)
{
	if (!evidence->can_be_diagnosed || evidence->is_near_limit || verdict->is_fragmentation)
		return false;
	double unit_ms = (double)evidence->min_duration_ms, span = (double)lasted_ms(verdict) / unit_ms;
	bool began_at_start = (double)(verdict->onset_ms - trend_born_ms(trend)) < START_UP * unit_ms;
	double share = fmax(began_at_start ? WARM_UP_SHARE : 0, fmin(LOAD_SHARE, LOAD_PACE * span));
	/* The line leaves out a batch job that rides on the rise. */
	double gain = fmin(verdict->floor - verdict->onset_floor,
	                   verdict->rate_per_hour * hours_of_ms(lasted_ms(verdict)));
	return span < LONGEST_LOAD_RISE &&
	       (double)(verdict->time_ms - trend_born_ms(trend)) < LONGEST_LOAD_CYCLE * unit_ms &&
	       gain < share * verdict->onset_floor;
}

/* Garbage overrules any proof. The later doubts yield to a holder or lost blocks, and load yields to any
 * proof. */
static enum doubt find_doubt(const struct trend *trend, const struct trend_verdict *verdict,
                             const struct evidence *evidence)
{
	if (evidence->diagnosed.found == FOUND_GARBAGE)
		return DOUBT_GARBAGE;
	if (evidence->is_java_heap && verdict->latest < (verdict->onset_floor + verdict->line_now) / 2 &&
	    !evidence->was_confirmed)
		return DOUBT_COLLECTED;
	if (evidence->was_confirmed || verdict->proof >= PROOF_HOLDER)
		return DOUBT_NONE;
	if (evidence->heap_is_presumed)
		return DOUBT_PRESUMED;
	if (garbage_explains(evidence->allocation, verdict))
		return DOUBT_ALLOCATION;
	if (evidence->may_be_lazy_free)
		return DOUBT_LAZY_FREE;
	if (evidence->lag_bytes > 0 && verdict->floor - verdict->onset_floor < evidence->lag_bytes)
		return DOUBT_LAG;
	if (evidence->awaits_lazy_free || evidence->awaits_traces)
		return DOUBT_UNINSPECTED;
	return !verdict->proof && verdict->state == STATE_LEAKING && load_explains(trend, verdict, evidence)
	               ? DOUBT_LOAD
	               : DOUBT_NONE;
}

struct trend_verdict verdict_decide(const struct trend *trend, const struct evidence *evidence)
{
	struct trend_verdict verdict = trend_verdict(trend);
	/* A baseline cannot withdraw a confirmed leak. */
	if (evidence->was_confirmed && verdict.rate_per_hour > 0 && verdict.reason != TREND_EXPECTED)
		verdict.reason = TREND_RISING;
	else if (verdict.state < STATE_SUSPECT)
		return verdict;
	verdict.is_explained = evidence->explained_per_hour > 0 &&
	                       evidence->explained_per_hour >= EXPLAINED * verdict.rate_per_hour;
	verdict.is_fragmentation = evidence->diagnosed.found == FOUND_FRAGMENTATION;
	verdict.proof = find_proof(&verdict, evidence);
	verdict.trust = trust_in(&verdict, evidence);
	verdict.doubt = find_doubt(trend, &verdict, evidence);
	if (verdict.doubt) {
		verdict.proof = PROOF_NONE;
		verdict.trust = 0;
		verdict.state = STATE_SUSPECT;
	} else if (verdict.proof || evidence->was_confirmed) {
		verdict.state = STATE_LEAKING;
	}
	return verdict;
}

struct trend_options signal_options(enum signal signal, struct trend_options for_bytes)
{
	if (signal_is_bytes(signal))
		return for_bytes;
	return (struct trend_options){ for_bytes.min_duration_ms, signals[signal].min_count,
		                       .build = for_bytes.build, .role = for_bytes.role };
}
