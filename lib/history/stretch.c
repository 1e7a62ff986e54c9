#include "lib/history/stretch.h"

#include "lib/base/clock.h"
#include "lib/base/text.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/param.h>

/* A snapshot from elsewhere may hold any numbers, and these keep the arithmetic on them from overflowing. */
#define LATEST_MS (1000000 * DAY_MS)
#define LAST_SEQ (INT64_C(1) << 48)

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
	                   "CREATE TEMP TABLE own (id INTEGER PRIMARY KEY, pid INTEGER); CREATE INDEX "
	                   "own_pid ON own (pid)");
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

static int narrow(sqlite3 *db, const struct history_query *query, struct stretch *stretch, struct error *err)
{
	int64_t found[4];
	int code = sql_numbers(
		db, found, 4, err,
		"SELECT min(seq), max(seq), min(time_ms), max(time_ms) FROM sample WHERE seq BETWEEN "
		"%" PRId64 " AND %" PRId64 " AND time_ms BETWEEN %" PRId64 " AND %" PRId64,
		stretch->first_seq, stretch->last_seq, MAX(query->begin_ms, 0),
		MIN(query->end_ms, LATEST_MS));
	*stretch = (struct stretch){ stretch->segment, found[0], found[1], found[2], found[3] };
	return code < 0 ? code : found[0] == UNKNOWN ? -ENODATA : 0;
}

/* A process that lived for a minute gets all of the points for that minute. */
static int narrow_to_life(sqlite3 *db, const struct history_query *query, struct stretch *stretch,
                          struct error *err)
{
	int64_t life[2] = { 0 };
	int code = stretch_choose_processes(db, query, err);
	if (code == 0)
		code = sql_numbers(db, life, 2, err,
		                   "SELECT (SELECT min(seq) FROM event WHERE process IN (SELECT id FROM own) "
		                   "AND kind = 'start'), "
		                   "max(ifnull(last_seq, %" PRId64
		                   ")) FROM process WHERE id IN (SELECT id FROM own)",
		                   stretch->last_seq);
	if (code < 0)
		return code;
	stretch->first_seq = MAX(stretch->first_seq, life[0]);
	stretch->last_seq = MIN(stretch->last_seq, life[1]);
	return narrow(db, query, stretch, err);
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
	                    query->pid, stretch->first_seq, stretch->last_seq);
	query->start_ticks = or_zero(ticks);
	return code < 0 ? code : ticks == UNKNOWN ? -ENODATA : 0;
}

int stretch_find(sqlite3 *db, const struct history_query *query, struct stretch *stretch, struct error *err)
{
	stretch->first_seq = 0;
	stretch->last_seq = LAST_SEQ;
	return narrow(db, query, stretch, err);
}

int stretch_narrow_to_process(sqlite3 *db, struct history_query *query, struct stretch *stretch,
                              struct error *err)
{
	int code = query->start_ticks ? 0 : find_holder(db, query, stretch, err);
	return code < 0 ? code : narrow_to_life(db, query, stretch, err);
}
