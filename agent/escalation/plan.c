#include "agent/escalation/plan.h"

#include "agent/escalation/backoff.h"
#include "lib/base/clock.h"

#include <sys/param.h>

enum {
	NEAR_KILL_DURATIONS = 10, /* a kill within this many sampling durations leaves no time to wait */
	SHORTEST_SAMPLE_MS = 2000,
	MAX_DURATION_DOUBLINGS = 3,
};

static double ms_to_kill(struct urgency urgency)
{
	return urgency_seconds_to_kill(urgency) * SECOND_MS;
}

static bool is_near_kill(const struct plan_candidate *candidate, int64_t duration_ms)
{
	return ms_to_kill(candidate->urgency) <= (double)(NEAR_KILL_DURATIONS * duration_ms);
}

static bool deserves_sampling(const struct plan_candidate *candidate, int64_t duration_ms)
{
	return candidate->mode != ESCALATION_OFF &&
	       (candidate->urgency.state == STATE_LEAKING ||
	        (candidate->urgency.state == STATE_SUSPECT && is_near_kill(candidate, duration_ms)));
}

/* Shortly before a kill, an incident without findings gets one attempt that ignores all back-offs. */
static bool has_last_chance(const struct plan_candidate *candidate, int64_t duration_ms)
{
	const struct escalation *escalation = candidate->escalation;
	return is_near_kill(candidate, duration_ms) && !escalation->has_findings &&
	       !escalation->had_last_chance;
}

bool plan_cannot_wait(const struct plan_candidate *candidate, int64_t duration_ms)
{
	return candidate->escalation->is_awaited || has_last_chance(candidate, duration_ms);
}

static bool is_due(const struct schedule *schedule, const struct plan_candidate *candidate,
                   int64_t duration_ms, int64_t now_ms)
{
	if (!deserves_sampling(candidate, duration_ms))
		return false;
	bool may_do_more = candidate->mode > candidate->escalation->mode;
	return plan_cannot_wait(candidate, duration_ms) ||
	       (!candidate->has_looks_instead && now_ms >= schedule->rest_until_ms &&
	        (may_do_more || now_ms >= candidate->escalation->not_before_ms));
}

/* Forecasts wander, so kills that are about as near count as equal. */
static bool has_nearer_kill(const struct plan_candidate *a, const struct plan_candidate *b,
                            int64_t duration_ms)
{
	return has_last_chance(a, duration_ms) &&
	       (!has_last_chance(b, duration_ms) ||
	        2 * MAX(ms_to_kill(a->urgency), SHORTEST_SAMPLE_MS) < ms_to_kill(b->urgency));
}

/* A last chance goes first, then one that an action waits for, and then whoever has no diagnosis yet. Then
 * the most urgent goes first. */
static bool goes_before(const struct plan_candidate *a, const struct plan_candidate *b, int64_t duration_ms)
{
	if (has_nearer_kill(a, b, duration_ms) || has_nearer_kill(b, a, duration_ms))
		return has_nearer_kill(a, b, duration_ms);
	if (a->escalation->is_awaited != b->escalation->is_awaited)
		return a->escalation->is_awaited;
	if (a->escalation->has_findings != b->escalation->has_findings)
		return b->escalation->has_findings;
	/* One that yields nothing, as a Java heap does without probes, must not keep its equals waiting. */
	if (a->urgency.severity == b->urgency.severity && a->urgency.severity != SEVERITY_CRITICAL &&
	    a->escalation->attempts != b->escalation->attempts)
		return a->escalation->attempts < b->escalation->attempts;
	return urgency_compare(a->urgency, b->urgency) < 0;
}

/* What was sampled so far is lost, so only one that cannot wait preempts. */
static bool preempts(const struct plan_candidate *waiting, const struct plan_candidate *running,
                     int64_t left_ms, int64_t duration_ms)
{
	if (waiting->escalation->is_awaited && !running->escalation->is_awaited &&
	    !has_last_chance(running, duration_ms))
		return true;
	return has_nearer_kill(waiting, running, duration_ms) &&
	       ms_to_kill(waiting->urgency) < (double)(left_ms + 2 * duration_ms);
}

int plan_choose(const struct schedule *schedule, const struct plan_candidate *candidates, int count,
                int64_t duration_ms, int64_t now_ms)
{
	const struct plan_candidate *best = NULL, *running = NULL;
	for (const struct plan_candidate *one = candidates; one < candidates + count; one++) {
		if (schedule->sampling && one->escalation == schedule->sampling)
			running = one;
		else if (is_due(schedule, one, duration_ms, now_ms) &&
		         (!best || goes_before(one, best, duration_ms)))
			best = one;
	}
	int64_t left_ms = MAX(schedule->end_ms - now_ms, 0);
	bool may_start =
		best && (!schedule->sampling || (running && preempts(best, running, left_ms, duration_ms)));
	return may_start ? (int)(best - candidates) : -1;
}

int64_t plan_start(struct schedule *schedule, const struct plan_candidate *candidate, int64_t duration_ms,
                   int64_t now_ms)
{
	struct escalation *escalation = candidate->escalation;
	if (schedule->sampling) {
		schedule->sampling->not_before_ms = 0;
		schedule->preempted_ms += now_ms - schedule->began_ms;
	}
	schedule->sampling = escalation;
	schedule->is_last_chance = has_last_chance(candidate, duration_ms);
	if (candidate->mode != escalation->mode)
		escalation->attempts = escalation->inconclusive = 0;
	escalation->mode = candidate->mode;
	/* A slow leak needs a longer window, but it has to end before the process does. */
	double wanted_ms = (double)(duration_ms << MIN(escalation->inconclusive, MAX_DURATION_DOUBLINGS));
	double available_ms = MAX(ms_to_kill(candidate->urgency) / 2, SHORTEST_SAMPLE_MS);
	schedule->began_ms = now_ms;
	schedule->end_ms = now_ms + (int64_t)MIN(wanted_ms, available_ms);
	return schedule->end_ms - now_ms;
}

bool plan_is_out_of_time(const struct schedule *schedule, struct urgency urgency, int64_t interval_ms,
                         int64_t now_ms)
{
	int64_t spent_ms = now_ms - schedule->began_ms, left_ms = schedule->end_ms - now_ms;
	/* As at the start, it may have half of the time until the kill. */
	return spent_ms >= SHORTEST_SAMPLE_MS &&
	       ms_to_kill(urgency) < (double)MIN(2 * left_ms, spent_ms + 2 * interval_ms);
}

void plan_extend(struct schedule *schedule, int64_t left_ms, int64_t now_ms)
{
	if (now_ms > schedule->end_ms)
		schedule->end_ms = now_ms + left_ms;
}

void plan_note_holder(struct escalation *escalation, enum escalation_mode mode)
{
	if (mode == ESCALATION_PROBES)
		escalation->not_before_ms = 0;
	else
		escalation->has_findings = true;
}

void plan_finish(struct schedule *schedule, enum attempt attempt, int64_t min_duration_ms, int64_t now_ms)
{
	schedule->sampling->had_last_chance |= schedule->is_last_chance;
	plan_record(schedule->sampling, attempt, min_duration_ms, now_ms);
	/* Sampling takes at most half of the time, however many processes leak. */
	int64_t took_ms = now_ms - schedule->began_ms + schedule->preempted_ms;
	*schedule = (struct schedule){ .rest_until_ms = now_ms + took_ms };
}

void plan_record(struct escalation *escalation, enum attempt attempt, int64_t min_duration_ms, int64_t now_ms)
{
	escalation->was_awaited |= escalation->is_awaited;
	escalation->is_awaited = false;
	escalation->has_findings |= attempt == ATTEMPT_FOUND || attempt == ATTEMPT_FOUND_IN_PART;
	if (attempt != ATTEMPT_FAILED)
		escalation->inconclusive = attempt == ATTEMPT_FOUND ? 0 : escalation->inconclusive + 1;
	bool can_do_better =
		attempt == ATTEMPT_FOUND_IN_PART && escalation->inconclusive <= MAX_DURATION_DOUBLINGS;
	escalation->not_before_ms =
		now_ms +
		backoff_ms(escalation->attempts, escalation->has_findings && !can_do_better, min_duration_ms);
	escalation->attempts++;
}
