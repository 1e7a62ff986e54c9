#include "lib/history/history.h"

#include "lib/base/alloc.h"
#include "lib/base/text.h"
#include "lib/history/reading.h"
#include "lib/history/timeline.h"
#include "lib/history/walk.h"
#include "lib/history/walk_thinned.h"
#include "lib/store/roster.h"

#include <sys/param.h>

struct history_reader {
	struct walk walk;
	struct timeline timeline;
};

static int read_names(sqlite3 *db, struct history *history, struct error *err)
{
	struct roster roster = { 0 };
	struct roster_member member = { 0 };
	int64_t id;
	int code = sql_numbers(db, &id, 1, err, "SELECT max(id) FROM own");
	if (code == 0)
		code = roster_open(&roster, db, ROSTER_OF_PROCESSES, 0, NULL, err);
	if (code == 0)
		code = roster_load(&roster, id, &member, err);
	roster_close(&roster);
	if (member.subject) {
		process_free(history->process);
		history->process = (struct process *)member.subject;
	}
	return code;
}

static int read_stretch(void *context, sqlite3 *db, const struct stretch *stretch, struct error *err)
{
	struct history_reader *reader = context;
	const struct history_query *query = reader->walk.query;
	int code = stretch_choose_processes(db, query, err);
	if (code == 0)
		code = (stretch_is_thinned(stretch) ? walk_thinned : walk_stretch)(&reader->walk, db, stretch,
		                                                                   err);
	if (code == 0)
		code = timeline_read(&reader->timeline, db, stretch, err);
	return code == 0 && history_is_of_processes(query->kind)
	               ? read_names(db, reader->timeline.history, err)
	               : code;
}

int history_read(const struct store *store, const struct history_query *query, struct history *out,
                 struct error *err)
{
	struct history_query own = *query;
	SCOPED_READING reading;
	int code = reading_open(&reading, store, &own, err);
	*out = (struct history){ .begin_ms = reading.begin_ms,
		                 .end_ms = reading.end_ms,
		                 .last_seen_ms = UNKNOWN,
		                 .resolution_ms = UNKNOWN };
	if (code < 0)
		return code;
	struct bins bins;
	bins_init(&bins, out, own.kind, MAX(1, MIN(own.points, HISTORY_MAX_POINTS)));
	struct history_reader reader = { walk_begin(&own, &bins, reading.frames, reading.is_long),
		                         { store, &own, out } };
	code = reading_run(&reading, read_stretch, &reader, err);
	bins_finish(&bins);
	free(reader.timeline.incidents.items);
	if (out->count && reading.end_ms < reading.last_ms)
		out->last_seen_ms = reading.end_ms;
	else if (out->count && reader.walk.was_absent)
		out->last_seen_ms = reader.walk.time_ms;
	return code;
}

void history_free(struct history *history)
{
	for (size_t i = 0; i < history->track_count; i++)
		free(history->tracks[i].values);
	free(history->tracks);
	free(history->points);
	records_free(&history->events);
	process_free(history->process);
	if (history->device)
		device_free(history->device);
	*history = (struct history){ 0 };
}

const struct track *history_track(const struct history *history, const char *id)
{
	for (size_t i = 0; i < history->track_count; i++)
		if (text_equal(history->tracks[i].field->id, id))
			return &history->tracks[i];
	return NULL;
}
