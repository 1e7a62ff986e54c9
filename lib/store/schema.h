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
	TABLE_PROCESS_SAMPLE, /* a view of the next two, except in a snapshot and in older segments */
	TABLE_PROCESS_CHANGE,
	TABLE_PROCESS_REST,
	TABLE_CGROUP,
	TABLE_CGROUP_SAMPLE,
	TABLE_DEVICE,
	TABLE_DEVICE_SAMPLE,
	TABLE_EVENT,
	/* In a thinned file. */
	TABLE_SEGMENT,
	TABLE_KEPT,
	TABLE_SERVICE,
	TABLE_SERVICE_SAMPLE,
	TABLE_MEMORY_RANGE,
	TABLE_FIELD_RANGE,
	TABLE_TOTAL,
	/* In the ledger. */
	TABLE_INCIDENT,
	TABLE_FLOOR,
	TABLE_BASELINE,
	TABLE_HISTORY,
	TABLE_NOTE,
	TABLE_COUNT
};

/* Bits, as most tables are in several kinds. */
enum file_kind { FILE_SEGMENT = 1, FILE_LEDGER = 2, FILE_SNAPSHOT = 4, FILE_THINNED = 8 };

/* A thinned file keeps the times of some samples that it has dropped, for their events and the like. This
 * condition on `sample` leaves them out. */
#define IS_KEPT "interval_ms NOT NULL"

/* `life` in the table `total`: a ranking reads each of these in its own way. */
enum total_life {
	LIFE_IDLE,    /* it was there before the file and after it, and did not change */
	LIFE_CHANGED, /* likewise, but it did */
	LIFE_OTHER,
	LIFE_SHORT, /* a process that started and exited within the file, whose row bounds what it used */
};

const char *schema_table_name(enum table table);
/* An older recording lacks the tables of the devices. */
bool schema_has_table(sqlite3 *db, enum table table);
/* Leaves the tables that the file already has. */
int schema_create(sqlite3 *db, enum file_kind kind, struct error *err);
/* A statement that adds or replaces one row, with a parameter for each column. */
int schema_prepare_insert(sqlite3 *db, enum table table, sqlite3_stmt **out, struct error *err);
