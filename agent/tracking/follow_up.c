#include "agent/tracking/follow_up.h"

#include "agent/tracking/describe.h"
#include "lib/base/alloc.h"
#include "lib/base/text.h"

#include <inttypes.h>
#include <math.h>
#include <sys/param.h>

enum {
	MAX_FOLLOWED = 256,
	/* In min_durations. The longest is a week, at the default. */
	SHORTEST_OBSERVATION = 2,
	LONGEST_OBSERVATION = 504,
	START_UP_SHARE = 4,
	CHECKS_PER_MIN_DURATION = 20,
	LEAST_WORK_MICROSECONDS = 50000, /* less cannot be told from an idle process's */
};
/* A fix can save work too, so a successor need do only this share of it. */
#define MIN_LOAD_SHARE (1 / 3.0)
/* A successor is flat if it gains less than this share of what the leak would have added. */
#define FLAT_SHARE 0.25

static int64_t born_ms(const struct tracker *tracker, const struct watch *watch)
{
	return describe_time(tracker->sample, watch->process->born_clock_ms);
}

/* A deploy may change the arguments, and may start the new process before it stops the old one. */
static bool is_successor(const struct tracker *tracker, const struct watch *watch,
                         const struct tracked_incident *earlier)
{
	const struct incident *record = earlier->record;
	const struct lives *lives = &watch->family->lives;
	if (watch->kind == WATCH_LIVES)
		return lives->count &&
		       describe_time(tracker->sample, lives->recent[lives->count - 1].start_ms) >
		               record->opened_ms;
	int64_t born = born_ms(tracker, watch);
	return born > record->opened_ms &&
	       (!earlier->role || watch->role == earlier->role ||
	        llabs(born - record->closed_ms) <= watch->policy->min_duration_ms);
}

const struct tracked_incident *follow_up_known_leak(const struct tracker *tracker, const struct watch *watch,
                                                    enum signal signal)
{
	const struct tracked_incident *own = watch->incident;
	if (own && own->record && own->signal == signal &&
	    own->record->confirmed_ms < born_ms(tracker, watch))
		return own;
	const struct tracked_list *followed = &tracker->incidents.followed;
	for (size_t i = followed->count; i-- > 0;) {
		const struct tracked_incident *earlier = followed->items[i];
		if (earlier->followed_family == watch->family && earlier->signal == signal &&
		    is_successor(tracker, watch, earlier))
			return earlier;
	}
	return NULL;
}

static struct follow_up *amend(struct tracked_incident *incident)
{
	struct incident *record = incident->record = record_unshare(incident->record);
	return record->follow_up = record_unshare(record->follow_up);
}

static void conclude(struct tracker *tracker, struct tracked_incident *incident, enum follow_up_result result)
{
	struct follow_up *follow_up = amend(incident);
	follow_up->result = result;
	follow_up->time_ms = tracker->sample->time_ms;
	incident->is_unsaved = true;
	incident->has_follow_up_result = result != FOLLOW_UP_WAITING;
	if (result == FOLLOW_UP_RECURRED)
		incident_announce(incident, tracker->sample, "has recurred, as incident %" PRId64,
		                  follow_up->incident);
	else
		incident_announce(incident, tracker->sample,
		                  result == FOLLOW_UP_FIXED ? "is fixed" : "has not recurred after all");
}

static void note_successor(struct tracked_incident *incident, int64_t pid, const char *build_id)
{
	struct follow_up *follow_up = amend(incident);
	incident->is_unsaved |= follow_up->pid == UNKNOWN;
	follow_up->pid = pid;
	text_replace(&follow_up->build_id, build_id);
}

static bool is_another_bug(const struct incident *a, const struct incident *b)
{
	return a->signature && b->signature && !text_equal(a->signature, b->signature);
}

/* An open incident of a successor that may be the same leak, or NULL. */
static struct tracked_incident *find_later_incident(const struct tracker *tracker,
                                                    const struct tracked_incident *earlier)
{
	struct tracked_incident *later = NULL;
	for (size_t i = 0; i < tracker->incidents.count; i++) {
		struct tracked_incident *one = tracker->incidents.items[i];
		if (one->watch && one->watch->family == earlier->followed_family &&
		    one->signal == earlier->signal && is_successor(tracker, one->watch, earlier) &&
		    !is_another_bug(one->record, earlier->record) && (!later || one->state > later->state))
			later = one;
	}
	return later;
}

/* The largest, and of the same arguments if any is. */
static const struct watch *find_successor(const struct tracker *tracker,
                                          const struct tracked_incident *earlier)
{
	const struct watch *best = NULL;
	for (size_t i = 0; earlier->followed_family->processes && i < tracker->sample->processes.count; i++) {
		const struct watch *watch = process_watch(tracker->sample->processes.items[i]);
		if (!watch || watch->family != earlier->followed_family || watch->policy->ignore ||
		    !is_successor(tracker, watch, earlier))
			continue;
		int order = best ? (watch->role == earlier->role) - (best->role == earlier->role) : 1;
		if (order > 0 || (order == 0 && watch->last_private_bytes > best->last_private_bytes))
			best = watch;
	}
	return best;
}

/* Twice as long as the leak took to show. */
static int64_t observation_ms(const struct incident *leak, int64_t min_duration_ms)
{
	return MAX(SHORTEST_OBSERVATION * min_duration_ms,
	           MIN(2 * (leak->confirmed_ms - leak->onset_ms), LONGEST_OBSERVATION * min_duration_ms));
}

/* Over the later half of the observation, or of the leak's life if workers live no longer. */
static bool is_flat(const struct tracker *tracker, const struct watch *watch, const struct incident *leak,
                    int64_t needed_ms)
{
	double hours =
		fmin(hours_of_ms(needed_ms), (leak->floor - leak->onset_floor) / leak->rate_per_hour) / 2;
	int64_t from_ms = tracker->sample->clock_ms - (int64_t)(fmax(hours, 0) * HOUR_MS);
	if (from_ms < watch->process->born_clock_ms)
		return false;
	/* A process has no series of what it has hardly any of. But a heap may not have been read yet. */
	const struct judged_series *series = watch_find_series(watch, leak->signal);
	if (!series)
		return leak->signal != SIGNAL_HEAP ||
		       watch->process->value[PROCESS_heap_floor_bytes] != UNKNOWN;
	return trend_gain_since(&series->trend, from_ms) < FLAT_SHARE * leak->rate_per_hour * hours;
}

/* An idle process does not leak either, so the observation counts CPU time as well as elapsed time. */
static void check_for_fix(struct tracker *tracker, struct tracked_incident *incident, bool is_suspect)
{
	const struct watch *successor = find_successor(tracker, incident);
	if (!successor)
		return;
	const struct sample *sample = tracker->sample;
	int64_t unit_ms = successor->policy->min_duration_ms;
	struct cpu_mark now = cpu_mark_of(successor, sample);
	note_successor(incident, successor->process->pid, successor->process->identity->build_id);
	if (!incident->cpu.clock_ms &&
	    sample->clock_ms - successor->process->born_clock_ms >= unit_ms / START_UP_SHARE)
		incident->cpu = now;
	const struct incident *leak = incident->record;
	int64_t watched_ms = incident->cpu.clock_ms ? now.clock_ms - incident->cpu.clock_ms : 0,
		needed_ms = observation_ms(leak, unit_ms);
	double usual_work = leak->cpu_share * (double)needed_ms * 1000;
	bool counts_work = usual_work >= LEAST_WORK_MICROSECONDS && watched_ms;
	struct follow_up *follow_up = amend(incident);
	follow_up->watched_seconds = (double)watched_ms / SECOND_MS;
	follow_up->needed_seconds = (double)needed_ms / SECOND_MS;
	follow_up->load = counts_work
	                          ? round(100 * cpu_share_between(incident->cpu, now) / leak->cpu_share) / 100
	                          : NAN;
	if (counts_work && follow_up->load < MIN_LOAD_SHARE)
		follow_up->needed_seconds *= MIN_LOAD_SHARE / follow_up->load;
	if (!is_suspect && follow_up->watched_seconds >= follow_up->needed_seconds &&
	    is_flat(tracker, successor, leak, needed_ms))
		conclude(tracker, incident, FOLLOW_UP_FIXED);
}

/* A fix that bounds a cache looks like a recurrence until the cache is full, so this takes the result back if
 * the rise ends. Returns whether the result may still change. */
static bool check_recurrence(struct tracker *tracker, struct tracked_incident *incident)
{
	struct tracked_incident *later =
		tracked_find(&tracker->incidents, incident->record->follow_up->incident);
	if (!later)
		return false;
	enum outcome outcome = later->record->outcome;
	if (is_another_bug(later->record, incident->record) ||
	    (outcome != OUTCOME_NONE && outcome <= OUTCOME_WITHDRAWN)) {
		amend(incident)->incident = UNKNOWN;
		incident_amend(later)->recurrence_of = UNKNOWN;
		conclude(tracker, incident, FOLLOW_UP_WAITING);
	}
	return true;
}

/* The old leak's signature tells a recurrence from another bug, so the new one gets a while to show its own.
 */
static bool is_recurrence(const struct tracked_incident *later, const struct tracked_incident *earlier,
                          const struct sample *sample)
{
	const struct incident *now = later->record, *then = earlier->record;
	if (later->state != STATE_LEAKING)
		return false;
	if (then->follow_up->result == FOLLOW_UP_FIXED) {
		if (now->signature || then->signature)
			return text_equal(now->signature, then->signature);
		return text_equal(now->subject.build_id, then->subject.build_id);
	}
	return now->signature || !then->signature || later->looks.conclusions ||
	       later->severity == SEVERITY_CRITICAL ||
	       sample->time_ms - now->confirmed_ms >= later->watch->policy->min_duration_ms / 2;
}

/* Returns whether it is still to be followed. A fixed leak is too, for LONGEST_OBSERVATION, because it may
 * only have become slower. */
static bool follow(struct tracker *tracker, struct tracked_incident *incident)
{
	const struct sample *sample = tracker->sample;
	int64_t unit_ms = tracker->host->config->min_duration_ms;
	enum follow_up_result result = incident->record->follow_up->result;
	if (result == FOLLOW_UP_RECURRED)
		return check_recurrence(tracker, incident);
	struct tracked_incident *later = find_later_incident(tracker, incident);
	if (later && is_recurrence(later, incident, sample)) {
		note_successor(incident, later->record->subject.pid, later->record->subject.build_id);
		amend(incident)->incident = later->id;
		incident_amend(later)->recurrence_of = incident->id;
		later->recurrences = incident->recurrences + 1;
		later->record->alerted |= incident->record->alerted;
		conclude(tracker, incident, FOLLOW_UP_RECURRED);
	} else if (result == FOLLOW_UP_FIXED) {
		return sample->time_ms - incident->record->follow_up->time_ms < LONGEST_OBSERVATION * unit_ms;
	} else if (sample->clock_ms >= incident->described_clock_ms + unit_ms / CHECKS_PER_MIN_DURATION) {
		incident->described_clock_ms = sample->clock_ms;
		check_for_fix(tracker, incident, later && !tracked_is_paused(later));
	}
	if (incident->followed_family->processes ||
	    sample->time_ms - incident->record->closed_ms < MAX(LONGEST_OBSERVATION * unit_ms, DAY_MS))
		return true;
	record_release_at(&incident_amend(incident)->follow_up);
	return false;
}

void follow_up_all(struct tracker *tracker)
{
	struct tracked_list *followed = &tracker->incidents.followed;
	size_t kept = 0;
	for (size_t i = 0; i < followed->count; i++) {
		struct tracked_incident *incident = followed->items[i];
		const struct incident_subject *subject = &incident->record->subject;
		if (!incident->followed_family) {
			SCOPED char *key = family_key_of_program(subject->service, subject->program);
			incident->followed_family = families_get(&tracker->families, key);
			incident->followed_family->members++;
			incident->cpu = (struct cpu_mark){ 0 };
		}
		incident->has_follow_up_result = false;
		bool goes_on = followed->count - i <= MAX_FOLLOWED && incident->record->follow_up &&
		               follow(tracker, incident);
		if (goes_on || incident->is_unsaved)
			followed->items[kept++] = incident;
		else
			tracked_free(incident);
	}
	followed->count = kept;
}
