#include "agent/escalation/diagnoser.h"

#include "agent/escalation/results.h"
#include "agent/escalation/target.h"
#include "lib/base/alloc.h"
#include "lib/base/text.h"
#include "lib/helper/helper.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/param.h>

enum { LOOKS_BEFORE_STACKS = 4 }; /* by then the holder is known, and tells the true stack from a cache's */

/* Without probes, the inspection already names the slab cache that grows. */
static bool traces_kernel(const struct tracked_incident *incident)
{
	return incident->watch && incident->watch->policy->escalation == ESCALATION_PROBES &&
	       signal_has_slab(incident->signal);
}

/* The sampler finds memory, and the stacks of threads are memory. For other signals it would name a wrong
 * culprit. */
static bool can_be_sampled(const struct tracked_incident *incident)
{
	if (incident->watch && incident_is_paused(incident->record))
		return false;
	if (traces_kernel(incident))
		return true;
	return incident->watch && incident->watch->process &&
	       (incident->signal == SIGNAL_MEMORY || incident->signal == SIGNAL_SHARED ||
	        incident->signal == SIGNAL_THREADS || incident->signal == SIGNAL_HEAP ||
	        incident->signal == SIGNAL_METASPACE);
}

static bool takes_looks(const struct tracked_incident *incident)
{
	return can_be_sampled(incident) && incident->watch->policy->escalation != ESCALATION_OFF &&
	       incident_heap_rate(incident->record) > 0;
}

/* Stacks and a runtime's statistics take a window. */
static bool needs_window(const struct tracked_incident *incident)
{
	if (!takes_looks(incident))
		return true;
	bool may_force_gc = incident->runtime == RUNTIME_JVM && incident->watch->policy->force_gc &&
	                    !diagnosis_first_finding(incident->record->diagnosis);
	/* The heap profile of Go gives stacks with no probes. */
	return (incident->watch->policy->escalation == ESCALATION_PROBES || may_force_gc ||
	        incident->runtime == RUNTIME_GO) &&
	       (incident->looks.is_concluded || incident->looks.count >= LOOKS_BEFORE_STACKS);
}

static enum attempt attempt_of(const struct diagnosis *diagnosis)
{
	if (!diagnosis_first_finding(diagnosis))
		return ATTEMPT_FOUND_NOTHING;
	return diagnosis->next_duration_seconds > 0 ? ATTEMPT_FOUND_IN_PART : ATTEMPT_FOUND;
}

/* A suspect that waits for its diagnosis gets all that a leak would. */
static struct urgency urgency_of(const struct tracked_incident *incident)
{
	struct urgency urgency = tracked_urgency(incident);
	urgency.state = incident->awaits_diagnosis ? STATE_LEAKING : urgency.state;
	return urgency;
}

/* What was found before the agent's restart still stands. */
static void resume(struct tracked_incident *incident, int64_t now_ms)
{
	const struct diagnosis *diagnosis = incident->record->diagnosis;
	int64_t min_duration_ms = incident->watch->policy->min_duration_ms;
	incident->is_resumed = true;
	if (!diagnosis_first_finding(diagnosis))
		return;
	incident->has_sample = diagnosis->mode == MODE_PROBES;
	incident->escalation.mode = diagnosis->mode == MODE_PROBES ? ESCALATION_PROBES : ESCALATION_PASSIVE;
	plan_record(&incident->escalation, attempt_of(diagnosis), min_duration_ms, now_ms);
	incident->looks.was_confirmed = urgency_of(incident).state == STATE_LEAKING;
	if (diagnosis->next_look_ms == NEVER && attempt_of(diagnosis) == ATTEMPT_FOUND)
		looks_finish(&incident->looks, NEVER, true, min_duration_ms, now_ms);
}

static struct plan_candidate window_candidate(struct tracked_incident *incident)
{
	const struct policy *policy = incident->watch->policy;
	return (struct plan_candidate){ urgency_of(incident), policy->escalation, policy->min_duration_ms,
		                        &incident->escalation, !needs_window(incident) };
}

static struct look_candidate look_candidate(struct tracked_incident *incident)
{
	return (struct look_candidate){ urgency_of(incident), target_time_scale_ms(incident),
		                        &incident->looks };
}

void diagnoser_stop(struct diagnoser *diagnoser)
{
	helper_free(diagnoser->helper);
	if (diagnoser->incident)
		diagnoser->incident->holds--;
	diagnoser->helper = NULL;
	diagnoser->incident = NULL;
}

static int64_t wait_for_next_look_ms(const struct diagnosis *diagnosis)
{
	return diagnosis->next_look_ms == NEVER ? NEVER : diagnosis->next_look_ms - diagnosis->time_ms;
}

static void plan_next(struct diagnoser *diagnoser, const struct diagnosis *diagnosis, bool is_news,
                      int64_t now_ms)
{
	struct tracked_incident *incident = diagnoser->incident;
	const struct finding *finding = diagnosis_first_finding(incident->record->diagnosis);
	if (!diagnoser->is_look)
		plan_finish(&diagnoser->schedule, diagnosis ? attempt_of(diagnosis) : ATTEMPT_FAILED,
		            diagnoser->min_duration_ms, now_ms);
	if (diagnosis)
		looks_finish(&incident->looks, wait_for_next_look_ms(diagnosis), finding,
		             diagnoser->min_duration_ms, now_ms);
	else if (diagnoser->is_look)
		looks_fail(&incident->looks, diagnoser->min_duration_ms, now_ms);
	if (diagnoser->is_look && is_news && finding->cause != CAUSE_UNKNOWN)
		plan_note_holder(&incident->escalation,
		                 incident->watch ? incident->watch->policy->escalation : ESCALATION_OFF);
	/* A short run ends before it can throttle itself, so the next one waits instead. */
	if (diagnoser->helper)
		cpu_budget_charge_run(&diagnoser->budget, helper_cpu_s(diagnoser->helper));
}

/* `failure` is NULL if there is a diagnosis. */
static void finish(struct diagnoser *diagnoser, struct sample *sample, const struct diagnosis *diagnosis,
                   const char *failure)
{
	struct tracked_incident *incident = diagnoser->incident;
	const struct finding *finding = diagnosis_first_finding(diagnosis);
	bool is_news = diagnosis && results_take(incident, diagnosis, helper_history(diagnoser->helper),
	                                         !diagnoser->is_look, sample->clock_ms);
	if (failure || incident->record->diagnosis_error)
		text_replace(&incident_amend(incident)->diagnosis_error, failure);
	if (!diagnosis)
		incident_announce(incident, sample, "could not be diagnosed: %s", failure);
	else if (is_news || !diagnoser->is_look)
		incident_announce(
			incident, sample, "was sampled: %s",
			text_or(finding ? finding->summary : diagnosis->summary, "nothing was found"));
	incident->runtime = diagnosis ? diagnosis->runtime : incident->runtime;
	plan_next(diagnoser, diagnosis, is_news, sample->clock_ms);
	diagnoser_stop(diagnoser);
}

static int start_helper(const struct host *host, const struct helper_request *request, struct helper **helper,
                        struct error *err)
{
	if (!host->has_own_pids)
		return error_set(err, -ESRCH, "the agent is not in the PID namespace of host.proc_root");
	if (!request->pid && !host->has_initial_pids)
		return error_set(err, -ESRCH, "the kernel is traced only from the host's PID namespace");
	return helper_start(request, helper, err);
}

static void start(struct diagnoser *diagnoser, struct tracker *tracker, struct tracked_incident *incident,
                  struct helper_request request)
{
	const struct process *process = incident->sampled ? incident->sampled->process : NULL;
	request.pid = process ? process->pid : 0;
	request.start_ticks = process ? process->start_ticks : 0;
	request.cgroup = process ? NULL : incident->record->subject.cgroup;
	request.budget = tracker->host->config->escalation_budget;
	request.bytes_per_hour =
		process ? incident_heap_rate(incident->record) : incident->record->rate_bytes_per_hour;
	request.is_known_leak = true;
	request.history = incident->history_pid == request.pid ? incident->history : NULL;
	if (diagnoser->incident && diagnoser->incident != incident)
		incident_announce(diagnoser->incident, tracker->sample,
		                  "will be sampled later: incident %" PRId64 " cannot wait", incident->id);
	if (diagnoser->incident && diagnoser->is_look)
		diagnoser->incident->looks.due_ms = 0;
	diagnoser_stop(diagnoser);
	diagnoser->incident = incident;
	diagnoser->is_look = !request.duration_ms;
	diagnoser->forces_gc = request.force_gc;
	diagnoser->began_ms = tracker->sample->clock_ms;
	diagnoser->min_duration_ms = target_time_scale_ms(incident);
	incident->holds++;
	struct error err;
	if (start_helper(tracker->host, &request, &diagnoser->helper, &err) < 0)
		finish(diagnoser, tracker->sample, NULL, err.message);
}

/* Returns whether it has started one. */
static bool consider_window(struct diagnoser *diagnoser, struct tracker *tracker)
{
	const struct incidents *all = &tracker->incidents;
	int64_t now_ms = tracker->sample->clock_ms,
		duration_ms = tracker->host->config->escalation_duration_ms;
	SCOPED struct plan_candidate *candidates = xcalloc(all->count, sizeof *candidates);
	for (size_t i = 0; i < all->count; i++)
		if (can_be_sampled(all->items[i]) && (all->items[i]->sampled || traces_kernel(all->items[i])))
			candidates[i] = window_candidate(all->items[i]);
	int chosen = plan_choose(&diagnoser->schedule, candidates, (int)all->count, duration_ms, now_ms);
	if (chosen < 0)
		return false;
	const struct plan_candidate *candidate = &candidates[chosen];
	bool cannot_wait = plan_cannot_wait(candidate, duration_ms);
	if (!cannot_wait &&
	    ((diagnoser->incident && diagnoser->is_look) || !cpu_budget_allows_run(&diagnoser->budget)))
		return false;
	start(diagnoser, tracker, all->items[chosen],
	      (struct helper_request){
		      .duration_ms = plan_start(&diagnoser->schedule, candidate, duration_ms, now_ms),
		      .limit_ms = cannot_wait ? 0 : looks_limit_ms(candidate->urgency),
		      .probes = candidate->mode == ESCALATION_PROBES,
		      .force_gc = all->items[chosen]->watch->policy->force_gc });
	return true;
}

static void consider_look(struct diagnoser *diagnoser, struct tracker *tracker)
{
	const struct incidents *all = &tracker->incidents;
	int64_t now_ms = tracker->sample->clock_ms;
	if (diagnoser->incident ? !diagnoser->is_look : !cpu_budget_allows_run(&diagnoser->budget))
		return;
	SCOPED struct look_candidate *candidates = xcalloc(all->count, sizeof *candidates);
	for (size_t i = 0; i < all->count; i++)
		if (takes_looks(all->items[i]) && all->items[i] != diagnoser->incident &&
		    all->items[i]->sampled)
			candidates[i] = look_candidate(all->items[i]);
	int chosen = looks_choose(candidates, (int)all->count, now_ms);
	if (chosen < 0 ||
	    (diagnoser->incident && !looks_preempts(&candidates[chosen], tracked_urgency(diagnoser->incident),
	                                            now_ms - diagnoser->began_ms)))
		return;
	bool is_restart;
	int64_t limit_ms = looks_start(&candidates[chosen], &is_restart);
	if (is_restart)
		text_replace(&all->items[chosen]->history, NULL);
	start(diagnoser, tracker, all->items[chosen], (struct helper_request){ .limit_ms = limit_ms });
}

/* A reload can withdraw the permission to probe, or to sample at all. */
static void stop_if_forbidden(struct diagnoser *diagnoser, struct sample *sample)
{
	const struct tracked_incident *incident = diagnoser->incident;
	enum escalation_mode mode = diagnoser->is_look ? ESCALATION_PASSIVE : incident->escalation.mode;
	if (incident->record->outcome == OUTCOME_IGNORED ||
	    (incident->watch && (incident->watch->policy->escalation < mode ||
	                         diagnoser->forces_gc > incident->watch->policy->force_gc)))
		finish(diagnoser, sample, NULL, "the configuration no longer allows it");
}

/* Ends the run early if a kill is near, or if its incident has closed or paused. */
static void hurry_if_late(struct diagnoser *diagnoser, const struct sample *sample)
{
	const struct tracked_incident *incident = diagnoser->incident;
	if (!diagnoser->is_look)
		plan_extend(&diagnoser->schedule,
		            seconds_to_ms(helper_progress(diagnoser->helper).seconds_left), sample->clock_ms);
	if (!can_be_sampled(incident) ||
	    (!diagnoser->is_look && plan_is_out_of_time(&diagnoser->schedule, tracked_urgency(incident),
	                                                sample->interval_ms, sample->clock_ms)))
		helper_finish_early(diagnoser->helper);
}

void diagnoser_consider(struct diagnoser *diagnoser, struct tracker *tracker)
{
	cpu_budget_update(&diagnoser->budget, tracker->host->config->escalation_budget, clock_family_cpu_s(),
	                  diagnoser->helper, tracker->sample->clock_ms);
	if (diagnoser->incident)
		stop_if_forbidden(diagnoser, tracker->sample);
	if (diagnoser->incident)
		hurry_if_late(diagnoser, tracker->sample);
	const struct incidents *all = &tracker->incidents;
	for (size_t i = 0; i < all->count; i++) {
		if (!can_be_sampled(all->items[i]))
			continue;
		if (!all->items[i]->is_resumed)
			resume(all->items[i], tracker->sample->clock_ms);
		if (all->items[i]->watch->process)
			target_update(tracker, all->items[i]);
	}
	if (all->count && !consider_window(diagnoser, tracker))
		consider_look(diagnoser, tracker);
}

bool diagnoser_is_done_with(const struct tracked_incident *incident)
{
	const struct diagnosis *diagnosis = incident->record->diagnosis;
	if (!can_be_sampled(incident) || incident->watch->policy->escalation == ESCALATION_OFF ||
	    incident->escalation.was_awaited)
		return true;
	bool owes_stack = incident->watch->policy->escalation == ESCALATION_PROBES && !incident->has_sample;
	return diagnosis_first_finding(diagnosis) && diagnosis->next_look_ms == NEVER && !owes_stack;
}

void diagnoser_await(struct diagnoser *diagnoser, struct tracked_incident *incident, bool is_late)
{
	incident->escalation.is_awaited = true;
	if (is_late && diagnoser->incident == incident && !diagnoser->is_look)
		helper_finish_early(diagnoser->helper);
}

int diagnoser_fd(const struct diagnoser *diagnoser)
{
	return diagnoser->helper ? helper_fd(diagnoser->helper) : -1;
}

void diagnoser_read(struct diagnoser *diagnoser, struct tracker *tracker)
{
	/* A reload takes a sample, which may have stopped the sampler since its descriptor was polled. */
	if (!diagnoser->helper)
		return;
	struct error err;
	SCOPED_RECORD struct diagnosis *diagnosis = NULL;
	int code = helper_read(diagnoser->helper, &diagnosis, &err);
	if (code == HELPER_RUNNING)
		return;
	const char *failure = code < 0 ? err.message : "the sampler gave no diagnosis";
	finish(diagnoser, tracker->sample, diagnosis, diagnosis ? NULL : failure);
}
