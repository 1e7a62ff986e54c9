#include "agent/alerts/payload.h"

#include "lib/base/alloc.h"
#include "lib/base/buffer.h"
#include "lib/base/clock.h"
#include "lib/base/hash.h"
#include "lib/base/text.h"
#include "lib/render/incident_text.h"
#include "lib/render/record_json.h"

#include <inttypes.h>
#include <string.h>
#include <time.h>

/* In bytes, which are never fewer than characters. Slack takes 150 in a header and 3,000 in a section, and
 * PagerDuty 1,024 in a summary and 255 in a key. Teams takes 28 KB in all, which four full sections stay
 * under even where JSON makes three bytes of each. */
enum { TITLE_BYTES = 150, SUMMARY_BYTES = 1024, NAME_BYTES = 255 };
enum { SECTION_BYTES = 1200, SECTION_LINES = 12, LINE_BYTES = 400 };

static const char ELLIPSIS[] = "...";

/* What stands for the character at `at` where a service would take it for markup; otherwise NULL. */
typedef const char *escaper(const char *at);

static const char *escape_nothing(const char *at)
{
	return NULL;
}

static const char *escape_for_slack(const char *at)
{
	return *at == '&' ? "&amp;" : *at == '<' ? "&lt;" : *at == '>' ? "&gt;" : NULL;
}

/* A TextRun has no Markdown, but may still expand {{DATE(...)}}, for which there is no escape. */
static const char *escape_for_teams(const char *at)
{
	return text_after(at, "{{") ? "{ " : NULL;
}

/* One escaped line, cut between characters and outside any escape. The caller frees it. */
static char *fit_line(const char *text, escaper *escape, size_t most_bytes)
{
	SCOPED char *printable = text_printable(text);
	SCOPED_BUFFER line = { 0 };
	size_t cut = 0;
	for (const char *at = printable; *at && line.length <= most_bytes; at++) {
		bool starts_character = (*at & 0xc0) != 0x80;
		if (starts_character && line.length + strlen(ELLIPSIS) <= most_bytes)
			cut = line.length;
		const char *escaped = escape(at);
		buffer_append(&line, escaped ? escaped : at, escaped ? strlen(escaped) : 1);
	}
	return line.length > most_bytes ? xasprintf("%.*s%s", (int)cut, line.data, ELLIPSIS)
	                                : buffer_take(&line);
}

static json_t *json_fitted(const char *text, escaper *escape, size_t most_bytes)
{
	SCOPED char *line = fit_line(text, escape, most_bytes);
	return json_text(line);
}

static bool reports_problem(const struct message *message)
{
	return message->event != ALERT_CLOSED && message->event != ALERT_FIXED &&
	       message->event != ALERT_TEST;
}

static json_t *title_of(const struct message *message, escaper *escape)
{
	SCOPED char *title =
		xasprintf("%s: %s on %s",
	                  reports_problem(message)
	                          ? text_or(choice_name(severity_names, message->incident.severity), "?")
	                          : alert_event_names[message->event],
	                  incident_service(&message->incident), text_or(message->host, "?"));
	return json_fitted(title, escape, TITLE_BYTES);
}

static json_t *summary_of(const struct message *message, escaper *escape)
{
	return json_fitted(text_or(message->text, "?"), escape, SUMMARY_BYTES);
}

static json_t *lines_of(const struct section *section, escaper *escape)
{
	json_t *lines = json_array();
	size_t bytes = 0;
	for (size_t i = 0; i < section->lines.count; i++) {
		SCOPED char *whole = line_text(section->lines.items[i]);
		SCOPED char *indented =
			xasprintf("%s%s", line_is_detail(section->lines.items[i]) ? "  " : "", whole);
		SCOPED char *line = fit_line(indented, escape, LINE_BYTES);
		bytes += strlen(line);
		bool is_full = i == SECTION_LINES || bytes > SECTION_BYTES;
		if (is_full || *line)
			json_array_append_new(lines, json_text(is_full ? ELLIPSIS : line));
		if (is_full)
			break;
	}
	return lines;
}

/* The start of each part of `memfloor show`, as an object from titles to lines. Only news of an open leak or
 * of a kill has any. */
static json_t *details_of(const struct message *message, escaper *escape)
{
	json_t *details = json_object();
	if (!reports_problem(message) || message->event == ALERT_RECURRED ||
	    !incident_is_valid(&message->incident))
		return details;
	SCOPED_LIST struct section_list account = incident_account(&message->incident);
	for (size_t i = 0; i < account.count; i++)
		if (account.items[i]->kind != SECTION_FOLLOW_UP && account.items[i]->lines.count)
			json_object_set_new(details, account.items[i]->title,
			                    lines_of(account.items[i], escape));
	return details;
}

/* The caller frees it. */
static char *join(const json_t *lines)
{
	SCOPED_BUFFER text = { 0 };
	for (size_t i = 0; i < json_array_size(lines); i++)
		buffer_printf(&text, "%s%s", i ? "\n" : "", json_string_value(json_array_get(lines, i)));
	return buffer_take(&text);
}

json_t *payload_for_webhook(const struct message *message, const struct alert_settings *settings)
{
	return json_of_record(message);
}

static void add_slack_block(json_t *blocks, const char *type, json_t *text)
{
	json_array_append_new(blocks, json_pack("{ss s{ss so sb}}", "type", type, "text", "type",
	                                        "plain_text", "text", text, "emoji", false));
}

json_t *payload_for_slack(const struct message *message, const struct alert_settings *settings)
{
	SCOPED_JSON *details = details_of(message, escape_for_slack);
	json_t *blocks = json_array(), *lines;
	const char *title;
	add_slack_block(blocks, "header", title_of(message, escape_for_slack));
	add_slack_block(blocks, "section", summary_of(message, escape_for_slack));
	json_object_foreach(details, title, lines) {
		SCOPED char *text = join(lines);
		add_slack_block(blocks, "section", json_sprintf("%s:\n%s", title, text));
	}
	/* `text` is what a notification shows. */
	return json_pack("{so sb sb sb so}", "text", summary_of(message, escape_for_slack), "mrkdwn", false,
	                 "unfurl_links", false, "unfurl_media", false, "blocks", blocks);
}

/* A TextBlock would take a name for Markdown. Returns the run of text, to be styled. */
static json_t *add_teams_line(json_t *body, const char *spacing, json_t *text)
{
	json_t *run = json_pack("{ss so}", "type", "TextRun", "text", text);
	json_array_append_new(
		body, json_pack("{ss ss s[o]}", "type", "RichTextBlock", "spacing", spacing, "inlines", run));
	return run;
}

static json_t *add_teams_heading(json_t *body, json_t *text)
{
	json_t *run = add_teams_line(body, "medium", text);
	json_object_set_new(run, "weight", json_string("bolder"));
	return run;
}

json_t *payload_for_teams(const struct message *message, const struct alert_settings *settings)
{
	SCOPED_JSON *details = details_of(message, escape_for_teams);
	json_t *body = json_array(), *lines;
	const char *title, *color = !reports_problem(message)                         ? "good"
	                            : message->incident.severity == SEVERITY_CRITICAL ? "attention"
	                                                                              : "warning";
	json_object_set_new(add_teams_heading(body, title_of(message, escape_for_teams)), "color",
	                    json_string(color));
	add_teams_line(body, "small", summary_of(message, escape_for_teams));
	json_object_foreach(details, title, lines) {
		add_teams_heading(body, json_text(title));
		for (size_t i = 0; i < json_array_size(lines); i++)
			add_teams_line(body, "none", json_incref(json_array_get(lines, i)));
	}
	json_t *card = json_pack("{ss ss ss s{ss} so}", "$schema",
	                         "http://adaptivecards.io/schemas/adaptive-card.json", "type", "AdaptiveCard",
	                         "version", "1.2", "msteams", "width", "Full", "body", body);
	return json_pack("{ss s[{ss sn so}]}", "type", "message", "attachments", "contentType",
	                 "application/vnd.microsoft.card.adaptive", "contentUrl", "content", card);
}

/* Names that are too long differ at their ends, so a hash stands for what is cut off. A message from before a
 * restart has been through JSON, and must give the same key. */
static json_t *dedup_key_of(const struct message *message)
{
	enum { HASH_DIGITS = 16 };
	SCOPED char *key = text_repaired(text_or(message->alert, "memfloor"));
	if (strlen(key) <= NAME_BYTES)
		return json_text(key);
	SCOPED char *start = fit_line(key, escape_nothing, NAME_BYTES - HASH_DIGITS);
	return json_sprintf("%s%0*" PRIx64, start, HASH_DIGITS, hash_bytes(HASH_START, key, strlen(key)));
}

/* NULL if it is unknown. */
static json_t *timestamp_of(const struct message *message)
{
	char text[32];
	time_t seconds = message->time_ms / SECOND_MS;
	struct tm utc;
	return gmtime_r(&seconds, &utc) && strftime(text, sizeof text, "%FT%TZ", &utc) ? json_string(text)
	                                                                               : NULL;
}

static json_t *pagerduty_event_of(const struct message *message)
{
	const struct incident *incident = &message->incident;
	SCOPED_JSON *details = details_of(message, escape_nothing);
	json_t *custom = json_pack("{ss so so so so}", "event", alert_event_names[message->event], "incident",
	                           json_known(incident->id), "pid", json_known(incident->subject.pid),
	                           "seconds_to_limit", json_whole(incident->seconds_to_limit), "signature",
	                           json_text(incident->signature));
	json_t *lines;
	const char *title;
	json_object_foreach(details, title, lines) {
		SCOPED char *text = join(lines);
		json_object_set_new(custom, title, json_text(text));
	}
	/* PagerDuty has each of our severities, under the same name. */
	return json_pack("{so so ss so* so ss* so}", "summary", summary_of(message, escape_nothing), "source",
	                 json_fitted(text_or(message->host, "?"), escape_nothing, NAME_BYTES), "severity",
	                 text_or(choice_name(severity_names, incident->severity), "warning"), "timestamp",
	                 timestamp_of(message), "component",
	                 json_fitted(incident_service(incident), escape_nothing, NAME_BYTES), "class",
	                 choice_name(signal_names, incident->signal), "custom_details", custom);
}

json_t *payload_for_pagerduty(const struct message *message, const struct alert_settings *settings)
{
	bool resolves = message->event == ALERT_CLOSED;
	return json_pack("{ss ss so ss* so*}", "routing_key", settings->pagerduty, "event_action",
	                 resolves ? "resolve" : "trigger", "dedup_key", dedup_key_of(message), "client",
	                 resolves ? NULL : "memfloor", "payload",
	                 resolves ? NULL : pagerduty_event_of(message));
}
