#include "agent/escalation/target.h"

#include <sys/param.h>

enum { START_UP_SHARE = 8 }; /* of a life, as in its outline */

/* 0 unless the program's processes keep ending. */
static int64_t usual_life_ms(const struct tracked_incident *incident)
{
	const struct family *family = incident->watch->family;
	if (!family->lives.count || !family->lives_watch || family->lives_watch->incident != incident)
		return 0;
	const struct life *last = &family->lives.recent[family->lives.count - 1];
	return last->end_ms - last->start_ms;
}

int64_t target_time_scale_ms(const struct tracked_incident *incident)
{
	int64_t life_ms = usual_life_ms(incident), min_duration_ms = incident->watch->policy->min_duration_ms;
	return life_ms ? MIN(life_ms, min_duration_ms) : min_duration_ms;
}

/* The largest worker is the next to be recycled. One in the first half of its life will outlast the
 * investigation. */
static struct watch *youngest(const struct tracker *tracker, const struct tracked_incident *incident,
                              int64_t life_ms)
{
	struct watch *best = NULL;
	for (size_t i = 0; i < tracker->sample->processes.count; i++) {
		const struct process *process = tracker->sample->processes.items[i];
		struct watch *watch = process_watch(process);
		int64_t age_ms = tracker->sample->clock_ms - process->born_clock_ms;
		if (watch && watch->family == incident->watch->family && watch->role == incident->role &&
		    watch->policy->escalation >= incident->watch->policy->escalation &&
		    !watch->policy->ignore && age_ms >= life_ms / START_UP_SHARE && age_ms <= life_ms / 2 &&
		    (!best || process->born_clock_ms > best->process->born_clock_ms))
			best = watch;
	}
	return best;
}

void target_update(const struct tracker *tracker, struct tracked_incident *incident)
{
	struct watch *sampled = incident->sampled, *worst = process_watch(incident->watch->process);
	struct looks *looks = &incident->looks;
	int64_t life_ms = usual_life_ms(incident), now_ms = tracker->sample->clock_ms;
	if (sampled && life_ms && !looks->count && now_ms < looks->due_ms)
		sampled = NULL;
	if (sampled && (life_ms || incident_has_pid(incident->record, sampled->process->pid)))
		return;
	/* The process ended during the investigation. That counts as a failure, so that retries back off. */
	if (looks->count && !looks->is_concluded && !incident->sampled && life_ms) {
		looks_fail(looks, target_time_scale_ms(incident), now_ms);
		looks->count = 0;
	}
	sampled = life_ms ? youngest(tracker, incident, life_ms) : NULL;
	bool can_wait = life_ms && life_ms < incident->watch->policy->min_duration_ms &&
	                worst->process->born_clock_ms > now_ms - 2 * life_ms;
	incident->sampled = sampled ? sampled : can_wait ? NULL : worst;
}
