/* The lists that the screen can show. Each is made anew for every moment, and points into it. */
#pragma once

#include "cli/screen/list.h"
#include "cli/screen/scene.h"
#include "cli/screen/verdicts.h"

struct view_input {
	const struct catalog *catalog;
	const struct scene *scene;
	const struct sparklines *sparklines;
	const struct verdicts *verdicts;
	const struct incident_list *incidents; /* by id */
	bool is_rearranged; /* it will be sorted or filtered, so a cgroup needs its whole path */
};

void view_processes(struct list *list, const struct view_input *input);
void view_services(struct list *list, const struct view_input *input);
void view_cgroups(struct list *list, const struct view_input *input);
/* The processes, by their storage I/O. */
void view_io(struct list *list, const struct view_input *input);
void view_disks(struct list *list, const struct view_input *input);
void view_network(struct list *list, const struct view_input *input);
void view_filesystems(struct list *list, const struct view_input *input);
void view_incidents(struct list *list, const struct view_input *input);
void view_events(struct list *list, const struct view_input *input);

/* The columns LIMIT IN and RATE. The verdict may be NULL. */
void view_add_time_left(struct list *list, const struct verdict *verdict);
void view_add_rate(struct list *list, const struct verdict *verdict);
/* With the date, unless it is that of the moment shown. */
void view_add_time(struct list *list, const char *title, int64_t time_ms, const struct view_input *input,
                   enum style style);

/* Its kind, or EVENT_SUSPICION if it is of an incident that came to nothing. */
enum event_kind event_shown_kind(const struct event *event, const struct incident_list *incidents);
enum style event_style(enum event_kind kind);
