#include "agent/escalation/results.h"

#include "lib/base/alloc.h"
#include "lib/base/text.h"
#include "lib/render/record_json.h"
#include "lib/store/ledger.h"

#include <string.h>

/* Ranks diagnoses: none, no finding, a finding, with a stack, with a holder, with both. */
static int detail_of(const struct diagnosis *diagnosis)
{
	const struct finding *finding = diagnosis_first_finding(diagnosis);
	if (!finding)
		return diagnosis ? 1 : 0;
	/* A stack without a holder may be that of a cache beside the leak. */
	return 2 + (finding->stack.count > 0) +
	       2 * (finding->cause != CAUSE_UNKNOWN || finding->reachability != REACHABILITY_UNKNOWN);
}

static void keep_history(struct tracked_incident *incident, const char *history, int64_t pid)
{
	if (!history)
		return;
	text_replace(&incident->history, history);
	incident->history_pid = pid;
	incident->is_history_unsaved = true;
}

static void keep_diagnosis(struct tracked_incident *incident, const struct diagnosis *diagnosis,
                           int64_t now_ms)
{
	struct incident *record = incident_amend(incident);
	record_replace(&record->diagnosis, record_retain(diagnosis));
	incident->diagnosed_onset_ms = record->onset_ms;
	if (!text_equal(record->signature, diagnosis->signature))
		incident->found_clock_ms = now_ms;
	text_replace(&record->signature, diagnosis->signature);
}

bool results_take(struct tracked_incident *incident, const struct diagnosis *diagnosis, const char *history,
                  bool is_sample, int64_t now_ms)
{
	const struct diagnosis *kept = incident->record->diagnosis;
	int gain = detail_of(diagnosis) - detail_of(kept);
	bool has_findings = diagnosis_first_finding(diagnosis);
	/* A finding of garbage holds back the verdict, so the next result always replaces it. */
	bool was_garbage =
		diagnosis_first_finding(kept) && diagnosis_first_finding(kept)->cause == CAUSE_GARBAGE;
	keep_history(incident, history, diagnosis->pid);
	/* An empty look at a suspect is not worth recording. */
	if (!has_findings && !is_sample && !was_garbage && incident->record->confirmed_ms == NEVER)
		return false;
	if (gain > 0 || was_garbage || (gain == 0 && (is_sample || !incident->has_sample))) {
		keep_diagnosis(incident, diagnosis, now_ms);
		incident->has_sample = is_sample;
	} else if (kept->next_look_ms != NEVER) {
		struct diagnosis *amended = record_copy(kept);
		amended->next_look_ms = diagnosis->next_look_ms;
		record_replace(&incident_amend(incident)->diagnosis, amended);
	}
	return gain > 0 && has_findings;
}

void results_take_manual(struct tracker *tracker, const char *text)
{
	SCOPED_JSON *order = json_loads(text, 0, NULL);
	SCOPED_RECORD struct diagnosis *diagnosis =
		RECORD_OF_JSON(diagnosis, json_object_get(order, "diagnosis"));
	struct tracked_incident *incident =
		tracked_find(&tracker->incidents, json_integer_value(json_object_get(order, "incident")));
	if (!diagnosis || !incident || !incident->record)
		return;
	results_take(incident, diagnosis, json_text_at(order, "history", NULL), true,
	             tracker->sample->clock_ms);
	text_replace(&incident_amend(incident)->diagnosis_error, NULL);
	incident_announce(incident, tracker->sample, "was sampled by hand: %s",
	                  text_or(diagnosis->summary, "nothing was found"));
}

void results_load(struct incidents *incidents, const struct store *store)
{
	for (size_t i = 0; i < incidents->count; i++)
		incidents->items[i]->history = ledger_read_investigation(store, incidents->items[i]->id,
		                                                         &incidents->items[i]->history_pid);
}

void results_save(struct incidents *incidents, struct buffer *rows, int64_t max_bytes, bool everything)
{
	for (size_t i = 0; i < incidents->count; i++) {
		struct tracked_incident *incident = incidents->items[i];
		if (incident->history && !incident->is_closed &&
		    (everything || incident->is_history_unsaved) &&
		    strlen(incident->history) * incidents->count <= (size_t)max_bytes)
			ledger_put_investigation(rows, incident->id, incident->history_pid,
			                         incident->history);
		incident->is_history_unsaved = false;
	}
}
