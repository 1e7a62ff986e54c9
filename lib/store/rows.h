/* Rows packed into bytes, so that one thread can make them and another can write them. */
#pragma once

#include "lib/base/buffer.h"
#include "lib/model/sample.h"
#include "lib/store/schema.h"

/* Starts a row. A value for each of the table's columns must follow, in order. */
void rows_begin(struct buffer *rows, enum table table);
/* UNKNOWN becomes NULL. */
void rows_number(struct buffer *rows, int64_t number);
/* A whole number where that is exact. */
void rows_quotient(struct buffer *rows, int64_t number, int64_t divisor);
void rows_text(struct buffer *rows, const char *text);
void rows_blob(struct buffer *rows, const struct buffer *bytes);
void rows_fields(struct buffer *rows, const struct field_table *fields, const int64_t *values);
/* Adds a row of process_sample. `rest` is kept for each process, and must be { 0 } for its first row in a
 * file. `last_number` is kept for all of them. */
void rows_process(struct buffer *rows, int64_t seq, int64_t id, char state, const int64_t *values,
                  struct stored_rest *rest, int64_t *last_number);
/* One of texts, choices and integers. */
void rows_record(struct buffer *rows, const struct record_type *type, const void *record);
/* Deletes the rows that the table has by then. */
void rows_clear(struct buffer *rows, enum table table);

enum { THINNED_PAGE_BYTES = 2048 };

/* A file open for writing. Start from { 0 }. */
struct database {
	sqlite3 *db;
	sqlite3_stmt *begin, *commit, *insert[TABLE_COUNT];
};

/* Leaves no file behind if it fails. */
int database_create(struct database *database, const char *path, enum file_kind kind, struct error *err);
/* Keeps the write-ahead log at about this size. */
void database_limit_log(struct database *database, int64_t bytes);
/* All of the rows or none. */
int database_write(struct database *database, const struct buffer *rows, struct error *err);
/* Makes what has been written survive a power cut. */
void database_sync(struct database *database);
/* Gives whether the file was sealed. Accepts a database that is not open. */
bool database_close(struct database *database);
