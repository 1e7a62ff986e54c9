#include "agent/actions/actor.h"

#include "agent/alerts/silences.h"
#include "lib/base/alloc.h"
#include "lib/base/log.h"
#include "lib/helper/subprocess.h"
#include "lib/render/json.h"

#include <inttypes.h>

enum { SAMPLER_CHECK_MS = 250 };

struct actor_round {
	struct actor *actor;
	struct tracker *tracker;
	struct diagnoser *diagnoser;
	int64_t now_ms;
	bool has_news;
};

static void report_result(struct actor *actor, const struct action_run *run, struct sample *sample)
{
	static const char *const words[ACTION_RESULT_COUNT] = { "done", "dry run", "refused", "failed" };
	struct tracked_incident *incident = run->incident;
	const char *outcome = run->outcome.message;
	SCOPED char *summary =
		xasprintf("%s: %s%s%s", run->title, words[run->result], *outcome ? ": " : "", outcome);
	SCOPED char *text = xasprintf("incident %" PRId64 " (%s): %s", incident->id,
	                              incident->record->subject.name, summary);
	(run->result >= ACTION_REFUSED ? log_warning : log_info)("action on %s", text);
	sample_add_event(sample, EVENT_ACTION, incident->watch ? incident->watch->process : NULL, text)
		->incident = incident->id;
	struct action_report *report = RECORD_NEW(action_report);
	*report = (struct action_report){ clock_wall_ms(), xstrdup(action_result_names[run->result]),
		                          xstrdup(summary) };
	record_replace(&incident_amend(incident)->action, report);
	actor->results[run->result]++;
	error_set(&actor->failure, 0, "%s", run->result == ACTION_FAILED ? text : "");
}

static void finish(struct actor *actor, struct action_run *run, struct sample *sample)
{
	report_result(actor, run, sample);
	action_run_free(run);
}

static void collect(struct actor_round *round)
{
	struct actor *actor = round->actor;
	size_t kept = 0;
	for (size_t i = 0; i < actor->running.count; i++) {
		struct action_run *run = &actor->running.items[i];
		if (action_run_check(run))
			finish(actor, run, round->tracker->sample);
		else
			actor->running.items[kept++] = *run;
	}
	round->has_news |= kept != actor->running.count;
	actor->running.count = kept;
}

/* A rule is identified by what it does, so its cool-down survives a restart, or a reload that reorders the
 * rules. */
static char *key_of(const struct action *action, const char *service)
{
	uint32_t command_hash = 0;
	for (size_t i = 0; i < action->command.count; i++)
		for (const char *byte = action->command.items[i]; *byte; byte++)
			command_hash = command_hash * 31 + (unsigned char)*byte;
	return xasprintf("%s %d %d %" PRId64 " %" PRIx32 " %s", severity_names[action->severity],
	                 action->is_dry_run, action->signal, action->cap.bytes, command_hash, service);
}

static void consider(struct actor_round *round, const struct action *action,
                     struct tracked_incident *incident)
{
	struct actor *actor = round->actor;
	SCOPED char *key = key_of(action, incident_service(incident->record));
	struct gate_request request = {
		.key = key,
		.incident_id = incident->id,
		.seconds_to_kill = incident->seconds_to_kill,
		.is_sampled = diagnoser_is_done_with(incident),
		.is_dry_run = action->is_dry_run,
		.sample_first_ms = action->sample_first_ms,
		.cooldown_ms = action->cooldown_ms,
	};
	enum gate_decision decision = gate_decide(&actor->gate, &request, round->now_ms);
	if (decision == DECISION_SAMPLE || decision == DECISION_HURRY)
		diagnoser_await(round->diagnoser, incident, decision == DECISION_HURRY);
	if (decision == DECISION_LIMITED) {
		struct action_run run = { incident, .title = "act", .result = ACTION_REFUSED };
		error_set(&run.outcome, 0, "all %d actions of the hour are taken", MAX_ACTIONS_PER_HOUR);
		report_result(actor, &run, round->tracker->sample);
	}
	if (decision != DECISION_ACT)
		return;
	action_run_start(ARRAY_PUSH(&actor->running), action, incident, round->tracker);
	actor->is_unsaved = round->has_news = true;
}

struct ranked_leak {
	struct tracked_incident *incident;
	json_int_t service_rank; /* by the urgency of its most urgent leak; 0 is first */
};

/* The hourly limit goes to the most urgent services. Of a service's workers, the largest of
 * the most severe is acted on. */
static int most_urgent_first(const void *a, const void *b)
{
	const struct ranked_leak *first = a, *second = b;
	if (first->incident->severity != second->incident->severity)
		return (int)second->incident->severity - (int)first->incident->severity;
	if (first->service_rank != second->service_rank)
		return first->service_rank < second->service_rank ? -1 : 1;
	double own = first->incident->record->floor, other = second->incident->record->floor;
	return (own < other) - (own > other);
}

static void consider_all(struct actor_round *round, const struct silence_list *silences)
{
	const struct incidents *all = &round->tracker->incidents;
	const struct entry_list *rules = &round->tracker->host->config->actions;
	SCOPED struct ranked_leak *leaks = xcalloc(all->count, sizeof *leaks);
	SCOPED struct tracked_incident **open = incidents_ranked(all);
	SCOPED_JSON *ranks = json_object();
	size_t count = 0;
	for (struct tracked_incident **one = open; *one; one++) {
		const char *service = incident_service((*one)->record);
		if (!(*one)->watch || (*one)->state != STATE_LEAKING || (*one)->record->contained ||
		    silences_find(silences, service, true))
			continue;
		if (!json_object_get(ranks, service))
			json_object_set_new(ranks, service, json_integer(one - open));
		leaks[count++] =
			(struct ranked_leak){ *one, json_integer_value(json_object_get(ranks, service)) };
	}
	qsort(leaks, count, sizeof *leaks, most_urgent_first);
	for (size_t i = 0; i < count; i++) {
		struct tracked_incident *leak = leaks[i].incident;
		struct rule_subject subject = watch_subject(leak->watch);
		for (size_t j = 0; j < rules->count; j++) {
			const struct action *action = (const struct action *)rules->items + j;
			if (leak->severity >= action->severity && rule_matches(&action->match, &subject))
				consider(round, action, leak);
		}
	}
}

bool actor_work(struct actor *actor, struct tracker *tracker, struct diagnoser *diagnoser,
                const struct silence_list *silences, int64_t now_ms)
{
	struct actor_round round = { actor, tracker, diagnoser, now_ms };
	/* After a reload, a verdict may be one that the new rules withdraw. */
	if (tracker->host->config->actions.count && !tracker->rules_changed)
		consider_all(&round, silences);
	actor->waits_for_sampler = gate_end_round(&actor->gate, now_ms);
	collect(&round);
	return round.has_news;
}

int64_t actor_due_ms(const struct actor *actor, int64_t now_ms)
{
	return actor->running.count       ? now_ms + SUBPROCESS_CHECK_MS
	       : actor->waits_for_sampler ? now_ms + SAMPLER_CHECK_MS
	                                  : INT64_MAX;
}

void actor_stop(struct actor *actor, struct sample *sample)
{
	for (size_t i = 0; i < actor->running.count; i++) {
		struct action_run *run = &actor->running.items[i];
		if (!action_run_check(run))
			run->result = error_set(&run->outcome, ACTION_FAILED, "the agent was stopped");
		finish(actor, run, sample);
	}
	actor->running.count = 0;
}

void actor_free(struct actor *actor)
{
	free(actor->running.items);
	gate_free(&actor->gate);
}

struct actions_status *actor_describe(const struct actor *actor, const struct config *config)
{
	struct actions_status *status = RECORD_NEW(actions_status);
	status->rules = (double)config->actions.count;
	status->results = RECORD_NEW(action_counts);
	*status->results = (struct action_counts){ (double)actor->results[ACTION_DONE],
		                                   (double)actor->results[ACTION_DRY_RUN],
		                                   (double)actor->results[ACTION_REFUSED],
		                                   (double)actor->results[ACTION_FAILED] };
	status->error = error_text(&actor->failure);
	return status;
}
