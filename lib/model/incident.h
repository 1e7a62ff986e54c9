/* An incident as users see it. docs/incidents.md gives the meaning of each key. */
#pragma once

#include "lib/model/diagnosis.h"
#include "lib/model/efficiency.h"
#include "lib/model/signal.h"
#include "lib/model/urgency.h"

enum subject_kind { SUBJECT_PROCESS, SUBJECT_CGROUP, SUBJECT_HOST };
enum limit_kind {
	/* The first three are shared with other processes. */
	LIMIT_HOST,
	LIMIT_CGROUP,
	LIMIT_CGROUP_HIGH,
	LIMIT_HEAP,
	LIMIT_ADDRESS_SPACE,
	LIMIT_OPEN_FILES,
	LIMIT_TASKS,
	LIMIT_NODES, /* only ever seen at an OOM kill */
	LIMIT_NONE = NO_CHOICE,
};
enum outcome {
	OUTCOME_LEVELLED,
	OUTCOME_RECOVERED,
	OUTCOME_EXPECTED,
	OUTCOME_WITHDRAWN,
	OUTCOME_IGNORED,
	OUTCOME_EXPLAINED,
	OUTCOME_EXITED,
	OUTCOME_OOM_KILLED,
	OUTCOME_REPLACED,
	OUTCOME_REMOVED,
	OUTCOME_LOST,
	OUTCOME_HEAP_EXHAUSTED,
	OUTCOME_NONE = NO_CHOICE,
};
enum { MAX_COUNTED_THREADS = 16 };
enum follow_up_result { FOLLOW_UP_WAITING, FOLLOW_UP_FIXED, FOLLOW_UP_RECURRED };
extern const char *const subject_kind_names[], *const limit_kind_names[], *const outcome_names[];
extern const char *const follow_up_result_names[];

// clang-format off
#define INCIDENT_SUBJECT_FIELDS(X) \
	X(CHOICE,  kind, subject_kind) \
	X(INTEGER, pid) \
	X(TEXT,    name) \
	X(TEXT,    service) \
	X(TEXT,    program) \
	X(TEXT,    cgroup) \
	X(TEXT,    build_id) \
	X(TEXT,    container) \
	X(TEXT,    pod) \
	X(TEXT,    namespace) \
	X(INTEGER, start_ticks)
RECORD(incident_subject, INCIDENT_SUBJECT_FIELDS);

#define INCIDENT_LIMIT_FIELDS(X) \
	X(CHOICE, kind, limit_kind) \
	X(TEXT,   name) \
	X(WHOLE,  size) \
	X(WHOLE,  headroom) \
	X(FLAG,   kills)
RECORD(incident_limit, INCIDENT_LIMIT_FIELDS);

#define REGION_GROWTH_FIELDS(X) \
	X(TEXT,  name) \
	X(WHOLE, bytes) \
	X(WHOLE, growth_bytes)
RECORD(region_growth, REGION_GROWTH_FIELDS);

#define EVENT_RATE_FIELDS(X) \
	X(TEXT,   name) \
	X(NUMBER, per_second)
RECORD(event_rate, EVENT_RATE_FIELDS);

#define INSPECTION_FIELDS(X) \
	X(LIST,         growing, region_growth) \
	X(NUMBER,       seconds) \
	X(FLAG,         by_address_space) \
	X(FLAG,         estimated) \
	X(INTEGER,      lazy_free_bytes) \
	X(INTEGER,      lazy_free_at_most_bytes) \
	X(INTEGER,      huge_page_bytes) \
	X(OPTIONAL_MAP, events_per_second, event_rate) \
	X(INTEGER,      counted_threads) \
	X(NUMBER,       counted_seconds) \
	X(INLINE,       efficiency, efficiency)
RECORD(inspection, INSPECTION_FIELDS);

#define ACTION_REPORT_FIELDS(X) \
	X(TIME, time) \
	X(TEXT, result) \
	X(TEXT, summary)
RECORD(action_report, ACTION_REPORT_FIELDS);

#define OOM_VICTIM_FIELDS(X) \
	X(INTEGER, pid) \
	X(TEXT,    name) \
	X(TEXT,    service) \
	X(TEXT,    cgroup) \
	X(INTEGER, bytes)
RECORD(oom_victim, OOM_VICTIM_FIELDS);

#define HIT_LIMIT_FIELDS(X) \
	X(CHOICE,  kind, limit_kind) \
	X(TEXT,    name) \
	X(INTEGER, size)
RECORD(hit_limit, HIT_LIMIT_FIELDS);

#define GROWER_FIELDS(X) \
	X(INLINE,  subject, incident_subject) \
	X(CHOICE,  signal, signal) \
	X(WHOLE,   bytes) \
	X(WHOLE,   growth_bytes) \
	X(TIME,    since) \
	X(INTEGER, incident) \
	X(RECORD,  diagnosis, diagnosis)
RECORD(grower, GROWER_FIELDS);

#define POST_MORTEM_FIELDS(X) \
	X(TIME,    time) \
	X(TEXT,    summary) \
	X(TEXT,    source) \
	X(INTEGER, kills) \
	X(RECORD,  victim, oom_victim) \
	X(RECORD,  limit, hit_limit) \
	X(LIST,    growing, grower)
RECORD(post_mortem, POST_MORTEM_FIELDS);

#define RESTART_ADVICE_FIELDS(X) \
	X(INTEGER, order) \
	X(INTEGER, leaks) \
	X(WHOLE,   frees_bytes)
RECORD(restart_advice, RESTART_ADVICE_FIELDS);

#define FOLLOW_UP_FIELDS(X) \
	X(CHOICE,  result, follow_up_result) \
	X(TIME,    time) \
	X(INTEGER, pid) \
	X(TEXT,    build_id) \
	X(INTEGER, incident) \
	X(WHOLE,   watched_seconds) \
	X(WHOLE,   needed_seconds) \
	X(NUMBER,  load)
RECORD(follow_up, FOLLOW_UP_FIELDS);

#define INCIDENT_FIELDS(X) \
	X(INTEGER, id) \
	X(INLINE,  subject, incident_subject) \
	X(INTEGERS, pids) \
	X(CHOICE,  state, state) \
	X(FLAG,    contained) \
	X(CHOICE,  severity, severity) \
	X(TEXT,    reason) \
	X(CHOICE,  signal, signal) \
	X(CHOICE,  unit, signal_unit) \
	X(WHOLE,   rate_bytes_per_hour) \
	X(WHOLE,   total_rate_bytes_per_hour) \
	X(NUMBER,  rate_per_hour) \
	X(NUMBER,  rate_low_per_hour) \
	X(NUMBER,  rate_high_per_hour) \
	X(TIME,    onset) \
	X(WHOLE,   onset_floor) \
	X(WHOLE,   floor) \
	X(WHOLE,   fitted) \
	X(INTEGER, lives) \
	X(WHOLE,   seconds_to_limit) \
	X(WHOLE,   seconds_to_limit_low) \
	X(WHOLE,   seconds_to_limit_high) \
	X(RECORD,  limit, incident_limit) \
	X(RECORD,  restart, restart_advice) \
	X(NUMBER,  cpu_share) \
	X(TIME,    opened) \
	X(TIME,    confirmed) \
	X(TIME,    updated) \
	X(TIME,    closed) \
	X(CHOICE,  outcome, outcome) \
	X(TEXT,    ending) \
	X(RECORD,  inspection, inspection) \
	X(RECORD,  diagnosis, diagnosis) \
	X(TEXT,    diagnosis_error) \
	X(TEXT,    signature) \
	X(INTEGER, recurrence_of) \
	X(RECORD,  follow_up, follow_up) \
	X(FLAG,    alerted) \
	X(TIME,    silenced_until) \
	X(RECORD,  action, action_report) \
	X(RECORD,  post_mortem, post_mortem)
RECORD(incident, INCIDENT_FIELDS);
// clang-format on

static inline bool incident_is_open(const struct incident *incident)
{
	return incident->closed_ms == NEVER;
}

static inline bool incident_is_silenced(const struct incident *incident)
{
	return incident_is_open(incident) && incident->silenced_until_ms != NEVER;
}

/* What alerts, silences and actions go by. An OOM victim that was never seen has none. */
static inline const char *incident_service(const struct incident *incident)
{
	return incident->subject.service ? incident->subject.service : "?";
}

/* Whether an incident that was read from JSON has all the members that its users need. */
bool incident_is_valid(const struct incident *incident);
/* It was confirmed as a leak, or ended in an OOM kill. */
bool incident_did_harm(const struct incident *incident);
/* Whether the process is one of those that share the incident. */
bool incident_has_pid(const struct incident *incident, int64_t pid);
/* The same, but for the incident's main process it also detects a reused pid. */
bool incident_is_about(const struct incident *incident, int64_t pid, int64_t start_ticks);
/* Its diagnosis has found memory that nothing will ever free. */
bool incident_has_lost_blocks(const struct incident *incident);
/* It is open and its growth has stopped, perhaps only for a while. */
bool incident_is_paused(const struct incident *incident);
/* For an open incident. */
struct urgency incident_urgency(const struct incident *incident);
/* Those that did harm come first, and then the last to close. */
int incidents_compare_closed(const struct incident *a, const struct incident *b);
/* Open incidents by urgency, then closed ones. */
void incidents_sort(struct incident_list *incidents);
/* In a list by id. NULL if it is not there. */
const struct incident *incidents_find(const struct incident_list *incidents, int64_t id);

/* Its rate in bytes an hour if the sampler can find that growth in the process's heap, and else 0. */
double incident_heap_rate(const struct incident *incident);
/* Whether its trend can be extended into the future. That of a leak across restarts cannot. */
bool incident_is_rising(const struct incident *incident);
/* The fitted line at a time. NaN if there is none. */
double incident_fitted_at(const struct incident *incident, int64_t time_ms);
/* The level at which it will reach its limit, which others may be filling too. NaN if there is no limit. */
double incident_ceiling(const struct incident *incident);
/* What had been growing most before an OOM kill, if that is not this incident's subject. Else NULL. */
const struct grower *incident_other_cause(const struct incident *incident);
/* The diagnosis to show: its own, or else that of incident_other_cause(). May be NULL. */
const struct diagnosis *incident_told_diagnosis(const struct incident *incident);
