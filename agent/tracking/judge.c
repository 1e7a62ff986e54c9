#include "agent/tracking/judge.h"

#include "agent/tracking/follow_up.h"
#include "agent/tracking/sharing.h"
#include "detectors/evidence.h"
#include "lib/base/alloc.h"
#include "lib/base/text.h"

#include <math.h>

enum { FEWEST_FLAT_SIBLINGS = 2 }; /* one may be the master */

/* What incidents within a cgroup or the host account for. */
static double explained_per_hour(const struct tracker *tracker, const struct watch *watch, enum signal signal)
{
	if (watch->kind != WATCH_CGROUP && watch->kind != WATCH_HOST)
		return 0;
	const struct owned *owned =
		watch->kind == WATCH_HOST ? &tracker->whole_host->group->owned : &watch->group->owned;
	return signal == SIGNAL_SHARED   ? owned->shared_bytes_per_hour
	       : signal == SIGNAL_MEMORY ? owned->lives_bytes_per_hour
	                                 : owned->kernel_bytes_per_hour;
}

/* Whether another look can come before a kill. */
static bool can_wait(const struct tracked_incident *incident, const struct policy *policy)
{
	return policy->escalation != ESCALATION_OFF && !incident->record->diagnosis_error &&
	       incident->seconds_to_kill * SECOND_MS > (double)policy->min_duration_ms;
}

/* Node's garbage looks like a leak until a few traces have been compared. */
static bool awaits_traces(const struct watch *watch, const struct tracked_incident *incident)
{
	const struct identity *identity = watch->process->identity;
	bool is_node = incident && incident->looks.count ? incident->runtime == RUNTIME_NODE
	                                                 : identity && identity->runtime == RUNTIME_NODE;
	if (!is_node || !incident)
		return is_node && watch->policy->escalation != ESCALATION_OFF;
	return can_wait(incident, watch->policy) && incident->looks.count < LOOKS_TO_RULE_OUT_GARBAGE &&
	       !incident->looks.conclusions &&
	       incident->record->updated_ms - incident->record->opened_ms < watch->policy->min_duration_ms;
}

static struct diagnosed diagnosed_of(const struct tracked_incident *incident, const struct watch *watch,
                                     bool is_presumed)
{
	const struct finding *finding = diagnosis_first_finding(incident->record->diagnosis);
	if (!finding || !signal_is_bytes(incident->signal))
		return (struct diagnosed){ FOUND_NOTHING };
	struct diagnosed diagnosed = { FOUND_NOTHING, finding->rate_bytes_per_hour,
		                       incident->found_clock_ms };
	/* Garbage that no collection will free is a leak, and so is any that is about to kill. */
	if (incident_has_lost_blocks(incident->record))
		diagnosed.found = FOUND_LOST;
	else if (finding->cause == CAUSE_GARBAGE)
		diagnosed.found =
			(is_presumed || incident->signal != SIGNAL_HEAP) && can_wait(incident, watch->policy)
				? FOUND_GARBAGE
				: FOUND_NOTHING;
	else if (finding->cause == CAUSE_FRAGMENTATION)
		diagnosed.found = FOUND_FRAGMENTATION;
	else if (finding->cause == CAUSE_RETAINED || finding->stack.count)
		diagnosed.found = FOUND_HOLDER;
	return diagnosed;
}

/* A sibling counts as flat only if it existed, and was about as large, when the rise began. */
static bool siblings_are_flat(const struct tracker *tracker, const struct watch *watch,
                              const struct judged_series *series)
{
	struct trend_verdict rise = trend_verdict(&series->trend);
	if (watch->family->processes <= FEWEST_FLAT_SIBLINGS || !rise.is_steady)
		return false;
	int flat = 0, rising = 0;
	for (size_t i = 0; i < tracker->sample->processes.count; i++) {
		const struct watch *other = process_watch(tracker->sample->processes.items[i]);
		if (!other || other == watch || other->family != watch->family)
			continue;
		const struct judged_series *own = watch_find_series(other, series->signal);
		if (!own)
			continue;
		bool is_flat =
			trend_state(&own->trend) == STATE_OK &&
			trend_born_ms(&own->trend) <= rise.onset_ms + rise.scale_ms &&
			trend_gain_since(&own->trend, rise.time_ms - (rise.time_ms - rise.onset_ms) / 2) <
				(rise.floor - rise.onset_floor) / 8;
		rising += !is_flat;
		flat += is_flat && trend_verdict(&own->trend).floor > rise.onset_floor / 2;
	}
	return flat >= FEWEST_FLAT_SIBLINGS && flat > rising;
}

/* The first samples are read from /proc in any case, and can make no more than one step. */
static double lag_bytes(const struct tracker *tracker, const struct watch *watch,
                        const struct judged_series *series)
{
	int64_t settled_ms = trend_verdict(&series->trend).onset_ms + watch->policy->min_duration_ms / 4;
	return watch->lagged_ms > settled_ms ? (double)tracker->sample->resident_lag_bytes : 0;
}

static void add_process_evidence(struct evidence *evidence, const struct tracker *tracker,
                                 const struct watch *watch, const struct judged_series *series)
{
	const struct tracked_incident *incident =
		watch->incident && watch->incident->record ? watch->incident : NULL;
	if (series->signal == SIGNAL_HEAP) {
		evidence->is_java_heap = true;
		evidence->heap_is_presumed = watch->process->heap_is_presumed;
		evidence->allocation = watch_heap(watch)->allocation;
	} else if (series->signal == SIGNAL_MEMORY) {
		evidence->awaits_lazy_free = !watch->inspected->is_ready;
		evidence->may_be_lazy_free = watch->inspected->lazy_doubt.stands;
		evidence->awaits_traces = awaits_traces(watch, incident);
		evidence->lag_bytes = lag_bytes(tracker, watch, series);
	}
	if (evidence->was_confirmed)
		return;
	evidence->can_be_diagnosed = (series->signal == SIGNAL_MEMORY || series->signal == SIGNAL_HEAP) &&
	                             tracker->host->has_own_pids &&
	                             watch->policy->escalation != ESCALATION_OFF &&
	                             !(incident && incident->record->diagnosis_error);
	evidence->siblings_are_flat = siblings_are_flat(tracker, watch, series);
	const struct tracked_incident *known = follow_up_known_leak(tracker, watch, series->signal);
	if (!known)
		return;
	const char *signature = incident && incident != known ? incident->record->signature : NULL;
	evidence->has_known_signature = signature && text_equal(signature, known->record->signature);
	/* Anything else may warm up at any pace. */
	if (known->command == watch->process->command_hash &&
	    text_equal(known->record->subject.build_id, watch->process->identity->build_id))
		evidence->known_per_hour = known->record->rate_per_hour;
}

static struct evidence gather_evidence(const struct tracker *tracker, const struct watch *watch,
                                       const struct judged_series *series)
{
	const struct tracked_incident *incident = watch->incident;
	bool is_its_signal = incident && incident->record && incident->signal == series->signal;
	struct evidence evidence = {
		.was_confirmed = series->was_confirmed,
		.explained_per_hour = explained_per_hour(tracker, watch, series->signal),
		.min_duration_ms = watch->policy->min_duration_ms,
		.is_near_limit = is_its_signal && incident->is_near_limit,
	};
	if (trend_state(&series->trend) < STATE_SUSPECT)
		return evidence;
	if (watch->kind == WATCH_PROCESS)
		add_process_evidence(&evidence, tracker, watch, series);
	if (!is_its_signal || !incident->record->diagnosis)
		return evidence;
	evidence.diagnosed = diagnosed_of(incident, watch, evidence.heap_is_presumed);
	evidence.diagnosed.is_of_sibling = watch->kind == WATCH_PROCESS && incident->members.count > 1 &&
	                                   incident->record->diagnosis->pid != watch->process->pid &&
	                                   !sharing_has_master(tracker, watch);
	return evidence;
}

/* Of a heap and the memory beside it, the faster gives the forecast. It must be clearly so to take over. */
static bool is_worse(const struct assessment *one, const struct assessment *best)
{
	const struct tracked_incident *incident = one->watch->incident;
	bool is_current = incident && incident->signal == one->signal;
	if (one->verdict.state <= STATE_OK && best->verdict.state <= STATE_OK)
		return is_current || (one->verdict.state > best->verdict.state &&
		                      !(incident && incident->signal == best->signal));
	if (one->verdict.state != best->verdict.state || !signal_is_bytes(one->signal) ||
	    !signal_is_bytes(best->signal))
		return one->verdict.state > best->verdict.state;
	return one->verdict.rate_per_hour > (is_current ? 1 : 2) * best->verdict.rate_per_hour;
}

struct assessment judge_watch(const struct tracker *tracker, struct watch *watch)
{
	struct family *family = watch->family;
	struct assessment best = { .watch = watch,
		                   .signal = SIGNAL_COUNT,
		                   .verdict.state = STATE_WARMING,
		                   .outcome = OUTCOME_NONE };
	if (watch->kind == WATCH_LIVES) {
		best.signal = family->lives_signal;
		struct trend_options options = watch_options(watch, best.signal);
		best.verdict = lives_verdict(&family->lives, &options, family_baseline(family, best.signal),
		                             tracker->sample->clock_ms);
	}
	for (enum signal signal = 0; signal < SIGNAL_COUNT; signal++) {
		const struct judged_series *series = watch_find_series(watch, signal);
		if (!series)
			continue;
		struct evidence evidence = gather_evidence(tracker, watch, series);
		struct assessment one = { watch, signal, verdict_decide(&series->trend, &evidence),
			                  best.outcome };
		if (one.verdict.is_explained)
			best.outcome = OUTCOME_EXPLAINED;
		else if (is_worse(&one, &best))
			best = one;
	}
	best.signal = best.signal == SIGNAL_COUNT ? SIGNAL_MEMORY : best.signal;
	return best;
}

/* Signals other than memory and the heap are reported only if they have changed. */
static bool is_worth_reporting(const struct assessment *assessment)
{
	return assessment->signal == SIGNAL_MEMORY || assessment->signal == SIGNAL_HEAP ||
	       (assessment->verdict.reason != TREND_STEADY && assessment->verdict.reason != TREND_TOO_SHORT);
}

struct process_verdict *judge_process(const struct tracker *tracker, pid_t pid)
{
	const struct process *process = sample_find_process(tracker->sample, pid);
	struct watch *watch = process ? process_watch(process) : NULL;
	if (!watch)
		return NULL;
	const struct tracked_incident *incident = watch_incident(watch);
	struct process_verdict *verdict = RECORD_NEW(process_verdict);
	verdict->pid = pid;
	verdict->start_ticks = process->start_ticks;
	verdict->ignored = watch->policy->ignore;
	verdict->min_duration_seconds = (double)watch->policy->min_duration_ms / SECOND_MS;
	verdict->incident = incident ? incident->id : UNKNOWN;
	if (verdict->ignored)
		return verdict;
	verdict->state = judge_watch(tracker, watch).verdict.state;
	for (int i = 0; i < watch->series_count; i++) {
		const struct judged_series *series = &watch->series[i];
		struct evidence evidence = gather_evidence(tracker, watch, series);
		struct assessment assessment = { watch, series->signal,
			                         verdict_decide(&series->trend, &evidence) };
		if (is_worth_reporting(&assessment))
			*ARRAY_PUSH(&verdict->reasons) = describe_reason(&assessment);
	}
	return verdict;
}
