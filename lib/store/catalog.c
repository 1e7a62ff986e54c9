#include "lib/store/catalog.h"

#include "lib/base/alloc.h"
#include "lib/base/log.h"
#include "lib/base/text.h"
#include "lib/store/event_rows.h"
#include "lib/store/parts.h"
#include "lib/store/schema.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>

enum { OVERDUE_INTERVALS = 3, SLACK_MS = 2000 };

static int read_samples(struct catalog *catalog, sqlite3 *db, int64_t after, struct error *err)
{
	SCOPED_STATEMENT *row = NULL;
	/* A thinned sample shows the least that was available since the one before. */
	bool has_thinned = schema_has_table(db, TABLE_KEPT);
	int code = sql_prepare(
		db, &row, err,
		"SELECT seq, time_ms, interval_ms, 1 - 1.0 * %s / mem_total_bytes, keyframe, %s "
		"FROM sample LEFT JOIN host USING (seq) WHERE seq > %" PRId64 " AND " IS_KEPT " ORDER BY seq",
		has_thinned ? "ifnull((SELECT low FROM field_range WHERE seq = sample.seq AND id = 0 AND "
			      "field = 'mem_available_bytes'), mem_available_bytes)"
			    : "mem_available_bytes",
		has_thinned ? "seq IN (SELECT seq FROM kept)" : "0", after);
	while (code >= 0 && (code = sql_step(row, err)) > 0)
		*ARRAY_PUSH(catalog) = (struct catalog_entry){
			.seq = sqlite3_column_int64(row, 0),
			.time_ms = sqlite3_column_int64(row, 1),
			.interval_ms = sqlite3_column_int64(row, 2),
			.used_share = sqlite3_column_type(row, 3) == SQLITE_NULL
			                      ? NAN
			                      : (float)sqlite3_column_double(row, 3),
			.is_keyframe = sqlite3_column_int(row, 4),
			.is_thinned = sqlite3_column_int(row, 5),
		};
	return code;
}

static int read_events(struct catalog *catalog, sqlite3 *db, int64_t after, struct error *err)
{
	SCOPED_STATEMENT *row = NULL;
	int code = sql_prepare(db, &row, err,
	                       SELECT_RECORDED_EVENTS
	                       "WHERE event.seq > %" PRId64
	                       " AND kind NOT IN ('start', 'exit', 'exec') ORDER BY event.seq, number",
	                       after);
	while (code >= 0 && (code = sql_step(row, err)) > 0)
		recorded_events_add(&catalog->events, row);
	return code;
}

static int read_hostname(struct catalog *catalog, sqlite3 *db, struct error *err)
{
	SCOPED_STATEMENT *row = NULL;
	int code = sql_prepare(db, &row, err, "SELECT hostname FROM origin");
	if (code == 0 && (code = sql_step(row, err)) > 0)
		text_replace(&catalog->hostname, sql_column_text(row, 0));
	return code;
}

static void read_part(struct catalog *catalog, const struct store *store, struct part *part)
{
	struct error err;
	int64_t number = part->segments.last;
	SCOPED_SQL *db = NULL;
	int64_t after = catalog->count ? catalog->items[catalog->count - 1].seq : INT64_MIN + 1;
	int code = part_open(store, part, &db, &err);
	SCOPED char *path = part_path(store, part);
	if (code == 0)
		code = sql_run(db, &err, "BEGIN");
	if (code == 0)
		code = read_samples(catalog, db, after, &err);
	if (code == 0)
		code = read_events(catalog, db, after, &err);
	if (code == 0)
		code = read_hostname(catalog, db, &err);
	/* The agent may have just unlinked it, or only just made it. */
	if (code < 0 && code != -ENODATA && code != -ENOENT && number != catalog->last_segment)
		log_warning("leaving out %s: %s", path, err.message);
	catalog->last_segment = number;
}

bool catalog_refresh(struct catalog *catalog, const struct store *store)
{
	SCOPED_PARTS parts = parts_list(store, PARTS_FINEST);
	int64_t first = parts.count ? parts.items[0].segments.first : 0, last_thinned = 0;
	for (size_t i = 0; i < parts.count; i++)
		last_thinned = parts.items[i].thinned.last ? parts.items[i].segments.last : last_thinned;
	bool has_expired = first != catalog->first_segment || last_thinned != catalog->last_thinned;
	if (has_expired) {
		catalog_free(catalog);
		catalog->first_segment = first;
		catalog->last_thinned = last_thinned;
	}
	size_t known = catalog->count;
	for (size_t i = 0; i < parts.count; i++)
		if (parts.items[i].segments.last >= catalog->last_segment)
			read_part(catalog, store, &parts.items[i]);
	return has_expired || catalog->count > known;
}

void catalog_free(struct catalog *catalog)
{
	records_free(&catalog->events);
	free(catalog->items);
	free(catalog->hostname);
	*catalog = (struct catalog){ 0 };
}

size_t catalog_find_seq(const struct catalog *catalog, int64_t seq)
{
	return LOWER_BOUND(i, catalog->count - 1, catalog->items[i].seq < seq);
}

size_t catalog_find_nearest(const struct catalog *catalog, int64_t time_ms)
{
	size_t best = 0;
	for (size_t i = 1; i < catalog->count; i++)
		if (llabs(catalog->items[i].time_ms - time_ms) <=
		    llabs(catalog->items[best].time_ms - time_ms))
			best = i;
	return best;
}

bool catalog_is_overdue(const struct catalog_entry *entry, int64_t time_ms)
{
	return time_ms - entry->time_ms > OVERDUE_INTERVALS * entry->interval_ms + SLACK_MS;
}
