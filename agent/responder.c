#include "agent/responder.h"

#include "agent/alerts/silences.h"
#include "lib/base/alloc.h"
#include "lib/base/file.h"
#include "lib/base/log.h"
#include "lib/render/json.h"
#include "lib/store/ledger.h"

#include <errno.h>
#include <signal.h>
#include <sys/param.h>
#include <sys/timerfd.h>

#define ALERTS_NOTE "alerts"
#define ACTIONS_NOTE "actions"

int responder_open(struct responder *responder, const struct store *store, struct tracker *tracker,
                   struct diagnoser *diagnoser, struct error *err)
{
	/* If SIGCHLD is inherited as ignored, no exit status can be collected. */
	signal(SIGCHLD, SIG_DFL);
	int64_t now_ms = clock_boot_ms();
	SCOPED_JSON *alerts = ledger_read_note(store, ALERTS_NOTE);
	SCOPED_JSON *actions = ledger_read_note(store, ACTIONS_NOTE);
	*responder = (struct responder){ .tracker = tracker,
		                         .diagnoser = diagnoser,
		                         .silences = ledger_read_silences(store) };
	alerter_init(&responder->alerter, alerts, now_ms);
	gate_restore(&responder->actor.gate, actions, clock_wall_ms() - now_ms, now_ms);
	responder->fd = timerfd_create(CLOCK_BOOTTIME, TFD_CLOEXEC | TFD_NONBLOCK);
	return responder->fd < 0 ? error_system(err, -errno, "making a timer") : 0;
}

void responder_stop(struct responder *responder)
{
	responder->is_stopping = true;
	if (!responder->tracker)
		return;
	actor_stop(&responder->actor, responder->tracker->sample);
	alerter_stop(&responder->alerter, responder->tracker, clock_boot_ms());
}

void responder_close(struct responder *responder)
{
	alerter_free(&responder->alerter);
	actor_free(&responder->actor);
	records_free(&responder->silences);
	fd_release(&responder->fd);
}

static int64_t next_due_ms(const struct responder *responder, int64_t now_ms)
{
	int64_t due_ms = responder->actor_due_ms;
	for (enum channel_kind kind = 0; kind < CHANNEL_COUNT; kind++)
		due_ms = MIN(due_ms, channel_due_ms(&responder->alerter.channels[kind], now_ms));
	return due_ms;
}

bool responder_is_busy(const struct responder *responder)
{
	return next_due_ms(responder, clock_boot_ms()) != INT64_MAX;
}

/* Setting the timer also makes its descriptor unreadable. */
static void set_timer(const struct responder *responder, int64_t now_ms)
{
	int64_t due_ms = next_due_ms(responder, now_ms);
	struct itimerspec when = { 0 };
	if (due_ms != INT64_MAX)
		when.it_value = timespec_of_ms(due_ms);
	timerfd_settime(responder->fd, TFD_TIMER_ABSTIME, &when, NULL);
}

bool responder_work(struct responder *responder)
{
	int64_t now_ms = clock_boot_ms();
	bool has_news = false;
	/* The actor goes through every incident, which is too slow to repeat for each queued alert. */
	if (now_ms >= responder->actor_due_ms) {
		has_news = actor_work(&responder->actor, responder->tracker, responder->diagnoser,
		                      &responder->silences, now_ms);
		responder->actor_due_ms = actor_due_ms(&responder->actor, now_ms);
	}
	has_news |= alerter_work(&responder->alerter, responder->tracker, now_ms);
	set_timer(responder, now_ms);
	return has_news;
}

static void mark_if_silenced(struct tracked_incident *incident, const struct silence_list *silences)
{
	const struct silence *silence = silences_find(silences, incident_service(incident->record), false);
	int64_t until_ms = silence ? silence->until_ms : NEVER;
	if (!incident->is_closed && until_ms != incident->record->silenced_until_ms)
		incident_amend(incident)->silenced_until_ms = until_ms;
}

void responder_review(struct responder *responder)
{
	const struct tracker *tracker = responder->tracker;
	responder->silences_are_unsaved |= silences_expire(&responder->silences, tracker->sample->time_ms);
	for (size_t i = 0; i < tracker->incidents.count; i++)
		mark_if_silenced(tracker->incidents.items[i], &responder->silences);
	alerter_review(&responder->alerter, tracker, &responder->silences, clock_boot_ms());
	responder->actor_due_ms = 0;
	if (!responder->is_stopping)
		responder_work(responder);
}

void responder_save(struct responder *responder, struct buffer *rows, bool everything)
{
	if (everything || responder->silences_are_unsaved)
		ledger_put_silences(rows, &responder->silences);
	if (everything || responder->alerter.is_unsaved) {
		SCOPED_JSON *saved = alerter_save(&responder->alerter);
		ledger_put_note(rows, ALERTS_NOTE, saved);
	}
	if (everything || responder->actor.is_unsaved) {
		SCOPED_JSON *saved = gate_save(&responder->actor.gate, clock_wall_ms() - clock_boot_ms());
		ledger_put_note(rows, ACTIONS_NOTE, saved);
	}
	responder->silences_are_unsaved = responder->alerter.is_unsaved = responder->actor.is_unsaved = false;
}

void responder_describe(const struct responder *responder, struct agent_status *status)
{
	const struct config *config = responder->tracker->host->config;
	status->alerts = alerter_describe(&responder->alerter, &config->alerts);
	status->actions = actor_describe(&responder->actor, config);
	for (size_t i = 0; i < responder->silences.count; i++)
		*ARRAY_PUSH(&status->silences) = record_retain(responder->silences.items[i]);
}

void responder_silence(struct responder *responder, const struct silence_order *silence)
{
	if (!silences_set(&responder->silences, silence, clock_wall_ms())) {
		log_warning("%s is not silenced, because there are %d silences already", silence->pattern,
		            MAX_SILENCES);
		return;
	}
	responder->silences_are_unsaved = true;
	SCOPED char *text = silence->duration_ms ? xasprintf("%s is silenced for %s%s", silence->pattern,
	                                                     duration_format(silence->duration_ms).text,
	                                                     silence->holds_actions ? ", actions too" : "")
	                                         : xasprintf("%s is no longer silenced", silence->pattern);
	log_info("%s", text);
	sample_add_event(responder->tracker->sample, EVENT_SILENCE, NULL, text);
}

void responder_test(struct responder *responder)
{
	for (enum channel_kind kind = 0; kind < CHANNEL_COUNT; kind++)
		channel_test(&responder->alerter.channels[kind], &responder->tracker->host->config->alerts);
}

void responder_retry(struct responder *responder)
{
	for (enum channel_kind kind = 0; kind < CHANNEL_COUNT; kind++)
		outbox_retry_now(&responder->alerter.channels[kind].outbox);
}
