#include "agent/web/answers.h"
#include "lib/base/alloc.h"
#include "lib/render/json.h"
#include "lib/store/recording.h"
#include "lib/store/sql.h"

#include <time.h>

/* NULL if the segment does not say. */
static json_t *hostname_in(const struct store *store, int64_t segment)
{
	struct error ignored;
	SCOPED char *path = store_segment_path(store, segment);
	SCOPED_SQL *db = NULL;
	SCOPED_STATEMENT *row = NULL;
	if (sql_open(path, false, &db, &ignored) < 0 ||
	    sql_prepare(db, &row, &ignored, "SELECT hostname FROM origin") < 0 ||
	    sql_step(row, &ignored) <= 0)
		return NULL;
	return json_text(sql_column_text(row, 0));
}

json_t *answer_recording(const struct store *store)
{
	struct recording recording = recording_survey(store, false);
	struct segment_numbers segments = store_list_segments(store);
	json_t *hostname = NULL;
	for (size_t i = segments.count; !hostname && i-- > 0;)
		hostname = hostname_in(store, segments.items[i]);
	free(segments.items);
	struct tm local = { 0 };
	localtime_r(&(time_t){ time(NULL) }, &local);
	return json_pack("{so? si so so sI}", "hostname", hostname, "utc_offset_seconds",
	                 (int)local.tm_gmtoff, "begin", json_seconds(recording.first_ms), "end",
	                 json_seconds(recording.last_ms), "samples", (json_int_t)recording.samples);
}
