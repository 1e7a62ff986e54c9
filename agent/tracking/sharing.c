#include "agent/tracking/sharing.h"

#include "agent/tracking/pause.h"
#include "lib/base/alloc.h"
#include "lib/base/text.h"

#include <inttypes.h>

#define ALIKE_RATES 2.0
enum { LOOPING_RECURRENCES = 2, LOOPING_LIFE = 18 }; /* the second in min_durations */

static bool is_of_program(const struct watch *watch)
{
	return watch->kind == WATCH_PROCESS || watch->kind == WATCH_LIVES;
}

static bool was_member(const struct tracker *tracker, const struct tracked_incident *incident,
                       const struct watch *watch, const char *key)
{
	const struct process *process = watch->kind == WATCH_PROCESS ? watch->process : NULL;
	return text_equal(incident->subject, key) ||
	       (process && text_after(incident->subject, tracker->epoch) &&
	        incident->record->subject.pid != process->pid &&
	        incident_has_pid(incident->record, process->pid) &&
	        text_equal(incident->record->subject.program, process->identity->program));
}

void sharing_claim(struct tracker *tracker, struct watch *watch)
{
	SCOPED char *key = watch_key(watch, tracker->epoch);
	for (size_t i = 0; i < tracker->incidents.count && !watch->incident; i++) {
		struct tracked_incident *incident = tracker->incidents.items[i];
		if (incident->is_closed || !incident->record || !was_member(tracker, incident, watch, key))
			continue;
		incident_add_member(incident, watch);
		struct judged_series *series = watch_find_series(watch, incident->signal);
		if (series)
			series->was_confirmed = incident->record->state == STATE_LEAKING &&
			                        incident->record->lives == UNKNOWN;
	}
}

bool sharing_has_master(const struct tracker *tracker, const struct watch *watch)
{
	const struct process *parent = sample_find_process(tracker->sample, watch->process->ppid);
	return parent && process_watch(parent) && process_watch(parent)->family == watch->family;
}

/* Another number in the arguments may be a worker's, or the port of an instance with a life of its own. */
static bool is_alike(const struct tracker *tracker, const struct tracked_incident *incident,
                     const struct assessment *assessment)
{
	const struct watch *watch = assessment->watch;
	if (watch->kind == WATCH_LIVES || sharing_has_master(tracker, watch))
		return true;
	/* Garbage rises as a leak does, so each heap needs its own traces. Their signatures join them. */
	const struct identity *identity = watch->process->identity;
	if ((assessment->signal == SIGNAL_HEAP || identity->runtime == RUNTIME_NODE) &&
	    watch->policy->escalation != ESCALATION_OFF && incident->watch->kind != WATCH_LIVES)
		return false;
	if (incident->command == watch->process->command_hash)
		return true;
	double ratio = assessment->verdict.rate_per_hour /
	               (incident->record ? incident->record->rate_per_hour : incident->first_rate_per_hour);
	return ratio >= 1 / ALIKE_RATES && ratio <= ALIKE_RATES;
}

/* Processes with other arguments may do other work, and have other bugs. */
static bool is_siblings(const struct tracked_incident *incident, const struct assessment *assessment)
{
	const struct watch *watch = assessment->watch;
	return incident->watch && incident->watch->family == watch->family &&
	       incident->signal == assessment->signal && incident->role == watch->role &&
	       (!watch->build || !incident->watch->build || incident->watch->build == watch->build);
}

void sharing_join(struct tracker *tracker, const struct assessment *assessment)
{
	struct watch *watch = assessment->watch;
	struct tracked_incident *own = watch->incident;
	if (own && own->members.count > 1 && own->signal != assessment->signal && own->watch != watch)
		incident_remove_member(own, watch);
	for (size_t i = 0; !watch->incident && is_of_program(watch) && i < tracker->incidents.count; i++)
		if (is_siblings(tracker->incidents.items[i], assessment) &&
		    is_alike(tracker, tracker->incidents.items[i], assessment))
			incident_add_member(tracker->incidents.items[i], watch);
	if (watch->incident)
		return;
	SCOPED char *subject = watch_key(watch, tracker->epoch);
	struct tracked_incident *incident = incidents_open(&tracker->incidents, subject);
	incident->signal = assessment->signal;
	incident->first_rate_per_hour = assessment->verdict.rate_per_hour;
	incident_add_member(incident, watch);
}

static bool is_same_bug(const struct tracked_incident *a, const struct tracked_incident *b)
{
	return a->watch && a->watch->family == b->watch->family && a->signal == b->signal && a->record &&
	       text_equal(a->record->signature, b->record->signature);
}

static void merge(struct tracked_incident *into, struct tracked_incident *from, struct sample *sample)
{
	while (from->members.count) {
		struct watch *member = from->members.items[0];
		incident_remove_member(from, member);
		incident_add_member(into, member);
	}
	SCOPED char *ending = xasprintf("It is the same bug as incident %" PRId64 ".", into->id);
	incident_set_ending(from, ending);
	incident_close(from, sample, OUTCOME_EXPLAINED);
}

void sharing_merge(struct tracker *tracker)
{
	struct tracked_incident **all = tracker->incidents.items;
	for (size_t i = 0; i < tracker->incidents.count; i++) {
		if (!all[i]->watch || all[i]->watch->family->processes < 2 || !all[i]->record ||
		    !all[i]->record->signature)
			continue;
		for (size_t older = 0; older < i && all[i]->watch; older++)
			if (is_same_bug(all[older], all[i]))
				merge(all[older], all[i], tracker->sample);
	}
}

/* A master replaces its worker. So does whatever has already restarted a short-lived process twice. */
static bool will_be_replaced(const struct tracker *tracker, const struct watch *watch, enum outcome outcome)
{
	int64_t age_ms = tracker->sample->clock_ms - watch->process->born_clock_ms;
	return (outcome == OUTCOME_EXITED && sharing_has_master(tracker, watch)) ||
	       (outcome != OUTCOME_LOST && outcome != OUTCOME_REPLACED &&
	        watch->incident->recurrences >= LOOPING_RECURRENCES &&
	        age_ms <= LOOPING_LIFE * watch->policy->min_duration_ms);
}

bool sharing_leave(struct tracker *tracker, struct watch *watch, enum outcome outcome)
{
	for (size_t i = 0; i < tracker->incidents.count; i++)
		if (tracker->incidents.items[i]->sampled == watch)
			tracker->incidents.items[i]->sampled = NULL;
	struct tracked_incident *incident = watch->incident;
	if (!incident)
		return false;
	struct watch *lives = watch->family->lives_watch;
	bool is_paused = tracked_is_paused(incident);
	bool is_replaced = will_be_replaced(tracker, watch, outcome);
	if (incident->members.count == 1 && !is_paused && is_replaced && !(lives && lives->incident)) {
		lives = watch_of_lives(watch->family);
		lives->role = watch->family->lives_role = watch->role;
		lives->policy = watch->policy;
		incident_add_member(incident, lives);
		pause_begin(incident, tracker->sample, outcome,
		            "The process has been replaced, and the next ones are watched.");
	}
	if (incident->members.count > 1) {
		incident->has_lost_member_to_oom |= outcome_is_out_of_memory(outcome);
		incident_remove_member(incident, watch);
		return is_replaced || (lives && lives->incident == incident);
	}
	/* A rise that had paused was no leak, unless it lost blocks or has ended in a death. */
	if (is_paused && !outcome_is_out_of_memory(outcome) && !incident_has_lost_blocks(incident->record))
		outcome = incident->pause.outcome;
	else
		incident_set_ending(incident, NULL);
	incident_close(incident, tracker->sample, outcome);
	return false;
}
