#include "agent/alerts/alerter.h"

#include "agent/alerts/message.h"
#include "agent/alerts/silences.h"
#include "lib/base/alloc.h"
#include "lib/base/log.h"
#include "lib/base/text.h"
#include "lib/render/record_json.h"

#include <inttypes.h>
#include <sys/utsname.h>

/* Five minutes by default. */
enum { LINGER_SHARE_OF_MIN_DURATION = 4 };
/* In min_durations, from the end of a leak. A known leak is confirmed again well within it. */
enum { LONGEST_WAIT_FOR_SUSPECT = 3 };
enum { STOP_TIMEOUT_MS = 2000 };

struct alerter_round {
	struct alerter *alerter;
	const struct tracker *tracker;
	int64_t now_ms;
};

void alerter_init(struct alerter *alerter, const json_t *saved, int64_t now_ms)
{
	*alerter = (struct alerter){ 0 };
	alert_table_restore(&alerter->table, json_object_get(saved, "open"), now_ms);
	for (enum channel_kind kind = 0; kind < CHANNEL_COUNT; kind++) {
		SCOPED_LIST struct message_list waiting = { 0 };
		records_add_json(&waiting, message_type(), json_object_get(saved, channel_name(kind)));
		alerter->channels[kind].kind = kind;
		for (size_t i = 0; i < waiting.count; i++)
			if ((int)waiting.items[i]->event != NO_CHOICE)
				record_release(outbox_post(&alerter->channels[kind].outbox, waiting.items[i],
				                           now_ms));
	}
}

void alerter_free(struct alerter *alerter)
{
	alert_table_free(&alerter->table);
	for (enum channel_kind kind = 0; kind < CHANNEL_COUNT; kind++)
		channel_clear(&alerter->channels[kind]);
}

/* The alert's process if it still runs. An event without one would show in every process's timeline. */
static const struct process *process_of(const struct alert *alert, const struct sample *sample)
{
	const struct incident_subject *subject = &alert->record->subject;
	const struct process *process = sample_find_process(sample, (pid_t)or_zero(subject->pid));
	return process && process->start_ticks == subject->start_ticks ? process : NULL;
}

/* `is_in_table`: the message belongs to an alert that is open or just closing. */
static void post_alert(const struct alerter_round *round, enum alert_event event, const struct alert *alert,
                       bool is_in_table)
{
	SCOPED_RECORD struct message *message =
		message_new(alert->record, event, alert->severity, round->tracker->sample->time_ms);
	message->alert = xasprintf("%s/%s/%" PRId64, text_or(alert->host, message->host), alert->service,
	                           alert->first_incident_id);
	message->siblings = alert->siblings;
	SCOPED char *text = xasprintf("alert for %s: %s, %s", alert->service, alert_event_names[event],
	                              severity_names[alert->severity]);
	log_info("%s", text);
	sample_add_event(round->tracker->sample, EVENT_ALERT, process_of(alert, round->tracker->sample),
	                 text);
	for (enum channel_kind kind = 0; kind < CHANNEL_COUNT; kind++)
		if (channel_is_on(&round->alerter->channels[kind], &round->tracker->host->config->alerts) &&
		    channel_takes(&round->alerter->channels[kind], is_in_table))
			channel_post(&round->alerter->channels[kind], message, round->tracker->sample,
			             round->now_ms);
}

static void notify(void *context, enum alert_event event, const struct alert *alert)
{
	post_alert(context, event, alert, true);
}

static struct alert_source source_of(const struct tracked_incident *incident,
                                     const struct silence_list *silences)
{
	const char *service = incident_service(incident->record);
	return (struct alert_source){
		.service = service,
		.incident_id = incident->id,
		.state = incident->state,
		.severity = incident->severity,
		.seconds_to_kill = incident->seconds_to_kill,
		.is_closed = incident->is_closed,
		.was_oom_killed = outcome_is_out_of_memory(incident->record->outcome) ||
		                  incident->has_lost_member_to_oom,
		.is_contained = incident->record->contained,
		.is_muted = tracked_is_unclaimed(incident) || silences_find(silences, service, false),
		.record = incident->record,
	};
}

static bool has_suspect(const struct incidents *incidents, const char *service)
{
	for (size_t i = 0; i < incidents->count; i++) {
		const struct tracked_incident *one = incidents->items[i];
		if (!one->is_closed && one->state == STATE_SUSPECT &&
		    text_equal(incident_service(one->record), service))
			return true;
	}
	return false;
}

/* A crash loop is one alert, although each new process takes a while to show the leak. */
static enum successor successor_of(void *context, const struct alert *alert)
{
	const struct tracker *tracker = ((const struct alerter_round *)context)->tracker;
	const struct tracked_list *followed = &tracker->incidents.followed;
	int64_t unit_ms = tracker->host->config->min_duration_ms;
	enum successor successor = SUCCESSOR_UNKNOWN;
	for (size_t i = 0; i < followed->count; i++) {
		const struct incident *leak = followed->items[i]->record;
		if (!leak->follow_up || !text_equal(incident_service(leak), alert->service))
			continue;
		int64_t ago_ms = tracker->sample->time_ms - leak->closed_ms;
		if (leak->follow_up->result == FOLLOW_UP_FIXED && followed->items[i]->has_follow_up_result)
			return SUCCESSOR_FIXED;
		if (leak->follow_up->result == FOLLOW_UP_WAITING && leak->follow_up->pid != UNKNOWN &&
		    (ago_ms < unit_ms || (ago_ms < LONGEST_WAIT_FOR_SUSPECT * unit_ms &&
		                          has_suspect(&tracker->incidents, alert->service))))
			successor = SUCCESSOR_PENDING;
	}
	return successor;
}

static enum severity severity_of_recurrence(const struct incidents *incidents, const struct incident *earlier)
{
	const struct tracked_incident *recurrence = tracked_find(incidents, earlier->follow_up->incident);
	return recurrence ? recurrence->severity : earlier->severity;
}

/* Reports whether the fix of an alerted leak worked. `recurred` uses the key of the service's open alert, if
 * any. `fixed` is not sent while one is open: that is about another leak, and would seem to be over. */
static void post_follow_up(struct alerter_round *round, const struct tracked_incident *incident,
                           const struct silence_list *silences)
{
	struct incident *record = incident->record;
	struct alert_table *table = &round->alerter->table;
	struct alert alert = { (char *)incident_service(record), record->id, .record = record }, *open = NULL;
	bool is_fixed = record->follow_up->result == FOLLOW_UP_FIXED;
	for (size_t i = 0; i < table->count; i++)
		if (text_equal(table->items[i].service, alert.service))
			open = &table->items[i];
	if (!record->alerted || silences_find(silences, alert.service, false) ||
	    (open && (is_fixed || open->has_reported_recurrence)))
		return;
	if (open) {
		open->has_reported_recurrence = true;
		alert.first_incident_id = open->first_incident_id;
		alert.host = open->host;
	}
	alert.severity =
		is_fixed ? SEVERITY_INFO : severity_of_recurrence(&round->tracker->incidents, record);
	post_alert(round, is_fixed ? ALERT_FIXED : ALERT_RECURRED, &alert, open != NULL);
	round->alerter->is_unsaved = true;
}

/* Returns whether any channel is on. */
static bool apply_settings(struct alerter *alerter, const struct alert_settings *settings)
{
	bool is_on = false;
	for (struct channel *channel = alerter->channels; channel < alerter->channels + CHANNEL_COUNT;
	     channel++) {
		is_on |= channel_is_on(channel, settings);
		if (channel_is_on(channel, settings))
			continue;
		alerter->is_unsaved |= channel->outbox.count > 0;
		channel_clear(channel);
	}
	if (!is_on && alerter->table.count) {
		alerter->is_unsaved = true;
		alert_table_free(&alerter->table);
	}
	return is_on;
}

void alerter_review(struct alerter *alerter, const struct tracker *tracker,
                    const struct silence_list *silences, int64_t now_ms)
{
	const struct config *config = tracker->host->config;
	const struct incidents *incidents = &tracker->incidents;
	if (!apply_settings(alerter, &config->alerts))
		return;
	SCOPED struct alert_source *sources = xcalloc(incidents->count, sizeof *sources);
	for (size_t i = 0; i < incidents->count; i++)
		sources[i] = source_of(incidents->items[i], silences);
	struct alerter_round round = { alerter, tracker, now_ms };
	struct utsname system;
	uname(&system);
	struct alert_rules rules = {
		.threshold = config->alerts.severity,
		.linger_ms = config->min_duration_ms / LINGER_SHARE_OF_MIN_DURATION,
		.notify = notify,
		.context = &round,
		.host = system.nodename,
		.successor = successor_of,
	};
	alerter->is_unsaved |= alert_table_review(&alerter->table, sources, incidents->count, &rules, now_ms);
	for (size_t i = 0; i < incidents->count; i++)
		if (!incidents->items[i]->record->alerted &&
		    alert_source_pages(&sources[i], config->alerts.severity))
			incident_amend(incidents->items[i])->alerted = true;
	for (size_t i = 0; i < incidents->followed.count; i++)
		if (incidents->followed.items[i]->has_follow_up_result)
			post_follow_up(&round, incidents->followed.items[i], silences);
}

bool alerter_work(struct alerter *alerter, const struct tracker *tracker, int64_t now_ms)
{
	const struct alert_settings *settings = &tracker->host->config->alerts;
	bool has_news = false;
	apply_settings(alerter, settings);
	for (struct channel *channel = alerter->channels; channel < alerter->channels + CHANNEL_COUNT;
	     channel++) {
		size_t waiting = channel->outbox.count;
		bool was_testing = channel->test;
		has_news |= channel_work(channel, settings, tracker->sample, now_ms);
		alerter->is_unsaved |= channel->outbox.count != waiting || (was_testing && !channel->test);
	}
	return has_news;
}

void alerter_stop(struct alerter *alerter, const struct tracker *tracker, int64_t now_ms)
{
	for (struct channel *channel = alerter->channels; channel < alerter->channels + CHANNEL_COUNT;
	     channel++) {
		alerter->is_unsaved |= channel->delivery || channel->test;
		channel_finish(channel, &tracker->host->config->alerts, tracker->sample,
		               now_ms + STOP_TIMEOUT_MS);
	}
}

json_t *alerter_save(const struct alerter *alerter)
{
	json_t *saved = json_pack("{so}", "open", alert_table_save(&alerter->table));
	for (enum channel_kind kind = 0; kind < CHANNEL_COUNT; kind++) {
		const struct outbox *outbox = &alerter->channels[kind].outbox;
		SCOPED_LIST struct message_list waiting = { 0 };
		for (size_t i = 0; i < outbox->count; i++) {
			struct message *brief = *ARRAY_PUSH(&waiting) = record_copy(outbox->items[i].message);
			incident_abridge(&brief->incident);
		}
		json_object_set_new(saved, channel_name(kind), json_of_list(&waiting));
	}
	return saved;
}

struct alerts_status *alerter_describe(const struct alerter *alerter, const struct alert_settings *settings)
{
	struct alerts_status *status = RECORD_NEW(alerts_status);
	status->open = (double)alerter->table.count;
	status->severity = settings->severity;
	status->timeout_seconds = (double)settings->timeout_ms / SECOND_MS;
	for (enum channel_kind kind = 0; kind < CHANNEL_COUNT; kind++)
		*LIST_ADD(&status->channels, named_channel) =
			(struct named_channel){ xstrdup(channel_name(kind)),
			                        channel_describe(&alerter->channels[kind], settings) };
	return status;
}
