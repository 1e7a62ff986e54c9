#include "lib/history/tally_reader.h"

#include "lib/base/alloc.h"
#include "lib/base/text.h"
#include "lib/history/tracks.h"
#include "lib/store/schema.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <sys/param.h>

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

int tally_reader_open(struct tally_reader *reader, struct error *err)
{
	sqlite3 *db = reader->db;
	enum history_kind kind = reader->members->query->kind;
	bool is_device = kind >= HISTORY_DISK;
	const char *table = reader->table = is_device                ? "device"
	                                    : kind == HISTORY_CGROUP ? "cgroup"
	                                                             : "process";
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
		code = sql_prepare(db, &reader->one_row, err,
		                   "SELECT * FROM %s_sample WHERE seq = ? AND id = ?", table);
	if (code == 0)
		code = sql_prepare(
			db, &reader->last_row, err,
			"SELECT own.* FROM main.sample CROSS JOIN %s_sample AS own USING (seq) WHERE id = ?1 "
			"AND sample.seq > ?2 AND sample.seq <= ?3 AND (" IS_KEPT
			" OR sample.seq = ?3) ORDER BY sample.seq DESC LIMIT 1",
			table);
	if (code == 0)
		column_map_init(&reader->row_columns, tracks_stored(kind), reader->one_row);
	return code;
}

void tally_reader_close(struct tally_reader *reader)
{
	statement_release(&reader->frames);
	statement_release(&reader->one_row);
	statement_release(&reader->last_row);
	statement_release(&reader->names);
}

int tally_find_frame(struct tally_reader *reader, int64_t *seq, int64_t *time_ms, struct error *err)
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

int tally_find_time(struct tally_reader *reader, int64_t seq, int64_t *time_ms, struct error *err)
{
	int code = tally_find_frame(reader, &seq, time_ms, err);
	return MIN(code, 0);
}

int tally_load(struct tally_reader *reader, int64_t id, int64_t seq, struct member **out, struct error *err)
{
	struct members *members = reader->members;
	enum history_kind kind = members->query->kind;
	sqlite3_stmt *row = reader->names;
	*out = NULL;
	sqlite3_bind_int64(row, 1, id);
	int code = sql_step(row, err);
	int64_t last_seq = code > 0 ? sql_column_number(row, NAME_LAST_SEQ) : UNKNOWN;
	if (code > 0 && (last_seq == UNKNOWN || last_seq >= seq)) {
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
		(*out)->last_seq = last_seq == UNKNOWN ? INT64_MAX : last_seq;
	}
	sqlite3_reset(row);
	return MIN(code, 0);
}

int tally_note_ends(struct tally_reader *reader, struct error *err)
{
	const struct member_list *present = &reader->members->present;
	if (!present->count)
		return 0;
	SCOPED_STATEMENT *row = NULL;
	int code = sql_prepare(reader->db, &row, err,
	                       "SELECT id, last_seq FROM %s WHERE last_seq NOT NULL AND id <= %" PRId64,
	                       reader->table, present->items[present->count - 1]->id);
	while (code >= 0 && (code = sql_step(row, err)) > 0) {
		struct member *member = members_find(reader->members, sqlite3_column_int64(row, 0));
		if (member)
			member->last_seq = sqlite3_column_int64(row, 1);
	}
	return code;
}

void tally_take_row(struct tally_reader *reader, struct member *member, sqlite3_stmt *row)
{
	int64_t values[MAX_MEMBER_FIELDS];
	values_forget(values, reader->row_columns.fields->count);
	column_map_read(&reader->row_columns, row, values);
	member->row_seq = sqlite3_column_int64(row, ROW_SEQ);
	member_take_row(reader->members, member, values);
}

bool tally_is_brief(const struct tally_reader *reader, sqlite3_stmt *row)
{
	for (int column = 0;
	     reader->row_columns.fields == &process_fields && column < reader->row_columns.count; column++)
		if (reader->row_columns.field[column] == PROCESS_peak_bytes)
			return sqlite3_column_type(row, column) != SQLITE_NULL;
	return false;
}

int tally_fetch_row(struct tally_reader *reader, struct member *member, int64_t seq, struct error *err)
{
	sqlite3_bind_int64(reader->one_row, 1, seq);
	sqlite3_bind_int64(reader->one_row, 2, member->id);
	int code = sql_step(reader->one_row, err);
	if (code > 0) {
		tally_take_row(reader, member, reader->one_row);
		code = tally_is_brief(reader, reader->one_row);
	}
	sqlite3_reset(reader->one_row);
	return code;
}

int tally_catch_up(struct tally_reader *reader, struct member *member, struct error *err)
{
	if (reader->before && member->last_seq < reader->stretch->span.first_seq)
		reader = reader->before;
	if (!member->subject || member->row_seq > reader->skipped_seq)
		return 0;
	sqlite3_bind_int64(reader->last_row, 1, member->id);
	sqlite3_bind_int64(reader->last_row, 2, member->row_seq);
	sqlite3_bind_int64(reader->last_row, 3, member->last_seq);
	int code = sql_step(reader->last_row, err);
	if (code > 0)
		tally_take_row(reader, member, reader->last_row);
	sqlite3_reset(reader->last_row);
	int64_t seq = member->last_seq, time_ms;
	if (code >= 0 && member->row_seq && (code = tally_find_frame(reader, &seq, &time_ms, err)) > 0)
		member_take_last(reader->members, member, time_ms);
	return MIN(code, 0);
}

int sightings_gather(struct sightings *sightings, sqlite3_stmt *rows, struct error *err)
{
	int code;
	while ((code = sql_step(rows, err)) > 0) {
		int64_t seq = sqlite3_column_int64(rows, ROW_SEQ), id = sqlite3_column_int64(rows, ROW_ID);
		size_t at = LOWER_BOUND(i, sightings->count, sightings->items[i].id < id);
		if (at == sightings->count || sightings->items[at].id != id) {
			ARRAY_PUSH(sightings)->id = id;
			memmove(sightings->items + at + 1, sightings->items + at,
			        (sightings->count - at - 1) * sizeof *sightings->items);
			sightings->items[at] = (struct sighting){ id, seq, seq, UNKNOWN };
		}
		struct sighting *sighting = &sightings->items[at];
		int64_t peak_bytes = sql_column_number(rows, 2);
		sighting->row_seq = seq;
		sighting->peak_bytes = MAX(sighting->peak_bytes, peak_bytes);
	}
	return code;
}

const struct sighting *sightings_find(const struct sightings *sightings, int64_t id)
{
	size_t at = LOWER_BOUND(i, sightings->count, sightings->items[i].id < id);
	return at < sightings->count && sightings->items[at].id == id ? &sightings->items[at] : NULL;
}

void sightings_free(struct sightings *sightings)
{
	free(sightings->items);
	*sightings = (struct sightings){ 0 };
}

int tally_take_latest(struct tally_reader *reader, const struct sightings *sightings, int64_t seq,
                      struct error *err)
{
	int code = 0;
	for (size_t i = 0; code >= 0 && i < sightings->count; i++) {
		const struct sighting *sighting = &sightings->items[i];
		struct member *member = members_find(reader->members, sighting->id);
		bool is_new = !member;
		if (is_new)
			code = tally_load(reader, sighting->id, seq, &member, err);
		/* The exit of a brief process says all about it. */
		if (member && is_new && member->last_seq == seq && member->pid && !member->has_ticks) {
			member_free(member);
			continue;
		}
		if (member && is_new)
			members_add(reader->members, member);
		if (member && member->row_seq < sighting->row_seq)
			code = tally_fetch_row(reader, member, sighting->row_seq, err);
	}
	return MIN(code, 0);
}
