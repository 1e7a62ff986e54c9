/* The agent's status. docs/http.md gives the meaning of each key. */
#pragma once

#include "lib/model/incident.h"
#include "lib/model/silence.h"

// clang-format off
#define PROTECTION_FIELDS(X) \
	X(FLAG, memory_locked) \
	X(FLAG, oom_last_choice) \
	X(FLAG, pressure_trigger)
RECORD(protection, PROTECTION_FIELDS);

#define STORE_STATUS_FIELDS(X) \
	X(TEXT,  path) \
	X(WHOLE, bytes) \
	X(WHOLE, max_bytes) \
	X(WHOLE, lost_samples) \
	X(TEXT,  error)
RECORD(store_status, STORE_STATUS_FIELDS);

#define PROCESS_COUNTS_FIELDS(X) \
	X(WHOLE, seen) \
	X(WHOLE, programs) \
	X(WHOLE, judged) \
	X(WHOLE, warming) \
	X(WHOLE, ignored) \
	X(FLAG,  by_bpf) \
	X(TEXT,  by_proc_because)
RECORD(process_counts, PROCESS_COUNTS_FIELDS);

#define COLLECTOR_STATUS_FIELDS(X) \
	X(TEXT, name) \
	X(TEXT, state) \
	X(TEXT, reason)
RECORD(collector_status, COLLECTOR_STATUS_FIELDS);

#define CHANNEL_TEST_FIELDS(X) \
	X(INTEGER, number) \
	X(FLAG,    delivered) \
	X(TEXT,    outcome)
RECORD(channel_test, CHANNEL_TEST_FIELDS);

#define CHANNEL_STATUS_FIELDS(X) \
	X(TEXT,   target) \
	X(WHOLE,  waiting) \
	X(WHOLE,  delivered) \
	X(WHOLE,  failures) \
	X(WHOLE,  dropped) \
	X(TEXT,   error) \
	X(RECORD, test, channel_test)
RECORD(channel_status, CHANNEL_STATUS_FIELDS);

#define NAMED_CHANNEL_FIELDS(X) \
	X(TEXT,   name) \
	X(RECORD, status, channel_status) /* NULL if it is off */
RECORD(named_channel, NAMED_CHANNEL_FIELDS);

#define ALERTS_STATUS_FIELDS(X) \
	X(WHOLE,  open) \
	X(CHOICE, severity, severity) \
	X(NUMBER, timeout_seconds) \
	X(MAP,    channels, named_channel)
RECORD(alerts_status, ALERTS_STATUS_FIELDS);

#define ACTION_COUNTS_FIELDS(X) \
	X(WHOLE, done) \
	X(WHOLE, dry_run) \
	X(WHOLE, refused) \
	X(WHOLE, failed)
RECORD(action_counts, ACTION_COUNTS_FIELDS);

#define ACTIONS_STATUS_FIELDS(X) \
	X(WHOLE,  rules) \
	X(RECORD, results, action_counts) \
	X(TEXT,   error)
RECORD(actions_status, ACTIONS_STATUS_FIELDS);

#define AGENT_STATUS_FIELDS(X) \
	X(TEXT,    version) \
	X(INTEGER, pid) \
	X(TIME,    started) \
	X(TIME,    time) \
	X(NUMBER,  interval_seconds) \
	X(WHOLE,   samples) \
	X(TEXT,    url) \
	X(TEXT,    reload_error) \
	X(FLAG,    under_pressure) \
	X(RECORD,  protection, protection) \
	X(RECORD,  store, store_status) \
	X(RECORD,  processes, process_counts) \
	X(WHOLE,   cgroups) \
	X(MAP,     collectors, collector_status) \
	X(TEXTS,   blind_spots) \
	X(RECORD,  alerts, alerts_status) \
	X(RECORD,  actions, actions_status) \
	X(LIST,    silences, silence) \
	X(LIST,    leaks, incident) /* the most urgent first */ \
	X(NUMBER,  age_seconds)     /* these two as of the moment of asking */ \
	X(FLAG,    stalled)
RECORD(agent_status, AGENT_STATUS_FIELDS);
// clang-format on

/* The open incident of that id. NULL if there is none, or no status. */
const struct incident *status_find_incident(const struct agent_status *status, int64_t id);
/* Whether a status that was read from JSON has all the members that its users need. */
bool status_is_valid(const struct agent_status *status);
