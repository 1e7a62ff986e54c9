#include "agent/escalation/plan.h"

#include "lib/base/clock.h"

#include <sys/param.h>

enum {
	NEAR_KILL_DURATIONS = 10, /* a kill within this many sampling durations leaves no time to wait */
	SHORTEST_SAMPLE_MS = 2000,
	MAX_DURATION_DOUBLINGS = 3,
	MAX_REST_DOUBLINGS = 7,
	REST_AFTER_FINDINGS = 18, /* times min_duration: 6 hours by default */
};

static bool is_near_kill(const struct candidate *candidate, int64_t duration_ms)
{
	return candidate->seconds_to_kill * SECOND_MS <= (double)(NEAR_KILL_DURATIONS * duration_ms);
}

static bool deserves_sampling(const struct candidate *candidate, int64_t duration_ms)
{
	return candidate->mode != ESCALATION_OFF &&
	       (candidate->state == STATE_LEAKING ||
	        (candidate->state == STATE_SUSPECT && is_near_kill(candidate, duration_ms)));
}

/* One attempt before the kill goes ahead of every rest. */
static bool has_last_chance(const struct candidate *candidate, int64_t duration_ms)
{
	const struct escalation *escalation = candidate->escalation;
	return is_near_kill(candidate, duration_ms) && !escalation->has_findings &&
	       !escalation->had_last_chance;
}

static bool is_due(const struct schedule *schedule, const struct candidate *candidate, int64_t duration_ms,
                   int64_t now_ms)
{
	if (!deserves_sampling(candidate, duration_ms))
		return false;
	bool may_do_more = candidate->mode > candidate->escalation->mode;
	return candidate->escalation->is_awaited || has_last_chance(candidate, duration_ms) ||
	       (now_ms >= schedule->rest_until_ms &&
	        (may_do_more || now_ms >= candidate->escalation->not_before_ms));
}

/* One that an action waits for goes first, and then whoever has no diagnosis yet. Then the most urgent goes
 * first. */
static bool goes_before(const struct candidate *a, const struct candidate *b)
{
	if (a->escalation->is_awaited != b->escalation->is_awaited)
		return a->escalation->is_awaited;
	if (a->escalation->has_findings != b->escalation->has_findings)
		return b->escalation->has_findings;
	if (a->severity != b->severity)
		return a->severity > b->severity;
	/* One that yields nothing, as a Java heap does without probes, must not keep its equals waiting. */
	if (a->severity != SEVERITY_CRITICAL && a->escalation->attempts != b->escalation->attempts)
		return a->escalation->attempts < b->escalation->attempts;
	return a->seconds_to_kill < b->seconds_to_kill;
}

int plan_choose(const struct schedule *schedule, const struct candidate *candidates, int count,
                int64_t duration_ms, int64_t now_ms)
{
	int best = -1;
	for (int i = 0; i < count && !schedule->is_sampling; i++)
		if (is_due(schedule, &candidates[i], duration_ms, now_ms) &&
		    (best < 0 || goes_before(&candidates[i], &candidates[best])))
			best = i;
	return best;
}

int64_t plan_start(struct schedule *schedule, const struct candidate *candidate, int64_t duration_ms)
{
	struct escalation *escalation = candidate->escalation;
	schedule->is_sampling = true;
	escalation->had_last_chance |= has_last_chance(candidate, duration_ms);
	if (candidate->mode != escalation->mode)
		escalation->attempts = escalation->fruitless = 0;
	escalation->mode = candidate->mode;
	/* A slow leak needs a longer look, but it has to end before the process does. */
	double wanted_ms = (double)(duration_ms << MIN(escalation->fruitless, MAX_DURATION_DOUBLINGS));
	double available_ms = MAX(candidate->seconds_to_kill * SECOND_MS / 2, SHORTEST_SAMPLE_MS);
	return (int64_t)MIN(wanted_ms, available_ms);
}

void plan_finish(struct schedule *schedule, struct escalation *escalation, enum attempt attempt,
                 int64_t took_ms, int64_t min_duration_ms, int64_t now_ms)
{
	/* Sampling takes at most half of the time, however many processes leak. */
	*schedule = (struct schedule){ .rest_until_ms = now_ms + took_ms };
	escalation->was_awaited |= escalation->is_awaited;
	escalation->is_awaited = false;
	escalation->has_findings |= attempt == ATTEMPT_FOUND || attempt == ATTEMPT_FOUND_IN_PART;
	if (attempt != ATTEMPT_FAILED)
		escalation->fruitless = attempt == ATTEMPT_FOUND ? 0 : escalation->fruitless + 1;
	bool can_do_better =
		attempt == ATTEMPT_FOUND_IN_PART && escalation->fruitless <= MAX_DURATION_DOUBLINGS;
	int64_t rest_ms = escalation->has_findings && !can_do_better ? REST_AFTER_FINDINGS * min_duration_ms
	                                                             : min_duration_ms / 2;
	escalation->not_before_ms =
		now_ms + MIN(rest_ms << MIN(escalation->attempts, MAX_REST_DOUBLINGS), 7 * DAY_MS);
	escalation->attempts++;
}
