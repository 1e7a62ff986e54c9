#include "lib/store/spans.h"

#include "lib/base/alloc.h"
#include "lib/base/clock.h"
#include "lib/store/schema.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/param.h>

/* A snapshot from elsewhere may hold any numbers, and these keep the arithmetic on them from overflowing. */
#define LATEST_MS (1000000 * DAY_MS)
#define LAST_SEQ (INT64_C(1) << 48)

int span_narrow(sqlite3 *db, struct span *span, int64_t begin_ms, int64_t end_ms, struct error *err)
{
	int64_t found[4];
	int code = sql_numbers(
		db, found, 4, err,
		"SELECT min(seq), max(seq), min(time_ms), max(time_ms) FROM sample WHERE seq BETWEEN "
		"%" PRId64 " AND %" PRId64 " AND time_ms BETWEEN %" PRId64 " AND %" PRId64,
		span->first_seq, span->last_seq, MAX(begin_ms, 0), MIN(end_ms, LATEST_MS));
	*span = (struct span){ found[0], found[1], found[2], found[3], UNKNOWN };
	return code < 0 ? code : found[0] == UNKNOWN ? -ENODATA : 0;
}

static int add_unthinned(sqlite3 *db, int64_t first_seq, int64_t last_seq, int64_t begin_ms, int64_t end_ms,
                         struct spans *out, struct error *err)
{
	struct span span = { first_seq, last_seq };
	int code = first_seq > last_seq ? -ENODATA : span_narrow(db, &span, begin_ms, end_ms, err);
	if (code == 0)
		*ARRAY_PUSH(out) = span;
	return code == -ENODATA ? 0 : code;
}

static void extend(struct span *span, int64_t seq, int64_t time_ms)
{
	span->last_seq = seq;
	span->begin_ms = MIN(span->begin_ms, time_ms);
	span->end_ms = MAX(span->end_ms, time_ms);
}

/* The samples of each thinned file begin with a keyframe, and those that were not thinned lie between. */
static int find(sqlite3 *db, int64_t begin_ms, int64_t end_ms, bool only_thinned, struct spans *out,
                struct error *err)
{
	SCOPED_STATEMENT *row = NULL;
	int code =
		!schema_has_table(db, TABLE_KEPT)
			? 0
			: sql_prepare(db, &row, err,
	                              "SELECT seq, time_ms, span_ms, keyframe FROM kept CROSS JOIN sample "
	                              "USING (seq) "
	                              "WHERE seq BETWEEN 0 AND %" PRId64 " AND time_ms BETWEEN 0 AND %" PRId64
	                              " AND span_ms BETWEEN 0 AND time_ms ORDER BY seq",
	                              LAST_SEQ, LATEST_MS);
	int64_t seq_before = -1, time_before_ms = 0;
	struct span *span = NULL;
	while (row && code >= 0 && (code = sql_step(row, err)) > 0) {
		int64_t seq = sqlite3_column_int64(row, 0), time_ms = sqlite3_column_int64(row, 1);
		int64_t span_ms = sqlite3_column_int64(row, 2);
		bool is_first = seq_before < 0 || sqlite3_column_int(row, 3);
		span = is_first ? NULL : span;
		if (is_first && !only_thinned)
			code = add_unthinned(db, seq_before + 1, seq - 1, begin_ms, end_ms, out, err);
		if (time_ms >= begin_ms && (time_ms <= end_ms || time_ms - span_ms < end_ms)) {
			bool reaches_back = !is_first && span_ms && time_ms > begin_ms;
			if (!span && reaches_back)
				*(span = ARRAY_PUSH(out)) = (struct span){ seq_before, seq_before,
					                                   time_before_ms, time_before_ms };
			else if (!span)
				*(span = ARRAY_PUSH(out)) = (struct span){ seq, seq, time_ms, time_ms };
			extend(span, seq, time_ms);
			span->step_ms = MAX(span->step_ms, span_ms);
		}
		seq_before = seq;
		time_before_ms = time_ms;
	}
	if (code < 0 || only_thinned)
		return MIN(code, 0);
	return add_unthinned(db, seq_before + 1, LAST_SEQ, begin_ms, end_ms, out, err);
}

int spans_find(sqlite3 *db, int64_t begin_ms, int64_t end_ms, struct spans *out, struct error *err)
{
	return find(db, begin_ms, end_ms, false, out, err);
}

int spans_find_thinned(sqlite3 *db, int64_t begin_ms, int64_t end_ms, struct spans *out, struct error *err)
{
	return find(db, begin_ms, end_ms, true, out, err);
}

void spans_free(struct spans *spans)
{
	free(spans->items);
	*spans = (struct spans){ 0 };
}
