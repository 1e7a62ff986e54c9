#include "agent/tracking/tracked.h"

#include "lib/base/alloc.h"
#include "lib/base/clock.h"
#include "lib/base/log.h"
#include "lib/base/text.h"

#include <inttypes.h>
#include <math.h>
#include <stdarg.h>
#include <sys/param.h>

static struct tracked_incident *add(struct incidents *incidents, int64_t id, const char *subject)
{
	struct tracked_incident *incident = xcalloc(1, sizeof *incident);
	*incident = (struct tracked_incident){ .id = id,
		                               .subject = xstrdup(subject),
		                               .seconds_to_limit = INFINITY,
		                               .seconds_to_kill = INFINITY,
		                               .lowest_onset_floor = INFINITY };
	return *ARRAY_PUSH(incidents) = incident;
}

bool tracked_is_unclaimed(const struct tracked_incident *incident)
{
	return !incident->watch && !incident->is_closed;
}

bool tracked_is_paused(const struct tracked_incident *incident)
{
	return incident->pause.until_clock_ms != 0;
}

bool outcome_is_out_of_memory(enum outcome outcome)
{
	return outcome == OUTCOME_OOM_KILLED || outcome == OUTCOME_HEAP_EXHAUSTED;
}

struct tracked_incident *tracked_find(const struct incidents *incidents, int64_t id)
{
	for (size_t i = 0; i < incidents->count; i++)
		if (incidents->items[i]->id == id)
			return incidents->items[i];
	return NULL;
}

struct tracked_incident *incidents_open(struct incidents *incidents, const char *subject)
{
	return add(incidents, ++incidents->last_id, subject);
}

struct tracked_incident *incidents_add_closed(struct incidents *incidents, const char *subject)
{
	struct tracked_incident *incident = add(incidents, ++incidents->last_id, subject);
	incident->is_closed = incident->is_unsaved = true;
	incident->severity = SEVERITY_CRITICAL;
	return incident;
}

static bool awaits_follow_up(const struct incident *record)
{
	return record->follow_up && record->follow_up->result == FOLLOW_UP_WAITING;
}

bool tracked_awaits_follow_up(const struct tracked_incident *incident)
{
	return awaits_follow_up(incident->record);
}

void incidents_restore(struct incidents *incidents, const char *subject, const struct incident *record)
{
	if (record->id > incidents->last_id)
		incidents->last_id = record->id;
	if (!incident_is_open(record) && !awaits_follow_up(record))
		return;
	struct tracked_incident *incident = add(incidents, record->id, subject);
	incident->record = record_retain(record);
	incident->signal = record->signal;
	if (!incident_is_open(record)) {
		incident->is_closed = true;
		*ARRAY_PUSH(&incidents->followed) = incidents->items[--incidents->count];
		return;
	}
	incident->lowest_onset_floor = record->onset_floor;
	incident->highest_floor = record->floor;
	incident->state = record->state;
	incident->severity = record->severity;
	incident->is_as_restored = true;
	incidents->restored_seen_ms = MAX(incidents->restored_seen_ms, record->updated_ms);
	incident->seconds_to_kill = urgency_seconds_to_kill(incident_urgency(record));
	if (!isnan(record->seconds_to_limit))
		incident->seconds_to_limit = incident->seconds_at_severity = record->seconds_to_limit;
}

void tracked_free(struct tracked_incident *incident)
{
	if (incident->followed_family)
		incident->followed_family->members--;
	free(incident->members.items);
	record_release(incident->record);
	free(incident->history);
	free(incident->subject);
	free(incident);
}

void incidents_sweep(struct incidents *incidents)
{
	size_t kept = 0;
	for (size_t i = 0; i < incidents->count; i++) {
		struct tracked_incident *incident = incidents->items[i];
		if (!incident->is_closed || incident->is_unsaved || incident->holds)
			incidents->items[kept++] = incident;
		else if (awaits_follow_up(incident->record))
			*ARRAY_PUSH(&incidents->followed) = incident;
		else
			tracked_free(incident);
	}
	incidents->count = kept;
}

void incidents_free(struct incidents *incidents)
{
	while (incidents->count)
		tracked_free(incidents->items[--incidents->count]);
	while (incidents->followed.count)
		tracked_free(incidents->followed.items[--incidents->followed.count]);
	free(incidents->followed.items);
	free(incidents->items);
}

struct urgency tracked_urgency(const struct tracked_incident *incident)
{
	return incident ? (struct urgency){ incident->state, incident->severity, incident->seconds_to_limit,
		                            isfinite(incident->seconds_to_kill) }
	                : (struct urgency){ 0 };
}

static int most_urgent_first(const void *a, const void *b)
{
	const struct tracked_incident *first = *(struct tracked_incident *const *)a,
				      *second = *(struct tracked_incident *const *)b;
	int order = urgency_compare(tracked_urgency(first), tracked_urgency(second));
	return order ? order : first->id > second->id ? -1 : 1;
}

struct tracked_incident **incidents_ranked(const struct incidents *incidents)
{
	struct tracked_incident **open = xcalloc(incidents->count + 1, sizeof(struct tracked_incident *));
	size_t count = 0;
	for (size_t i = 0; i < incidents->count; i++)
		if (!incidents->items[i]->is_closed)
			open[count++] = incidents->items[i];
	qsort(open, count, sizeof(struct tracked_incident *), most_urgent_first);
	return open;
}

struct cpu_mark cpu_mark_of(const struct watch *watch, const struct sample *sample)
{
	return (struct cpu_mark){ sample->clock_ms, watch->family->totals[PROCESS_cpu_seconds] };
}

double cpu_share_between(struct cpu_mark from, struct cpu_mark to)
{
	return (double)(to.cpu_microseconds - from.cpu_microseconds) / 1000 /
	       (double)(to.clock_ms - from.clock_ms);
}

void incident_add_member(struct tracked_incident *incident, struct watch *watch)
{
	*ARRAY_PUSH(&incident->members) = watch;
	watch->incident = incident;
	if (incident->watch)
		return;
	incident->watch = watch;
	incident->role = watch->role;
	incident->command = watch->process ? watch->process->command_hash : 0;
}

void incident_remove_member(struct tracked_incident *incident, struct watch *watch)
{
	struct watch_list *members = &incident->members;
	size_t i = 0;
	while (members->items[i] != watch)
		i++;
	members->items[i] = members->items[--members->count];
	watch->incident = NULL;
	if (incident->sampled == watch)
		incident->sampled = NULL;
	if (incident->watch == watch)
		incident->watch = members->count ? members->items[0] : NULL;
}

struct incident *incident_amend(struct tracked_incident *incident)
{
	incident->is_unsaved = true;
	return incident->record = record_unshare(incident->record);
}

void incident_set_ending(struct tracked_incident *incident, const char *sentence)
{
	text_replace(&incident_amend(incident)->ending, sentence);
}

static void close_at(struct tracked_incident *incident, int64_t time_ms, enum outcome outcome)
{
	struct incident *record = incident_amend(incident);
	record->closed_ms = time_ms;
	record->outcome = outcome;
	incident->is_closed = true;
	while (incident->members.count)
		incident_remove_member(incident, incident->members.items[0]);
	incident->sampled = NULL;
	record_release_at(&record->restart);
	/* Only a confirmed leak that ended with its process is followed up. */
	if (record->confirmed_ms == NEVER || record->subject.kind != SUBJECT_PROCESS ||
	    outcome < OUTCOME_EXITED)
		return;
	record->follow_up = RECORD_NEW(follow_up);
	record->follow_up->result = FOLLOW_UP_WAITING;
}

void incident_forget_diagnosis(struct tracked_incident *incident)
{
	struct incident *record = incident_amend(incident);
	record_release_at(&record->diagnosis);
	text_replace(&record->signature, NULL);
	text_replace(&incident->history, NULL);
	incident->looks = (struct looks){ 0 };
	incident->escalation.has_findings = incident->has_sample = false;
	incident->escalation.not_before_ms = 0;
}

void incident_close(struct tracked_incident *incident, struct sample *sample, enum outcome outcome)
{
	incident_announce(incident, sample, "is closed: %s", outcome_names[outcome]);
	close_at(incident, sample->time_ms, outcome);
}

void incidents_close_unclaimed(struct incidents *incidents, struct sample *sample)
{
	for (size_t i = 0; i < incidents->count; i++) {
		struct tracked_incident *incident = incidents->items[i];
		if (!tracked_is_unclaimed(incident))
			continue;
		incident_announce(incident, sample, "is closed: lost, and was last seen at %s",
		                  time_format(incidents->restored_seen_ms).text);
		close_at(incident, incidents->restored_seen_ms, OUTCOME_LOST);
		SCOPED char *ending =
			xasprintf("It was last seen then, when the agent stopped, and was gone at %s.",
		                  time_format(sample->time_ms).text);
		incident_set_ending(incident, ending);
	}
}

static char *with_incident_name(const struct tracked_incident *incident, const char *news)
{
	return xasprintf("incident %" PRId64 " (%s) %s", incident->id, incident->record->subject.name, news);
}

static struct event *add_event(const struct tracked_incident *incident, struct sample *sample,
                               const char *text)
{
	struct event *event = sample_add_event(sample, EVENT_INCIDENT,
	                                       incident->watch ? incident->watch->process : NULL, text);
	event->incident = incident->id;
	if (incident->record->confirmed_ms != NEVER)
		log_info("%s", text);
	return event;
}

void incident_announce(const struct tracked_incident *incident, struct sample *sample, const char *format,
                       ...)
{
	char news[1024];
	va_list args;
	va_start(args, format);
	vsnprintf(news, sizeof news, format, args);
	va_end(args);
	SCOPED char *text = with_incident_name(incident, news);
	add_event(incident, sample, text);
}

void incident_announce_verdict(const struct tracked_incident *incident, struct sample *sample)
{
	SCOPED char *news =
		incident_is_paused(incident->record)
			? xstrdup("has paused")
			: xasprintf("is %s, %s",
	                            incident->record->contained ? "contained" : state_names[incident->state],
	                            severity_names[incident->severity]);
	char *summary = with_incident_name(incident, news);
	SCOPED char *text =
		xasprintf("%s. %s", summary, text_or(incident->record->ending, incident->record->reason));
	struct event *event = add_event(incident, sample, text);
	event->summary = summary;
	event->state = incident->state;
	event->severity = incident->severity;
}
