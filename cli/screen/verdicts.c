#include "cli/screen/verdicts.h"

#include "cli/screen/figure.h"
#include "lib/base/alloc.h"
#include "lib/base/clock.h"
#include "lib/base/text.h"
#include "lib/render/incident_text.h"

#include <math.h>
#include <string.h>

static struct verdict verdict_at(const struct incident *incident, const struct catalog_entry *moment,
                                 bool is_present)
{
	int64_t time_ms = is_present ? INT64_MAX - 1 : moment->time_ms;
	int64_t ahead_ms = is_present ? 0 : incident->updated_ms - time_ms;
	bool is_leaking =
		ahead_ms <= 0 ? incident->state == STATE_LEAKING : time_ms >= incident->confirmed_ms;
	struct verdict verdict = {
		.incident = incident,
		.id = incident->id,
		.phase = time_ms < incident->opened_ms   ? PHASE_LATER
		         : time_ms < incident->closed_ms ? PHASE_OPEN
		                                         : PHASE_CLOSED,
		.urgency = incident_urgency(incident),
		.is_hindsight = llabs(ahead_ms) > moment->interval_ms,
	};
	verdict.urgency.state = is_leaking ? STATE_LEAKING : STATE_SUSPECT;
	verdict.urgency.seconds_to_limit += (double)ahead_ms / SECOND_MS;
	if (verdict.urgency.seconds_to_limit < 0)
		verdict.urgency.seconds_to_limit = 0;
	return verdict;
}

static int compare_id(const void *id, const void *verdict)
{
	int64_t first = *(const int64_t *)id, second = ((const struct verdict *)verdict)->id;
	return (first > second) - (first < second);
}

/* The ledger has only an incident's last state and severity. Each change is an event. */
static void follow_change(struct verdicts *verdicts, const struct event *event)
{
	struct verdict *verdict = event->state == STATE_UNKNOWN || event->severity == SEVERITY_UNKNOWN
	                                  ? NULL
	                                  : bsearch(&event->incident, verdicts->items, verdicts->count,
	                                            sizeof *verdict, compare_id);
	if (verdict) {
		verdict->urgency.state = event->state;
		verdict->urgency.severity = event->severity;
	}
}

bool verdict_is_open(const struct verdict *verdict)
{
	return verdict && verdict->phase == PHASE_OPEN;
}

static int most_urgent_first(const void *a, const void *b)
{
	const struct verdict *first = a, *second = b;
	int order = (int)second->phase - (int)first->phase;
	if (!order)
		order = first->phase == PHASE_OPEN
		                ? urgency_compare(first->urgency, second->urgency)
		                : incidents_compare_closed(first->incident, second->incident);
	return order ? order : compare_id(&second->id, first);
}

void verdicts_update(struct verdicts *verdicts, const struct incident_list *incidents,
                     const struct catalog *catalog, const struct catalog_entry *moment, bool is_present)
{
	verdicts->count = verdicts->open_count = 0;
	for (size_t i = 0; i < incidents->count; i++) {
		*ARRAY_PUSH(verdicts) = verdict_at(incidents->items[i], moment, is_present);
		verdicts->open_count += verdicts->items[i].phase == PHASE_OPEN;
	}
	if (!verdicts->count)
		return;
	for (size_t i = 0;
	     !is_present && i < catalog->events.count && catalog->events.items[i]->seq <= moment->seq; i++)
		follow_change(verdicts, &catalog->events.items[i]->event);
	qsort(verdicts->items, verdicts->count, sizeof *verdicts->items, most_urgent_first);
}

/* A leak that was found across restarts belongs to every process of its program. */
static bool concerns(const struct incident *incident, const struct process *process)
{
	if (incident->lives > 0)
		return process->identity &&
		       text_equal(incident->subject.service, process->identity->service) &&
		       text_equal(incident->subject.program, process->identity->program);
	return incident_is_about(incident, process->pid, process->start_ticks);
}

const struct verdict *verdict_of_process(const struct verdicts *verdicts, const struct process *process)
{
	for (size_t i = 0; i < verdicts->open_count; i++)
		if (concerns(verdicts->items[i].incident, process))
			return &verdicts->items[i];
	return NULL;
}

const struct verdict *verdict_of_group(const struct verdicts *verdicts, enum history_kind kind,
                                       const char *name)
{
	for (size_t i = 0; i < verdicts->open_count; i++) {
		const struct incident_subject *subject = &verdicts->items[i].incident->subject;
		if (text_equal(kind == HISTORY_SERVICE ? subject->service : subject->cgroup, name))
			return &verdicts->items[i];
	}
	return NULL;
}

const struct verdict *verdict_by_id(const struct verdicts *verdicts, int64_t id)
{
	for (size_t i = 0; i < verdicts->count; i++)
		if (verdicts->items[i].id == id)
			return &verdicts->items[i];
	return NULL;
}

const char *verdict_word(const struct verdict *verdict)
{
	if (!verdict)
		return "";
	return verdict->phase == PHASE_OPEN     ? state_names[verdict->urgency.state]
	       : verdict->phase == PHASE_CLOSED ? "closed"
	                                        : "not yet";
}

enum style verdict_style(const struct verdict *verdict)
{
	if (!verdict_is_open(verdict))
		return verdict && verdict->phase == PHASE_LATER ? STYLE_FAINT : STYLE_PLAIN;
	if (verdict->urgency.severity == SEVERITY_CRITICAL)
		return STYLE_CRITICAL;
	return verdict->urgency.state == STATE_LEAKING || verdict->urgency.severity == SEVERITY_WARNING
	               ? STYLE_WARNING
	               : STYLE_STRONG;
}

bool verdict_is_oom_kill(const struct verdict *verdict)
{
	return verdict && verdict->phase == PHASE_CLOSED && verdict->incident->outcome == OUTCOME_OOM_KILLED;
}

const struct verdict *verdict_last_of_process(const struct verdicts *verdicts, const struct process *process)
{
	for (size_t i = 0; i < verdicts->count && verdicts->items[i].phase != PHASE_LATER; i++)
		if (concerns(verdicts->items[i].incident, process))
			return &verdicts->items[i];
	return NULL;
}

/* Gives whether the incident has one. */
static bool put_rise(struct pen *pen, const struct incident *incident, int64_t time_ms)
{
	double rate = incident->rate_per_hour;
	if (isnan(rate))
		return false;
	if (incident->unit == SIGNAL_IN_BYTES)
		pen_printf(pen, STYLE_PLAIN, " %s", figure_format(FORM_BYTES, rate).text);
	else
		pen_printf(pen, STYLE_PLAIN, " %s %s", figure_format(FORM_COUNT, rate).text,
		           signal_names[incident->signal]);
	pen_printf(pen, STYLE_PLAIN, "/h since %s", figure_time(incident->onset_ms, time_ms).text);
	return true;
}

static void put_culprit(struct pen *pen, const struct incident *incident)
{
	SCOPED char *culprit = incident_culprit(incident);
	if (!culprit)
		return;
	if (pen->column + pen_measure(", in ") + pen_measure(culprit) > pen->end)
		*pen = pen_at(pen->canvas, pen->row + 1, 2);
	else
		pen_put(pen, STYLE_PLAIN, ", ");
	pen_put(pen, STYLE_PLAIN, "in ");
	pen_put(pen, STYLE_STRONG, culprit);
}

void verdict_put(struct pen *pen, const struct verdict *verdict, int64_t time_ms)
{
	const struct incident *incident = verdict->incident;
	enum style style = verdict_style(verdict);
	if (verdict->phase == PHASE_LATER) {
		pen_printf(pen, STYLE_PLAIN, "not suspected until %s",
		           figure_time(incident->opened_ms, time_ms).text);
		return;
	}
	if (verdict->phase == PHASE_OPEN)
		pen_put(pen, style, verdict_word(verdict));
	else if (!isnan(incident->rate_per_hour))
		pen_put(pen, STYLE_STRONG, incident->confirmed_ms == NEVER ? "rose" : "leaked");
	bool has_rise = put_rise(pen, incident, time_ms);
	if (verdict->phase == PHASE_CLOSED) {
		pen_put(pen, STYLE_PLAIN, has_rise ? ", " : "");
		pen_printf(pen, verdict_is_oom_kill(verdict) ? STYLE_CRITICAL : STYLE_PLAIN, "%s at %s",
		           verdict_is_oom_kill(verdict) ? "OOM-killed" : outcome_names[incident->outcome],
		           figure_time(incident->closed_ms, time_ms).text);
	} else if (!isnan(verdict->urgency.seconds_to_limit)) {
		pen_printf(pen, style, ", limit in %s%s", verdict->is_hindsight ? "~" : "",
		           figure_format(FORM_SECONDS, verdict->urgency.seconds_to_limit).text);
	}
	put_culprit(pen, incident);
}
