/* The tables of the store. docs/store.md describes them. */
#pragma once

#include "lib/model/fields.h"
#include "lib/store/sql.h"

enum table {
	/* In every segment. */
	TABLE_ORIGIN,
	TABLE_SAMPLE,
	TABLE_HOST,
	TABLE_PMC,
	TABLE_PROCESS,
	TABLE_PROCESS_SAMPLE,
	TABLE_CGROUP,
	TABLE_CGROUP_SAMPLE,
	TABLE_DEVICE,
	TABLE_DEVICE_SAMPLE,
	TABLE_EVENT,
	/* In the ledger. */
	TABLE_INCIDENT,
	TABLE_FLOOR,
	TABLE_BASELINE,
	TABLE_HISTORY,
	TABLE_NOTE,
	TABLE_COUNT
};

enum file_kind { FILE_SEGMENT, FILE_LEDGER };

const char *schema_table_name(enum table table);
/* An older recording lacks the tables of the devices. */
bool schema_has_table(sqlite3 *db, enum table table);
/* Leaves the tables that the file already has. */
int schema_create(sqlite3 *db, enum file_kind kind, struct error *err);
/* A statement that adds or replaces one row, with a parameter for each column. */
int schema_prepare_insert(sqlite3 *db, enum table table, sqlite3_stmt **out, struct error *err);
