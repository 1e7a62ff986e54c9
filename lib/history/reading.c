#include "lib/history/reading.h"

#include "lib/base/alloc.h"
#include "lib/base/clock.h"

#include <errno.h>
#include <sys/param.h>

/* Finding a subject and its events takes time in proportion to the processes that came and went. */
enum { PATIENCE_MS = 10000, STEPS_BETWEEN_CHECKS = 100000 };

static int is_overdue(void *reading)
{
	return clock_awake_ms() > ((struct reading *)reading)->deadline_ms;
}

static int open_segment(struct reading *reading, int64_t number, sqlite3 **db, struct error *err)
{
	SCOPED char *path = store_segment_path(reading->store, number);
	int code = is_overdue(reading) ? -ETIMEDOUT : sql_open(path, false, db, err);
	if (code < 0)
		return code;
	sqlite3_progress_handler(*db, STEPS_BETWEEN_CHECKS, is_overdue, reading);
	return sql_run(*db, err, "BEGIN");
}

/* A segment may be damaged, may lack the subject, or may have just been unlinked. */
static int judge(struct reading *reading, int64_t number, int code, struct error *err)
{
	if (code >= 0 || code == -ENODATA || code == -ENOENT || code == -EBADMSG)
		return 0;
	if (is_overdue(reading))
		return error_set(err, -ETIMEDOUT, "that takes too long to read; choose a shorter range");
	SCOPED char *path = store_segment_path(reading->store, number);
	return error_prefix(err, code, "reading %s", path);
}

static int survey(struct reading *reading, int64_t number, struct history_query *query, struct error *err)
{
	struct stretch stretch = { .segment = number };
	SCOPED_SQL *db = NULL;
	int code = open_segment(reading, number, &db, err);
	if (code == 0)
		code = stretch_find(db, query, &stretch, err);
	if (code == 0)
		reading->last_ms = MAX(reading->last_ms, stretch.end_ms);
	if (code == 0 && query->kind == HISTORY_PROCESS)
		code = stretch_narrow_to_process(db, query, &stretch, err);
	if (code < 0)
		return code;
	reading->begin_ms = reading->frames ? MIN(reading->begin_ms, stretch.begin_ms) : stretch.begin_ms;
	reading->end_ms = MAX(reading->end_ms, stretch.end_ms);
	reading->frames += stretch.last_seq - stretch.first_seq + 1;
	*ARRAY_PUSH(&reading->stretches) = stretch;
	return 0;
}

int reading_open(struct reading *reading, const struct store *store, struct history_query *query,
                 struct error *err)
{
	*reading = (struct reading){ store, clock_awake_ms() + PATIENCE_MS, .begin_ms = UNKNOWN,
		                     .end_ms = UNKNOWN, .last_ms = UNKNOWN };
	struct segment_numbers segments = store_list_segments(store);
	int code = 0;
	for (size_t i = segments.count; code == 0 && i-- > 0;)
		code = judge(reading, segments.items[i], survey(reading, segments.items[i], query, err), err);
	free(segments.items);
	return code;
}

void reading_free(struct reading *reading)
{
	free(reading->stretches.items);
}

int reading_run(struct reading *reading, stretch_reader *read, void *context, struct error *err)
{
	int code = 0;
	for (size_t i = reading->stretches.count; code == 0 && i-- > 0;) {
		const struct stretch *stretch = &reading->stretches.items[i];
		SCOPED_SQL *db = NULL;
		code = open_segment(reading, stretch->segment, &db, err);
		code = judge(reading, stretch->segment, code < 0 ? code : read(context, db, stretch, err),
		             err);
	}
	return code;
}
