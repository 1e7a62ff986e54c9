/* What a webhook or a command is given: the incident with a few more keys. */
#pragma once

#include "lib/model/incident.h"

enum alert_event {
	ALERT_OPENED,
	ALERT_ESCALATED,
	ALERT_OOM_KILLED,
	ALERT_CLOSED,
	ALERT_ACTION,
	ALERT_TEST,
	ALERT_RECURRED,
	ALERT_FIXED
};
extern const char *const alert_event_names[];

// clang-format off
#define MESSAGE_FIELDS(X) \
	X(CHOICE,  event, alert_event) \
	X(TIME,    time) \
	X(TEXT,    host) \
	X(TEXT,    text) \
	X(TEXT,    alert) \
	X(INTEGER, siblings) \
	X(INLINE,  incident, incident)
RECORD(message, MESSAGE_FIELDS);
// clang-format on

/* `severity` is the one to report, which may be above the incident's own. */
struct message *message_new(const struct incident *incident, enum alert_event event, enum severity severity,
                            int64_t wall_ms);
struct message *message_of_test(int64_t wall_ms);
/* Drops what is large, and what the ledger has with the incident anyway. Returns the incident. */
struct incident *incident_abridge(struct incident *incident);
