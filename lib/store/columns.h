/* Recordings are read by column name, so that fields can come and go between versions. */
#pragma once

#include "lib/base/buffer.h"
#include "lib/model/record.h"
#include "lib/store/sql.h"

enum { MAX_STORED_COLUMNS = 256 };

struct column_map {
	const struct field_table *fields;
	int count;
	short field[MAX_STORED_COLUMNS]; /* -1 for a column that is no field */
	int divisor[MAX_STORED_COLUMNS];
};

/* Appends a comma and the field as a column. */
void column_define(struct buffer *sql, const struct field *field);

void column_map_init(struct column_map *map, const struct field_table *fields, sqlite3_stmt *statement);
void column_map_read(const struct column_map *map, sqlite3_stmt *statement, int64_t *values);
/* Fills those texts, integers, times and choices of a new record that the row has a column for. */
void columns_read_record(const struct record_type *type, void *record, sqlite3_stmt *row);
