/* Incidents and events. Both lists cover the whole recording; what had not happened yet is faint. */
#include "cli/incidents.h"
#include "cli/screen/views.h"
#include "cli/story.h"
#include "lib/base/alloc.h"
#include "lib/base/text.h"
#include "lib/render/incident_text.h"

#include <math.h>

void view_add_time_left(struct list *list, const struct verdict *verdict)
{
	struct cell cell = { verdict_is_open(verdict) ? verdict->seconds_to_limit : NAN, "",
		             verdict_style(verdict) };
	if (verdict && !isnan(cell.number))
		cell.text = list_text(list, "%s%s", verdict->is_hindsight ? "~" : "",
		                      figure_format(FORM_SECONDS, cell.number).text);
	list_add_cell(list, "LIMIT IN", FORM_SECONDS, cell);
}

void view_add_rate(struct list *list, const struct verdict *verdict)
{
	struct cell cell = { NAN, "", verdict_style(verdict) };
	if (verdict) {
		bool is_bytes = text_equal(json_text_at(verdict->incident, "unit", NULL), "bytes");
		cell.number = json_number_at(verdict->incident, "rate_per_hour");
		cell.text = isnan(cell.number)
		                    ? ""
		                    : list_text(list, "%s/h",
		                                figure_format(is_bytes ? FORM_BYTES : FORM_COUNT, cell.number)
		                                        .text);
	}
	list_add_cell(list, "RATE", FORM_RATE, cell);
}

static void add_time(struct list *list, const char *title, int64_t time_ms, const struct view_input *input,
                     enum style style)
{
	const char *text = list_text(list, "%s", figure_time(time_ms, input->scene->now.time_ms).text);
	list_add_cell(list, title, FORM_COUNT,
	              (struct cell){ time_ms == INT64_MAX ? NAN : (double)time_ms, text, style });
}

static void add_incident(struct list *list, const struct view_input *input, const struct verdict *verdict)
{
	const json_t *incident = verdict->incident;
	enum style style = verdict_style(verdict),
		   plain = verdict->phase == PHASE_LATER ? STYLE_FAINT : STYLE_PLAIN;
	const char *status = verdict->phase == PHASE_OPEN     ? severity_names[verdict->severity]
	                     : verdict->phase == PHASE_CLOSED ? json_text_at(incident, "outcome", "")
	                                                      : "";
	SCOPED char *culprit = incident_culprit(incident);
	list_add_row(list, (uint64_t)verdict->id, (struct target){ verdict->id, { .name = "" } });
	list_add_cell(list, "ID", FORM_ID, (struct cell){ (double)verdict->id, .style = style });
	list_add_cell(list, "NAME", FORM_TEXT, (struct cell){ 0, json_text_at(incident, "name", ""), style });
	list_add_cell(list, "VERDICT", FORM_TEXT, (struct cell){ 0, verdict_word(verdict), style });
	list_add_cell(list, "STATUS", FORM_TEXT,
	              (struct cell){ 0, status, verdict_is_oom_kill(verdict) ? STYLE_CRITICAL : style });
	view_add_rate(list, verdict);
	view_add_time_left(list, verdict);
	add_time(list, "SINCE", incident_time_ms(incident, "onset"), input, plain);
	list_add_cell(list, "WHAT", FORM_TEXT,
	              (struct cell){ 0, json_text_at(incident, "signal", ""), plain });
	list_add_cell(list, "CODE", FORM_TEXT,
	              (struct cell){ 0, list_text(list, "%s", culprit ? culprit : ""), plain });
	list_add_cell(list, "PID", FORM_ID, (struct cell){ json_number_at(incident, "pid"), .style = plain });
	add_time(list, "CONFIRMED", incident_time_ms(incident, "confirmed"), input, plain);
	add_time(list, "CLOSED", incident_time_ms(incident, "closed"), input, plain);
	list_add_cell(list, "SERVICE", FORM_TEXT,
	              (struct cell){ 0, json_text_at(incident, "service", ""), plain });
}

void view_incidents(struct list *list, const struct view_input *input)
{
	list->fixed_columns = 2;
	list->if_empty = "There has been no incident. 'memfloor leaks' says what could not be seen.";
	for (size_t i = 0; i < input->verdicts->count; i++)
		add_incident(list, input, &input->verdicts->items[i]);
}

const char *event_shown_kind(const struct catalog_event *event, const json_t *incidents)
{
	const json_t *incident = incidents_find(incidents, announced_incident(event));
	return incident && !incident_did_harm(incident) ? "suspicion" : event->kind;
}

enum style event_style(const char *kind)
{
	return text_equal(kind, "oom_kill")   ? STYLE_CRITICAL
	       : text_equal(kind, "incident") ? STYLE_WARNING
	       : text_equal(kind, "mark")     ? STYLE_NOTE
	                                      : STYLE_PLAIN;
}

static void add_event(struct list *list, const struct view_input *input, const struct catalog_event *event,
                      size_t number)
{
	bool is_later = event->seq > input->scene->now.seq;
	enum style plain = is_later ? STYLE_FAINT : STYLE_PLAIN;
	const char *kind = event_shown_kind(event, input->incidents);
	struct target target = { announced_incident(event), { .name = "" }, event->seq };
	list_add_row(list, (uint64_t)event->seq << 24 ^ number, target)->weight = (double)event->seq;
	add_time(list, "TIME", event->time_ms, input,
	         event->seq == input->scene->now.seq ? STYLE_STRONG : plain);
	list_add_cell(list, "EVENT", FORM_TEXT,
	              (struct cell){ 0, list_text(list, "%c %s", event_letter(kind), kind),
	                             is_later ? plain : event_style(kind) });
	list_add_cell(list, "PID", FORM_ID,
	              (struct cell){ event->pid ? (double)event->pid : NAN, .style = plain });
	list_add_cell(list, "DETAIL", FORM_TEXT,
	              (struct cell){ 0,
	                             event->detail ? event->detail
	                             : event->name ? event->name
	                                           : "",
	                             plain });
}

void view_events(struct list *list, const struct view_input *input)
{
	const struct sample *now = &input->scene->now;
	list->fixed_columns = 1;
	list->if_empty = "No event was recorded. 'memfloor mark TEXT' adds one.";
	for (size_t i = input->catalog->events.count; i-- > 0;)
		add_event(list, input, &input->catalog->events.items[i], i);
	/* Starts and exits are too many to list for more than this sample. */
	for (size_t i = 0; i < now->events.count; i++) {
		struct event *event = &now->events.items[i];
		if (event->process && !event->detail)
			add_event(list, input,
			          &(struct catalog_event){ now->seq, now->time_ms, event->process->pid,
			                                   event->kind, (char *)event->process->name },
			          ~i);
	}
}
