#include "lib/history/feed.h"

#include "lib/base/alloc.h"
#include "lib/base/text.h"
#include "lib/history/members.h"
#include "lib/history/tracks.h"
#include "lib/store/schema.h"

#include <inttypes.h>
#include <sys/param.h>

enum { ROW_SEQ, ROW_ID, EVENT_IS_EXIT };
enum { NAME_LAST_SEQ, NAME_KIND, NAME_PID, NAME_TICKS, NAME_STARTED, NAME_SERVICE, NAME_PROGRAM };

static const struct {
	const char *table, *names;
	const struct field_table *fields;
} lists[DIGEST_LIST_COUNT] = {
	{ "process",
	  "'process', pid, start_ticks, started_ms, (SELECT id FROM service WHERE name = process.service AND "
	  "whole), "
	  "(SELECT id FROM service WHERE name = process.service AND program = process.program AND NOT whole)",
	  &process_fields },
	{ "cgroup", "'cgroup', 0, 0, 0, 0, 0", &cgroup_fields },
	{ "device", "kind, 0, 0, 0, 0, 0", &device_fields },
};

static int advance(struct feed_table *table, struct error *err)
{
	int code = table->rows ? sql_step(table->rows, err) : 0;
	table->seq = code > 0 ? sqlite3_column_int64(table->rows, ROW_SEQ) : INT64_MAX;
	return MIN(code, 0);
}

static int begin_table(struct feed_table *table, const struct field_table *fields, int code,
                       struct error *err)
{
	if (code == 0 && table->rows)
		column_map_init(&table->columns, fields, table->rows);
	return code < 0 ? code : advance(table, err);
}

static int begin_list(struct feed *feed, enum digest_list list, int64_t first_seq, struct error *err)
{
	struct feed_table *table = &feed->subjects[list];
	int code = sql_prepare(feed->thinned, &table->names, err, "SELECT last_seq, %s FROM %s WHERE id = ?",
	                       lists[list].names, lists[list].table);
	if (code == 0 && (list != DIGEST_DEVICES || schema_has_table(feed->db, TABLE_DEVICE)))
		code = sql_prepare(feed->db, &table->rows, err,
		                   "SELECT * FROM %s_sample WHERE seq >= %" PRId64 " ORDER BY seq, id",
		                   lists[list].table, first_seq);
	return begin_table(table, lists[list].fields, code, err);
}

int feed_begin(struct feed *feed, sqlite3 *db, sqlite3 *thinned, int64_t first_seq, struct error *err)
{
	*feed = (struct feed){ db, thinned };
	int code = sql_prepare(
		db, &feed->heads, err,
		"SELECT seq, time_ms, clock_ms, interval_ms, keyframe FROM sample WHERE seq >= %" PRId64
		" ORDER BY seq",
		first_seq);
	if (code == 0)
		code = sql_prepare(db, &feed->host.rows, err,
		                   "SELECT * FROM host WHERE seq >= %" PRId64 " ORDER BY seq", first_seq);
	code = begin_table(&feed->host, &host_fields, code, err);
	if (code == 0)
		code = sql_prepare(db, &feed->events.rows, err,
		                   "SELECT seq, process, kind = 'exit', * FROM event WHERE seq >= %" PRId64
		                   " ORDER BY seq, number",
		                   first_seq);
	code = begin_table(&feed->events, &process_fields, code, err);
	for (enum digest_list list = 0; code == 0 && list < DIGEST_LIST_COUNT; list++)
		code = begin_list(feed, list, first_seq, err);
	sqlite3_stmt *processes = feed->subjects[DIGEST_PROCESSES].rows;
	for (int column = 0; code == 0 && column < sqlite3_column_count(processes); column++)
		if (text_equal(sqlite3_column_name(processes, column), "state"))
			feed->state_column = column;
	return code;
}

void feed_end(struct feed *feed)
{
	statement_release(&feed->heads);
	statement_release(&feed->host.rows);
	statement_release(&feed->events.rows);
	for (enum digest_list list = 0; list < DIGEST_LIST_COUNT; list++) {
		statement_release(&feed->subjects[list].rows);
		statement_release(&feed->subjects[list].names);
	}
	sql_release(&feed->db);
}

int feed_next(struct feed *feed, struct feed_head *out, struct error *err)
{
	sqlite3_stmt *row = feed->heads;
	int code = sql_step(row, err);
	if (code > 0)
		*out = (struct feed_head){ sqlite3_column_int64(row, 0), sqlite3_column_int64(row, 1),
			                   sqlite3_column_int64(row, 2), sqlite3_column_int64(row, 3),
			                   sqlite3_column_int(row, 4) };
	return code;
}

static struct service_sum *service_in(const struct digest *digest, sqlite3_stmt *row, int column)
{
	int64_t id = sqlite3_column_int64(row, column);
	return id < 0 && id >= -(int64_t)digest->service_count ? &digest->services[-1 - id] : NULL;
}

/* One without names, or of a kind that this version does not know, does not arrive. */
static int arrive(struct feed *feed, enum digest_list list, size_t place, int64_t id,
                  const struct feed_head *before, struct digest *digest, struct error *err)
{
	sqlite3_stmt *row = feed->subjects[list].names;
	sqlite3_bind_int64(row, 1, id);
	int code = sql_step(row, err);
	for (enum history_kind kind = 0; code > 0 && kind < HISTORY_KIND_COUNT; kind++) {
		if (!text_equal(history_kind_names[kind], sql_column_text(row, NAME_KIND)) ||
		    (list == DIGEST_DEVICES && kind < HISTORY_DISK))
			continue;
		struct digested *subject = digested_new(kind, id);
		if (sql_column_number(row, NAME_LAST_SEQ) != UNKNOWN)
			subject->last_seq = sql_column_number(row, NAME_LAST_SEQ);
		subject->pid = sqlite3_column_int(row, NAME_PID);
		subject->start_ticks = sqlite3_column_int64(row, NAME_TICKS);
		subject->services[0] = service_in(digest, row, NAME_SERVICE);
		subject->services[1] = service_in(digest, row, NAME_PROGRAM);
		digest_arrive(digest, list, place, subject,
		              before->seq && sql_column_number(row, NAME_STARTED) >
		                                     before->time_ms - START_SLACK_MS);
	}
	sqlite3_reset(row);
	return MIN(code, 0);
}

/* Gives 1 if somebody has come. */
static int take_rows(struct feed *feed, enum digest_list list, const struct feed_head *before,
                     struct digest *digest, struct error *err)
{
	struct feed_table *table = &feed->subjects[list];
	const struct digested_list *present = &digest->present[list];
	bool has_arrival = false;
	int code = 0;
	for (; code == 0 && table->seq <= digest->seq; code = code < 0 ? code : advance(table, err)) {
		int64_t id = sqlite3_column_int64(table->rows, ROW_ID), values[MAX_MEMBER_FIELDS];
		if (table->seq < digest->seq)
			continue;
		size_t at = LOWER_BOUND(i, present->count, present->items[i]->id < id);
		if (at == present->count || present->items[at]->id != id)
			code = arrive(feed, list, at, id, before, digest, err);
		if (at == present->count || present->items[at]->id != id)
			continue;
		struct digested *subject = present->items[at];
		values_forget(values, table->columns.fields->count);
		column_map_read(&table->columns, table->rows, values);
		if (list == DIGEST_PROCESSES && feed->state_column)
			subject->state = *text_or(sql_column_text(table->rows, feed->state_column), "");
		size_t first =
			list == DIGEST_DEVICES ? device_classes[subject->kind - HISTORY_DISK].first : 0;
		has_arrival |= digest_take_row(digest, subject, values + first);
	}
	return code < 0 ? code : has_arrival;
}

/* Their end was in a sample that was lost. The thinned file has no later keyframe to show it. */
static int dismiss_missing(struct feed *feed, enum digest_list list, const struct feed_head *before,
                           struct digest *digest, struct error *err)
{
	int code = 0;
	for (size_t i = digest->present[list].count; code == 0 && i-- > 0;) {
		const struct digested *subject = digest->present[list].items[i];
		if (subject->seen_seq == digest->seq)
			continue;
		code = sql_run(feed->thinned, err, "UPDATE %s SET last_seq = %" PRId64 " WHERE id = %" PRId64,
		               lists[list].table, before->seq, subject->id);
		digest_dismiss(digest, list, i, before->seq);
	}
	return code;
}

/* Gives 1 if there was one. */
static int take_events(struct feed_table *events, struct digest *digest, struct error *err)
{
	int code = 0;
	bool has_event = false;
	for (; code == 0 && events->seq <= digest->seq; code = advance(events, err)) {
		has_event = true;
		if (!sqlite3_column_int(events->rows, EVENT_IS_EXIT))
			continue;
		int64_t values[PROCESS_FIELD_COUNT];
		values_forget(values, PROCESS_FIELD_COUNT);
		column_map_read(&events->columns, events->rows, values);
		digest_take_exit(digest, sqlite3_column_int64(events->rows, ROW_ID), values);
	}
	return code < 0 ? code : has_event;
}

int feed_digest(struct feed *feed, const struct feed_head *head, const struct feed_head *before,
                struct digest *digest, struct error *err)
{
	int code = 0;
	bool is_needed = false;
	for (; code == 0 && feed->host.seq <= head->seq; code = advance(&feed->host, err)) {
		int64_t values[HOST_FIELD_COUNT];
		values_forget(values, HOST_FIELD_COUNT);
		column_map_read(&feed->host.columns, feed->host.rows, values);
		digest_take_row(digest, digest->host, values);
	}
	for (enum digest_list list = 0; code >= 0 && list < DIGEST_LIST_COUNT; list++) {
		code = take_rows(feed, list, before, digest, err);
		is_needed |= code > 0;
		if (code >= 0 && head->is_keyframe)
			code = dismiss_missing(feed, list, before, digest, err);
	}
	if (code >= 0)
		code = take_events(&feed->events, digest, err);
	digest_end_sample(digest);
	return code < 0 ? code : is_needed || code;
}
