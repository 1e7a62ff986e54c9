#include "agent/tracking/review.h"

#include "agent/tracking/judge.h"
#include "agent/tracking/pause.h"
#include "agent/tracking/recycling.h"
#include "agent/tracking/restart_order.h"
#include "agent/tracking/sharing.h"
#include "lib/base/alloc.h"

#include <math.h>
#include <sys/param.h>

/* With more incidents than this, all but the most urgent are described less often than every sample. */
enum { DESCRIBED_PER_SAMPLE = 32, ALWAYS_DESCRIBED = 10 };
/* Workers grow side by side, so one must be this much larger to become the worst. */
#define LEAD_MARGIN 1.1

struct member {
	struct assessment assessment;
	struct limit_forecast forecast;
};

struct members {
	struct member *items;
	size_t count, capacity;
};

static bool rises(const struct assessment *assessment)
{
	return assessment->verdict.state >= STATE_SUSPECT && assessment->outcome == OUTCOME_NONE;
}

/* What a restart gives back soon uses up no limit, and a program's lives repeat the rate of its processes. */
static bool uses_up_limits(const struct assessment *assessment)
{
	const struct tracked_incident *incident = assessment->watch->incident;
	bool is_contained =
		assessment->verdict.is_contained || (incident->record && incident->record->contained);
	return signal_is_bytes(assessment->signal) && assessment->verdict.state == STATE_LEAKING &&
	       !is_contained && (assessment->watch->kind != WATCH_LIVES || incident->members.count == 1);
}

static void add_rates(struct owned *owned, const struct assessment *assessment)
{
	double rate = assessment->verdict.rate_per_hour;
	if (uses_up_limits(assessment))
		owned->leak_bytes_per_hour += rate;
	if (assessment->signal == SIGNAL_SHARED)
		owned->shared_bytes_per_hour += rate;
	if (assessment->watch->kind == WATCH_LIVES)
		owned->lives_bytes_per_hour += rate;
	owned->kernel_bytes_per_hour += rate * signals[assessment->signal].kernel_bytes;
}

static void count_upward(struct tracker *tracker, const struct assessment *assessment)
{
	for (const struct cgroup *cgroup = assessment->watch->cgroup; cgroup; cgroup = cgroup->parent)
		add_rates(&cgroup_watch(cgroup)->group->owned, assessment);
	add_rates(&tracker->whole_host->group->owned, assessment);
}

static void assess(struct tracker *tracker, struct watch *watch, struct members *all)
{
	if (!watch->incident && tracker->is_resuming)
		sharing_claim(tracker, watch);
	struct assessment assessment = judge_watch(tracker, watch);
	if (watch->policy->ignore)
		assessment.outcome = OUTCOME_IGNORED;
	else if (assessment.verdict.state >= STATE_SUSPECT)
		assessment.outcome = OUTCOME_NONE;
	for (struct judged_series *series = watch->series; series != watch->series + watch->series_count;
	     series++)
		series->was_confirmed =
			series->signal == assessment.signal && assessment.verdict.state == STATE_LEAKING;
	watch->wants_inspection = rises(&assessment);
	if (watch->kind == WATCH_PROCESS)
		watch->process->suspect = rises(&assessment) && watch->policy->escalation != ESCALATION_OFF;
	if (rises(&assessment)) {
		sharing_join(tracker, &assessment);
		count_upward(tracker, &assessment);
	}
	if (watch->incident)
		*ARRAY_PUSH(all) = (struct member){ assessment };
}

static void forecast_members(const struct tracker *tracker, struct member *members, size_t count)
{
	const struct assessment *lives = NULL;
	for (struct member *one = members; one < members + count; one++)
		lives = one->assessment.watch->kind == WATCH_LIVES ? &one->assessment : lives;
	for (struct member *one = members; one < members + count; one++) {
		struct assessment *own = &one->assessment;
		one->forecast = limits_forecast(tracker, own->watch, own->signal, &own->verdict);
		own->verdict.is_contained = recycling_contains(
			own, lives, one->forecast.time.seconds_to_limit, tracker->sample->clock_ms);
		if (own->verdict.is_contained)
			one->forecast =
				(struct limit_forecast){ { LIMIT_NONE },
				                         { INFINITY, INFINITY, INFINITY, SEVERITY_INFO } };
	}
}

static bool is_worse(const struct member *a, const struct member *b, const struct watch *lead)
{
	const struct assessment *first = &a->assessment, *second = &b->assessment;
	int order = (int)a->forecast.time.severity - (int)b->forecast.time.severity;
	if (!order)
		order = (int)first->verdict.state - (int)second->verdict.state;
	if (!order)
		order = second->verdict.is_contained - first->verdict.is_contained;
	if (!order)
		order = (first->watch->kind == WATCH_LIVES) - (second->watch->kind == WATCH_LIVES);
	return order ? order > 0
	             : first->verdict.floor * (first->watch == lead ? LEAD_MARGIN : 1) >
	                       second->verdict.floor * (second->watch == lead ? LEAD_MARGIN : 1);
}

static int ascending(const void *a, const void *b)
{
	return (*(const int64_t *)a > *(const int64_t *)b) - (*(const int64_t *)a < *(const int64_t *)b);
}

/* A suspect is not named in a confirmed leak. A program's lives name the process that they follow. */
static bool is_named(const struct tracked_incident *incident, const struct assessment *member)
{
	const struct watch *watch = member->watch;
	if (watch->kind == WATCH_LIVES)
		return watch == incident->watch && watch->process &&
		       process_watch(watch->process)->incident != incident;
	return watch->process &&
	       (member->verdict.state >= incident->state || incident->watch->kind == WATCH_LIVES);
}

static void describe_members(struct tracked_incident *incident, const struct member *members, size_t count)
{
	struct integer_list pids = { 0 };
	double rate = 0;
	for (const struct member *one = members; one < members + count; one++)
		if (is_named(incident, &one->assessment)) {
			*ARRAY_PUSH(&pids) = one->assessment.watch->process->pid;
			rate += one->assessment.verdict.rate_per_hour;
		}
	if (pids.count)
		qsort(pids.items, pids.count, sizeof *pids.items, ascending);
	struct incident *record = incident->record;
	/* `memfloor sample` looks a worker up in the ledger. */
	incident->is_unsaved |= pids.count != record->pids.count && incident->watch->kind == WATCH_PROCESS;
	free(record->pids.items);
	record->pids = pids;
	record->total_rate_bytes_per_hour =
		pids.count > 1 && record->unit == SIGNAL_IN_BYTES ? round(rate) : record->rate_bytes_per_hour;
}

/* After a restart a process's own limits are unknown until it is inspected, and the last run knew them. */
static bool awaits_limits(const struct tracked_incident *incident, const struct assessment *assessment)
{
	return incident->is_as_restored && incident->state == assessment->verdict.state &&
	       assessment->watch->kind == WATCH_PROCESS && !assessment->watch->inspected->is_ready;
}

static void take_verdict(struct tracked_incident *incident, const struct trend_verdict *verdict,
                         const struct limit_forecast *forecast)
{
	incident->state = verdict->state;
	incident->severity = forecast->time.severity;
	incident->seconds_to_limit = forecast->time.seconds_to_limit;
	incident->seconds_to_kill = forecast->nearest.kills && verdict->doubt != DOUBT_PRESUMED
	                                    ? forecast->time.seconds_to_limit
	                                    : INFINITY;
	incident->is_near_limit = forecast->time.is_near;
	incident->awaits_diagnosis = verdict->doubt == DOUBT_LOAD || verdict->doubt == DOUBT_LAG ||
	                             verdict->doubt == DOUBT_PRESUMED;
	incident->lowest_onset_floor = fmin(incident->lowest_onset_floor, verdict->onset_floor);
	incident->highest_floor = fmax(incident->highest_floor, verdict->floor);
}

/* A leak can follow a much faster warm-up in one incident, and the warm-up's holder is not its culprit. */
static bool has_outlived_diagnosis(const struct tracked_incident *incident)
{
	const struct incident *record = incident->record;
	const struct finding *finding = diagnosis_first_finding(record->diagnosis);
	return finding && record->diagnosis->time_ms != NEVER && incident->diagnosed_onset_ms &&
	       !incident_has_lost_blocks(record) &&
	       record->onset_ms > (incident->diagnosed_onset_ms + record->diagnosis->time_ms) / 2 &&
	       finding->rate_bytes_per_hour > 2 * record->rate_bytes_per_hour;
}

/* Headroom swings with every other process, and alerts must not. So the severity of a leak falls only once
 * the time to the limit has doubled, and not at all in a crash loop. */
static bool keeps_severity(const struct tracked_incident *incident, const struct member *lead)
{
	const struct trend_verdict *verdict = &lead->assessment.verdict;
	if (incident->state != STATE_LEAKING || verdict->state != STATE_LEAKING)
		return false;
	return lead->forecast.time.seconds_to_limit < 2 * incident->seconds_at_severity ||
	       (verdict->lives && !verdict->is_contained);
}

/* Returns whether it has renewed the record. */
static bool update_incident(struct tracker *tracker, struct tracked_incident *incident, struct member *lead)
{
	struct sample *sample = tracker->sample;
	const struct assessment *assessment = &lead->assessment;
	struct forecast *time = &lead->forecast.time;
	bool is_shared =
		incident->members.count > 1 || (incident->record && incident->record->pids.count > 1);
	if (is_shared || tracked_is_paused(incident)) {
		free(incident->subject);
		incident->subject = watch_key(assessment->watch, tracker->epoch);
	}
	incident->watch = assessment->watch;
	incident->signal = assessment->signal;
	incident->is_as_restored = false;
	if (keeps_severity(incident, lead))
		time->severity = MAX(time->severity, incident->severity);
	bool has_changed = !incident->record || incident->state != assessment->verdict.state ||
	                   incident->severity != time->severity || incident->record->ending ||
	                   incident->record->contained != assessment->verdict.is_contained;
	if (incident->record && incident->record->ending)
		pause_end(incident);
	if (has_changed)
		incident->seconds_at_severity = time->seconds_to_limit;
	take_verdict(incident, &assessment->verdict, &lead->forecast);
	int64_t period_ms = sample->interval_ms * (int64_t)(tracker->incidents.count / DESCRIBED_PER_SAMPLE);
	if (!has_changed && !is_shared && sample->clock_ms < incident->described_clock_ms + period_ms)
		return false;
	describe_incident(incident, sample, assessment, &lead->forecast);
	if (has_outlived_diagnosis(incident))
		incident_forget_diagnosis(incident);
	incident->described_clock_ms = sample->clock_ms;
	incident->is_unsaved |= has_changed;
	if (has_changed)
		incident_announce_verdict(incident, sample);
	return true;
}

static void pass_urgency_upward(const struct watch *watch)
{
	struct urgency urgency = tracked_urgency(watch->incident);
	watch->family->urgency = urgency_max(watch->family->urgency, urgency);
	for (const struct cgroup *cgroup = watch->cgroup; cgroup; cgroup = cgroup->parent) {
		struct family *family = cgroup_watch(cgroup)->family;
		family->urgency = urgency_max(family->urgency, urgency);
	}
}

/* What was found in a process that has levelled off says nothing of those that go on. */
static void release_member(struct tracked_incident *incident, struct watch *watch, bool others_rise)
{
	const struct diagnosis *diagnosis = incident->record->diagnosis;
	incident_remove_member(incident, watch);
	if (others_rise && watch->kind == WATCH_PROCESS && diagnosis && diagnosis->pid == watch->process->pid)
		incident_forget_diagnosis(incident);
}

/* The worst of the members that rise. If none does, the one that has led so far. */
static struct member *choose_lead(const struct tracked_incident *incident, struct member *members,
                                  size_t rising, size_t count)
{
	struct member *lead = members;
	for (size_t i = 0; i < rising; i++)
		if (is_worse(&members[i], lead, incident->watch))
			lead = &members[i];
	for (size_t i = 0; !rising && i < count; i++)
		if (members[i].assessment.watch == incident->watch)
			lead = &members[i];
	return lead;
}

/* `members` are all of one incident's, and those that rise come first. */
static void review_incident(struct tracker *tracker, struct member *members, size_t count)
{
	struct tracked_incident *incident = members->assessment.watch->incident;
	size_t rising = 0;
	while (rising < count && rises(&members[rising].assessment))
		rising++;
	forecast_members(tracker, members, rising);
	struct member *lead = choose_lead(incident, members, rising, count);
	if (rising && !awaits_limits(incident, &lead->assessment) && update_incident(tracker, incident, lead))
		describe_members(incident, members, rising);
	for (struct member *one = members; one < members + count; one++)
		if (one < members + rising)
			pass_urgency_upward(one->assessment.watch);
		else if (one != lead)
			release_member(incident, one->assessment.watch, rising);
	if (!rising)
		pause_or_close(incident, tracker->sample, &lead->assessment);
}

static int by_incident(const void *a, const void *b)
{
	const struct assessment *first = &((const struct member *)a)->assessment,
				*second = &((const struct member *)b)->assessment;
	int64_t order = first->watch->incident->id - second->watch->incident->id;
	return order ? (order > 0) - (order < 0) : rises(second) - rises(first);
}

void review_all(struct tracker *tracker)
{
	sharing_merge(tracker);
	for (size_t i = 0; i < tracker->families.count; i++)
		recycling_watch(tracker, tracker->families.items[i]);
	/* The most specific owners first, so that the wider ones know what is explained. */
	struct members all = { 0 };
	for (int kind = WATCH_PROCESS; kind <= WATCH_HOST; kind++)
		for (size_t i = 0; i < tracker->rising.count; i++)
			if (tracker->rising.items[i]->kind == kind)
				assess(tracker, tracker->rising.items[i], &all);
	if (!all.count)
		return;
	SCOPED struct tracked_incident **ranked = incidents_ranked(&tracker->incidents);
	for (size_t i = 0; i < ALWAYS_DESCRIBED && ranked[i]; i++)
		ranked[i]->described_clock_ms = INT64_MIN;
	qsort(all.items, all.count, sizeof *all.items, by_incident);
	for (size_t first = 0, end = 0; first < all.count; first = end) {
		const struct tracked_incident *incident = all.items[first].assessment.watch->incident;
		while (end < all.count && all.items[end].assessment.watch->incident == incident)
			end++;
		review_incident(tracker, all.items + first, end - first);
	}
	free(all.items);
	restart_order_update(&tracker->incidents);
}
