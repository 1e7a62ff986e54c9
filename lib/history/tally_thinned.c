#include "lib/history/tally_thinned.h"

#include "lib/base/alloc.h"
#include "lib/base/text.h"
#include "lib/history/tracks.h"
#include "lib/store/schema.h"

#include <ctype.h>
#include <inttypes.h>
#include <sys/param.h>

enum {
	TOTAL_ID,
	TOTAL_PEAK,
	TOTAL_CPU,
	TOTAL_WAIT,
	TOTAL_IO,
	TOTAL_FIRST_SEQ,
	TOTAL_ROW_SEQ,
	TOTAL_LAST_SEQ
};
#define SELECT_TOTALS \
	"SELECT id, peak_bytes, cpu_us, wait_us, io_bytes, first_seq, row_seq, last_seq FROM total WHERE " \
	"kind = %d "
enum { SERVICE_PRIVATE = 2, SERVICE_PROCESSES = 5 };

/* The bar that a process must pass is raised after so many have. */
enum { PASSED_BETWEEN_PRUNINGS = 200 };

struct pass {
	struct tally_reader *reader;
	const struct span *span;
	sqlite3_stmt *exit, *total;
	struct column_map exit_columns;
	size_t passed;
};

static int find_time(struct tally_reader *reader, int64_t seq, int64_t *time_ms, struct error *err)
{
	int code = tally_find_frame(reader, &seq, time_ms, err);
	return MIN(code, 0);
}

static int scan(const struct pass *pass, enum history_kind kind, int64_t first_seq, int64_t last_seq,
                struct sightings *out, struct error *err)
{
	SCOPED char *condition = kind == HISTORY_SERVICE ? xasprintf("id < 0")
	                         : kind == HISTORY_PROCESS
	                                 ? xasprintf("id > 0")
	                                 : xasprintf("id IN (SELECT id FROM %s)", pass->reader->table);
	SCOPED_STATEMENT *rows = NULL;
	int code = sql_prepare(pass->reader->db, &rows, err,
	                       "SELECT seq, id, CASE WHEN exit_peak > ifnull(high, 0) THEN exit_peak ELSE "
	                       "high END FROM memory_range "
	                       "WHERE seq BETWEEN %" PRId64 " AND %" PRId64 " AND +%s ORDER BY seq, id",
	                       first_seq, last_seq, condition);
	return code < 0 ? code : sightings_gather(out, rows, err);
}

static void take_peak(struct member *member, int64_t bytes)
{
	struct ranked *subject = member->subject;
	if (subject && bytes > subject->peak_bytes)
		subject->peak_bytes = bytes;
}

static bool is_search(const struct ranking_query *query)
{
	return query->match || query->service;
}

static int compare_ids(const void *a, const void *b)
{
	int64_t first = ((const struct sighting *)a)->id, second = ((const struct sighting *)b)->id;
	return (first > second) - (first < second);
}

/* Gives the number of rows. It also notes who ends. */
static int add_totals(struct pass *pass, sqlite3_stmt *row, struct sightings *out, struct error *err)
{
	int code, count = 0;
	for (; (code = sql_step(row, err)) > 0; count++) {
		struct sighting sighting = { sqlite3_column_int64(row, TOTAL_ID),
			                     sqlite3_column_int64(row, TOTAL_FIRST_SEQ),
			                     sqlite3_column_int64(row, TOTAL_ROW_SEQ),
			                     sql_column_number(row, TOTAL_PEAK) };
		int64_t last_seq = sql_column_number(row, TOTAL_LAST_SEQ);
		struct member *member =
			last_seq == UNKNOWN ? NULL : members_find(pass->reader->members, sighting.id);
		if (member)
			member->last_seq = last_seq;
		if (sighting.row_seq)
			*ARRAY_PUSH(out) = sighting;
	}
	return code < 0 ? code : count;
}

/* Those that have the service and the start of the words, as far as that is ASCII, which is all that LIKE
 * folds. */
static int add_short_found(struct pass *pass, struct sightings *out, struct error *err)
{
	const struct ranking_query *query = pass->reader->members->query;
	const char *words = text_or(query->match, "");
	int length = 0;
	while (words[length] > ' ' && words[length] <= '~')
		length++;
	SCOPED char *pattern = xasprintf("%%%.*s%%", length, words);
	SCOPED_STATEMENT *row = NULL;
	int code = sql_prepare(
		pass->reader->db, &row, err,
		SELECT_TOTALS
		"AND life = %d AND id IN (SELECT id FROM process WHERE (?1 IS NULL OR service = ?1) "
		"AND (name LIKE ?2 OR program LIKE ?2 OR service LIKE ?2 %s))",
		HISTORY_PROCESS, LIFE_SHORT, isdigit((unsigned char)*words) ? "OR pid LIKE ?2" : "");
	if (code < 0)
		return code;
	sqlite3_bind_text(row, 1, query->service, -1, SQLITE_STATIC);
	sqlite3_bind_text(row, 2, pattern, -1, SQLITE_STATIC);
	return add_totals(pass, row, out, err);
}

/* Most processes that come and go cannot be among the first in any order, and are only counted. */
static int add_short_notable(struct pass *pass, struct sightings *out, struct error *err)
{
	struct ranking *ranking = pass->reader->members->ranking;
	struct ranking_bounds bar = ranking_bar(ranking);
	SCOPED_STATEMENT *row = NULL;
	int64_t all = 0;
	int code = sql_numbers(pass->reader->db, &all, 1, err,
	                       "SELECT count(*) FROM total WHERE kind = %d AND life = %d", HISTORY_PROCESS,
	                       LIFE_SHORT);
	if (code == 0)
		code = sql_prepare(pass->reader->db, &row, err,
		                   SELECT_TOTALS "AND life = %d AND (%d OR peak_bytes > %" PRId64
		                                 " OR cpu_us > %" PRId64 " OR wait_us > %" PRId64
		                                 " OR io_bytes > %" PRId64 ")",
		                   HISTORY_PROCESS, LIFE_SHORT, !ranking->has_bar, bar.peak_bytes, bar.cpu_us,
		                   bar.wait_us, bar.io_bytes);
	if (code == 0 && (code = add_totals(pass, row, out, err)) >= 0)
		ranking_count_passed(ranking, (size_t)(all - code));
	return code;
}

/* Of those that stay throughout, where nothing else is needed. Both are by id. */
static int take_peaks(struct pass *pass, struct error *err)
{
	const struct member_list *present = &pass->reader->members->present;
	SCOPED_STATEMENT *row = NULL;
	int code = sql_prepare(
		pass->reader->db, &row, err,
		"SELECT id, ifnull(peak_bytes, -1) FROM total WHERE kind = %d AND life = %d ORDER BY id",
		HISTORY_PROCESS, LIFE_CHANGED);
	for (size_t at = 0; code >= 0 && (code = sql_step(row, err)) > 0;) {
		int64_t id = sqlite3_column_int64(row, 0), bytes = sqlite3_column_int64(row, 1);
		while (at < present->count && present->items[at]->id < id)
			at++;
		if (at == present->count || present->items[at]->id != id || bytes < 0)
			continue;
		/* As a parent, it can have passed on no more. */
		present->items[at]->bytes = bytes;
		take_peak(present->items[at], bytes);
	}
	return code;
}

/* As scan() of the whole file, which the thinning has done already. */
static int read_totals(struct pass *pass, enum history_kind kind, bool needs_rows, struct sightings *out,
                       struct error *err)
{
	const struct ranking_query *query = pass->reader->members->query;
	SCOPED_STATEMENT *row = NULL;
	int code = sql_prepare(pass->reader->db, &row, err, SELECT_TOTALS "AND life BETWEEN %d AND %d", kind,
	                       needs_rows ? LIFE_IDLE : LIFE_OTHER, LIFE_OTHER);
	if (code == 0)
		code = add_totals(pass, row, out, err);
	if (code >= 0 && !needs_rows)
		code = take_peaks(pass, err);
	if (code >= 0 && query->kind == HISTORY_PROCESS)
		code = (is_search(query) ? add_short_found : add_short_notable)(pass, out, err);
	if (out->count)
		qsort(out->items, out->count, sizeof *out->items, compare_ids);
	return MIN(code, 0);
}

static int list(struct pass *pass, enum history_kind kind, int64_t first_seq, bool needs_rows,
                struct sightings *out, struct error *err)
{
	return pass->reader->stretch->is_whole_file
	               ? read_totals(pass, kind, needs_rows, out, err)
	               : scan(pass, kind, first_seq, pass->span->last_seq, out, err);
}

static int find_keyframe(const struct pass *pass, int64_t *out, struct error *err)
{
	return sql_numbers(pass->reader->db, out, 1, err,
	                   "SELECT max(seq) FROM kept CROSS JOIN main.sample USING (seq) WHERE keyframe AND "
	                   "seq <= %" PRId64,
	                   pass->span->first_seq);
}

static int take_first_sample(struct pass *pass, struct error *err)
{
	struct tally_reader *reader = pass->reader;
	struct members *members = reader->members;
	SCOPED_SIGHTINGS sightings = { 0 };
	int64_t keyframe, time_ms = 0;
	members->phase = members->phase == PHASE_BEFORE ? PHASE_BASE : PHASE_WITHIN;
	int code = find_keyframe(pass, &keyframe, err);
	if (code == 0)
		code = scan(pass, members->query->kind, or_zero(keyframe), pass->span->first_seq, &sightings,
		            err);
	if (code == 0)
		code = tally_take_latest(reader, &sightings, pass->span->first_seq, err);
	if (code == 0)
		code = find_time(reader, pass->span->first_seq, &time_ms, err);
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
			take_peak(member, sighting->peak_bytes);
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
			code = find_time(reader, sighting->first_seq, &time_ms, err);
		member_take_last(members, member, time_ms);
		take_peak(member, sighting->peak_bytes);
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
	if (code == 0 && schema_has_table(db, TABLE_TOTAL) && !is_search(pass->reader->members->query))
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
		code = list(pass, kind, pass->span->first_seq + !reader->before, needs_rows, &sightings, err);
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
	if (code == 0 && needs_rows && (code = find_time(reader, pass->span->last_seq, &time_ms, err)) == 0)
		members_count(members, time_ms);
	return code;
}

struct service_row {
	int64_t bytes, processes, values[PROCESS_FIELD_COUNT];
};

static int read_service(sqlite3_stmt *row, const struct column_map *columns, const struct sighting *sighting,
                        struct service_row *out, struct error *err)
{
	out->bytes = out->processes = UNKNOWN;
	values_forget(out->values, PROCESS_FIELD_COUNT);
	if (!sighting)
		return 0;
	sqlite3_bind_int64(row, 1, sighting->row_seq);
	sqlite3_bind_int64(row, 2, sighting->id);
	int code = sql_step(row, err);
	if (code > 0) {
		out->bytes = sql_column_number(row, SERVICE_PRIVATE);
		out->processes = sql_column_number(row, SERVICE_PROCESSES);
		column_map_read(columns, row, out->values);
	}
	sqlite3_reset(row);
	return MIN(code, 0);
}

/* `base` is unknown unless the range begins here. `within` may be NULL. */
static int count_service(struct pass *pass, struct ranked *subject, const struct service_row *base,
                         const struct service_row *last, const struct sighting *within, struct error *err)
{
	struct tally_reader *reader = pass->reader;
	for (size_t i = 0; i < PROCESS_FIELD_COUNT; i++)
		if (process_fields.items[i].kind == KIND_COUNTER && last->values[i] != UNKNOWN)
			subject->values[i] = or_zero(subject->values[i]) +
			                     or_zero(difference(last->values[i], or_zero(base->values[i])));
	if (base->processes != UNKNOWN) {
		subject->first_bytes = subject->last_bytes = subject->peak_bytes = base->bytes;
		subject->members = (int)base->processes;
		subject->is_new = false;
	}
	subject->peak_bytes = MAX(subject->peak_bytes, within ? within->peak_bytes : UNKNOWN);
	if (last->processes != UNKNOWN) {
		subject->frame = reader->members->frame;
		subject->last_bytes = last->bytes;
		subject->members = (int)last->processes;
	}
	int code = subject->first_ms != UNKNOWN
	                   ? 0
	                   : find_time(reader,
	                               within && subject->is_new ? within->first_seq : pass->span->first_seq,
	                               &subject->first_ms, err);
	return code < 0 ? code
	                : find_time(reader,
	                            within && last->processes == UNKNOWN ? within->row_seq
	                                                                 : pass->span->last_seq,
	                            &subject->last_ms, err);
}

static int take_services(struct pass *pass, struct error *err)
{
	struct members *members = pass->reader->members;
	sqlite3 *db = pass->reader->db;
	SCOPED_SIGHTINGS bases = { 0 };
	SCOPED_SIGHTINGS withins = { 0 };
	SCOPED_STATEMENT *names = NULL;
	SCOPED_STATEMENT *row = NULL;
	struct column_map columns;
	bool has_base = members->phase == PHASE_BEFORE;
	int64_t keyframe;
	int code = find_keyframe(pass, &keyframe, err);
	if (code == 0 && has_base)
		code = scan(pass, HISTORY_SERVICE, or_zero(keyframe), pass->span->first_seq, &bases, err);
	if (code == 0)
		code = list(pass, HISTORY_SERVICE, pass->span->first_seq + has_base, true, &withins, err);
	if (code == 0)
		code = sql_prepare(db, &names, err,
		                   "SELECT id, name FROM service WHERE whole AND name NOT NULL");
	if (code == 0)
		code = sql_prepare(db, &row, err, "SELECT * FROM service_sample WHERE seq = ? AND id = ?");
	if (code == 0)
		column_map_init(&columns, &process_fields, row);
	members->frame++;
	members->phase = PHASE_WITHIN;
	while (code >= 0 && (code = sql_step(names, err)) > 0) {
		int64_t id = sqlite3_column_int64(names, 0);
		const struct sighting *before = sightings_find(&bases, id),
				      *within = sightings_find(&withins, id);
		struct service_row base, last;
		code = read_service(row, &columns, before, &base, err);
		if (code == 0)
			code = read_service(row, &columns, within ? within : before, &last, err);
		struct ranked *subject = code == 0 && (within || base.processes != UNKNOWN)
		                                 ? members_service(members, sql_column_text(names, 1))
		                                 : NULL;
		if (subject)
			code = count_service(pass, subject, &base, &last, within, err);
	}
	return code;
}

/* Where samples are not thinned, a service is added up from its processes. They count from here. */
static int hand_over(struct pass *pass, struct error *err)
{
	struct members *members = pass->reader->members;
	SCOPED_SIGHTINGS sightings = { 0 };
	int64_t keyframe;
	int code = find_keyframe(pass, &keyframe, err);
	if (code == 0)
		code = list(pass, HISTORY_PROCESS, or_zero(keyframe), true, &sightings, err);
	members->phase = PHASE_BEFORE;
	if (code == 0)
		code = tally_take_latest(pass->reader, &sightings, pass->span->last_seq, err);
	members->phase = PHASE_WITHIN;
	return code < 0 ? code : find_time(pass->reader, pass->span->last_seq, &members->base_ms, err);
}

int tally_thinned(struct tally_reader *reader, struct error *err)
{
	struct members *members = reader->members;
	struct pass pass = { reader, &reader->stretch->span };
	reader->skipped_seq = INT64_MAX;
	int code;
	if (members->query->kind == HISTORY_SERVICE) {
		member_list_clear(&members->present);
		member_list_clear(&members->departed);
		code = take_services(&pass, err);
		if (code == 0 && reader->stretch->precedes_unthinned)
			code = hand_over(&pass, err);
	} else {
		code = take_members(&pass, err);
	}
	statement_release(&pass.exit);
	statement_release(&pass.total);
	return code;
}
