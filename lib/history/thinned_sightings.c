#include "lib/history/thinned_sightings.h"

#include "lib/base/alloc.h"
#include "lib/base/text.h"
#include "lib/store/schema.h"

#include <ctype.h>
#include <inttypes.h>
#include <sys/param.h>

int thinned_scan(struct tally_reader *reader, enum history_kind kind, int64_t first_seq, int64_t last_seq,
                 struct sightings *out, struct error *err)
{
	SCOPED char *condition = kind == HISTORY_SERVICE ? xasprintf("id < 0")
	                         : kind == HISTORY_PROCESS
	                                 ? xasprintf("id > 0")
	                                 : xasprintf("id IN (SELECT id FROM %s)", reader->table);
	SCOPED_STATEMENT *rows = NULL;
	int code = sql_prepare(reader->db, &rows, err,
	                       "SELECT seq, id, CASE WHEN exit_peak > ifnull(high, 0) THEN exit_peak ELSE "
	                       "high END FROM memory_range "
	                       "WHERE seq BETWEEN %" PRId64 " AND %" PRId64 " AND +%s ORDER BY seq, id",
	                       first_seq, last_seq, condition);
	return code < 0 ? code : sightings_gather(out, rows, err);
}

static int compare_ids(const void *a, const void *b)
{
	int64_t first = ((const struct sighting *)a)->id, second = ((const struct sighting *)b)->id;
	return (first > second) - (first < second);
}

/* Gives the number of rows. It also notes who ends. */
static int add_totals(struct tally_reader *reader, sqlite3_stmt *row, struct sightings *out,
                      struct error *err)
{
	int code, count = 0;
	for (; (code = sql_step(row, err)) > 0; count++) {
		struct sighting sighting = { sqlite3_column_int64(row, TOTAL_ID),
			                     sqlite3_column_int64(row, TOTAL_FIRST_SEQ),
			                     sqlite3_column_int64(row, TOTAL_ROW_SEQ),
			                     sql_column_number(row, TOTAL_PEAK) };
		int64_t last_seq = sql_column_number(row, TOTAL_LAST_SEQ);
		struct member *member =
			last_seq == UNKNOWN ? NULL : members_find(reader->members, sighting.id);
		if (member)
			member->last_seq = last_seq;
		if (sighting.row_seq)
			*ARRAY_PUSH(out) = sighting;
	}
	return code < 0 ? code : count;
}

/* Those that have the service and the start of the words, as far as that is ASCII, which is all that LIKE
 * folds. */
static int add_short_found(struct tally_reader *reader, struct sightings *out, struct error *err)
{
	const struct ranking_query *query = reader->members->query;
	const char *words = text_or(query->match, "");
	int length = 0;
	while (words[length] > ' ' && words[length] <= '~')
		length++;
	SCOPED char *pattern = xasprintf("%%%.*s%%", length, words);
	SCOPED_STATEMENT *row = NULL;
	const char *or_pid = isdigit((unsigned char)*words) ? "OR pid LIKE ?2" : "";
	int code = sql_prepare(reader->db, &row, err,
	                       SELECT_TOTALS "AND life = %d AND EXISTS (SELECT 1 FROM process "
	                                     "WHERE process.id = total.id AND (?1 IS NULL OR service = ?1) "
	                                     "AND (name LIKE ?2 OR program LIKE ?2 OR service LIKE ?2 %s))",
	                       HISTORY_PROCESS, LIFE_SHORT, or_pid);
	if (code < 0)
		return code;
	sqlite3_bind_text(row, 1, query->service, -1, SQLITE_STATIC);
	sqlite3_bind_text(row, 2, pattern, -1, SQLITE_STATIC);
	return add_totals(reader, row, out, err);
}

/* Most processes that come and go cannot be among the first in any order, and are only counted. */
static int add_short_notable(struct tally_reader *reader, struct sightings *out, struct error *err)
{
	struct ranking *ranking = reader->members->ranking;
	struct ranking_bounds bar = ranking_bar(ranking);
	SCOPED_STATEMENT *row = NULL;
	int64_t all = 0;
	int code = sql_numbers(reader->db, &all, 1, err,
	                       "SELECT count(*) FROM total WHERE kind = %d AND life = %d", HISTORY_PROCESS,
	                       LIFE_SHORT);
	if (code == 0)
		code = sql_prepare(reader->db, &row, err,
		                   SELECT_TOTALS "AND life = %d AND (%d OR peak_bytes > %" PRId64
		                                 " OR cpu_us > %" PRId64 " OR wait_us > %" PRId64
		                                 " OR io_bytes > %" PRId64 ")",
		                   HISTORY_PROCESS, LIFE_SHORT, !ranking->has_bar, bar.peak_bytes, bar.cpu_us,
		                   bar.wait_us, bar.io_bytes);
	if (code == 0 && (code = add_totals(reader, row, out, err)) >= 0)
		ranking_count_passed(ranking, (size_t)(all - code));
	return code;
}

/* Of those that stay throughout, where nothing else is needed. Both are by id. */
static int take_peaks(struct tally_reader *reader, struct error *err)
{
	const struct member_list *present = &reader->members->present;
	SCOPED_STATEMENT *row = NULL;
	int code = sql_prepare(
		reader->db, &row, err,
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
		member_take_peak(present->items[at], bytes);
	}
	return code;
}

/* As thinned_scan() of the whole file, which the thinning has done already. */
static int read_totals(struct tally_reader *reader, enum history_kind kind, bool needs_rows,
                       struct sightings *out, struct error *err)
{
	const struct ranking_query *query = reader->members->query;
	SCOPED_STATEMENT *row = NULL;
	int code = sql_prepare(reader->db, &row, err, SELECT_TOTALS "AND life BETWEEN %d AND %d", kind,
	                       needs_rows ? LIFE_IDLE : LIFE_OTHER, LIFE_OTHER);
	if (code == 0)
		code = add_totals(reader, row, out, err);
	if (code >= 0 && !needs_rows)
		code = take_peaks(reader, err);
	if (code >= 0 && query->kind == HISTORY_PROCESS)
		code = (ranking_is_search(query) ? add_short_found : add_short_notable)(reader, out, err);
	if (out->count)
		qsort(out->items, out->count, sizeof *out->items, compare_ids);
	return MIN(code, 0);
}

int thinned_list(struct tally_reader *reader, enum history_kind kind, int64_t first_seq, bool needs_rows,
                 struct sightings *out, struct error *err)
{
	return reader->stretch->is_whole_file
	               ? read_totals(reader, kind, needs_rows, out, err)
	               : thinned_scan(reader, kind, first_seq, reader->stretch->span.last_seq, out, err);
}

int thinned_find_keyframe(struct tally_reader *reader, int64_t *out, struct error *err)
{
	return sql_numbers(reader->db, out, 1, err,
	                   "SELECT max(seq) FROM kept CROSS JOIN main.sample USING (seq) WHERE keyframe AND "
	                   "seq <= %" PRId64,
	                   reader->stretch->span.first_seq);
}
