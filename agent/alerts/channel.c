#include "agent/alerts/channel.h"

#include "agent/alerts/delivery.h"
#include "agent/alerts/payload.h"
#include "lib/base/alloc.h"
#include "lib/base/clock.h"
#include "lib/base/log.h"
#include "lib/base/text.h"
#include "lib/config/response.h"
#include "lib/helper/subprocess.h"
#include "lib/render/json.h"

#include <errno.h>
#include <stddef.h>
#include <sys/param.h>
#include <unistd.h>

enum { SOONEST_CHECK_MS = 5 };

/* A pager's alert stays open until it is told otherwise, so that message is worth any wait. */
#define RETRY_RESOLVE_FOR_MS (7 * DAY_MS)

#define URL_AT(member) offsetof(struct alert_settings, member)
static const struct receiver {
	const char *name;
	const char *noun; /* in the log */
	payload_maker *payload;
	size_t url_offset;
	int64_t spacing_ms; /* between posts, to stay within the service's rate limit */
} receivers[CHANNEL_COUNT] = {
	[CHANNEL_WEBHOOK] = { "webhook", "webhook", payload_for_webhook, URL_AT(webhook) },
	[CHANNEL_COMMAND] = { "command", "command" },
	[CHANNEL_SLACK] = { "slack", "Slack webhook", payload_for_slack, URL_AT(slack), 1000 },
	[CHANNEL_TEAMS] = { "teams", "Teams webhook", payload_for_teams, URL_AT(teams), 1000 },
	[CHANNEL_PAGERDUTY] = { "pagerduty", "PagerDuty integration", payload_for_pagerduty,
	                        URL_AT(pagerduty_url), 500 },
};

const char *channel_name(enum channel_kind kind)
{
	return receivers[kind].name;
}

/* Not for CHANNEL_COMMAND, which has none. */
static const char *url_of(const struct channel *channel, const struct alert_settings *settings)
{
	return *(char *const *)((const char *)settings + receivers[channel->kind].url_offset);
}

bool channel_is_on(const struct channel *channel, const struct alert_settings *settings)
{
	if (channel->kind == CHANNEL_COMMAND)
		return settings->command.count > 0;
	return (channel->kind == CHANNEL_PAGERDUTY ? settings->pagerduty : url_of(channel, settings)) != NULL;
}

/* A pager gets no trigger that nothing would resolve, and has had its resolve before any `fixed`. */
bool channel_takes(const struct channel *channel, bool is_in_table)
{
	return channel->kind != CHANNEL_PAGERDUTY || is_in_table;
}

static void report_loss(const struct channel *channel, const struct message *message, const char *cause,
                        struct sample *sample)
{
	SCOPED char *text =
		xasprintf("gave up an alert to the %s: %s (%s, for %s)", receivers[channel->kind].noun, cause,
	                  alert_event_names[message->event], incident_service(&message->incident));
	log_warning("%s", text);
	sample_add_event(sample, EVENT_ALERT, NULL, text);
}

void channel_post(struct channel *channel, struct message *message, struct sample *sample, int64_t now_ms)
{
	SCOPED_RECORD struct message *dropped = outbox_post(&channel->outbox, message, now_ms);
	if (dropped)
		report_loss(channel, dropped, "too many are waiting, and it was the least urgent", sample);
}

static struct subprocess *send_message(const struct channel *channel, const struct message *message,
                                       const struct alert_settings *settings)
{
	if (channel->kind == CHANNEL_COMMAND)
		return message_run_command(message, &settings->command, settings->timeout_ms);
	const char *url = url_of(channel, settings);
	SCOPED char *completed =
		channel->kind == CHANNEL_PAGERDUTY ? url_with_default_path(url, "/v2/enqueue") : NULL;
	SCOPED_JSON *body = receivers[channel->kind].payload(message, settings);
	struct post post = { text_or(completed, url), body };
	/* The headers may hold a secret, and the CA file may be private, so only the webhook gets them. */
	if (channel->kind == CHANNEL_WEBHOOK) {
		post.headers = settings->headers;
		post.ca_file = settings->ca_file;
	}
	return post_start(&post, settings->timeout_ms);
}

void channel_test(struct channel *channel, const struct alert_settings *settings)
{
	SCOPED_RECORD struct message *message = message_of_test(clock_wall_ms());
	if (channel_is_on(channel, settings) && !channel->test)
		channel->test = send_message(channel, message, settings);
}

/* Through the outbox, which tries again and outlasts a restart. */
static void resolve_test(struct channel *channel, struct sample *sample, int64_t now_ms)
{
	if (channel->kind != CHANNEL_PAGERDUTY)
		return;
	SCOPED_RECORD struct message *message = message_of_test(clock_wall_ms());
	message->event = ALERT_CLOSED;
	channel_post(channel, message, sample, now_ms);
}

static bool collect_test(struct channel *channel, struct sample *sample, int64_t now_ms)
{
	struct error outcome;
	int code = subprocess_collect(&channel->test, &outcome);
	if (code == SUBPROCESS_RUNNING)
		return false;
	if (code != -ECANCELED)
		resolve_test(channel, sample, now_ms);
	int64_t number = channel->last_test ? channel->last_test->number + 1 : 1;
	record_replace(&channel->last_test, RECORD_NEW(channel_test));
	*channel->last_test =
		(struct channel_test){ number, code == SUBPROCESS_EXITED, xstrdup(outcome.message) };
	log_info("a test of the alerts' %s %s: %s", receivers[channel->kind].noun,
	         code < 0 ? "failed" : "passed", outcome.message);
	return true;
}

static bool collect_delivery(struct channel *channel, const struct alert_settings *settings,
                             struct sample *sample, int64_t now_ms)
{
	if (!channel->delivery || subprocess_check(channel->delivery) == SUBPROCESS_RUNNING)
		return false;
	int64_t pause_ms = MAX(post_pause_ms(channel->delivery), receivers[channel->kind].spacing_ms);
	bool resolves =
		channel->kind == CHANNEL_PAGERDUTY && outbox_taken(&channel->outbox)->event == ALERT_CLOSED;
	struct error outcome;
	int code = subprocess_collect(&channel->delivery, &outcome);
	const char *name = receivers[channel->kind].noun;
	SCOPED_RECORD struct message *given_up =
		outbox_settle(&channel->outbox, code == SUBPROCESS_EXITED,
	                      resolves ? RETRY_RESOLVE_FOR_MS : settings->retry_for_ms, now_ms);
	channel->outbox.paused_until_ms = now_ms + pause_ms;
	if (code == SUBPROCESS_EXITED) {
		if (channel->failure.message[0])
			log_info("the alerts' %s works again", name);
		outcome.message[0] = '\0';
	} else if (given_up) {
		report_loss(channel, given_up, outcome.message, sample);
	} else if (!text_equal(outcome.message, channel->failure.message)) {
		log_warning("the alerts' %s failed: %s; trying again", name, outcome.message);
	}
	channel->failure = outcome;
	return true;
}

bool channel_work(struct channel *channel, const struct alert_settings *settings, struct sample *sample,
                  int64_t now_ms)
{
	bool has_news = collect_test(channel, sample, now_ms);
	bool has_ended = collect_delivery(channel, settings, sample, now_ms);
	const struct message *message = channel->delivery ? NULL : outbox_take(&channel->outbox, now_ms);
	if (message) {
		channel->delivery = send_message(channel, message, settings);
		channel->delivery_began_ms = now_ms;
	}
	return has_news || (has_ended && !message);
}

void channel_finish(struct channel *channel, const struct alert_settings *settings, struct sample *sample,
                    int64_t deadline_ms)
{
	while (channel->delivery && !collect_delivery(channel, settings, sample, clock_boot_ms()) &&
	       clock_boot_ms() < deadline_ms)
		usleep(SUBPROCESS_CHECK_MS * 1000);
	if (channel->test)
		resolve_test(channel, sample, clock_boot_ms());
}

int64_t channel_due_ms(const struct channel *channel, int64_t now_ms)
{
	/* Poll often at first, so that a backlog drains quickly, unless the receiver is failing. */
	if (channel->delivery && !channel->failure.message[0])
		return now_ms +
		       MIN(SOONEST_CHECK_MS + (now_ms - channel->delivery_began_ms) / 2, SUBPROCESS_CHECK_MS);
	return channel->delivery || channel->test ? now_ms + SUBPROCESS_CHECK_MS
	                                          : outbox_due_ms(&channel->outbox);
}

struct channel_status *channel_describe(const struct channel *channel, const struct alert_settings *settings)
{
	if (!channel_is_on(channel, settings))
		return NULL;
	const struct outbox *outbox = &channel->outbox;
	struct channel_status *status = RECORD_NEW(channel_status);
	*status = (struct channel_status){
		.target = channel->kind == CHANNEL_COMMAND ? xstrdup(settings->command.items[0])
		                                           : url_origin(url_of(channel, settings)),
		.waiting = (double)outbox->count,
		.delivered = (double)outbox->delivered,
		.failures = (double)outbox->failures,
		.dropped = (double)outbox->dropped,
		.error = error_text(&channel->failure),
		.test = record_retain(channel->last_test),
	};
	return status;
}

void channel_clear(struct channel *channel)
{
	subprocess_free(channel->delivery);
	subprocess_free(channel->test);
	record_release(channel->last_test);
	outbox_clear(&channel->outbox);
	*channel = (struct channel){ channel->kind, channel->outbox };
}
