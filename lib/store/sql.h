/* SQLite with this project's errors, and the checks that every file of the store must pass. */
#pragma once

#include "lib/base/error.h"

#include <sqlite3.h>
#include <stdbool.h>
#include <stdint.h>

/* In a file's user_version. It is raised only in files that an older memfloor would misread. */
enum { FORMAT_PLAIN = 1, FORMAT_THINNED = 2, STORE_FORMAT = 2 };

/* Failures: -ENOSPC disk full, -EBADMSG damaged or foreign, -EPROTO a newer format, -ENODATA no tables yet.
 */

/* Opens a file of the store and checks its format. A symbolic link is refused. */
int sql_open(const char *path, bool writable, sqlite3 **out, struct error *err);
/* Makes a new file, and leaves a transaction open for the caller to add the tables and commit. `layout` is a
 * pragma that must come before the first page. */
int sql_create(const char *path, const char *layout, sqlite3 **out, struct error *err);
/* Folds the write-ahead log into the file, so that it stands alone. False while somebody is reading it. */
bool sql_seal(sqlite3 *db);
/* Whether the file is in WAL mode, and so may still be written to. */
bool sql_is_unsealed(sqlite3 *db);

PRINTF_LIKE(3) int sql_run(sqlite3 *db, struct error *err, const char *format, ...);
PRINTF_LIKE(4) int sql_prepare(sqlite3 *db, sqlite3_stmt **out, struct error *err, const char *format, ...);
/* 1 for a row, 0 at the end. At the end and on failure the statement is reset. */
int sql_step(sqlite3_stmt *statement, struct error *err);
/* Fills `out` from the first row's first `count` columns. NULL, or no row, gives UNKNOWN. */
PRINTF_LIKE(5)
int sql_numbers(sqlite3 *db, int64_t *out, int count, struct error *err, const char *format, ...);

/* UNKNOWN for NULL. */
int64_t sql_column_number(sqlite3_stmt *statement, int column);
const char *sql_column_text(sqlite3_stmt *statement, int column);

void sql_release(sqlite3 **db);
void statement_release(sqlite3_stmt **statement);
#define SCOPED_SQL __attribute__((cleanup(sql_release))) sqlite3
#define SCOPED_STATEMENT __attribute__((cleanup(statement_release))) sqlite3_stmt
