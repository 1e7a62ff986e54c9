#include "lib/history/tally.h"

#include "lib/base/alloc.h"
#include "lib/history/reading.h"
#include "lib/history/tally_services.h"
#include "lib/history/tally_thinned.h"

#include <inttypes.h>
#include <math.h>
#include <sys/param.h>

/* A row costs 1. Beyond this work, samples are passed over. Each member's first and last row are read all the
 * same, so only a peak can be missed. */
enum {
	TOTAL_WORK = 300000,
	WORK_BESIDE_THINNED = 25000,
	FRAME_WORK = 3,
	MEMBERS_PER_WORK = 100,
	SHARE_IN_ADVANCE = 4
};

/* A busy host has half a million brief processes a day. So many slight ones are enough. */
enum { MOST_SLIGHT_EXITS = 20000, SLIGHT_BYTES = 16 << 20, SLIGHT_MICROSECONDS = 500000 };

struct tally {
	struct members members;
	struct tally_reader readers[2], *reader; /* by turns, as one may need the one before */
	double credit, credit_per_frame;
	int64_t slight_exits;

	/* Of a stretch that is not thinned. */
	sqlite3_stmt *rows, *exits;
	struct column_map exit_columns;
	int64_t exit_seq; /* of the row that `exits` is at, or INT64_MAX */
};

static int next_exit(struct tally *tally, struct error *err)
{
	int code = tally->exits ? sql_step(tally->exits, err) : 0;
	tally->exit_seq = code > 0 ? sqlite3_column_int64(tally->exits, ROW_SEQ) : INT64_MAX;
	return MIN(code, 0);
}

static int open_statements(struct tally *tally, int64_t first_seq, struct error *err)
{
	sqlite3 *db = tally->reader->db;
	int code = sql_prepare(db, &tally->rows, err, "SELECT * FROM %s_sample WHERE seq = ? ORDER BY id",
	                       tally->reader->table);
	if (code == 0 && history_is_of_processes(tally->members.query->kind))
		code = sql_prepare(db, &tally->exits, err,
		                   "SELECT seq, process, * FROM event WHERE seq >= %" PRId64
		                   " AND kind = 'exit' ORDER BY seq, number",
		                   first_seq);
	if (code == 0 && tally->exits)
		column_map_init(&tally->exit_columns, &process_fields, tally->exits);
	return code < 0 ? code : next_exit(tally, err);
}

static int take_departures(struct tally *tally, int64_t seq, struct error *err)
{
	struct members *members = &tally->members;
	size_t kept = 0;
	int code = 0;
	for (size_t i = 0; i < members->present.count; i++) {
		struct member *member = members->present.items[i];
		if (member->last_seq >= seq) {
			members->present.items[kept++] = member;
			continue;
		}
		code = code < 0 ? code : tally_catch_up(tally->reader, member, err);
		/* Only a process has an exit, or goes on as another. */
		if (tally->exits)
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
	if (ranking_is_search(query) || values[PROCESS_peak_bytes] == UNKNOWN)
		return false;
	struct ranking_bounds bounds = {
		values[PROCESS_peak_bytes], values[PROCESS_cpu_seconds], values[PROCESS_cpu_wait_seconds],
		plus_optional(values[PROCESS_read_bytes], values[PROCESS_written_bytes])
	};
	if (query->kind == HISTORY_PROCESS && ranking_pass_over(tally->members.ranking, &bounds))
		return true;
	if (MAX(bounds.peak_bytes, MAX(values[PROCESS_read_bytes], values[PROCESS_written_bytes])) >
	            SLIGHT_BYTES ||
	    MAX(bounds.cpu_us, bounds.wait_us) > SLIGHT_MICROSECONDS)
		return false;
	bool is_enough = ++tally->slight_exits > MOST_SLIGHT_EXITS;
	tally->members.ranking->is_thinned |= is_enough;
	return is_enough;
}

static int take_exit(struct tally *tally, struct error *err)
{
	int64_t id = sqlite3_column_int64(tally->exits, ROW_ID), values[PROCESS_FIELD_COUNT];
	values_forget(values, PROCESS_FIELD_COUNT);
	column_map_read(&tally->exit_columns, tally->exits, values);
	struct member *member = members_claim(&tally->members, id);
	int code = 0;
	if (!member && !may_pass_over(tally, values) &&
	    (code = tally_load(tally->reader, id, 0, &member, err)) == 0 && member)
		code = tally_catch_up(tally->reader, member, err);
	if (!member)
		return code;
	member_take_exit(&tally->members, member, values);
	member_free(member);
	return code;
}

/* Rows and members are both by id. A brief process has been dealt with at its exit. */
static int take_rows(struct tally *tally, int64_t seq, struct error *err)
{
	struct member_list *present = &tally->members.present;
	sqlite3_bind_int64(tally->rows, 1, seq);
	int code;
	for (size_t at = 0; (code = sql_step(tally->rows, err)) > 0; tally->credit--) {
		int64_t id = sqlite3_column_int64(tally->rows, ROW_ID);
		while (at < present->count && present->items[at]->id < id)
			at++;
		struct member *member =
			at < present->count && present->items[at]->id == id ? present->items[at] : NULL;
		if (!member && !tally_is_brief(tally->reader, tally->rows)) {
			if ((code = tally_load(tally->reader, id, 0, &member, err)) < 0)
				break;
			if (member)
				members_add(&tally->members, member);
		}
		/* One that a search leaves out may be a parent. */
		if (member && (member->subject || tally->exits))
			tally_take_row(tally->reader, member, tally->rows);
	}
	return code;
}

/* Only the last row of each, from `first_seq` on. */
static int take_latest_rows(struct tally *tally, int64_t first_seq, int64_t seq, struct error *err)
{
	SCOPED_SIGHTINGS sightings = { 0 };
	SCOPED_STATEMENT *keys = NULL;
	int code = sql_prepare(tally->reader->db, &keys, err,
	                       "SELECT seq, id, NULL FROM %s_sample WHERE seq BETWEEN %" PRId64
	                       " AND %" PRId64 " ORDER BY seq, id",
	                       tally->reader->table, first_seq, seq);
	if (code == 0)
		code = sightings_gather(&sightings, keys, err);
	return code < 0 ? code : tally_take_latest(tally->reader, &sightings, seq, err);
}

/* At the keyframe that a segment opens with. Their end was in a sample that was lost. */
static void drop_missing(struct members *members, int64_t seq)
{
	for (size_t i = 0; i < members->present.count; i++)
		if (members->present.items[i]->row_seq < seq && members->present.items[i]->subject)
			members->present.items[i]->last_seq = seq - 1;
	members_drop_ended(members, seq);
}

/* With the rows from `first_seq` on, where those were passed over and are needed now. */
static int take_frame(struct tally *tally, int64_t first_seq, int64_t seq, int64_t time_ms, struct error *err)
{
	struct members *members = &tally->members;
	int code = take_departures(tally, seq, err);
	while (code == 0 && tally->exit_seq <= seq)
		if ((code = take_exit(tally, err)) == 0)
			code = next_exit(tally, err);
	if (code == 0)
		code = first_seq < seq ? take_latest_rows(tally, first_seq, seq, err)
		                       : take_rows(tally, seq, err);
	if (tally->reader->before && seq == tally->reader->stretch->span.first_seq)
		drop_missing(members, seq);
	/* What the segment before left, and this one does not have, ended while the agent was away. */
	if (!tally->reader->has_frame)
		member_list_clear(&members->departed);
	tally->reader->has_frame |= members->present.count > 0;
	members_count(members, time_ms);
	tally->credit -= FRAME_WORK + (double)members->present.count / MEMBERS_PER_WORK;
	return code;
}

/* The first sample that is read is the base, with the rows since the keyframe before it. */
enum { MARK_BASE, MARK_KEY, MARK_LAST_KEY, MARK_COUNT };

/* What happened early in the range shows between its first sample and the one before, which is the base. */
static int find_marks(sqlite3 *db, const struct span *span, const struct members *members, int64_t *marks,
                      struct error *err)
{
	int64_t first = span->first_seq;
	int code = sql_numbers(db, marks, MARK_COUNT, err,
	                       "SELECT base, (SELECT max(seq) FROM sample WHERE keyframe AND seq <= base), "
	                       "(SELECT max(seq) FROM sample WHERE keyframe AND seq <= %" PRId64 ") "
	                       "FROM (SELECT max(seq) AS base FROM sample WHERE seq < %" PRId64 " + %d)",
	                       span->last_seq, first,
	                       span->begin_ms == members->query->begin_ms || members->phase != PHASE_BEFORE);
	if (marks[MARK_BASE] == UNKNOWN || marks[MARK_KEY] == UNKNOWN)
		marks[MARK_BASE] = marks[MARK_KEY] = first;
	return code;
}

/* The last sample is never passed over. */
static int64_t next_seq(struct tally *tally, int64_t seq)
{
	double skip = ceil(-tally->credit / tally->credit_per_frame);
	int64_t skipped =
		(int64_t)fmax(0, fmin(skip, (double)tally->reader->stretch->span.last_seq - (double)seq - 1));
	tally->credit += (double)(1 + skipped) * tally->credit_per_frame;
	if (skipped) {
		tally->reader->skipped_seq = seq + skipped;
		tally->members.ranking->is_thinned = true;
	}
	return seq + 1 + skipped;
}

static int tally_unthinned(struct tally *tally, struct error *err)
{
	struct tally_reader *reader = tally->reader;
	struct members *members = &tally->members;
	const struct span *span = &reader->stretch->span;
	int64_t marks[MARK_COUNT] = { 0 }, time_ms = 0;
	int code = find_marks(reader->db, span, members, marks, err);
	if (code == 0)
		code = open_statements(tally, marks[MARK_BASE] + (members->phase == PHASE_BEFORE), err);
	if (code == 0 && reader->before)
		code = tally_note_ends(reader, err);
	for (int64_t seq = marks[MARK_BASE]; code == 0; seq = next_seq(tally, seq)) {
		code = tally_find_frame(reader, &seq, &time_ms, err);
		if (code <= 0 || seq > span->last_seq)
			break;
		members->phase = members->phase == PHASE_BEFORE ? PHASE_BASE : PHASE_WITHIN;
		/* A stretch that is continued leaves the last rows to the keyframe that follows. */
		bool is_last = seq == span->last_seq && !reader->stretch->is_continued;
		int64_t first_seq = seq == marks[MARK_BASE] ? marks[MARK_KEY]
		                    : is_last && reader->skipped_seq >= marks[MARK_LAST_KEY]
		                            ? MAX(marks[MARK_LAST_KEY], 0)
		                            : seq;
		code = take_frame(tally, first_seq, seq, time_ms, err);
	}
	statement_release(&tally->rows);
	statement_release(&tally->exits);
	return MIN(code, 0);
}

/* Their ids no longer hold, so they are known by their keys. */
static void forget_ids(struct members *members)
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
	struct tally_reader *before = tally->reader;
	struct tally_reader *reader = tally->reader = &tally->readers[before == tally->readers];
	bool continues =
		before && before->last_row && before->stretch == stretch + 1 && before->stretch->is_continued;
	tally_reader_close(reader);
	*reader = (struct tally_reader){ &tally->members, stretch, db, .before = continues ? before : NULL,
		                         .has_frame = continues };
	int code = tally_reader_open(reader, err);
	if (code < 0)
		return code;
	if (!continues)
		forget_ids(&tally->members);
	struct ranking *ranking = tally->members.ranking;
	ranking->resolution_ms = MAX(ranking->resolution_ms, stretch->span.step_ms);
	if (!stretch_is_thinned(stretch))
		return tally_unthinned(tally, err);
	return ranking->kind == HISTORY_SERVICE ? tally_thinned_services(reader, err)
	                                        : tally_thinned(reader, err);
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
	double work = reading.is_long ? WORK_BESIDE_THINNED : TOTAL_WORK;
	struct tally tally = { { query, out },
		               .credit = work / SHARE_IN_ADVANCE,
		               .credit_per_frame = work / (double)MAX(reading.frames, 1) };
	code = reading_run(&reading, read_stretch, &tally, err);
	tally_reader_close(&tally.readers[0]);
	tally_reader_close(&tally.readers[1]);
	for (size_t i = 0; i < out->count; i++)
		out->items[i]->is_gone = out->items[i]->frame != tally.members.frame;
	member_list_clear(&tally.members.present);
	member_list_clear(&tally.members.departed);
	free(tally.members.present.items);
	free(tally.members.departed.items);
	return code;
}
