#include "agent/alerts/message.h"

#include "lib/base/alloc.h"
#include "lib/base/buffer.h"
#include "lib/base/text.h"
#include "lib/helper/errand.h"
#include "lib/render/incident_text.h"

#include <ctype.h>
#include <math.h>
#include <string.h>
#include <sys/utsname.h>

/* Beyond this, milliseconds could overflow. An unknown forecast is NaN, and is not below it either. */
#define LONGEST_FORECAST_S 1e12

/* Chat services show `text`, and would take <...> in a process's name for a link or a mention. */
static json_t *harmless_line(const char *text)
{
	SCOPED char *line = text_printable(text);
	for (char *bracket = line; (bracket = strpbrk(bracket, "<>"));)
		*bracket = *bracket == '<' ? '(' : ')';
	return json_text(line);
}

json_t *message_new(const json_t *record, const char *event, const char *news, int64_t wall_ms)
{
	struct utsname system;
	uname(&system);
	SCOPED char *text = xasprintf("memfloor on %s: %s %s", system.nodename,
	                              json_text_at(record, "service", "?"), news);
	json_t *message =
		json_pack("{ss so so so sn sn}", "event", event, "time", json_seconds(wall_ms), "host",
	                  json_text(system.nodename), "text", harmless_line(text), "alert", "siblings");
	json_object_update_missing(message, (json_t *)record);
	return message;
}

static void word_growth(struct buffer *news, const struct alert *alert)
{
	const json_t *record = alert->record;
	buffer_printf(news, "%s (%s): its %s%s grows by %s/h",
	              text_equal(json_text_at(record, "state", NULL), "leaking") ? "is leaking"
	                                                                         : "may be leaking",
	              severity_names[alert->severity],
	              text_equal(json_text_at(record, "unit", NULL), "count") ? "number of " : "",
	              json_text_at(record, "signal", "memory"),
	              incident_amount(record, json_number_at(record, "rate_per_hour")).text);
	double seconds = json_number_at(record, "seconds_to_limit");
	if (seconds < LONGEST_FORECAST_S)
		buffer_printf(news, " and reaches a limit in %s",
		              duration_format(seconds_to_ms(seconds)).text);
}

json_t *message_of_alert(const struct alert *alert, enum alert_event event, int64_t wall_ms)
{
	SCOPED_BUFFER news = { 0 };
	SCOPED char *culprit = incident_culprit(alert->record);
	if (event == ALERT_CLOSED)
		buffer_printf(&news, "no longer has an open leak (%s)",
		              json_text_at(alert->record, "outcome", "lost"));
	else if (event == ALERT_OOM_KILLED)
		buffer_puts(&news, "grew until the OOM killer ended it");
	else
		word_growth(&news, alert);
	if (culprit)
		buffer_printf(&news, "; allocated in %s", culprit);
	buffer_printf(&news, ". See: memfloor show %.0f", json_number_at(alert->record, "id"));
	json_t *message = message_new(alert->record, alert_event_names[event], news.data, wall_ms);
	json_object_set_new(message, "alert",
	                    json_sprintf("%s/%s/%lld", json_text_at(message, "host", ""), alert->service,
	                                 (long long)alert->first_incident_id));
	json_object_set_new(message, "siblings", json_integer(alert->siblings));
	json_object_set_new(message, "severity", json_string(severity_names[alert->severity]));
	return message;
}

json_t *message_of_test(int64_t wall_ms)
{
	SCOPED_JSON *record = json_pack("{sn sn sn ss ss ss ss ss sn sn sn}", "id", "kind", "pid", "name",
	                                "memfloor-test", "service", "memfloor-test", "state", "ok",
	                                "severity", "info", "reason", "Someone ran memfloor test-alert.",
	                                "rate_bytes_per_hour", "seconds_to_limit", "diagnosis");
	return message_new(record, "test", "is a test of alerts; nothing is wrong.", wall_ms);
}

static char *variable_of(const json_t *message, const char *key)
{
	const json_t *value = json_object_get(message, key);
	char *variable = json_is_integer(value)
	                         ? xasprintf("MEMFLOOR_%s=%lld", key, (long long)json_integer_value(value))
	                         : xasprintf("MEMFLOOR_%s=%s", key, json_text_at(message, key, ""));
	for (char *letter = variable; *letter != '='; letter++)
		*letter = (char)toupper((unsigned char)*letter);
	return variable;
}

struct errand *message_hand_over(const json_t *message, const struct string_list *command, int64_t timeout_ms)
{
	static const char *const keys[] = { "event", "severity", "service", "name", "pid", "id", "text" };
	char *variables[ARRAY_SIZE(keys) + 1] = { NULL };
	for (size_t i = 0; i < ARRAY_SIZE(keys); i++)
		variables[i] = variable_of(message, keys[i]);
	SCOPED char *json = json_format(message);
	SCOPED char *line = xasprintf("%s\n", json);
	struct errand *errand =
		errand_start(&(struct errand_request){ command->items, variables, line, timeout_ms });
	for (size_t i = 0; i < ARRAY_SIZE(keys); i++)
		free(variables[i]);
	return errand;
}

/* Anyone can read a command line, so the URL and the headers go in the input. */
struct errand *message_post(const json_t *message, const struct alert_settings *settings)
{
	json_t *headers = json_array();
	for (size_t i = 0; i < settings->headers.count; i++)
		json_array_append_new(headers, json_text(settings->headers.items[i]));
	SCOPED char *body = json_format(message);
	SCOPED_JSON *request = json_pack("{ss so so ss}", "url", settings->webhook, "headers", headers,
	                                 "ca_file", json_text(settings->ca_file), "body", body);
	SCOPED char *input = json_format(request);
	return errand_start(&(struct errand_request){ (char *[]){ "memfloor-webhook", NULL }, NULL, input,
	                                              settings->timeout_ms, .is_helper = true });
}
