#include "lib/history/timeline.h"

#include "lib/base/alloc.h"
#include "lib/base/text.h"

#include <inttypes.h>
#include <string.h>

/* More kinds than the agent has. */
enum { MAX_KINDS = 32, MAX_TEXT_LENGTH = 1024 };

#define COMES_OR_GOES "kind IN ('start', 'exit', 'exec')"
/* A worker that comes or goes is no restart of its service. */
#define LEADS "ppid NOT IN (SELECT pid FROM process WHERE id IN own)"
#define OF_ITS_PROCESSES "event.process IN own AND (NOT " COMES_OR_GOES " OR " LEADS ")"

static void event_free(struct history_event *event)
{
	free(event->kind);
	free(event->name);
	free(event->detail);
}

static char *copy_column(sqlite3_stmt *row, int column)
{
	const char *text = sql_column_text(row, column);
	return text ? xstrndup(text, MAX_TEXT_LENGTH) : NULL;
}

/* By kind, so that a crash loop cannot crowd out a mark. */
static void keep_newest(struct history *history)
{
	struct {
		const char *kind;
		int count;
	} seen[MAX_KINDS + 1] = { 0 };
	struct history_event *items = history->events.items;
	size_t first_kept = history->events.count;
	for (size_t i = history->events.count; i-- > 0;) {
		size_t slot = 0;
		while (slot < MAX_KINDS && seen[slot].kind && !text_equal(seen[slot].kind, items[i].kind))
			slot++;
		if (seen[slot].count++ < HISTORY_MAX_EVENTS) {
			seen[slot].kind = items[i].kind;
			items[--first_kept] = items[i];
		} else {
			event_free(&items[i]);
		}
	}
	if (!first_kept)
		return;
	history->lacks_events = true;
	history->events.count -= first_kept;
	memmove(items, items + first_kept, history->events.count * sizeof *items);
}

int timeline_read(sqlite3 *db, const struct history_query *query, const struct stretch *stretch,
                  struct history *history, struct error *err)
{
	/* An exit is noticed one sample after the last that has the process. */
	int64_t last_seq = stretch->last_seq + (query->kind == HISTORY_PROCESS);
	const char *condition = query->kind == HISTORY_HOST
	                                ? "NOT " COMES_OR_GOES
	                                : "event.process IS NULL AND kind != 'incident' OR " OF_ITS_PROCESSES;
	SCOPED_STATEMENT *row = NULL;
	int code = sql_prepare(
		db, &row, err,
		"SELECT time_ms, pid, kind, name, detail FROM event CROSS JOIN sample USING (seq) "
		"LEFT JOIN process ON id = event.process WHERE event.seq BETWEEN %" PRId64 " AND %" PRId64
		" AND kind NOT NULL AND (%s) ORDER BY event.seq, number",
		stretch->first_seq, last_seq, condition);
	while (code >= 0 && (code = sql_step(row, err)) > 0) {
		int64_t time_ms = sqlite3_column_int64(row, 0);
		if (time_ms < query->begin_ms || time_ms > query->end_ms)
			continue;
		*ARRAY_PUSH(&history->events) =
			(struct history_event){ time_ms, sqlite3_column_int(row, 1), copy_column(row, 2),
			                        copy_column(row, 3), copy_column(row, 4) };
		if (history->events.count == (size_t)2 * MAX_KINDS * HISTORY_MAX_EVENTS)
			keep_newest(history);
	}
	keep_newest(history);
	return code;
}

void timeline_free(struct history *history)
{
	for (size_t i = 0; i < history->events.count; i++)
		event_free(&history->events.items[i]);
	free(history->events.items);
}
