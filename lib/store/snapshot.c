#include "lib/store/snapshot.h"

#include "lib/base/alloc.h"
#include "lib/base/log.h"
#include "lib/base/text.h"
#include "lib/store/copy.h"
#include "lib/store/parts.h"
#include "lib/store/spans.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/param.h>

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

static int copy_ranges(const struct copy *copy, int64_t keyframe, struct error *err)
{
	static const enum table by_sample[] = { TABLE_KEPT, TABLE_MEMORY_RANGE, TABLE_FIELD_RANGE };
	int code = copy_rows(copy, TABLE_SERVICE, "1", 0, 0, err);
	if (code == 0)
		code = copy_rows(copy, TABLE_SERVICE_SAMPLE, "seq BETWEEN ?1 AND ?2 ORDER BY seq", keyframe,
		                 copy->last_seq, err);
	/* What came before the first sample stays out. */
	for (size_t i = 0; code == 0 && i < ARRAY_SIZE(by_sample); i++)
		code = copy_rows(copy, by_sample[i], "seq > ?1 AND seq <= ?2", copy->first_seq,
		                 copy->last_seq, err);
	static const char *const subjects[][2] = { { "process", "anon_bytes + ifnull(swap_bytes, 0)" },
		                                   { "cgroup", "anon_bytes + ifnull(swap_bytes, 0)" },
		                                   { "service", "private_bytes" },
		                                   { "device", "used_bytes" } };
	int64_t seq = copy->first_seq + copy->seq_offset;
	for (size_t i = 0; code == 0 && i < ARRAY_SIZE(subjects); i++)
		code = sql_run(copy->to, err,
		               "INSERT INTO memory_range SELECT seq, id, level, level, level, NULL FROM "
		               "(SELECT seq, id, %s AS level FROM %s_sample WHERE seq = %" PRId64 ")",
		               subjects[i][1], subjects[i][0], seq);
	return code < 0 ? code
	                : sql_run(copy->to, err,
	                          "INSERT INTO kept VALUES (%" PRId64 ", 1, 0); PRAGMA user_version = %d",
	                          seq, FORMAT_THINNED);
}

static int copy_samples(const struct copy *copy, bool is_thinned, struct error *err)
{
	static const enum table by_sample[] = { TABLE_SAMPLE, TABLE_HOST, TABLE_PMC, TABLE_EVENT };
	int64_t keyframe;
	int code = sql_numbers(copy->from, &keyframe, 1, err,
	                       "SELECT max(seq) FROM main.sample WHERE keyframe AND seq <= %" PRId64,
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
	if (code == 0)
		code = copy_subjects(copy, TABLE_CGROUP, TABLE_CGROUP_SAMPLE, keyframe, err);
	return code == 0 && is_thinned ? copy_ranges(copy, keyframe, err) : code;
}

static int copy_span(sqlite3 *from, sqlite3 *to, const struct span *span, struct error *err)
{
	int64_t used[2];
	int code = sql_numbers(
		to, used, 2, err,
		"SELECT (SELECT max(seq) FROM sample), max(ifnull((SELECT max(id) FROM process), 0), "
		"ifnull((SELECT max(id) FROM cgroup), 0), ifnull((SELECT max(id) FROM device), 0), "
		"ifnull((SELECT -min(id) FROM service), 0))");
	struct copy copy = {
		from,   to, span->first_seq, span->last_seq, MAX(0, or_zero(used[0]) + 1 - span->first_seq),
		used[1]
	};
	return code < 0 ? code : copy_samples(&copy, span->step_ms != UNKNOWN, err);
}

static int copy_part(sqlite3 *from, sqlite3 *to, const struct slice *slice, struct error *err)
{
	SCOPED_SPANS spans = { 0 };
	int code = spans_find(from, slice->begin_ms, slice->end_ms, &spans, err);
	for (size_t i = 0; code == 0 && i < spans.count; i++)
		code = copy_span(from, to, &spans.items[i], err);
	return code;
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

/* All that the slice has of the part, or of the ledger if that is NULL; or none of it. */
static int copy_file(const struct store *store, struct part *part, sqlite3 *to, const struct slice *slice,
                     struct error *err)
{
	SCOPED_SQL *from = NULL;
	int code = sql_run(to, err, "BEGIN");
	SCOPED char *path = part ? part_path(store, part) : store_ledger_path(store);
	if (code == 0)
		code = part ? part_open(store, part, &from, err) : sql_open(path, false, &from, err);
	if (code == 0)
		code = sql_run(from, err, "BEGIN");
	if (code == 0)
		code = (part ? copy_part : copy_ledger)(from, to, slice, err);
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
	SCOPED_PARTS parts = parts_list(store, PARTS_FINEST);
	for (size_t i = 0; code == 0 && i < parts.count; i++)
		code = copy_file(store, &parts.items[i], db, slice, err);
	if (code == 0)
		code = copy_file(store, NULL, db, slice, err);
	if (code == 0)
		code = sql_numbers(db, &slice->samples, 1, err, "SELECT count(*) FROM sample WHERE " IS_KEPT);
	return code < 0 ? code : sql_numbers(db, &slice->incidents, 1, err, "SELECT count(*) FROM incident");
}
