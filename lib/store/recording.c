#include "lib/store/recording.h"

#include "lib/base/alloc.h"
#include "lib/base/text.h"
#include "lib/store/sql.h"

#include <inttypes.h>

static void add_pmcs(struct recording *recording, sqlite3 *db)
{
	struct error ignored;
	SCOPED_STATEMENT *events = NULL;
	if (sql_prepare(db, &events, &ignored, "SELECT DISTINCT event FROM pmc WHERE event NOT NULL") < 0)
		return;
	while (sql_step(events, &ignored) > 0) {
		const char *event = sql_column_text(events, 0);
		bool is_known = false;
		for (size_t i = 0; i < recording->pmcs.count; i++)
			is_known |= text_equal(recording->pmcs.items[i].event, event);
		if (!is_known)
			snprintf(ARRAY_PUSH(&recording->pmcs)->event, PMC_NAME_SIZE, "%s", event);
	}
}

static struct recording survey(const struct store *store, int64_t begin_ms, int64_t end_ms, bool with_pmcs)
{
	struct recording recording = { .first_ms = UNKNOWN, .last_ms = UNKNOWN };
	struct segment_numbers numbers = store_list_segments(store);
	for (size_t i = 0; i < numbers.count; i++) {
		struct error ignored;
		SCOPED char *path = store_segment_path(store, numbers.items[i]);
		SCOPED_SQL *db = NULL;
		int64_t sums[3];
		if (sql_open(path, false, &db, &ignored) < 0 ||
		    sql_numbers(db, sums, 3, &ignored,
		                "SELECT count(*), min(time_ms), max(time_ms) FROM sample "
		                "WHERE time_ms BETWEEN %" PRId64 " AND %" PRId64,
		                begin_ms, end_ms) < 0 ||
		    sums[0] <= 0)
			continue;
		if (!recording.samples || sums[1] < recording.first_ms)
			recording.first_ms = sums[1];
		if (sums[2] > recording.last_ms)
			recording.last_ms = sums[2];
		recording.samples += sums[0];
		recording.segments++;
		if (with_pmcs)
			add_pmcs(&recording, db);
	}
	free(numbers.items);
	return recording;
}

struct recording recording_survey(const struct store *store, bool with_pmcs)
{
	return survey(store, INT64_MIN, INT64_MAX, with_pmcs);
}

struct recording recording_survey_range(const struct store *store, int64_t begin_ms, int64_t end_ms)
{
	return survey(store, begin_ms, end_ms, false);
}

int64_t recording_end_of_run(const struct store *store, int64_t time_ms)
{
	struct segment_numbers numbers = store_list_segments(store);
	int64_t end_ms = UNKNOWN;
	for (size_t i = numbers.count; i-- > 0;) {
		struct error ignored;
		SCOPED char *path = store_segment_path(store, numbers.items[i]);
		SCOPED_SQL *db = NULL;
		int64_t found[3];
		if (sql_open(path, false, &db, &ignored) < 0 ||
		    sql_numbers(
			    db, found, 3, &ignored,
			    "SELECT time_ms, (SELECT time_ms FROM sample ORDER BY seq DESC LIMIT 1), "
			    "EXISTS (SELECT * FROM event WHERE seq = sample.seq AND kind = 'agent_start') "
			    "FROM sample ORDER BY seq LIMIT 1") < 0 ||
		    found[0] == UNKNOWN)
			continue;
		end_ms = end_ms == UNKNOWN ? found[1] : end_ms;
		if (found[0] <= time_ms)
			break;
		if (found[2])
			end_ms = UNKNOWN;
	}
	free(numbers.items);
	return end_ms > time_ms ? end_ms : time_ms;
}
