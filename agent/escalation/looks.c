#include "agent/escalation/looks.h"

#include "agent/escalation/backoff.h"
#include "lib/base/clock.h"

#include <sys/param.h>

enum {
	LOOKS_PER_MIN_DURATION = 10, /* closer ones would see only the noise of the work */
};
#define SUSPECT_LIMIT_MS (3 * MINUTE_MS)
#define LEAK_LIMIT_MS (6 * HOUR_MS)
#define SHORTEST_LIMIT_MS (2 * SECOND_MS)
#define PREEMPTIBLE_AFTER_MS (10 * SECOND_MS)

static bool is_newly_confirmed(const struct look_candidate *candidate)
{
	return candidate->urgency.state == STATE_LEAKING && !candidate->looks->was_confirmed;
}

static bool is_due(const struct look_candidate *candidate, int64_t now_ms)
{
	enum state state = candidate->urgency.state;
	return candidate->looks && (state == STATE_SUSPECT || state == STATE_LEAKING) &&
	       (now_ms >= candidate->looks->due_ms || is_newly_confirmed(candidate));
}

/* Among equals, whoever has waited longest goes first, so that all advance together. */
static bool goes_before(const struct look_candidate *a, const struct look_candidate *b)
{
	bool a_is_critical = a->urgency.severity == SEVERITY_CRITICAL,
	     b_is_critical = b->urgency.severity == SEVERITY_CRITICAL;
	if (a_is_critical != b_is_critical)
		return a_is_critical;
	return a->looks->due_ms != b->looks->due_ms ? a->looks->due_ms < b->looks->due_ms
	                                            : urgency_compare(a->urgency, b->urgency) < 0;
}

int looks_choose(const struct look_candidate *candidates, int count, int64_t now_ms)
{
	int best = -1;
	for (int i = 0; i < count; i++)
		if (is_due(&candidates[i], now_ms) &&
		    (best < 0 || goes_before(&candidates[i], &candidates[best])))
			best = i;
	return best;
}

bool looks_preempts(const struct look_candidate *waiting, struct urgency running, int64_t taken_ms)
{
	return waiting->urgency.severity == SEVERITY_CRITICAL && running.severity != SEVERITY_CRITICAL &&
	       !waiting->looks->is_concluded && taken_ms > PREEMPTIBLE_AFTER_MS;
}

int64_t looks_limit_ms(struct urgency urgency)
{
	double half_ms = MAX(urgency_seconds_to_kill(urgency) * SECOND_MS / 2, SHORTEST_LIMIT_MS);
	return (int64_t)MIN(half_ms,
	                    (double)(urgency.state == STATE_LEAKING ? LEAK_LIMIT_MS : SUSPECT_LIMIT_MS));
}

int64_t looks_start(const struct look_candidate *candidate, bool *is_restart)
{
	struct looks *looks = candidate->looks;
	*is_restart = looks->is_concluded && !is_newly_confirmed(candidate);
	looks->count = *is_restart ? 0 : looks->count;
	looks->is_concluded = false;
	looks->was_confirmed = candidate->urgency.state == STATE_LEAKING;
	return looks_limit_ms(candidate->urgency);
}

static void back_off(struct looks *looks, bool has_findings, int64_t min_duration_ms, int64_t now_ms)
{
	looks->due_ms = now_ms + backoff_ms(looks->conclusions, has_findings, min_duration_ms);
	looks->conclusions++;
}

void looks_finish(struct looks *looks, int64_t wait_ms, bool has_findings, int64_t min_duration_ms,
                  int64_t now_ms)
{
	looks->count++;
	looks->is_concluded = wait_ms == NEVER;
	if (looks->is_concluded)
		back_off(looks, has_findings, min_duration_ms, now_ms);
	else
		looks->due_ms = now_ms + MAX(MIN(wait_ms, DAY_MS), min_duration_ms / LOOKS_PER_MIN_DURATION);
}

void looks_fail(struct looks *looks, int64_t min_duration_ms, int64_t now_ms)
{
	looks->count++;
	back_off(looks, false, min_duration_ms, now_ms);
}
