#include "lib/history/reading.h"

#include "lib/base/alloc.h"
#include "lib/base/clock.h"
#include "lib/base/hash.h"

#include <errno.h>
#include <string.h>
#include <sys/param.h>

/* Finding a subject and its events takes time in proportion to the processes that came and went. */
enum { PATIENCE_MS = 10000, STEPS_BETWEEN_CHECKS = 100000 };

/* Over a longer time the thinned files are read, even where the segments are still there. They are quicker,
 * and miss no peak. */
#define LONGEST_UNTHINNED_MS (2 * DAY_MS)

static int is_overdue(void *reading)
{
	return clock_awake_ms() > ((struct reading *)reading)->deadline_ms;
}

static int open_part(struct reading *reading, struct part *part, sqlite3 **db, struct error *err)
{
	int code = is_overdue(reading) ? -ETIMEDOUT : part_open(reading->store, part, db, err);
	if (code < 0)
		return code;
	sqlite3_progress_handler(*db, STEPS_BETWEEN_CHECKS, is_overdue, reading);
	return sql_run(*db, err, "BEGIN");
}

/* A segment may be damaged, may lack the subject, or may have just been unlinked. */
static int judge(struct reading *reading, const struct part *part, int code, struct error *err)
{
	if (code >= 0 || code == -ENODATA || code == -ENOENT || code == -EBADMSG)
		return 0;
	if (is_overdue(reading))
		return error_set(err, -ETIMEDOUT, "that takes too long to read; choose a shorter range");
	SCOPED char *path = part_path(reading->store, part);
	return error_prefix(err, code, "reading %s", path);
}

static int add_stretch(struct reading *reading, sqlite3 *db, struct stretch stretch,
                       struct history_query *query, struct error *err)
{
	const struct span *span = &stretch.span;
	reading->last_ms = MAX(reading->last_ms, span->end_ms);
	int code = query->kind == HISTORY_PROCESS ? stretch_narrow_to_process(db, query, &stretch, err) : 0;
	int64_t bounds[2] = { UNKNOWN, UNKNOWN };
	if (code == 0 && stretch.part.thinned.last)
		code = sql_numbers(db, bounds, 2, err, "SELECT min(seq), max(seq) FROM kept");
	if (code < 0)
		return code == -ENODATA ? 0 : code;
	stretch.is_whole_file = span->first_seq == bounds[0] && span->last_seq == bounds[1];
	if (reading->stretches.count) {
		const struct stretch *next = &reading->stretches.items[reading->stretches.count - 1];
		stretch.is_continued =
			stretch.run && stretch.run == next->run && span->last_seq + 1 == next->span.first_seq;
		stretch.precedes_unthinned = !stretch_is_thinned(next);
	}
	reading->begin_ms =
		reading->stretches.count ? MIN(reading->begin_ms, span->begin_ms) : span->begin_ms;
	reading->end_ms = MAX(reading->end_ms, span->end_ms);
	reading->has_thinned |= stretch_is_thinned(&stretch);
	reading->frames += stretch_is_thinned(&stretch) ? 0 : span->last_seq - span->first_seq + 1;
	*ARRAY_PUSH(&reading->stretches) = stretch;
	return 0;
}

static int survey_part(struct reading *reading, struct part *part, struct history_query *query,
                       struct error *err)
{
	SCOPED_SQL *db = NULL;
	SCOPED_SPANS spans = { 0 };
	int code = open_part(reading, part, &db, err);
	if (code == 0)
		code = spans_find(db, query->begin_ms, query->end_ms, &spans, err);
	/* A snapshot has moved the ids of each of its parts. */
	SCOPED char *run = spans.count && !reading->store->is_snapshot ? part_run(db) : NULL;
	uint64_t hash = run ? hash_bytes(HASH_START, run, strlen(run)) : 0;
	for (size_t i = spans.count; code == 0 && i-- > 0;)
		code = add_stretch(reading, db,
		                   (struct stretch){ *part, spans.items[i], spans.items[i].last_seq, hash },
		                   query, err);
	return code;
}

static int survey(struct reading *reading, enum part_choice choice, struct history_query *query,
                  struct error *err)
{
	*reading = (struct reading){ reading->store,
		                     reading->deadline_ms,
		                     { reading->stretches.items, 0, reading->stretches.capacity },
		                     .begin_ms = UNKNOWN,
		                     .end_ms = UNKNOWN,
		                     .last_ms = UNKNOWN };
	SCOPED_PARTS parts = parts_list(reading->store, choice);
	int code = 0;
	for (size_t i = parts.count; code == 0 && i-- > 0;)
		code = judge(reading, &parts.items[i], survey_part(reading, &parts.items[i], query, err),
		             err);
	return code;
}

int reading_open(struct reading *reading, const struct store *store, struct history_query *query,
                 struct error *err)
{
	*reading = (struct reading){ store, clock_awake_ms() + PATIENCE_MS };
	if ((double)query->end_ms - (double)query->begin_ms > LONGEST_UNTHINNED_MS) {
		int code = survey(reading, PARTS_THINNED_FIRST, query, err);
		reading->is_long =
			reading->has_thinned && reading->end_ms - reading->begin_ms > LONGEST_UNTHINNED_MS;
		if (code < 0 || !reading->has_thinned || reading->is_long)
			return code;
	}
	return survey(reading, PARTS_FINEST, query, err);
}

void reading_free(struct reading *reading)
{
	free(reading->stretches.items);
}

int reading_run(struct reading *reading, stretch_reader *read, void *context, struct error *err)
{
	SCOPED_SQL *before = NULL;
	int code = 0;
	for (size_t i = reading->stretches.count; code == 0 && i-- > 0;) {
		struct stretch *stretch = &reading->stretches.items[i];
		struct part part = stretch->part;
		sqlite3 *db = NULL;
		code = open_part(reading, &part, &db, err);
		/* One that has been removed since the survey is left out. */
		if (code == 0 && part.thinned.last == stretch->part.thinned.last)
			code = read(context, db, stretch, err);
		code = judge(reading, &part, code, err);
		sql_release(&before);
		before = db;
	}
	return code;
}
