#include "agent/tracking/recycling.h"

#include "agent/escalation/inspector.h"
#include "agent/tracking/judge.h"
#include "lib/base/alloc.h"

/* A restart that is due within this many usual lives still contains a leak. */
enum { CONTAINING_LIVES = 2 };
enum { SHORT_LIFE = 3 }; /* in min_durations */
/* Of what its predecessor gained. */
#define FLAT_SHARE 0.125

/* Whether the processes since have had half a life to grow as the last one did, and none has. */
static bool successors_are_flat(const struct sample *sample, const struct family *family)
{
	const struct life *last = &family->lives.recent[family->lives.count - 1];
	int64_t span_ms = (last->end_ms - last->start_ms) / 2;
	bool has_flat = false;
	for (size_t i = 0; last->rate_per_hour > 0 && i < sample->processes.count; i++) {
		const struct process *process = sample->processes.items[i];
		const struct watch *watch = process_watch(process);
		if (!watch || watch->family != family || watch->role != family->lives_role ||
		    process->born_clock_ms <= last->start_ms)
			continue;
		const struct judged_series *series = watch_find_series(watch, family->lives_signal);
		if (!series || sample->clock_ms - process->born_clock_ms < 3 * span_ms / 2)
			continue;
		if (trend_gain_since(&series->trend, sample->clock_ms - span_ms) >=
		    FLAT_SHARE * last->rate_per_hour * hours_of_ms(span_ms))
			return false;
		has_flat = true;
	}
	return has_flat;
}

void recycling_watch(struct tracker *tracker, struct family *family)
{
	if (!(family->lives.count || family->lives_watch) || !family->identity)
		return;
	struct watch *watch = watch_of_lives(family);
	if (watch->incident && family->lives.count && successors_are_flat(tracker->sample, family))
		family->lives.count = 0;
	watch->process = family->largest;
	watch->cgroup = sample_find_cgroup(tracker->sample, family->identity->cgroup);
	watch->role = family->lives_role;
	struct rule_subject newest = family_subject(family);
	watch->policy = policies_share(&tracker->policies, rules_resolve(tracker->host->config, &newest));
	if (watch->incident || judge_watch(tracker, watch).verdict.state >= STATE_SUSPECT) {
		*ARRAY_PUSH(&tracker->rising) = watch;
		return;
	}
	inspector_forget(tracker->inspector, watch);
	watch_free(watch);
	family->lives_watch = NULL;
}

bool recycling_contains(const struct assessment *subject, const struct assessment *lives,
                        double seconds_to_limit, int64_t now_ms)
{
	const struct watch *watch = subject->watch;
	const struct incident *record = watch->incident->record;
	if (!lives || !lives->verdict.is_contained)
		return false;
	/* Two long generations may be two deploys. Once restarts contain a leak, an odd life does not undo
	 * that. */
	int64_t life_ms = lives->verdict.scale_ms;
	if (lives->verdict.state != STATE_LEAKING && life_ms > SHORT_LIFE * watch->policy->min_duration_ms &&
	    !(record && record->contained))
		return false;
	if (watch->kind == WATCH_LIVES)
		return true;
	double left_ms = (double)(watch->process->born_clock_ms + CONTAINING_LIVES * life_ms - now_ms);
	return left_ms > 0 && left_ms < seconds_to_limit * SECOND_MS;
}
