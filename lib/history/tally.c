#include "lib/history/tally.h"

#include "lib/base/alloc.h"
#include "lib/base/text.h"
#include "lib/history/history.h"
#include "lib/history/members.h"
#include "lib/history/reading.h"
#include "lib/history/tracks.h"
#include "lib/store/columns.h"
#include "lib/store/schema.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <string.h>
#include <sys/param.h>

/* A row costs 1. Beyond this work, samples are passed over. Each member's first and last row are read all the
 * same, so only a peak can be missed. */
enum { TOTAL_WORK = 300000, FRAME_WORK = 3, MEMBERS_PER_WORK = 100, SHARE_IN_ADVANCE = 4 };

/* A busy host has half a million brief processes a day. So many slight ones are enough. */
enum { MOST_SLIGHT_EXITS = 20000, SLIGHT_BYTES = 16 << 20, SLIGHT_MICROSECONDS = 500000 };

struct tally {
	struct members members;
	double credit, credit_per_frame;
	int64_t slight_exits;
};

/* One segment. */
struct tally_reader {
	struct tally *tally;
	struct members *members;
	sqlite3_stmt *frames, *rows, *last_row, *names, *exits;
	struct column_map row_columns, exit_columns;
	int64_t exit_seq;    /* of the row that `exits` is at, or INT64_MAX */
	int64_t skipped_seq; /* the last sample that was passed over */
	bool has_frame;
};

enum {
	NAME_LAST_SEQ,
	NAME_NAME,
	NAME_TYPE,
	NAME_LABEL,
	NAME_KIND,
	NAME_PID,
	NAME_TICKS,
	NAME_STARTED,
	NAME_PROGRAM,
	NAME_SERVICE,
	NAME_PPID
};
enum { ROW_SEQ, ROW_ID };

static int next_exit(struct tally_reader *reader, struct error *err)
{
	int code = reader->exits ? sql_step(reader->exits, err) : 0;
	reader->exit_seq = code > 0 ? sqlite3_column_int64(reader->exits, ROW_SEQ) : INT64_MAX;
	return MIN(code, 0);
}

static int open_exits(struct tally_reader *reader, sqlite3 *db, int64_t first_seq, struct error *err)
{
	int code = sql_prepare(db, &reader->exits, err,
	                       "SELECT seq, process, * FROM event WHERE seq >= %" PRId64
	                       " AND kind = 'exit' ORDER BY seq, number",
	                       first_seq);
	if (code == 0)
		column_map_init(&reader->exit_columns, &process_fields, reader->exits);
	return code;
}

static int reader_open(struct tally_reader *reader, sqlite3 *db, int64_t first_seq, struct error *err)
{
	enum history_kind kind = reader->members->query->kind;
	bool is_device = kind >= HISTORY_DISK;
	const char *table = is_device ? "device" : kind == HISTORY_CGROUP ? "cgroup" : "process";
	const char *names =
		is_device ? "name, type, label, kind, 0, 0, NULL, NULL, NULL, 0"
		: kind == HISTORY_CGROUP
			? "path, NULL, NULL, NULL, 0, 0, NULL, NULL, NULL, 0"
			: "name, NULL, NULL, NULL, pid, start_ticks, started_ms, program, service, ppid";
	if (is_device && !schema_has_table(db, TABLE_DEVICE))
		return -ENODATA;
	int code = sql_prepare(db, &reader->frames, err,
	                       "SELECT seq, time_ms FROM sample WHERE seq >= ? ORDER BY seq LIMIT 1");
	if (code == 0)
		code = sql_prepare(db, &reader->names, err, "SELECT last_seq, %s FROM %s WHERE id = ?", names,
		                   table);
	if (code == 0)
		code = sql_prepare(db, &reader->rows, err,
		                   "SELECT * FROM %s_sample WHERE seq = ? ORDER BY id", table);
	if (code == 0)
		code = sql_prepare(
			db, &reader->last_row, err,
			"SELECT own.* FROM sample CROSS JOIN %s_sample AS own USING (seq) WHERE id = ? "
			"AND sample.seq > ? AND sample.seq <= ? ORDER BY sample.seq DESC LIMIT 1",
			table);
	if (code == 0)
		column_map_init(&reader->row_columns, tracks_stored(kind), reader->rows);
	if (code == 0 && history_is_of_processes(kind))
		code = open_exits(reader, db, first_seq, err);
	return code < 0 ? code : next_exit(reader, err);
}

static void reader_close(struct tally_reader *reader)
{
	statement_release(&reader->frames);
	statement_release(&reader->rows);
	statement_release(&reader->last_row);
	statement_release(&reader->names);
	statement_release(&reader->exits);
}

/* The first sample from `*seq` on. 0 if there is none. */
static int find_frame(struct tally_reader *reader, int64_t *seq, int64_t *time_ms, struct error *err)
{
	sqlite3_bind_int64(reader->frames, 1, *seq);
	int code = sql_step(reader->frames, err);
	if (code <= 0)
		return code;
	*seq = sqlite3_column_int64(reader->frames, 0);
	*time_ms = sqlite3_column_int64(reader->frames, 1);
	sqlite3_reset(reader->frames);
	return 1;
}

/* Leaves NULL for one without names. */
static int load(struct tally_reader *reader, int64_t id, struct member **out, struct error *err)
{
	struct members *members = reader->members;
	enum history_kind kind = members->query->kind;
	sqlite3_stmt *row = reader->names;
	sqlite3_bind_int64(row, 1, id);
	int code = sql_step(row, err);
	if (code > 0) {
		struct member_names names = { text_or(sql_column_text(row, NAME_NAME), ""),
			                      sql_column_text(row, NAME_PROGRAM),
			                      sql_column_text(row, NAME_SERVICE),
			                      sql_column_text(row, NAME_TYPE),
			                      sql_column_text(row, NAME_LABEL),
			                      sqlite3_column_int(row, NAME_PID),
			                      sqlite3_column_int64(row, NAME_TICKS),
			                      sql_column_number(row, NAME_STARTED),
			                      sqlite3_column_int(row, NAME_PPID) };
		names.is_other_kind = kind >= HISTORY_DISK &&
		                      !text_equal(sql_column_text(row, NAME_KIND), history_kind_names[kind]);
		/* A device may have been there all along, and too quiet to be recorded. */
		*out = member_new(members, id, &names, kind == HISTORY_CGROUP && reader->has_frame);
		int64_t last_seq = sql_column_number(row, NAME_LAST_SEQ);
		(*out)->last_seq = last_seq == UNKNOWN ? INT64_MAX : last_seq;
	}
	sqlite3_reset(row);
	return MIN(code, 0);
}

static void take_row(struct tally_reader *reader, struct member *member, sqlite3_stmt *row)
{
	int64_t values[MAX_MEMBER_FIELDS];
	values_forget(values, MAX_MEMBER_FIELDS);
	column_map_read(&reader->row_columns, row, values);
	member->row_seq = sqlite3_column_int64(row, ROW_SEQ);
	member_take_row(reader->members, member, values);
}

/* Reads the last row of one that has departed, if that may have been passed over. */
static int catch_up(struct tally_reader *reader, struct member *member, struct error *err)
{
	if (!member->subject || member->row_seq > reader->skipped_seq)
		return 0;
	sqlite3_bind_int64(reader->last_row, 1, member->id);
	sqlite3_bind_int64(reader->last_row, 2, member->row_seq);
	sqlite3_bind_int64(reader->last_row, 3, member->last_seq);
	int code = sql_step(reader->last_row, err);
	if (code > 0)
		take_row(reader, member, reader->last_row);
	sqlite3_reset(reader->last_row);
	int64_t seq = member->last_seq, time_ms;
	if (code >= 0 && member->row_seq && (code = find_frame(reader, &seq, &time_ms, err)) > 0)
		member_take_last(reader->members, member, time_ms);
	return MIN(code, 0);
}

static int take_departures(struct tally_reader *reader, int64_t seq, struct error *err)
{
	struct members *members = reader->members;
	size_t kept = 0;
	int code = 0;
	for (size_t i = 0; i < members->present.count; i++) {
		struct member *member = members->present.items[i];
		if (member->last_seq >= seq) {
			members->present.items[kept++] = member;
			continue;
		}
		code = code < 0 ? code : catch_up(reader, member, err);
		/* Only a process has an exit, or goes on as another. */
		if (reader->exits)
			*ARRAY_PUSH(&members->departed) = member;
		else
			member_free(member);
	}
	members->present.count = kept;
	return code;
}

/* Of one that no sample which was read had. A search looks at all. */
static bool may_pass_over(struct tally *tally, const int64_t *values)
{
	const struct ranking_query *query = tally->members.query;
	if (query->match || query->service || values[PROCESS_peak_bytes] == UNKNOWN ||
	    MAX(values[PROCESS_peak_bytes], MAX(values[PROCESS_read_bytes], values[PROCESS_written_bytes])) >
	            SLIGHT_BYTES ||
	    MAX(values[PROCESS_cpu_seconds], values[PROCESS_cpu_wait_seconds]) > SLIGHT_MICROSECONDS)
		return false;
	bool is_enough = ++tally->slight_exits > MOST_SLIGHT_EXITS;
	tally->members.ranking->is_thinned |= is_enough;
	return is_enough;
}

static int take_exit(struct tally_reader *reader, struct error *err)
{
	int64_t id = sqlite3_column_int64(reader->exits, ROW_ID), values[PROCESS_FIELD_COUNT];
	values_forget(values, PROCESS_FIELD_COUNT);
	column_map_read(&reader->exit_columns, reader->exits, values);
	struct member *member = members_claim(reader->members, id);
	int code = 0;
	if (!member && !may_pass_over(reader->tally, values) &&
	    (code = load(reader, id, &member, err)) == 0 && member)
		code = catch_up(reader, member, err);
	if (!member)
		return code;
	member_take_exit(reader->members, member, values);
	member_free(member);
	return code;
}

static bool is_brief(const struct tally_reader *reader)
{
	for (int column = 0; reader->exits && column < reader->row_columns.count; column++)
		if (reader->row_columns.field[column] == PROCESS_peak_bytes)
			return sqlite3_column_type(reader->rows, column) != SQLITE_NULL;
	return false;
}

/* Rows and members are both by id. A brief process has been dealt with at its exit. */
static int take_rows(struct tally_reader *reader, int64_t seq, struct error *err)
{
	struct member_list *present = &reader->members->present;
	sqlite3_bind_int64(reader->rows, 1, seq);
	int code;
	for (size_t at = 0; (code = sql_step(reader->rows, err)) > 0; reader->tally->credit--) {
		int64_t id = sqlite3_column_int64(reader->rows, ROW_ID);
		while (at < present->count && present->items[at]->id < id)
			at++;
		struct member *member =
			at < present->count && present->items[at]->id == id ? present->items[at] : NULL;
		if (!member && !is_brief(reader)) {
			if ((code = load(reader, id, &member, err)) < 0)
				break;
			if (member) {
				*ARRAY_PUSH(present) = member;
				memmove(present->items + at + 1, present->items + at,
				        (present->count - at - 1) * sizeof(void *));
				present->items[at] = member;
			}
		}
		/* One that a search leaves out may be a parent. */
		if (member && (member->subject || reader->exits))
			take_row(reader, member, reader->rows);
	}
	return code;
}

static int take_frame(struct tally_reader *reader, int64_t seq, int64_t time_ms, struct error *err)
{
	struct members *members = reader->members;
	int code = take_departures(reader, seq, err);
	while (code == 0 && reader->exit_seq <= seq)
		if ((code = take_exit(reader, err)) == 0)
			code = next_exit(reader, err);
	if (code == 0)
		code = take_rows(reader, seq, err);
	/* What the segment before left, and this one does not have, ended while the agent was away. */
	if (!reader->has_frame)
		member_list_clear(&members->departed);
	reader->has_frame |= members->present.count > 0;
	members_count(members, time_ms);
	reader->tally->credit -= FRAME_WORK + (double)members->present.count / MEMBERS_PER_WORK;
	return code;
}

/* Reading begins at the keyframe before the base. It passes over nothing up to the base, nor from the last
 * keyframe on. */
enum { MARK_BASE, MARK_KEY, MARK_LAST_KEY, MARK_COUNT };

/* What happened early in the range shows between its first sample and the one before, which is the base. */
static int find_marks(sqlite3 *db, const struct stretch *stretch, int64_t begin_ms, int64_t *marks,
                      struct error *err)
{
	int64_t first = stretch->first_seq;
	int code = sql_numbers(db, marks, MARK_COUNT, err,
	                       "SELECT base, (SELECT max(seq) FROM sample WHERE keyframe AND seq <= base), "
	                       "(SELECT max(seq) FROM sample WHERE keyframe AND seq <= %" PRId64 ") "
	                       "FROM (SELECT max(seq) AS base FROM sample WHERE seq < %" PRId64 " + %d)",
	                       stretch->last_seq, first, stretch->begin_ms == begin_ms);
	if (marks[MARK_BASE] == UNKNOWN || marks[MARK_KEY] == UNKNOWN)
		marks[MARK_BASE] = marks[MARK_KEY] = first;
	return code;
}

static int64_t next_seq(struct tally_reader *reader, int64_t seq, int64_t last_key)
{
	struct tally *tally = reader->tally;
	double skip =
		reader->members->phase < PHASE_WITHIN ? 0 : ceil(-tally->credit / tally->credit_per_frame);
	int64_t skipped = (int64_t)fmax(0, fmin(skip, (double)last_key - (double)seq - 1));
	tally->credit += (double)(1 + skipped) * tally->credit_per_frame;
	if (skipped) {
		reader->skipped_seq = seq + skipped;
		reader->members->ranking->is_thinned = true;
	}
	return seq + 1 + skipped;
}

/* Ids hold within a segment. */
static void leave_segment(struct members *members)
{
	member_list_clear(&members->departed);
	for (size_t i = 0; i < members->present.count; i++) {
		members->present.items[i]->id = UNKNOWN;
		*ARRAY_PUSH(&members->departed) = members->present.items[i];
	}
	members->present.count = members->next_departed = 0;
}

static int read_stretch(void *context, sqlite3 *db, const struct stretch *stretch, struct error *err)
{
	struct tally *tally = context;
	struct members *members = &tally->members;
	struct tally_reader reader = { tally, members };
	int64_t marks[MARK_COUNT] = { 0 }, time_ms = 0;
	int code = find_marks(db, stretch, members->query->begin_ms, marks, err);
	if (code == 0)
		code = reader_open(&reader, db, marks[MARK_KEY], err);
	if (code == 0)
		leave_segment(members);
	for (int64_t seq = marks[MARK_KEY]; code == 0; seq = next_seq(&reader, seq, marks[MARK_LAST_KEY])) {
		code = find_frame(&reader, &seq, &time_ms, err);
		if (code <= 0 || seq > stretch->last_seq)
			break;
		if (members->phase != PHASE_BEFORE)
			members->phase = PHASE_WITHIN;
		else if (seq >= marks[MARK_BASE])
			members->phase = PHASE_BASE;
		code = take_frame(&reader, seq, time_ms, err);
	}
	reader_close(&reader);
	return MIN(code, 0);
}

int tally_read(const struct store *store, const struct ranking_query *query, struct ranking *out,
               struct error *err)
{
	ranking_init(out, query->kind, query->limit);
	struct history_query range = { HISTORY_HOST, .begin_ms = query->begin_ms, .end_ms = query->end_ms };
	SCOPED_READING reading;
	int code = reading_open(&reading, store, &range, err);
	if (code < 0)
		return code;
	out->first_ms = reading.begin_ms;
	out->last_ms = reading.end_ms;
	struct tally tally = { { query, out },
		               (double)TOTAL_WORK / SHARE_IN_ADVANCE,
		               (double)TOTAL_WORK / (double)MAX(reading.frames, 1) };
	code = reading_run(&reading, read_stretch, &tally, err);
	for (size_t i = 0; i < out->count; i++)
		out->items[i]->is_gone = out->items[i]->frame != tally.members.frame;
	member_list_clear(&tally.members.present);
	member_list_clear(&tally.members.departed);
	free(tally.members.present.items);
	free(tally.members.departed.items);
	return code;
}
