#include "cli/incidents.h"

#include "lib/base/alloc.h"
#include "lib/base/text.h"
#include "lib/render/incident_text.h"
#include "lib/render/table.h"
#include "lib/store/ledger.h"

#include <math.h>

struct selection {
	enum incident_choice choice;
	struct incident_list *incidents;
};

static void take(void *context, const char *subject, struct incident *incident)
{
	const struct selection *selection = context;
	if (selection->choice & (incident_is_open(incident) ? INCIDENTS_OPEN : INCIDENTS_CLOSED))
		*ARRAY_PUSH(selection->incidents) = record_retain(incident);
}

int incidents_read(const struct store *store, enum incident_choice choice, struct incident_list *out,
                   struct error *err)
{
	return choice ? ledger_read_incidents(store, take, &(struct selection){ choice, out }, err) : 0;
}

static int by_id(const void *a, const void *b)
{
	int64_t first = (*(struct incident *const *)a)->id, second = (*(struct incident *const *)b)->id;
	return (first > second) - (first < second);
}

struct incident_list incidents_update(const struct incident_list *saved, const struct agent_status *status)
{
	struct incident_list all = { 0 };
	for (size_t i = 0; i < saved->count; i++)
		if (!status_find_incident(status, saved->items[i]->id))
			*ARRAY_PUSH(&all) = record_retain(saved->items[i]);
	for (size_t i = 0; status && i < status->leaks.count; i++)
		*ARRAY_PUSH(&all) = record_retain(status->leaks.items[i]);
	if (all.count)
		qsort(all.items, all.count, sizeof(struct incident *), by_id);
	return all;
}

static json_t *table_row(const struct incident *incident)
{
	bool is_open = incident_is_open(incident);
	json_t *rate =
		isnan(incident->rate_per_hour)
			? json_null()
			: json_sprintf("%s/h", incident_amount(incident, incident->rate_per_hour).text);
	SCOPED char *workers = xasprintf("%s (x%zu)", incident->subject.name, incident->pids.count);
	json_t *name = json_text(incident->pids.count > 1 ? workers : incident->subject.name);
	return json_pack("{so ss so so so ss so so so so}", "id", json_known(incident->id), "state",
	                 incident_state_word(incident), "severity",
	                 json_sprintf("%s%s", severity_names[incident->severity],
	                              incident_is_silenced(incident) ? " (silenced)" : ""),
	                 "pid", json_known(incident->subject.pid), "name", name, "signal",
	                 signal_names[incident->signal], "rate", rate, "seconds_to_limit",
	                 json_whole(is_open ? incident->seconds_to_limit : NAN), "service",
	                 json_text(incident->subject.service), "restart",
	                 incident->restart ? json_known(incident->restart->order) : json_null());
}

void incidents_print_table(const struct incident_list *incidents)
{
	struct column layout[] = {
		{ "id", "ID", CELL_NUMBER },           { "state", "STATE", CELL_TEXT },
		{ "severity", "SEVERITY", CELL_TEXT }, { "pid", "PID", CELL_NUMBER },
		{ "name", "NAME", CELL_TEXT },         { "signal", "WHAT", CELL_TEXT },
		{ "rate", "RATE", CELL_NUMBER },       { "seconds_to_limit", "LIMIT IN", CELL_DURATION },
		{ "service", "SERVICE", CELL_TEXT },   { "restart", "RESTART", CELL_NUMBER },
	};
	bool has_order = false;
	for (size_t i = 0; i < incidents->count; i++)
		has_order |= incidents->items[i]->restart != NULL;
	struct columns columns = { layout, ARRAY_SIZE(layout) - !has_order };
	SCOPED_JSON *rows = json_array();
	for (size_t i = 0; i < incidents->count; i++)
		json_array_append_new(rows, table_row(incidents->items[i]));
	table_fit(&columns, rows);
	table_print_header(stdout, FORMAT_TEXT, &columns);
	for (size_t i = 0; i < json_array_size(rows); i++)
		table_print_row(stdout, FORMAT_TEXT, &columns, json_array_get(rows, i));
}

void blind_spots_print(const struct agent_status *status)
{
	for (size_t i = 0; status && i < status->blind_spots.count; i++) {
		fputs(i ? "" : "Not seen:\n", stdout);
		text_paragraph(stdout, 2, "%s", status->blind_spots.items[i]);
	}
}
