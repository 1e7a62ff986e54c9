/* The incidents of the whole recording. What had not happened yet is faint. */
#include "cli/screen/views.h"
#include "lib/base/alloc.h"
#include "lib/base/text.h"
#include "lib/render/incident_text.h"

#include <math.h>

void view_add_time_left(struct list *list, const struct verdict *verdict)
{
	struct cell cell = { verdict_is_open(verdict) ? verdict->urgency.seconds_to_limit : NAN, "",
		             verdict_style(verdict) };
	if (verdict && !isnan(cell.number))
		cell.text = list_format(list, "%s%s", verdict->is_hindsight ? "~" : "",
		                        figure_format(FORM_SECONDS, cell.number).text);
	list_add_cell(list, "LIMIT IN", FORM_SECONDS, cell);
}

void view_add_rate(struct list *list, const struct verdict *verdict)
{
	struct cell cell = { NAN, "", verdict_style(verdict) };
	if (verdict)
		cell.number = verdict->incident->rate_per_hour;
	if (verdict && !isnan(cell.number)) {
		enum form form = verdict->incident->unit == SIGNAL_IN_BYTES ? FORM_BYTES : FORM_COUNT;
		cell.text = list_format(list, "%s/h", figure_format(form, cell.number).text);
	}
	list_add_cell(list, "RATE", FORM_RATE, cell);
}

void view_add_time(struct list *list, const char *title, int64_t time_ms, const struct view_input *input,
                   enum style style)
{
	const char *text = list_format(list, "%s", figure_time(time_ms, input->scene->now.time_ms).text);
	list_add_cell(list, title, FORM_COUNT,
	              (struct cell){ time_ms == INT64_MAX ? NAN : (double)time_ms, text, style });
}

static void add_incident(struct list *list, const struct view_input *input, const struct verdict *verdict)
{
	const struct incident *incident = verdict->incident;
	enum style style = verdict_style(verdict),
		   plain = verdict->phase == PHASE_LATER ? STYLE_FAINT : STYLE_PLAIN;
	const char *status = verdict->phase == PHASE_OPEN     ? severity_names[verdict->urgency.severity]
	                     : verdict->phase == PHASE_CLOSED ? outcome_names[incident->outcome]
	                                                      : "";
	SCOPED char *culprit = incident_culprit(incident);
	list_add_row(list, (uint64_t)verdict->id, (struct target){ verdict->id, { .name = "" } });
	list_add_cell(list, "ID", FORM_ID, (struct cell){ (double)verdict->id, .style = style });
	list_add_text(list, "NAME", incident->subject.name, style);
	list_add_text(list, "VERDICT", verdict_word(verdict), style);
	list_add_text(list, "STATUS", status, verdict_is_oom_kill(verdict) ? STYLE_CRITICAL : style);
	view_add_rate(list, verdict);
	view_add_time_left(list, verdict);
	view_add_time(list, "SINCE", incident->onset_ms, input, plain);
	list_add_text(list, "WHAT", signal_names[incident->signal], plain);
	list_add_text(list, "CODE", list_format(list, "%s", text_or(culprit, "")), plain);
	list_add_cell(list, "PID", FORM_ID,
	              (struct cell){ incident->subject.pid == UNKNOWN ? NAN : (double)incident->subject.pid,
	                             .style = plain });
	view_add_time(list, "CONFIRMED", incident->confirmed_ms, input, plain);
	view_add_time(list, "CLOSED", incident->closed_ms, input, plain);
	list_add_text(list, "SERVICE", incident->subject.service, plain);
}

void view_incidents(struct list *list, const struct view_input *input)
{
	list->fixed_columns = 2;
	list->if_empty = "There has been no incident. 'memfloor leaks' says what could not be seen.";
	for (size_t i = 0; i < input->verdicts->count; i++)
		add_incident(list, input, &input->verdicts->items[i]);
}
