#include "lib/store/snapshot.h"

#include "lib/base/alloc.h"
#include "lib/base/buffer.h"
#include "lib/base/log.h"
#include "lib/base/text.h"
#include "lib/store/columns.h"
#include "lib/store/schema.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/param.h>

/* Ids are unique only within a segment, so each segment's are moved past those before. */
struct copy {
	sqlite3 *from, *to;
	int64_t first_seq, last_seq; /* in the source */
	int64_t seq_offset, id_offset;
};

enum change { DROP, KEEP, MOVE_SEQ, MOVE_LAST_SEQ, MOVE_ID };

static enum change change_for(enum table table, const char *column, sqlite3_stmt *target)
{
	bool is_known = false;
	for (int i = 0; i < sqlite3_column_count(target); i++)
		is_known |= text_equal(sqlite3_column_name(target, i), column);
	if (!is_known || table >= TABLE_INCIDENT)
		return is_known ? KEEP : DROP;
	if (text_equal(column, "id") || text_equal(column, "process"))
		return MOVE_ID;
	return text_equal(column, "seq") ? MOVE_SEQ : text_equal(column, "last_seq") ? MOVE_LAST_SEQ : KEEP;
}

/* The rows between the keyframe and the first sample land on that sample, one over the other. That makes it a
 * keyframe. */
static void bind_changed(const struct copy *copy, enum change change, sqlite3_stmt *insert, int place,
                         sqlite3_value *value)
{
	int64_t number = change == KEEP ? 0 : sqlite3_value_int64(value);
	if (change == KEEP || sqlite3_value_type(value) == SQLITE_NULL)
		sqlite3_bind_value(insert, place, value);
	else if (change == MOVE_ID)
		sqlite3_bind_int64(insert, place, number + copy->id_offset);
	else if (change == MOVE_SEQ)
		sqlite3_bind_int64(insert, place, MAX(number, copy->first_seq) + copy->seq_offset);
	else if (number < copy->last_seq)
		sqlite3_bind_int64(insert, place, number + copy->seq_offset);
	else
		sqlite3_bind_null(insert, place);
}

/* By column name, as another version may have written the source. */
static int prepare_insert(const struct copy *copy, enum table table, sqlite3_stmt *rows, enum change *changes,
                          sqlite3_stmt **insert, struct error *err)
{
	SCOPED_STATEMENT *target = NULL;
	SCOPED_BUFFER names = { 0 };
	SCOPED_BUFFER places = { 0 };
	int code = sql_prepare(copy->to, &target, err, "SELECT * FROM %s", schema_table_name(table));
	for (int i = 0; code == 0 && i < MIN(sqlite3_column_count(rows), MAX_STORED_COLUMNS); i++) {
		changes[i] = change_for(table, sqlite3_column_name(rows, i), target);
		if (changes[i] == DROP)
			continue;
		buffer_printf(&names, "%s%s", names.length ? ", " : "", sqlite3_column_name(rows, i));
		buffer_printf(&places, "%s?%d", places.length ? ", " : "", i + 1);
	}
	if (code < 0 || !names.length)
		return code < 0 ? code
		                : error_set(err, -EBADMSG, "it is damaged (a table has no known column)");
	return sql_prepare(copy->to, insert, err, "INSERT OR REPLACE INTO %s (%s) VALUES (%s)",
	                   schema_table_name(table), names.data, places.data);
}

/* In the condition, ?1 and ?2 are `low` and `high`. */
static int copy_rows(const struct copy *copy, enum table table, const char *condition, int64_t low,
                     int64_t high, struct error *err)
{
	SCOPED_STATEMENT *rows = NULL;
	SCOPED_STATEMENT *insert = NULL;
	enum change changes[MAX_STORED_COLUMNS] = { DROP };
	int code = sql_prepare(copy->from, &rows, err, "SELECT * FROM %s WHERE %s", schema_table_name(table),
	                       condition);
	if (code == 0)
		code = prepare_insert(copy, table, rows, changes, &insert, err);
	if (code < 0)
		return code;
	sqlite3_bind_int64(rows, 1, low);
	sqlite3_bind_int64(rows, 2, high);
	while (code == 0 && (code = sql_step(rows, err)) > 0) {
		for (int i = 0; i < MIN(sqlite3_column_count(rows), MAX_STORED_COLUMNS); i++)
			if (changes[i] != DROP)
				bind_changed(copy, changes[i], insert, i + 1, sqlite3_column_value(rows, i));
		code = sql_step(insert, err);
	}
	return code;
}

/* Names of what was not there within the slice stay out of it. */
static int copy_subjects(const struct copy *copy, enum table names, enum table values, int64_t keyframe,
                         struct error *err)
{
	SCOPED char *present = xasprintf(
		"seq BETWEEN ?1 AND ?2 AND +id NOT IN (SELECT id FROM %s WHERE last_seq < %" PRId64 ")",
		schema_table_name(names), copy->first_seq);
	SCOPED char *in_order = xasprintf("%s ORDER BY seq", present);
	SCOPED char *of_events =
		xasprintf(" OR id IN (SELECT process FROM event WHERE seq BETWEEN %" PRId64 " AND ?2)",
	                  copy->first_seq);
	SCOPED char *named = xasprintf("id IN (SELECT id FROM %s WHERE %s)%s", schema_table_name(values),
	                               present, names == TABLE_PROCESS ? of_events : "");
	int code = sql_run(copy->to, err, "UPDATE %s SET last_seq = %" PRId64 " WHERE last_seq IS NULL",
	                   schema_table_name(names), copy->first_seq + copy->seq_offset - 1);
	if (code == 0)
		code = copy_rows(copy, values, in_order, keyframe, copy->last_seq, err);
	return code < 0 ? code : copy_rows(copy, names, named, keyframe, copy->last_seq, err);
}

static int copy_samples(const struct copy *copy, struct error *err)
{
	static const enum table by_sample[] = { TABLE_SAMPLE, TABLE_HOST, TABLE_PMC, TABLE_EVENT };
	int64_t keyframe;
	int code = sql_numbers(copy->from, &keyframe, 1, err,
	                       "SELECT max(seq) FROM sample WHERE keyframe AND seq <= %" PRId64,
	                       copy->first_seq);
	for (size_t i = 0; code == 0 && i < ARRAY_SIZE(by_sample); i++)
		code = copy_rows(copy, by_sample[i], "seq BETWEEN ?1 AND ?2", copy->first_seq, copy->last_seq,
		                 err);
	if (code == 0)
		code = sql_run(copy->to, err,
		               "DELETE FROM origin; UPDATE sample SET keyframe = 1 WHERE seq = %" PRId64,
		               copy->first_seq + copy->seq_offset);
	if (code == 0)
		code = copy_rows(copy, TABLE_ORIGIN, "1", 0, 0, err);
	if (code == 0)
		code = copy_subjects(copy, TABLE_PROCESS, TABLE_PROCESS_SAMPLE, keyframe, err);
	if (code == 0 && schema_has_table(copy->from, TABLE_DEVICE))
		code = copy_subjects(copy, TABLE_DEVICE, TABLE_DEVICE_SAMPLE, keyframe, err);
	return code < 0 ? code : copy_subjects(copy, TABLE_CGROUP, TABLE_CGROUP_SAMPLE, keyframe, err);
}

static int copy_segment(sqlite3 *from, sqlite3 *to, const struct slice *slice, struct error *err)
{
	int64_t range[2], used[2];
	int code = sql_numbers(from, range, 2, err,
	                       "SELECT min(seq), max(seq) FROM sample WHERE time_ms BETWEEN %" PRId64
	                       " AND %" PRId64,
	                       slice->begin_ms, slice->end_ms);
	if (code < 0 || range[0] < 0)
		return code;
	code = sql_numbers(
		to, used, 2, err,
		"SELECT (SELECT max(seq) FROM sample), max(ifnull((SELECT max(id) FROM process), 0), "
		"ifnull((SELECT max(id) FROM cgroup), 0), ifnull((SELECT max(id) FROM device), 0))");
	struct copy copy = { from, to, range[0], range[1], MAX(0, or_zero(used[0]) + 1 - range[0]), used[1] };
	return code < 0 ? code : copy_samples(&copy, err);
}

static int copy_ledger(sqlite3 *from, sqlite3 *to, const struct slice *slice, struct error *err)
{
#define OVERLAPS "opened_ms <= ?2 AND ifnull(closed_ms >= ?1, 1)"
	struct copy copy = { from, to };
	int code = copy_rows(&copy, TABLE_INCIDENT, OVERLAPS, slice->begin_ms, slice->end_ms, err);
	return code < 0 ? code
	                : copy_rows(&copy, TABLE_FLOOR,
	                            "incident IN (SELECT id FROM incident WHERE " OVERLAPS ")",
	                            slice->begin_ms, slice->end_ms, err);
}

typedef int copier(sqlite3 *from, sqlite3 *to, const struct slice *slice, struct error *err);

/* All of the file's part, or none. */
static int copy_file(const char *path, copier *copy, sqlite3 *to, const struct slice *slice,
                     struct error *err)
{
	SCOPED_SQL *from = NULL;
	int code = sql_run(to, err, "BEGIN");
	if (code == 0)
		code = sql_open(path, false, &from, err);
	if (code == 0)
		code = sql_run(from, err, "BEGIN");
	if (code == 0)
		code = copy(from, to, slice, err);
	if (code == 0)
		return sql_run(to, err, "COMMIT");
	if (code == -EBADMSG)
		log_warning("leaving out %s: %s", path, err->message);
	/* The agent may have just unlinked it, or only just made it. */
	if (code == -EBADMSG || code == -ENOENT || code == -ENODATA)
		return sql_run(to, err, "ROLLBACK");
	return error_prefix(err, code, "copying %s", path);
}

static int create(const char *path, sqlite3 **db, struct error *err)
{
	int code = sql_create(path, "page_size = 4096", db, err);
	if (code == 0)
		code = schema_create(*db, FILE_SNAPSHOT, err);
	/* Without a log beside it, the file stands alone from here on. */
	return code < 0 ? code
	                : sql_run(*db, err,
	                          "COMMIT; PRAGMA journal_mode = MEMORY; PRAGMA synchronous = OFF; "
	                          "PRAGMA cache_size = -8192");
}

int snapshot_write(const struct store *store, struct slice *slice, const char *path, struct error *err)
{
	SCOPED_SQL *db = NULL;
	int code = create(path, &db, err);
	struct segment_numbers segments = store_list_segments(store);
	for (size_t i = 0; code == 0 && i < segments.count; i++) {
		SCOPED char *segment = store_segment_path(store, segments.items[i]);
		code = copy_file(segment, copy_segment, db, slice, err);
	}
	free(segments.items);
	SCOPED char *ledger = store_ledger_path(store);
	if (code == 0)
		code = copy_file(ledger, copy_ledger, db, slice, err);
	if (code == 0)
		code = sql_numbers(db, &slice->samples, 1, err, "SELECT count(*) FROM sample");
	return code < 0 ? code : sql_numbers(db, &slice->incidents, 1, err, "SELECT count(*) FROM incident");
}
