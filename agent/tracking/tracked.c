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
		                               .seconds_to_kill = INFINITY };
	return *ARRAY_PUSH(incidents) = incident;
}

static bool is_unclaimed(const struct tracked_incident *incident)
{
	return !incident->watch && !incident->is_closed;
}

void incidents_open(struct incidents *incidents, struct watch *watch, const char *subject)
{
	for (size_t i = 0; i < incidents->count && !watch->incident; i++)
		if (is_unclaimed(incidents->items[i]) && text_equal(incidents->items[i]->subject, subject))
			watch->incident = incidents->items[i];
	if (!watch->incident)
		watch->incident = add(incidents, ++incidents->last_id, subject);
	watch->incident->watch = watch;
}

struct tracked_incident *incidents_add_closed(struct incidents *incidents, const char *subject)
{
	struct tracked_incident *incident = add(incidents, ++incidents->last_id, subject);
	incident->is_closed = incident->is_unsaved = true;
	incident->severity = SEVERITY_CRITICAL;
	return incident;
}

void incidents_restore(struct incidents *incidents, const char *subject, const struct incident *record)
{
	if (record->id > incidents->last_id)
		incidents->last_id = record->id;
	if (!incident_is_open(record))
		return;
	struct tracked_incident *incident = add(incidents, record->id, subject);
	incident->record = record_retain(record);
	incident->state = record->state;
	incident->severity = record->severity;
	incident->is_as_restored = true;
	incidents->restored_seen_ms = MAX(incidents->restored_seen_ms, record->updated_ms);
	incident->seconds_to_kill = urgency_seconds_to_kill(incident_urgency(record));
	if (!isnan(record->seconds_to_limit))
		incident->seconds_to_limit = incident->seconds_at_severity = record->seconds_to_limit;
}

void incidents_close_unclaimed(struct incidents *incidents, struct sample *sample)
{
	for (size_t i = 0; i < incidents->count; i++) {
		if (!is_unclaimed(incidents->items[i]))
			continue;
		incident_close(incidents->items[i], sample, OUTCOME_LOST);
		struct incident *record = incident_amend(incidents->items[i]);
		record->closed_ms = incidents->restored_seen_ms;
		record->ending = xasprintf("It was last seen then, as the agent stopped, and was not found again at %s.",
		                           time_format(sample->time_ms).text);
	}
}

static void incident_free(struct tracked_incident *incident)
{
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
		if (incident->is_closed && !incident->is_unsaved && !incident->holds)
			incident_free(incident);
		else
			incidents->items[kept++] = incident;
	}
	incidents->count = kept;
}

void incidents_free(struct incidents *incidents)
{
	while (incidents->count)
		incident_free(incidents->items[--incidents->count]);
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

static bool can_wait(const struct tracked_incident *incident)
{
	return incident && incident->record && incident->watch &&
	       incident->watch->policy.escalation != ESCALATION_OFF && !incident->record->diagnosis_error &&
	       incident->seconds_to_kill * SECOND_MS > (double)incident->watch->policy.min_duration_ms;
}

bool tracked_is_garbage(const struct tracked_incident *incident)
{
	const struct finding *finding =
		can_wait(incident) ? diagnosis_first_finding(incident->record->diagnosis) : NULL;
	/* Garbage that no collection will free is a leak. */
	return finding && finding->cause == CAUSE_GARBAGE && finding->reachability != REACHABILITY_LOST;
}

bool tracked_awaits_traces(const struct watch *watch)
{
	const struct tracked_incident *incident = watch->incident;
	const struct identity *identity = watch->process->identity;
	if (!incident || !incident->record)
		return identity && identity->runtime == RUNTIME_NODE &&
		       watch->policy.escalation != ESCALATION_OFF;
	bool is_node = incident->looks.count ? incident->runtime == RUNTIME_NODE
	                                     : identity && identity->runtime == RUNTIME_NODE;
	return is_node && can_wait(incident) && incident->looks.count < LOOKS_TO_TELL_GARBAGE &&
	       !incident->looks.conclusions &&
	       incident->record->updated_ms - incident->record->opened_ms < watch->policy.min_duration_ms;
}

struct incident *incident_amend(struct tracked_incident *incident)
{
	incident->is_unsaved = true;
	return incident->record = record_unshare(incident->record);
}

void incident_close(struct tracked_incident *incident, struct sample *sample, enum outcome outcome)
{
	struct incident *record = incident_amend(incident);
	record->closed_ms = sample->time_ms;
	record->outcome = outcome;
	incident_announce(incident, sample, "is closed: %s", outcome_names[outcome]);
	incident->is_closed = true;
	if (incident->watch)
		incident->watch->incident = NULL;
	incident->watch = NULL;
}

static char *word_news(const struct tracked_incident *incident, const char *news)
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
	SCOPED char *text = word_news(incident, news);
	add_event(incident, sample, text);
}

void incident_announce_verdict(const struct tracked_incident *incident, struct sample *sample)
{
	SCOPED char *news =
		xasprintf("is %s, %s", state_names[incident->state], severity_names[incident->severity]);
	char *summary = word_news(incident, news);
	SCOPED char *text = xasprintf("%s. %s", summary, incident->record->reason);
	struct event *event = add_event(incident, sample, text);
	event->summary = summary;
	event->state = incident->state;
	event->severity = incident->severity;
}
