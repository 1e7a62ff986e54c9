#include "lib/history/tally_thinned.h"

#include "lib/base/alloc.h"
#include "lib/history/thinned_sightings.h"
#include "lib/store/schema.h"

#include <sys/param.h>

/* The bar that a process must pass is raised after so many have. */
enum { PASSED_BETWEEN_PRUNINGS = 200 };

struct pass {
	struct tally_reader *reader;
	const struct span *span;
	sqlite3_stmt *exit, *total;
	struct column_map exit_columns;
	size_t passed;
};

static int take_first_sample(struct pass *pass, struct error *err)
{
	struct tally_reader *reader = pass->reader;
	struct members *members = reader->members;
	SCOPED_SIGHTINGS sightings = { 0 };
	int64_t keyframe, time_ms = 0;
	members->phase = members->phase == PHASE_BEFORE ? PHASE_BASE : PHASE_WITHIN;
	int code = thinned_find_keyframe(reader, &keyframe, err);
	if (code == 0)
		code = thinned_scan(reader, members->query->kind, or_zero(keyframe), pass->span->first_seq,
		                    &sightings, err);
	if (code == 0)
		code = tally_take_latest(reader, &sightings, pass->span->first_seq, err);
	if (code == 0)
		code = tally_find_time(reader, pass->span->first_seq, &time_ms, err);
	member_list_clear(&members->departed);
	members_count(members, time_ms);
	members->phase = PHASE_WITHIN;
	return code;
}

/* A file system was fullest at its peak. */
static void take_fullness(const struct members *members, struct member *member, int64_t peak_bytes)
{
	if (members->query->kind == HISTORY_FILESYSTEM && member->subject && peak_bytes != UNKNOWN)
		member_take_fullness(member, peak_bytes);
}

/* Gives 1 if it has exited. Otherwise it may go on as another. */
static int take_end(struct pass *pass, struct member *member, struct error *err)
{
	int code = tally_catch_up(pass->reader, member, err);
	if (code < 0 || !pass->exit)
		return code < 0 ? code : 1;
	sqlite3_bind_int64(pass->exit, 1, member->id);
	sqlite3_bind_int64(pass->exit, 2, member->last_seq);
	code = sql_step(pass->exit, err);
	if (code > 0) {
		int64_t values[PROCESS_FIELD_COUNT];
		values_forget(values, PROCESS_FIELD_COUNT);
		column_map_read(&pass->exit_columns, pass->exit, values);
		member_take_exit(pass->reader->members, member, values);
	}
	sqlite3_reset(pass->exit);
	return code;
}

/* Those that exit stay listed for now, as they may be the parents of others. */
static int take_present(struct pass *pass, const struct sightings *sightings, bool needs_rows,
                        struct error *err)
{
	struct members *members = pass->reader->members;
	size_t kept = 0, next = 0;
	int code = 0;
	for (size_t i = 0; i < members->present.count; i++) {
		struct member *member = members->present.items[i];
		while (next < sightings->count && sightings->items[next].id < member->id)
			next++;
		const struct sighting *sighting =
			next < sightings->count && sightings->items[next].id == member->id
				? &sightings->items[next]
				: NULL;
		bool has_ended = member->last_seq < pass->span->last_seq;
		if (sighting) {
			member_take_peak(member, sighting->peak_bytes);
			member->bytes = needs_rows || has_ended ? member->bytes : sighting->peak_bytes;
		}
		if (code >= 0 && sighting && (needs_rows || has_ended) && member->row_seq < sighting->row_seq)
			code = tally_fetch_row(pass->reader, member, sighting->row_seq, err);
		if (sighting)
			take_fullness(members, member, sighting->peak_bytes);
		if (code >= 0 && has_ended && (code = take_end(pass, member, err)) == 0)
			*ARRAY_PUSH(&members->departed) = member;
		else
			members->present.items[kept++] = member;
	}
	members->present.count = kept;
	return MIN(code, 0);
}

static bool is_slight(struct pass *pass, int64_t id)
{
	sqlite3_stmt *row = pass->total;
	if (!row)
		return false;
	sqlite3_bind_int64(row, 1, id);
	bool answer = sql_step(row, &(struct error){ 0 }) > 0 &&
	              sqlite3_column_int64(row, TOTAL_LAST_SEQ) < pass->span->last_seq &&
	              ranking_pass_over(pass->reader->members->ranking,
	                                &(struct ranking_bounds){ sql_column_number(row, TOTAL_PEAK),
	                                                          sql_column_number(row, TOTAL_CPU),
	                                                          sql_column_number(row, TOTAL_WAIT),
	                                                          sql_column_number(row, TOTAL_IO) });
	sqlite3_reset(row);
	return answer;
}

static int take_arrival(struct pass *pass, const struct sighting *sighting, struct error *err)
{
	struct tally_reader *reader = pass->reader;
	struct members *members = reader->members;
	struct member *member = NULL;
	int64_t time_ms = 0;
	int code = tally_load(reader, sighting->id, pass->span->first_seq + !reader->before, &member, err);
	if (!member)
		return code;
	bool has_ended = member->last_seq < pass->span->last_seq;
	if (member->subject || !has_ended) {
		code = tally_fetch_row(reader, member, sighting->first_seq, err);
		has_ended |= code > 0;
		if (code >= 0)
			code = tally_find_time(reader, sighting->first_seq, &time_ms, err);
		member_take_last(members, member, time_ms);
		member_take_peak(member, sighting->peak_bytes);
		if (code >= 0 && sighting->row_seq > sighting->first_seq)
			code = tally_fetch_row(reader, member, sighting->row_seq, err);
		take_fullness(members, member, sighting->peak_bytes);
	}
	if (!has_ended)
		members_add(members, member);
	else if (code >= 0 && (code = take_end(pass, member, err)) == 0)
		*ARRAY_PUSH(&members->departed) = member;
	else
		member_free(member);
	if (has_ended && ++pass->passed > PASSED_BETWEEN_PRUNINGS + members->query->limit) {
		ranking_prune(members->ranking);
		pass->passed = 0;
	}
	return MIN(code, 0);
}

static bool has_departed(const struct members *members, int64_t id)
{
	for (size_t i = 0; i < members->departed.count; i++)
		if (members->departed.items[i]->id == id)
			return true;
	return false;
}

static int prepare_processes(struct pass *pass, struct error *err)
{
	sqlite3 *db = pass->reader->db;
	int code = sql_prepare(
		db, &pass->exit, err,
		"SELECT * FROM event WHERE process = ?1 AND seq BETWEEN ?2 AND ?2 + 1 AND kind = 'exit'");
	if (code == 0)
		column_map_init(&pass->exit_columns, &process_fields, pass->exit);
	if (code == 0 && schema_has_table(db, TABLE_TOTAL) &&
	    !ranking_is_search(pass->reader->members->query))
		code = sql_prepare(db, &pass->total, err, SELECT_TOTALS "AND life = %d AND id = ?",
		                   HISTORY_PROCESS, LIFE_SHORT);
	return code;
}

static int take_members(struct pass *pass, struct error *err)
{
	struct tally_reader *reader = pass->reader;
	struct members *members = reader->members;
	enum history_kind kind = members->query->kind;
	/* The counters of a process only rise, so its last row of all is enough. */
	bool needs_rows = kind != HISTORY_PROCESS || !reader->stretch->is_continued;
	SCOPED_SIGHTINGS sightings = { 0 };
	int code = kind == HISTORY_PROCESS ? prepare_processes(pass, err) : 0;
	if (code == 0 && !reader->before)
		code = take_first_sample(pass, err);
	else if (code == 0 && (kind != HISTORY_PROCESS || !reader->stretch->is_whole_file))
		code = tally_note_ends(reader, err);
	reader->has_frame = true;
	if (code == 0)
		code = thinned_list(reader, kind, pass->span->first_seq + !reader->before, needs_rows,
		                    &sightings, err);
	if (code == 0)
		code = take_present(pass, &sightings, needs_rows, err);
	for (size_t i = 0; code == 0 && i < sightings.count; i++) {
		int64_t id = sightings.items[i].id;
		if (!members_find(members, id) && !has_departed(members, id) && !is_slight(pass, id))
			code = take_arrival(pass, &sightings.items[i], err);
	}
	members_drop_ended(members, pass->span->last_seq);
	member_list_clear(&members->departed);
	int64_t time_ms = 0;
	if (code == 0 && needs_rows &&
	    (code = tally_find_time(reader, pass->span->last_seq, &time_ms, err)) == 0)
		members_count(members, time_ms);
	return code;
}

int tally_thinned(struct tally_reader *reader, struct error *err)
{
	struct pass pass = { reader, &reader->stretch->span };
	reader->skipped_seq = INT64_MAX;
	int code = take_members(&pass, err);
	statement_release(&pass.exit);
	statement_release(&pass.total);
	return code;
}
