#include "agent/alerts/message.h"

#include "lib/base/alloc.h"
#include "lib/base/buffer.h"
#include "lib/base/text.h"
#include "lib/render/incident_text.h"

#include <inttypes.h>
#include <string.h>
#include <sys/utsname.h>

/* Beyond this, milliseconds could overflow. An unknown forecast is NaN, and is not below it either. */
#define LONGEST_FORECAST_S 1e12

const char *const alert_event_names[] = { "opened", "escalated", "oom_killed", "closed", "action",
	                                  "test",   "recurred",  "fixed",      NULL };

RECORD_TYPE(message, MESSAGE_FIELDS)

static void describe_growth(struct buffer *text, const struct incident *incident)
{
	const struct finding *finding = diagnosis_first_finding(incident->diagnosis);
	buffer_printf(text, "%s (%s): its %s%s grows by %s/h",
	              finding && finding->cause == CAUSE_FRAGMENTATION ? "has a fragmenting heap"
	              : incident->state == STATE_LEAKING               ? "is leaking"
	                                                               : "may be leaking",
	              severity_names[incident->severity],
	              incident->unit == SIGNAL_IN_COUNT ? "number of " : "", signal_names[incident->signal],
	              incident_amount(incident, incident->rate_per_hour).text);
	SCOPED char *limit = incident_limit_text(incident);
	if (incident->seconds_to_limit < LONGEST_FORECAST_S)
		buffer_printf(text, " and reaches %s in %s", text_or(limit, "a limit"),
		              seconds_format(incident->seconds_to_limit).text);
}

static void describe_alert(struct buffer *text, const struct incident *incident, enum alert_event event)
{
	SCOPED char *culprit = incident_culprit(incident);
	if (event == ALERT_CLOSED && incident_is_open(incident) && incident->contained)
		buffer_puts(text, "still leaks, but its restarts now keep it from any limit");
	else if (event == ALERT_CLOSED)
		buffer_printf(text, "no longer has an open leak (%s)",
		              outcome_names[incident_is_open(incident) ? OUTCOME_LOST : incident->outcome]);
	else if (event == ALERT_OOM_KILLED)
		buffer_puts(text, incident->outcome == OUTCOME_HEAP_EXHAUSTED
		                          ? "grew until it died at its heap's limit"
		                          : "grew until the OOM killer ended it");
	else if (event == ALERT_RECURRED)
		buffer_printf(text, "leaks again after its restart, as incident %" PRId64,
		              incident->follow_up->incident);
	else if (event == ALERT_FIXED)
		buffer_printf(text, "is fixed: the new process has run for %s without leaking",
		              seconds_format(incident->follow_up->watched_seconds).text);
	else
		describe_growth(text, incident);
	const struct finding *finding = diagnosis_first_finding(incident->diagnosis);
	if (culprit && event != ALERT_FIXED)
		buffer_printf(text, "; allocated in %s", culprit);
	else if (finding && finding->retained_by && event != ALERT_FIXED)
		buffer_printf(text, "; held by %s", finding->retained_by);
	buffer_printf(text, ". See: memfloor show %" PRId64,
	              event == ALERT_RECURRED ? incident->follow_up->incident : incident->id);
}

/* Chat services show it, and would take <...> in a process's name for a link or a mention. */
static char *describe(const struct message *message)
{
	SCOPED_BUFFER text = { 0 };
	buffer_printf(&text, "memfloor on %s: %s ", message->host, incident_service(&message->incident));
	if (message->event == ALERT_TEST)
		buffer_puts(&text, "is a test of alerts; nothing is wrong.");
	else if (message->event == ALERT_ACTION)
		buffer_puts(&text, "is leaking, and a rule acts on it.");
	else
		describe_alert(&text, &message->incident, message->event);
	char *line = text_printable(text.data);
	for (char *bracket = line; (bracket = strpbrk(bracket, "<>"));)
		*bracket = *bracket == '<' ? '(' : ')';
	return line;
}

struct message *message_new(const struct incident *incident, enum alert_event event, enum severity severity,
                            int64_t wall_ms)
{
	struct utsname system;
	uname(&system);
	struct message *message = RECORD_NEW(message);
	record_assign(incident_type(), &message->incident, incident);
	message->incident.severity = severity;
	message->event = event;
	message->time_ms = wall_ms;
	message->host = xstrdup(system.nodename);
	message->text = describe(message);
	return message;
}

struct message *message_of_test(int64_t wall_ms)
{
	SCOPED_RECORD struct incident *incident = RECORD_NEW(incident);
	incident->subject.name = xstrdup("memfloor-test");
	incident->subject.service = xstrdup("memfloor-test");
	incident->state = STATE_OK;
	incident->reason = xstrdup("Someone ran memfloor test-alert.");
	struct message *message = message_new(incident, ALERT_TEST, SEVERITY_INFO, wall_ms);
	message->alert = xasprintf("%s/%s", message->host, incident->subject.service);
	return message;
}

struct incident *incident_abridge(struct incident *incident)
{
	record_release_at(&incident->diagnosis);
	record_release_at(&incident->inspection);
	return incident;
}
