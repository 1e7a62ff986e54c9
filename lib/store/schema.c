#include "lib/store/schema.h"

#include "lib/base/alloc.h"
#include "lib/model/event.h"
#include "lib/model/identity.h"
#include "lib/store/columns.h"
#include "lib/store/packing.h"

#include <string.h>

#define AS_COLUMN(name) #name " TEXT, "
#define AS_EVENT_COLUMN(kind, ...) COLUMN_##kind(__VA_ARGS__)
#define COLUMN_TEXT(name) ", " #name " TEXT"
#define COLUMN_CHOICE(name, detail) COLUMN_TEXT(name)
#define COLUMN_INTEGER(name) ", " #name " INTEGER"

enum {
	WITH_SAMPLES = FILE_SEGMENT | FILE_THINNED | FILE_SNAPSHOT,
	WITH_PACKING = FILE_SEGMENT | FILE_THINNED,
	WITH_RANGES = FILE_THINNED | FILE_SNAPSHOT,
	WITH_INCIDENTS = FILE_LEDGER | FILE_SNAPSHOT,
};

static const struct definition {
	const char *name;
	unsigned files; /* the kinds that have it */
	const char *columns;
	const struct field_table *fields; /* further columns */
	const char *key;                  /* where it is not the first column alone */
	void (*define_more)(struct buffer *sql);
} tables[TABLE_COUNT] = {
	[TABLE_ORIGIN] = { "origin", WITH_SAMPLES,
	                   "hostname TEXT, boot_id TEXT, clock_offset_ms INTEGER, version TEXT, run "
	                   "INTEGER" },
	[TABLE_SAMPLE] = { "sample", WITH_SAMPLES,
	                   "seq INTEGER PRIMARY KEY, time_ms INTEGER, clock_ms INTEGER, interval_ms INTEGER, "
	                   "keyframe INTEGER" },
	[TABLE_HOST] = { "host", WITH_SAMPLES, "seq INTEGER PRIMARY KEY", &host_fields },
	[TABLE_PMC] = { "pmc", WITH_SAMPLES, "seq INTEGER, event TEXT, count INTEGER", NULL, "seq, event" },
	[TABLE_PROCESS] = { "process", WITH_SAMPLES,
	                    "id INTEGER PRIMARY KEY, pid INTEGER, start_ticks INTEGER, started_ms INTEGER, "
	                    "name TEXT, ppid INTEGER, uid INTEGER, " IDENTITY_TEXTS(
				    AS_COLUMN) "last_seq INTEGER" },
	/* Time first: a key of (id, seq) rewrites a page for every process in every sample. */
	[TABLE_PROCESS_SAMPLE] = { "process_sample", FILE_SNAPSHOT, "seq INTEGER, id INTEGER, state TEXT",
	                           &process_fields, "seq, id" },
	[TABLE_PROCESS_CHANGE] = { "process_change", WITH_PACKING,
	                           "seq INTEGER, id INTEGER, state TEXT, rest INTEGER", NULL, "seq, id",
	                           packing_define_change },
	[TABLE_PROCESS_REST] = { "process_rest", WITH_PACKING, "rest INTEGER PRIMARY KEY",
	                         .define_more = packing_define_rest },
	[TABLE_CGROUP] = { "cgroup", WITH_SAMPLES, "id INTEGER PRIMARY KEY, path TEXT, last_seq INTEGER" },
	[TABLE_CGROUP_SAMPLE] = { "cgroup_sample", WITH_SAMPLES, "seq INTEGER, id INTEGER", &cgroup_fields,
	                          "seq, id" },
	/* All kinds share them, because each table that a sample touches adds a page to the log. */
	[TABLE_DEVICE] = { "device", WITH_SAMPLES,
	                   "id INTEGER PRIMARY KEY, kind TEXT, name TEXT, type TEXT, label TEXT, "
	                   "last_seq INTEGER" },
	[TABLE_DEVICE_SAMPLE] = { "device_sample", WITH_SAMPLES, "seq INTEGER, id INTEGER", &device_fields,
	                          "seq, id" },
	[TABLE_EVENT] = { "event", WITH_SAMPLES,
	                  "seq INTEGER, number INTEGER, process INTEGER" EVENT_FIELDS(AS_EVENT_COLUMN),
	                  &exit_fields, "seq, number" },
	[TABLE_SEGMENT] = { "segment", FILE_THINNED,
	                    "number INTEGER PRIMARY KEY, first_seq INTEGER, last_seq INTEGER" },
	[TABLE_KEPT] = { "kept", WITH_RANGES, "seq INTEGER PRIMARY KEY, samples INTEGER, span_ms INTEGER" },
	[TABLE_SERVICE] = { "service", WITH_RANGES,
	                    "id INTEGER PRIMARY KEY, name TEXT, program TEXT, whole INTEGER" },
	[TABLE_SERVICE_SAMPLE] = { "service_sample", WITH_RANGES,
	                           "seq INTEGER, id INTEGER, private_bytes INTEGER, native_bytes INTEGER, "
	                           "largest_bytes INTEGER, processes INTEGER",
	                           &process_fields, "seq, id" },
	[TABLE_MEMORY_RANGE] = { "memory_range", WITH_RANGES,
	                         "seq INTEGER, id INTEGER, low INTEGER, mean INTEGER, high INTEGER, "
	                         "exit_peak INTEGER",
	                         NULL, "seq, id" },
	[TABLE_FIELD_RANGE] = { "field_range", WITH_RANGES,
	                        "seq INTEGER, id INTEGER, field TEXT, low NUMERIC, mean NUMERIC, high "
	                        "NUMERIC",
	                        NULL, "seq, id, field" },
	[TABLE_TOTAL] = { "total", FILE_THINNED,
	                  "kind INTEGER, life INTEGER, id INTEGER, peak_bytes INTEGER, cpu_us INTEGER, "
	                  "wait_us INTEGER, io_bytes INTEGER, first_seq INTEGER, row_seq INTEGER, last_seq "
	                  "INTEGER",
	                  NULL, "kind, life, id" },
	[TABLE_INCIDENT] = { "incident", WITH_INCIDENTS,
	                     "id INTEGER PRIMARY KEY, subject TEXT, opened_ms INTEGER, confirmed_ms INTEGER, "
	                     "closed_ms INTEGER, record TEXT" },
	[TABLE_FLOOR] = { "floor", WITH_INCIDENTS, "incident INTEGER PRIMARY KEY, points TEXT" },
	[TABLE_BASELINE] = { "baseline", WITH_INCIDENTS,
	                     "subject TEXT PRIMARY KEY, used_ms INTEGER, saved BLOB" },
	[TABLE_HISTORY] = { "history", WITH_INCIDENTS, "series TEXT PRIMARY KEY, saved BLOB" },
	[TABLE_NOTE] = { "note", WITH_INCIDENTS, "name TEXT PRIMARY KEY, value TEXT" },
};

const char *schema_table_name(enum table table)
{
	return tables[table].name;
}

bool schema_has_table(sqlite3 *db, enum table table)
{
	return sqlite3_table_column_metadata(db, "main", tables[table].name, NULL, NULL, NULL, NULL, NULL,
	                                     NULL) != SQLITE_ERROR;
}

static char *define_columns(const struct definition *table)
{
	struct buffer sql = { 0 };
	buffer_puts(&sql, table->columns);
	for (size_t i = 0; table->fields && i < table->fields->count; i++)
		column_define(&sql, &table->fields->items[i]);
	if (table->define_more)
		table->define_more(&sql);
	return buffer_take(&sql);
}

static int create_table(sqlite3 *db, const struct definition *table, struct error *err)
{
	SCOPED char *columns = define_columns(table);
	if (table->key)
		return sql_run(db, err, "CREATE TABLE IF NOT EXISTS %s (%s, PRIMARY KEY (%s)) WITHOUT ROWID",
		               table->name, columns, table->key);
	return sql_run(db, err, "CREATE TABLE IF NOT EXISTS %s (%s)", table->name, columns);
}

int schema_create(sqlite3 *db, enum file_kind kind, struct error *err)
{
	int code = 0;
	for (enum table table = 0; code == 0 && table < TABLE_COUNT; table++)
		if (tables[table].files & kind)
			code = create_table(db, &tables[table], err);
	if (code < 0 || !(tables[TABLE_PROCESS_CHANGE].files & kind))
		return code;
	SCOPED_BUFFER view = { 0 };
	packing_define_view(&view);
	return sql_run(db, err, "%s", view.data);
}

int schema_prepare_insert(sqlite3 *db, enum table table, sqlite3_stmt **out, struct error *err)
{
	SCOPED char *columns = define_columns(&tables[table]);
	SCOPED_BUFFER parameters = { 0 };
	buffer_puts(&parameters, "?");
	for (const char *comma = columns; (comma = strchr(comma, ',')); comma++)
		buffer_puts(&parameters, ", ?");
	return sql_prepare(db, out, err, "INSERT OR REPLACE INTO %s VALUES (%s)", tables[table].name,
	                   parameters.data);
}
