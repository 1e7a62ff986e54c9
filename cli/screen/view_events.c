/* The events of the whole recording. What had not happened yet is faint. */
#include "cli/screen/views.h"
#include "lib/base/text.h"

#include <math.h>

enum event_kind event_shown_kind(const struct event *event, const struct incident_list *incidents)
{
	const struct incident *incident =
		event->kind == EVENT_INCIDENT ? incidents_find(incidents, event->incident) : NULL;
	return incident && !incident_did_harm(incident) ? EVENT_SUSPICION : event->kind;
}

enum style event_style(enum event_kind kind)
{
	return kind == EVENT_OOM_KILL   ? STYLE_CRITICAL
	       : kind == EVENT_INCIDENT ? STYLE_WARNING
	       : kind == EVENT_MARK     ? STYLE_NOTE
	                                : STYLE_PLAIN;
}

static void add_event(struct list *list, const struct view_input *input,
                      const struct recorded_event *recorded, size_t number)
{
	const struct event *event = &recorded->event;
	bool is_later = recorded->seq > input->scene->now.seq;
	enum style plain = is_later ? STYLE_FAINT : STYLE_PLAIN;
	enum event_kind kind = event_shown_kind(event, input->incidents);
	struct target target = { event->kind == EVENT_INCIDENT ? or_zero(event->incident) : 0,
		                 { .name = "" },
		                 recorded->seq };
	list_add_row(list, (uint64_t)recorded->seq << 24 ^ number, target)->weight = (double)recorded->seq;
	view_add_time(list, "TIME", recorded->time_ms, input,
	              recorded->seq == input->scene->now.seq ? STYLE_STRONG : plain);
	list_add_text(list, "EVENT", list_format(list, "%c %s", event_letter(kind), event_kind_names[kind]),
	              is_later ? plain : event_style(kind));
	list_add_cell(list, "PID", FORM_ID,
	              (struct cell){ recorded->pid > 0 ? (double)recorded->pid : NAN, .style = plain });
	list_add_text(list, "DETAIL", text_or(event->detail, recorded->name), plain);
}

void view_events(struct list *list, const struct view_input *input)
{
	const struct sample *now = &input->scene->now;
	list->fixed_columns = 1;
	list->if_empty = "No event was recorded. 'memfloor mark TEXT' adds one.";
	for (size_t i = input->catalog->events.count; i-- > 0;)
		add_event(list, input, input->catalog->events.items[i], i);
	/* Starts and exits are too many to list for more than this sample. */
	for (size_t i = 0; i < now->events.count; i++) {
		struct event *event = &now->events.items[i];
		if (event->kind != EVENT_NONE && event->process && !event->detail)
			add_event(list, input,
			          &(struct recorded_event){ now->seq, now->time_ms, event->process->pid,
			                                    (char *)event->process->name, *event },
			          ~i);
	}
}
