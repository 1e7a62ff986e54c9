/* The events of the whole recording. What had not happened yet is faint. */
#include "cli/incidents.h"
#include "cli/screen/views.h"
#include "cli/story.h"
#include "lib/base/text.h"
#include "lib/render/incident_text.h"

#include <math.h>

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
	view_add_time(list, "TIME", event->time_ms, input,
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
