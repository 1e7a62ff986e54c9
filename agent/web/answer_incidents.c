#include "agent/web/answers.h"
#include "agent/web/display.h"
#include "lib/base/alloc.h"
#include "lib/history/incident.h"
#include "lib/render/efficiency_text.h"
#include "lib/render/incident_text.h"
#include "lib/render/record_json.h"
#include "lib/store/ledger.h"

struct listing {
	const struct incidents_query *query;
	const struct agent_status *status; /* NULL without an agent */
	struct incident_list incidents;
	size_t total, open_in_state[STATE_COUNT];
};

static json_t *plain_members(json_t *object)
{
	json_t *plain = json_object(), *value;
	const char *key;
	json_object_foreach(object, key, value)
		if (!json_is_array(value) && !json_is_object(value))
			json_object_set(plain, key, value);
	return plain;
}

/* A list has no room for call stacks. */
static json_t *abridged(const struct incident *incident)
{
	SCOPED_JSON *record = json_of_record(incident);
	json_t *brief = plain_members(record), *value;
	const char *key;
	json_object_foreach(record, key, value)
		if (json_is_object(value))
			json_object_set_new(brief, key, plain_members(value));
	json_object_set(brief, "pids", json_object_get(record, "pids"));
	display_add(brief, incident);
	return brief;
}

static int latest_first(const void *a, const void *b)
{
	const struct incident *first = *(struct incident *const *)a, *second = *(struct incident *const *)b;
	if (first->closed_ms != second->closed_ms)
		return first->closed_ms < second->closed_ms ? 1 : -1;
	return first->id < second->id ? 1 : -1;
}

static void keep_most_urgent(struct listing *listing)
{
	size_t count = listing->incidents.count, limit = listing->query->limit;
	incidents_sort(&listing->incidents);
	size_t open = 0;
	while (open < count && incident_is_open(listing->incidents.items[open]))
		open++;
	if (listing->query->latest_first && open < count)
		qsort(listing->incidents.items + open, count - open, sizeof(void *), latest_first);
	if (count > limit)
		records_remove(&listing->incidents, limit, count - limit);
}

static void add(struct listing *listing, const struct incident *incident)
{
	if (incident->opened_ms > listing->query->end_ms || incident->closed_ms < listing->query->begin_ms)
		return;
	listing->total++;
	listing->open_in_state[incident->state] += incident_is_open(incident);
	*ARRAY_PUSH(&listing->incidents) = record_retain(incident);
	if (listing->incidents.count > 2 * listing->query->limit)
		keep_most_urgent(listing);
}

/* Open incidents come from the agent if one runs, as the ledger may be behind. */
static void take_saved(void *context, const char *subject, struct incident *incident)
{
	struct listing *listing = context;
	if (!listing->status ||
	    !(incident_is_open(incident) || status_find_incident(listing->status, incident->id)))
		add(listing, incident);
}

json_t *answer_incidents(const struct store *store, const struct agent_status *status,
                         const struct incidents_query *query, struct incident_list *listed)
{
	struct listing listing = { query, status };
	for (size_t i = 0; status && i < status->leaks.count; i++)
		add(&listing, status->leaks.items[i]);
	struct error err;
	int code = ledger_read_incidents(store, take_saved, &listing, &err);
	keep_most_urgent(&listing);
	json_t *incidents = json_array();
	for (size_t i = 0; i < listing.incidents.count; i++)
		json_array_append_new(incidents, abridged(listing.incidents.items[i]));
	*listed = listing.incidents;
	return json_pack("{so sI sI sI so}", "incidents", incidents, "total", (json_int_t)listing.total,
	                 "leaking", (json_int_t)listing.open_in_state[STATE_LEAKING], "suspect",
	                 (json_int_t)listing.open_in_state[STATE_SUSPECT], "error",
	                 json_text(code < 0 ? err.message : NULL));
}

/* As the terminal lays it out. */
static json_t *plain_account(const struct section_list *account)
{
	json_t *plain = json_object();
	for (size_t i = 0; i < account->count; i++) {
		const struct section *section = account->items[i];
		json_t *lines = json_array();
		for (size_t j = 0; j < section->lines.count; j++) {
			const struct account_line *line = section->lines.items[j];
			SCOPED char *text = line_text(line);
			json_array_append_new(
				lines,
				json_sprintf("%*s%s", line_is_detail(line) ? DETAIL_INDENT - TEXT_INDENT : 0,
			                     "", text));
		}
		json_object_set_new(plain, section->title, lines);
	}
	return plain;
}

json_t *answer_of_story(const struct incident_story *story)
{
	SCOPED_LIST struct section_list account = incident_account(story->record);
	efficiency_tell(&account, story->record, story->host);
	json_t *floors = json_array();
	for (size_t i = 0; i < story->floors.count; i++)
		json_array_append_new(floors, json_pack("[oo]", json_seconds(story->floors.items[i].time_ms),
		                                        json_measure(story->floors.items[i].value)));
	struct history_query query = incident_query(story->record, 1);
	json_t *incident = json_of_record(story->record);
	display_add(incident, story->record);
	return json_pack("{so so so so so so ss so so}", "incident", incident, "account",
	                 plain_account(&account), "sections", json_of_list(&account), "stacks",
	                 display_stacks(incident_told_diagnosis(story->record)), "floors", floors, "subject",
	                 subject_parameters(&query), "field", incident_track(story->record), "begin",
	                 json_seconds(query.begin_ms), "end", json_seconds(query.end_ms));
}

int answer_incident(const struct store *store, const struct agent_status *status, int64_t id, json_t **out,
                    struct error *err)
{
	SCOPED_STORY story = { 0 };
	int code = incident_story_read(store, status_find_incident(status, id), id, &story, err);
	if (code == 0)
		*out = answer_of_story(&story);
	return code;
}
