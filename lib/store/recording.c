#include "lib/store/recording.h"

#include "lib/base/alloc.h"
#include "lib/base/text.h"
#include "lib/store/parts.h"
#include "lib/store/schema.h"
#include "lib/store/spans.h"

#include <inttypes.h>
#include <sys/param.h>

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

static void note_thinning(struct recording *recording, sqlite3 *db, int64_t begin_ms, int64_t end_ms)
{
	SCOPED_SPANS spans = { 0 };
	spans_find_thinned(db, begin_ms, end_ms, &spans, &(struct error){ 0 });
	for (size_t i = 0; i < spans.count; i++) {
		recording->thinned_until_ms = MAX(recording->thinned_until_ms, spans.items[i].end_ms);
		recording->step_ms = MAX(recording->step_ms, spans.items[i].step_ms);
	}
}

static struct recording survey(const struct store *store, int64_t begin_ms, int64_t end_ms, bool with_pmcs)
{
	struct recording recording = {
		.first_ms = UNKNOWN, .last_ms = UNKNOWN, .thinned_until_ms = UNKNOWN, .step_ms = UNKNOWN
	};
	SCOPED_PARTS parts = parts_list(store, PARTS_FINEST);
	for (size_t i = 0; i < parts.count; i++) {
		struct error ignored;
		SCOPED_SQL *db = NULL;
		int64_t sums[3];
		if (part_open(store, &parts.items[i], &db, &ignored) < 0)
			continue;
		note_thinning(&recording, db, begin_ms, end_ms);
		if (sql_numbers(db, sums, 3, &ignored,
		                "SELECT count(*), min(time_ms), max(time_ms) FROM %s "
		                "WHERE " IS_KEPT " AND time_ms BETWEEN %" PRId64 " AND %" PRId64,
		                parts.items[i].thinned.last ? "kept CROSS JOIN sample USING (seq)" : "sample",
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
	SCOPED_PARTS parts = parts_list(store, PARTS_FINEST);
	int64_t end_ms = UNKNOWN;
	for (size_t i = parts.count; i-- > 0;) {
		struct error ignored;
		SCOPED_SQL *db = NULL;
		int64_t found[3];
		if (part_open(store, &parts.items[i], &db, &ignored) < 0 ||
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
	return end_ms > time_ms ? end_ms : time_ms;
}
