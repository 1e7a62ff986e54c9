#include "lib/history/stretch.h"

#include "lib/base/text.h"
#include "lib/history/members.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/param.h>

int stretch_choose_processes(sqlite3 *db, const struct history_query *query, struct error *err)
{
	static const char *const conditions[HISTORY_KIND_COUNT] = {
		[HISTORY_PROCESS] = "pid = ?1 AND start_ticks = ?2",
		[HISTORY_SERVICE] = "service = ?3 AND (?4 IS NULL OR program = ?4)",
		/* '0' follows '/'. */
		[HISTORY_CGROUP] =
			"cgroup = ?3 OR cgroup > rtrim(?3, '/') || '/' AND cgroup < rtrim(?3, '/') || '0'",
	};
	SCOPED_STATEMENT *insert = NULL;
	int code = sql_run(db, err,
	                   "CREATE TEMP TABLE IF NOT EXISTS own (id INTEGER PRIMARY KEY, pid INTEGER); "
	                   "CREATE INDEX IF NOT EXISTS own_pid ON own (pid); DELETE FROM own");
	if (code == 0)
		code = sql_prepare(db, &insert, err, "INSERT INTO own SELECT id, pid FROM process WHERE %s",
		                   text_or(conditions[query->kind], "0"));
	if (code < 0)
		return code;
	sqlite3_bind_int(insert, 1, query->pid);
	sqlite3_bind_int64(insert, 2, query->start_ticks);
	sqlite3_bind_text(insert, 3, query->name, -1, SQLITE_STATIC);
	sqlite3_bind_text(insert, 4, query->program, -1, SQLITE_STATIC);
	return sql_step(insert, err);
}

/* Its first and last row lie between the samples that were kept. */
static int narrow_thinned(sqlite3 *db, struct stretch *stretch, struct error *err)
{
	struct span *span = &stretch->span;
	int64_t life[3];
	int code = sql_numbers(db, life, 3, err,
	                       "SELECT started_ms, last_seq, (SELECT time_ms FROM main.sample WHERE seq <= "
	                       "last_seq ORDER BY seq DESC LIMIT 1) FROM "
	                       "(SELECT min(started_ms) AS started_ms, max(ifnull(last_seq, %" PRId64
	                       ")) AS last_seq FROM own CROSS JOIN process USING (id))",
	                       span->last_seq);
	if (code < 0 || life[1] < span->first_seq || life[0] > span->end_ms + START_SLACK_MS)
		return code < 0 ? code : -ENODATA;
	if (life[1] < span->last_seq) {
		span->end_ms = MAX(span->begin_ms, MIN(span->end_ms, life[2]));
		stretch->last_event_seq = life[1] + 1;
	}
	span->begin_ms = MIN(MAX(span->begin_ms, MAX(life[0], 0) - START_SLACK_MS), span->end_ms);
	return 0;
}

/* A process that lived for a minute gets all of the points for that minute. */
static int narrow_to_life(sqlite3 *db, const struct history_query *query, struct stretch *stretch,
                          struct error *err)
{
	int64_t life[2] = { 0 };
	bool is_brief = !query->start_ticks; /* and so its only event is its exit */
	int code = stretch_choose_processes(db, query, err);
	if (code == 0 && stretch_is_thinned(stretch))
		return narrow_thinned(db, stretch, err);
	if (code == 0)
		code = sql_numbers(db, life, 2, err,
		                   "SELECT (SELECT min(seq) FROM event WHERE process IN (SELECT id FROM own) "
		                   "AND (kind = 'start' OR %d)), "
		                   "max(ifnull(last_seq, %" PRId64
		                   ")) FROM process WHERE id IN (SELECT id FROM own)",
		                   is_brief, stretch->span.last_seq);
	if (code < 0)
		return code;
	stretch->span.first_seq = MAX(stretch->span.first_seq, life[0]);
	stretch->span.last_seq = MIN(stretch->span.last_seq, life[1]);
	/* An exit is noticed one sample after the last that has the process. */
	stretch->last_event_seq = stretch->span.last_seq + 1;
	return span_narrow(db, &stretch->span, query->begin_ms, query->end_ms, err);
}

/* The last holder of the pid that had started by the end of the stretch and had not left before it. */
static int find_holder(sqlite3 *db, struct history_query *query, const struct stretch *stretch,
                       struct error *err)
{
	int64_t ticks;
	int code =
		sql_numbers(db, &ticks, 1, err,
	                    "SELECT start_ticks FROM process WHERE pid = %d AND ifnull(last_seq >= %" PRId64
	                    ", 1) AND id NOT IN (SELECT process FROM event WHERE seq > %" PRId64
	                    " AND kind = 'start') ORDER BY id DESC LIMIT 1",
	                    query->pid, stretch->span.first_seq, stretch->span.last_seq);
	query->start_ticks = or_zero(ticks);
	return code < 0 ? code : ticks == UNKNOWN ? -ENODATA : 0;
}

int stretch_narrow_to_process(sqlite3 *db, struct history_query *query, struct stretch *stretch,
                              struct error *err)
{
	int code = query->start_ticks ? 0 : find_holder(db, query, stretch, err);
	return code < 0 ? code : narrow_to_life(db, query, stretch, err);
}
