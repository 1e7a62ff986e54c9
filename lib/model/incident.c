#include "lib/model/incident.h"

#include "lib/base/clock.h"

#include <math.h>
#include <stdlib.h>

const char *const subject_kind_names[] = { "process", "cgroup", "host", NULL };
const char *const limit_kind_names[] = { "host",       "cgroup", "cgroup_high", "heap", "address_space",
	                                 "open_files", "tasks",  "nodes",       NULL };
const char *const outcome_names[] = { "levelled",  "recovered",      "expected",   "withdrawn", "ignored",
	                              "explained", "exited",         "oom_killed", "replaced",  "removed",
	                              "lost",      "heap_exhausted", NULL };

const char *const follow_up_result_names[] = { "waiting", "fixed", "recurred", NULL };

RECORD_TYPE(incident_subject, INCIDENT_SUBJECT_FIELDS)
RECORD_TYPE(incident_limit, INCIDENT_LIMIT_FIELDS)
RECORD_TYPE(region_growth, REGION_GROWTH_FIELDS)
RECORD_TYPE(event_rate, EVENT_RATE_FIELDS)
RECORD_TYPE(inspection, INSPECTION_FIELDS)
RECORD_TYPE(action_report, ACTION_REPORT_FIELDS)
RECORD_TYPE(oom_victim, OOM_VICTIM_FIELDS)
RECORD_TYPE(hit_limit, HIT_LIMIT_FIELDS)
RECORD_TYPE(grower, GROWER_FIELDS)
RECORD_TYPE(post_mortem, POST_MORTEM_FIELDS)
RECORD_TYPE(restart_advice, RESTART_ADVICE_FIELDS)
RECORD_TYPE(follow_up, FOLLOW_UP_FIELDS)
RECORD_TYPE(incident, INCIDENT_FIELDS)

bool incident_is_valid(const struct incident *incident)
{
	return incident && incident->id != UNKNOWN && incident->subject.name &&
	       (int)incident->subject.kind != NO_CHOICE && incident->state != STATE_UNKNOWN &&
	       incident->severity != SEVERITY_UNKNOWN && (int)incident->signal != NO_CHOICE &&
	       incident->onset_ms != NEVER && incident->opened_ms != NEVER && incident->updated_ms != NEVER &&
	       incident_is_open(incident) == (incident->outcome == OUTCOME_NONE);
}

bool incident_did_harm(const struct incident *incident)
{
	return incident->confirmed_ms != NEVER || incident->outcome == OUTCOME_OOM_KILLED ||
	       incident->outcome == OUTCOME_HEAP_EXHAUSTED;
}

bool incident_has_pid(const struct incident *incident, int64_t pid)
{
	for (size_t i = 0; i < incident->pids.count; i++)
		if (incident->pids.items[i] == pid)
			return true;
	return incident->subject.pid == pid;
}

bool incident_is_about(const struct incident *incident, int64_t pid, int64_t start_ticks)
{
	return incident->subject.pid == pid ? incident->subject.start_ticks == start_ticks
	                                    : incident_has_pid(incident, pid);
}

bool incident_has_lost_blocks(const struct incident *incident)
{
	const struct finding *finding = diagnosis_first_finding(incident->diagnosis);
	return finding && (finding->cause == CAUSE_LOST || finding->reachability == REACHABILITY_LOST);
}

bool incident_is_paused(const struct incident *incident)
{
	return incident_is_open(incident) && incident->ending;
}

struct urgency incident_urgency(const struct incident *incident)
{
	return (struct urgency){ incident->state, incident->severity, incident->seconds_to_limit,
		                 incident->limit && incident->limit->kills };
}

int incidents_compare_closed(const struct incident *a, const struct incident *b)
{
	int order = incident_did_harm(b) - incident_did_harm(a);
	return order ? order : (a->closed_ms < b->closed_ms) - (a->closed_ms > b->closed_ms);
}

static int most_urgent_first(const void *a, const void *b)
{
	const struct incident *first = *(struct incident *const *)a, *second = *(struct incident *const *)b;
	int order = incident_is_open(second) - incident_is_open(first);
	if (!order)
		order = incident_is_open(first)
		                ? urgency_compare(incident_urgency(first), incident_urgency(second))
		                : incidents_compare_closed(first, second);
	return order ? order : first->id > second->id ? -1 : 1;
}

void incidents_sort(struct incident_list *incidents)
{
	if (incidents->count)
		qsort(incidents->items, incidents->count, sizeof(struct incident *), most_urgent_first);
}

static int compare_id(const void *id, const void *incident)
{
	int64_t wanted = *(const int64_t *)id, own = (*(struct incident *const *)incident)->id;
	return (wanted > own) - (wanted < own);
}

const struct incident *incidents_find(const struct incident_list *incidents, int64_t id)
{
	struct incident **found = incidents->count ? bsearch(&id, incidents->items, incidents->count,
	                                                     sizeof(struct incident *), compare_id)
	                                           : NULL;
	return found ? *found : NULL;
}

double incident_heap_rate(const struct incident *incident)
{
	bool is_counted = incident->signal == SIGNAL_MEMORY || incident->signal == SIGNAL_SHARED ||
	                  incident->signal == SIGNAL_HEAP || incident->signal == SIGNAL_METASPACE;
	return is_counted && incident->rate_bytes_per_hour > 0 ? incident->rate_bytes_per_hour : 0;
}

bool incident_is_rising(const struct incident *incident)
{
	return incident_is_open(incident) && !incident->ending && !incident->contained &&
	       incident->lives == UNKNOWN && incident->rate_per_hour > 0;
}

double incident_fitted_at(const struct incident *incident, int64_t time_ms)
{
	return incident->fitted + incident->rate_per_hour * hours_of_ms(time_ms - incident->updated_ms);
}

double incident_ceiling(const struct incident *incident)
{
	if (!incident->limit)
		return NAN;
	double ahead =
		incident->fitted + incident->rate_per_hour * incident->seconds_to_limit * SECOND_MS / HOUR_MS;
	return incident_is_rising(incident) && isfinite(ahead) ? ahead
	                                                       : incident->floor + incident->limit->headroom;
}

const struct grower *incident_other_cause(const struct incident *incident)
{
	const struct grower *cause =
		incident->post_mortem ? LIST_AT(&incident->post_mortem->growing, 0) : NULL;
	return cause && cause->incident != incident->id && cause->subject.pid != incident->subject.pid ? cause
	                                                                                               : NULL;
}

const struct diagnosis *incident_told_diagnosis(const struct incident *incident)
{
	const struct grower *cause = incident_other_cause(incident);
	return !incident->diagnosis && cause ? cause->diagnosis : incident->diagnosis;
}
