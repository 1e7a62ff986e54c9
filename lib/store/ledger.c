#include "lib/store/ledger.h"

#include "lib/base/alloc.h"
#include "lib/base/clock.h"
#include "lib/base/text.h"
#include "lib/render/record_json.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <string.h>
#include <sys/param.h>

#define SILENCES_NOTE "silences"
#define INVESTIGATION_NOTE "investigation "

static int verify(const char *path, struct error *err)
{
	SCOPED_SQL *db = NULL;
	SCOPED_STATEMENT *check = NULL;
	int code = sql_open(path, false, &db, err);
	if (code == 0)
		code = sql_prepare(db, &check, err, "PRAGMA quick_check(1)");
	if (code == 0)
		code = sql_step(check, err);
	if (code > 0 && !text_equal(sql_column_text(check, 0), "ok"))
		return error_set(err, -EBADMSG, "it is damaged");
	return code;
}

/* Under another name first, so that a kill leaves no half-made file that looks damaged. */
static int create(const char *path, struct error *err)
{
	struct database database = { 0 };
	SCOPED char *draft = xasprintf("%s.new", path);
	int code = database_create(&database, draft, FILE_LEDGER, err);
	if (!database_close(&database) && code == 0)
		code = error_set(err, -EIO, "it could not be sealed");
	store_file_remove(path);
	if (code == 0 && rename(draft, path) != 0)
		code = error_system(err, -errno, "naming it");
	store_file_remove(draft);
	return code;
}

int ledger_prepare(const struct store *store, struct error *err)
{
	SCOPED char *path = store_ledger_path(store);
	int code = verify(path, err);
	if (code == -EBADMSG || code == -ENODATA)
		store_file_set_aside(path, err);
	if (code == -EBADMSG || code == -ENODATA || code == -ENOENT)
		code = create(path, err);
	return code < 0 ? error_prefix(err, code, "opening %s", path) : 0;
}

struct adoption {
	struct buffer *rows;
	int64_t last_id;
};

static void close_as_lost(void *context, const char *subject, struct incident *incident)
{
	struct adoption *adoption = context;
	adoption->last_id = MAX(adoption->last_id, incident->id);
	if (!incident_is_open(incident))
		return;
	incident->closed_ms = incident->updated_ms;
	incident->outcome = OUTCOME_LOST;
	ledger_put_incident(adoption->rows, subject, incident);
}

int ledger_adopt(const struct store *store, struct buffer *rows, int64_t *last_id, struct error *err)
{
	struct adoption adoption = { rows, *last_id };
	int code = ledger_prepare(store, err);
	if (code == 0)
		code = ledger_read_incidents(store, close_as_lost, &adoption, err);
	*last_id = adoption.last_id;
	return code;
}

struct ledger_stamp ledger_stamp(const struct store *store)
{
	SCOPED char *path = store_ledger_path(store);
	return (struct ledger_stamp){ store_file_stamp(path, ""), store_file_stamp(path, "-wal").bytes };
}

bool ledger_is_unchanged(const struct store *store, const struct ledger_stamp *stamp)
{
	struct ledger_stamp now = ledger_stamp(store);
	return now.file.inode && memcmp(&now, stamp, sizeof now) == 0;
}

/* Mere suspicions go before leaks and OOM kills. The newest incident is always kept, because the next id
 * follows from it. */
static int forget_beyond(sqlite3 *db, int incidents, int baselines, struct error *err)
{
	return sql_run(
		db, err,
		"DELETE FROM incident WHERE id IN (SELECT id FROM incident WHERE closed_ms IS NOT NULL "
		"AND id < (SELECT max(id) FROM incident) ORDER BY confirmed_ms IS NULL AND subject NOT LIKE "
		"'kill %%', id DESC LIMIT -1 "
		"OFFSET %d);"
		"DELETE FROM floor WHERE incident NOT IN (SELECT id FROM incident);"
		"DELETE FROM note WHERE name LIKE '" INVESTIGATION_NOTE
		"%%' AND name NOT IN (SELECT '" INVESTIGATION_NOTE
		"' || id FROM incident WHERE closed_ms IS NULL);"
		"DELETE FROM baseline WHERE subject IN (SELECT subject FROM baseline "
		"ORDER BY used_ms DESC LIMIT -1 OFFSET %d);"
		"PRAGMA incremental_vacuum",
		incidents, baselines);
}

static int prune(sqlite3 *db, int64_t max_bytes, struct error *err)
{
	enum { FEWEST_INCIDENTS = 8 };
	int code = 0;
	for (int part = 1; code == 0 && MAX_CLOSED_INCIDENTS / part >= FEWEST_INCIDENTS; part *= 2) {
		int64_t bytes = 0;
		code = forget_beyond(db, MAX_CLOSED_INCIDENTS / part, MAX_BASELINES / part, err);
		if (code == 0)
			code = sql_numbers(
				db, &bytes, 1, err,
				"SELECT page_count * page_size FROM pragma_page_count, pragma_page_size");
		if (bytes <= max_bytes)
			break;
	}
	return code;
}

int ledger_write(const struct store *store, const struct buffer *rows, int64_t max_bytes, struct error *err)
{
	struct database database = { 0 };
	SCOPED char *path = store_ledger_path(store);
	int code = sql_open(path, true, &database.db, err);
	if (code == 0)
		code = schema_create(database.db, FILE_LEDGER, err);
	if (code == 0)
		code = database_write(&database, rows, err);
	if (code == 0)
		code = prune(database.db, max_bytes, err);
	/* Writes are rare. Between them the file stands alone, safe from a power cut, and costs no memory. */
	database_close(&database);
	if (code == -EBADMSG)
		store_file_set_aside(path, err);
	return code < 0 ? error_prefix(err, code, "writing %s", path) : 0;
}

static void put_time(struct buffer *rows, int64_t time_ms)
{
	rows_number(rows, time_ms == NEVER ? UNKNOWN : time_ms);
}

static void put_json(struct buffer *rows, const json_t *value)
{
	SCOPED char *text = json_format(value);
	rows_text(rows, text);
}

void ledger_put_incident(struct buffer *rows, const char *subject, const struct incident *incident)
{
	SCOPED_JSON *record = json_of_record(incident);
	rows_begin(rows, TABLE_INCIDENT);
	rows_number(rows, incident->id);
	rows_text(rows, subject);
	put_time(rows, incident->opened_ms);
	put_time(rows, incident->confirmed_ms);
	put_time(rows, incident->closed_ms);
	put_json(rows, record);
}

void ledger_put_floors(struct buffer *rows, int64_t id, const struct point_list *floors)
{
	SCOPED_JSON *pairs = json_array();
	for (size_t i = 0; i < floors->count; i++)
		json_array_append_new(pairs, json_pack("[oo]", json_seconds(floors->items[i].time_ms),
		                                       json_whole(floors->items[i].value)));
	rows_begin(rows, TABLE_FLOOR);
	rows_number(rows, id);
	put_json(rows, pairs);
}

/* NULL if it makes no sense. */
static struct incident *parse_incident(const char *text)
{
	SCOPED_JSON *json = json_loads(text, 0, NULL);
	struct incident *incident = RECORD_OF_JSON(incident, json);
	if (!incident_is_valid(incident))
		record_release_at(&incident);
	/* Earlier versions gave the agent's restart as its end. */
	if (incident && incident->outcome == OUTCOME_LOST && !incident->ending)
		incident->closed_ms = MIN(incident->closed_ms, incident->updated_ms);
	return incident;
}

/* Gives -ENODATA if there is no ledger. */
static int select_rows(const struct store *store, const char *query, sqlite3 **db, sqlite3_stmt **rows,
                       struct error *err)
{
	SCOPED char *path = store_ledger_path(store);
	int code = sql_open(path, false, db, err);
	return code == 0 ? sql_prepare(*db, rows, err, "%s", query) : code == -ENOENT ? -ENODATA : code;
}

static int finish_reading(const struct store *store, int code, struct error *err)
{
	SCOPED char *path = store_ledger_path(store);
	return code == 0 || code == -ENODATA ? 0 : error_prefix(err, code, "reading %s", path);
}

int ledger_read_incidents(const struct store *store, incident_taker *take, void *context, struct error *err)
{
	SCOPED_SQL *db = NULL;
	SCOPED_STATEMENT *rows = NULL;
	int code = select_rows(store, "SELECT subject, record FROM incident ORDER BY id", &db, &rows, err);
	while (code >= 0 && (code = sql_step(rows, err)) > 0) {
		const char *subject = sql_column_text(rows, 0);
		SCOPED_RECORD struct incident *incident = parse_incident(sql_column_text(rows, 1));
		if (subject && incident)
			take(context, subject, incident);
	}
	return finish_reading(store, code, err);
}

int ledger_read_incident(const struct store *store, int64_t id, struct incident **incident,
                         struct point_list *floors, struct error *err)
{
	SCOPED_SQL *db = NULL;
	SCOPED_STATEMENT *row = NULL;
	*incident = NULL;
	int code = select_rows(
		store, "SELECT record, points FROM incident LEFT JOIN floor ON incident = id WHERE id = ?",
		&db, &row, err);
	if (code == 0) {
		sqlite3_bind_int64(row, 1, id);
		code = sql_step(row, err);
	}
	if (code <= 0)
		return finish_reading(store, code, err);
	*incident = parse_incident(sql_column_text(row, 0));
	SCOPED_JSON *pairs = json_loads(sql_column_text(row, 1), 0, NULL);
	double seconds, value;
	for (size_t i = 0; i < json_array_size(pairs); i++)
		if (json_unpack(json_array_get(pairs, i), "[FF]", &seconds, &value) == 0)
			*ARRAY_PUSH(floors) = (struct point){ seconds_to_ms(seconds), value };
	return 0;
}

int ledger_read_saved(const struct store *store, enum table table, saved_taker *take, void *context,
                      struct error *err)
{
	SCOPED_SQL *db = NULL;
	SCOPED_STATEMENT *rows = NULL;
	const char *query = table == TABLE_BASELINE
	                            ? "SELECT subject, saved, used_ms FROM baseline ORDER BY used_ms"
	                            : "SELECT series, saved, 0 FROM history ORDER BY series";
	int code = select_rows(store, query, &db, &rows, err);
	while (code >= 0 && (code = sql_step(rows, err)) > 0) {
		const void *bytes = sqlite3_column_blob(rows, 1);
		if (bytes && sql_column_text(rows, 0))
			take(context, sql_column_text(rows, 0), sqlite3_column_int64(rows, 2), bytes,
			     (size_t)sqlite3_column_bytes(rows, 1));
	}
	return finish_reading(store, code, err);
}

void ledger_put_note(struct buffer *rows, const char *name, const json_t *value)
{
	rows_begin(rows, TABLE_NOTE);
	rows_text(rows, name);
	put_json(rows, value);
}

json_t *ledger_read_note(const struct store *store, const char *name)
{
	SCOPED_SQL *db = NULL;
	SCOPED_STATEMENT *row = NULL;
	struct error ignored;
	if (select_rows(store, "SELECT value FROM note WHERE name = ?", &db, &row, &ignored) < 0)
		return NULL;
	sqlite3_bind_text(row, 1, name, -1, SQLITE_STATIC);
	return sql_step(row, &ignored) > 0 ? json_loads(sql_column_text(row, 0), 0, NULL) : NULL;
}

void ledger_put_investigation(struct buffer *rows, int64_t id, int64_t pid, const char *history)
{
	SCOPED char *name = xasprintf(INVESTIGATION_NOTE "%" PRId64, id);
	SCOPED_JSON *note = json_pack("{sI so}", "pid", (json_int_t)pid, "history", json_text(history));
	ledger_put_note(rows, name, note);
}

char *ledger_read_investigation(const struct store *store, int64_t id, int64_t *pid)
{
	SCOPED char *name = xasprintf(INVESTIGATION_NOTE "%" PRId64, id);
	SCOPED_JSON *note = ledger_read_note(store, name);
	*pid = json_integer_value(json_object_get(note, "pid"));
	return text_copy(json_text_at(note, "history", NULL));
}

void ledger_put_silences(struct buffer *rows, const struct silence_list *silences)
{
	SCOPED_JSON *note = json_of_list(silences);
	ledger_put_note(rows, SILENCES_NOTE, note);
}

struct silence_list ledger_read_silences(const struct store *store)
{
	SCOPED_JSON *note = ledger_read_note(store, SILENCES_NOTE);
	struct silence_list silences = { 0 };
	records_add_json(&silences, silence_type(), note);
	for (size_t i = silences.count; i-- > 0;)
		if (!silences.items[i]->service || silences.items[i]->until_ms == NEVER)
			records_remove(&silences, i, 1);
	return silences;
}
