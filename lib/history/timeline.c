#include "lib/history/timeline.h"

#include "lib/base/alloc.h"
#include "lib/history/incident.h"
#include "lib/store/event_rows.h"
#include "lib/store/ledger.h"

#include <inttypes.h>
#include <sys/param.h>

#define COMES_OR_GOES "kind IN ('start', 'exit', 'exec')"
/* A worker that comes or goes is no restart of its service, but what a launcher starts is. A worker's parent
 * ran the same program when it forked; the launcher may exec that program later. */
#define IS_WORKER \
	"(SELECT parent.service IS process.service AND parent.program IS process.program " \
	"FROM own CROSS JOIN process AS parent USING (id) WHERE own.pid = process.ppid " \
	"AND (parent.id < process.id OR parent.started_ms <= process.started_ms) ORDER BY own.id DESC " \
	"LIMIT 1) IS 1"
#define OF_ITS_PROCESSES "event.process IN (SELECT id FROM own) AND NOT (" COMES_OR_GOES " AND " IS_WORKER ")"

#define IS_CONCERNED \
	"(event.process IS NULL OR +event.process IN (SELECT id FROM own)) AND (event.process IS NULL " \
	"OR " OF_ITS_PROCESSES ")"
#define IN_INDEXED_SAMPLES \
	"event.seq IN (SELECT seq FROM event WHERE process IS NULL UNION SELECT seq FROM own CROSS JOIN " \
	"event ON process = id)"

static void take_incident(void *context, const char *subject, struct incident *incident)
{
	struct timeline *timeline = context;
	if (incident_concerns(incident, timeline->query))
		*ARRAY_PUSH(&timeline->incidents) = incident->id;
}

/* An event of no process is everyone's, unless it is about an incident. */
static bool is_foreign(struct timeline *timeline, const struct recorded_event *recorded)
{
	const struct event *event = &recorded->event;
	if (timeline->query->kind == HISTORY_HOST || recorded->pid != UNKNOWN ||
	    (event->kind != EVENT_INCIDENT && event->incident == UNKNOWN))
		return false;
	if (!timeline->knows_incidents)
		ledger_read_incidents(timeline->store, take_incident, timeline, &(struct error){ 0 });
	timeline->knows_incidents = true;
	for (size_t i = 0; i < timeline->incidents.count; i++)
		if (timeline->incidents.items[i] == event->incident)
			return false;
	return true;
}

/* By kind, so that a crash loop cannot crowd out a mark. */
static void keep_newest(struct history *history)
{
	int seen[EVENT_KIND_COUNT] = { 0 };
	for (size_t i = history->events.count; i-- > 0;)
		if (seen[history->events.items[i]->event.kind]++ >= HISTORY_MAX_EVENTS) {
			records_remove(&history->events, i, 1);
			history->lacks_events = true;
		}
}

int timeline_read(struct timeline *timeline, sqlite3 *db, const struct stretch *stretch, struct error *err)
{
	const struct history_query *query = timeline->query;
	struct history *history = timeline->history;
	int64_t begin_ms = MAX(query->begin_ms, stretch->span.begin_ms);
	/* The first term of each spares most events the joins. */
	const char *condition = query->kind == HISTORY_HOST  ? "kind NOT IN ('start', 'exit', 'exec')"
	                        : stretch->part.thinned.last ? IN_INDEXED_SAMPLES " AND " IS_CONCERNED
	                                                     : IS_CONCERNED;
	SCOPED_STATEMENT *row = NULL;
	int code = sql_prepare(db, &row, err,
	                       SELECT_RECORDED_EVENTS "WHERE event.seq BETWEEN %" PRId64 " AND %" PRId64
	                                              " AND time_ms BETWEEN %" PRId64 " AND %" PRId64
	                                              " AND (%s) ORDER BY event.seq, number",
	                       stretch->span.first_seq, stretch->last_event_seq, begin_ms, query->end_ms,
	                       condition);
	while (code >= 0 && (code = sql_step(row, err)) > 0) {
		size_t place = history->events.count;
		recorded_events_add(&history->events, row);
		if (place < history->events.count && is_foreign(timeline, history->events.items[place]))
			records_remove(&history->events, place, 1);
		if (history->events.count == (size_t)2 * EVENT_KIND_COUNT * HISTORY_MAX_EVENTS)
			keep_newest(history);
	}
	keep_newest(history);
	return code;
}
