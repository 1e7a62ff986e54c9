#include "lib/store/schema.h"

#include "lib/base/buffer.h"
#include "lib/model/event.h"
#include "lib/model/identity.h"

#include <string.h>

#define AS_COLUMN(name) #name " TEXT, "
#define AS_EVENT_COLUMN(kind, ...) COLUMN_##kind(__VA_ARGS__)
#define COLUMN_TEXT(name) ", " #name " TEXT"
#define COLUMN_CHOICE(name, detail) COLUMN_TEXT(name)
#define COLUMN_INTEGER(name) ", " #name " INTEGER"

static const struct definition {
	const char *name;
	const char *columns;
	const struct field_table *fields; /* further columns */
	const char *key;                  /* where it is not the first column alone */
} tables[TABLE_COUNT] = {
	[TABLE_ORIGIN] = { "origin", "hostname TEXT, boot_id TEXT, clock_offset_ms INTEGER, version TEXT" },
	[TABLE_SAMPLE] = { "sample",
	                   "seq INTEGER PRIMARY KEY, time_ms INTEGER, clock_ms INTEGER, interval_ms INTEGER, "
	                   "keyframe INTEGER" },
	[TABLE_HOST] = { "host", "seq INTEGER PRIMARY KEY", &host_fields },
	[TABLE_PMC] = { "pmc", "seq INTEGER, event TEXT, count INTEGER", NULL, "seq, event" },
	[TABLE_PROCESS] = { "process",
	                    "id INTEGER PRIMARY KEY, pid INTEGER, start_ticks INTEGER, started_ms INTEGER, "
	                    "name TEXT, ppid INTEGER, uid INTEGER, " IDENTITY_TEXTS(
				    AS_COLUMN) "last_seq INTEGER" },
	/* Time first: a key of (id, seq) rewrites a page for every process in every sample. */
	[TABLE_PROCESS_SAMPLE] = { "process_sample", "seq INTEGER, id INTEGER, state TEXT", &process_fields,
	                           "seq, id" },
	[TABLE_CGROUP] = { "cgroup", "id INTEGER PRIMARY KEY, path TEXT, last_seq INTEGER" },
	[TABLE_CGROUP_SAMPLE] = { "cgroup_sample", "seq INTEGER, id INTEGER", &cgroup_fields, "seq, id" },
	/* All kinds share them, because each table that a sample touches adds a page to the log. */
	[TABLE_DEVICE] = { "device", "id INTEGER PRIMARY KEY, kind TEXT, name TEXT, type TEXT, label TEXT, "
	                             "last_seq INTEGER" },
	[TABLE_DEVICE_SAMPLE] = { "device_sample", "seq INTEGER, id INTEGER", &device_fields, "seq, id" },
	[TABLE_EVENT] = { "event",
	                  "seq INTEGER, number INTEGER, process INTEGER" EVENT_FIELDS(AS_EVENT_COLUMN),
	                  &exit_fields, "seq, number" },
	[TABLE_INCIDENT] = { "incident",
	                     "id INTEGER PRIMARY KEY, subject TEXT, opened_ms INTEGER, confirmed_ms INTEGER, "
	                     "closed_ms INTEGER, record TEXT" },
	[TABLE_FLOOR] = { "floor", "incident INTEGER PRIMARY KEY, points TEXT" },
	[TABLE_BASELINE] = { "baseline", "subject TEXT PRIMARY KEY, used_ms INTEGER, saved BLOB" },
	[TABLE_HISTORY] = { "history", "series TEXT PRIMARY KEY, saved BLOB" },
	[TABLE_NOTE] = { "note", "name TEXT PRIMARY KEY, value TEXT" },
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

static int create_table(sqlite3 *db, const struct definition *table, struct error *err)
{
	SCOPED_BUFFER text = { 0 };
	buffer_printf(&text, "CREATE TABLE IF NOT EXISTS %s (%s", table->name, table->columns);
	for (size_t i = 0; table->fields && i < table->fields->count; i++) {
		const struct field *field = &table->fields->items[i];
		buffer_printf(&text, ", %s %s", field->id, field_divisor(field) == 1 ? "INTEGER" : "REAL");
	}
	if (table->key)
		return sql_run(db, err, "%s, PRIMARY KEY (%s)) WITHOUT ROWID", text.data, table->key);
	return sql_run(db, err, "%s)", text.data);
}

int schema_create(sqlite3 *db, enum file_kind kind, struct error *err)
{
	int code = 0;
	for (enum table table = 0; code == 0 && table < TABLE_COUNT; table++)
		if ((table >= TABLE_INCIDENT) == (kind == FILE_LEDGER))
			code = create_table(db, &tables[table], err);
	return code;
}

int schema_prepare_insert(sqlite3 *db, enum table table, sqlite3_stmt **out, struct error *err)
{
	const struct definition *definition = &tables[table];
	size_t more = definition->fields ? definition->fields->count : 0;
	for (const char *comma = definition->columns; (comma = strchr(comma, ',')); comma++)
		more++;
	SCOPED_BUFFER parameters = { 0 };
	for (buffer_puts(&parameters, "?"); more; more--)
		buffer_puts(&parameters, ", ?");
	return sql_prepare(db, out, err, "INSERT OR REPLACE INTO %s VALUES (%s)", definition->name,
	                   parameters.data);
}
