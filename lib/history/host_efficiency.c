#include "lib/history/host_efficiency.h"

#include "lib/base/text.h"
#include "lib/history/reading.h"

#include <sys/param.h>

/* Counts are totals, so two samples would do, but a reload starts them again. */
enum { STEPS_PER_SEGMENT = 32 };

/* Most hosts have no counters, and are spared the search for the range. */
static bool has_counts_since(const struct store *store, int64_t begin_ms)
{
	SCOPED_PARTS parts = parts_list(store, PARTS_FINEST);
	int64_t counted_seq = UNKNOWN, first_ms = UNKNOWN;
	for (size_t i = parts.count;
	     i-- > 0 && counted_seq == UNKNOWN && (first_ms == UNKNOWN || first_ms > begin_ms);) {
		SCOPED_SQL *db = NULL;
		struct error ignored;
		if (part_open(store, &parts.items[i], &db, &ignored) < 0)
			continue;
		sql_numbers(db, &counted_seq, 1, &ignored, "SELECT min(seq) FROM pmc");
		sql_numbers(db, &first_ms, 1, &ignored, "SELECT time_ms FROM sample ORDER BY seq LIMIT 1");
	}
	return counted_seq != UNKNOWN;
}

static int read_counts(sqlite3_stmt *rows, int64_t seq, struct basic_counts *out, struct error *err)
{
	struct pmc pmcs[MAX_PMCS];
	size_t count = 0;
	int code;
	sqlite3_bind_int64(rows, 1, seq);
	for (; (code = sql_step(rows, err)) > 0; count++) {
		snprintf(pmcs[count].event, PMC_NAME_SIZE, "%s", text_or(sql_column_text(rows, 0), ""));
		pmcs[count].count = sql_column_number(rows, 1);
	}
	*out = basic_counts_of(pmcs, count);
	return code;
}

static int add_stretch(void *sums, sqlite3 *db, const struct stretch *stretch, struct error *err)
{
	SCOPED_STATEMENT *rows = NULL;
	int code = sql_prepare(db, &rows, err,
	                       "SELECT event, count FROM pmc WHERE seq = "
	                       "(SELECT min(seq) FROM pmc WHERE seq >= ?) LIMIT %d",
	                       MAX_PMCS);
	struct basic_counts before, now;
	values_forget(before.of, BASIC_EVENT_COUNT);
	for (int step = 0; code == 0 && step <= STEPS_PER_SEGMENT; step++, before = now) {
		int64_t offset =
			(stretch->span.last_seq - stretch->span.first_seq) * step / STEPS_PER_SEGMENT;
		code = read_counts(rows, stretch->span.first_seq + offset, &now, err);
		efficiency_add(sums, before, now);
	}
	return code;
}

static struct efficiency read_range(const struct store *store, int64_t begin_ms, int64_t end_ms,
                                    int64_t least_ms)
{
	struct history_query range = { HISTORY_HOST, .begin_ms = begin_ms, .end_ms = end_ms };
	struct efficiency_sums sums = { 0 };
	struct error ignored;
	SCOPED_READING reading;
	bool is_read = reading_open(&reading, store, &range, &ignored) == 0 && reading.stretches.count &&
	               reading.end_ms - reading.begin_ms >= least_ms &&
	               reading_run(&reading, add_stretch, &sums, &ignored) == 0;
	return is_read ? efficiency_of(&sums) : NO_EFFICIENCY;
}

struct onset_efficiency host_efficiency_read(const struct store *store, const struct incident *incident)
{
	struct onset_efficiency host = { NO_EFFICIENCY, NO_EFFICIENCY };
	int64_t end_ms = MIN(incident->closed_ms, incident->updated_ms), onset_ms = incident->onset_ms;
	if (onset_ms <= 0 || onset_ms >= end_ms || !has_counts_since(store, onset_ms))
		return host;
	host.since = read_range(store, onset_ms, end_ms, 0);
	/* A moment is nothing to compare with. */
	int64_t length_ms = end_ms - onset_ms;
	host.before = read_range(store, onset_ms - length_ms, onset_ms, length_ms / 10);
	return host;
}
