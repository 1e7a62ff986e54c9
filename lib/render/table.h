/* Rows as a text table, CSV or JSON lines. A row is a JSON object; the columns choose and order its members.
 */
#pragma once

#include "lib/render/json.h"

#include <stdbool.h>

enum table_format { FORMAT_TEXT, FORMAT_CSV, FORMAT_JSON };

/* How a text table shows a value. CSV and JSON always have the plain one. */
enum cell_style { CELL_TEXT, CELL_NUMBER, CELL_BYTES, CELL_DURATION, CELL_TIME, CELL_PRECISE_TIME };

struct column {
	const char *key;
	const char *title; /* NULL leaves it out of a text table */
	enum cell_style style;
	int width; /* at least; rows are printed as they come, so a wider value shifts the rest of its line */
};

struct columns {
	struct column *items;
	size_t count, capacity;
};

/* Widens the columns to fit these rows, for a table that is known in advance. */
void table_fit(struct columns *columns, const json_t *rows);
void table_print_header(FILE *out, enum table_format format, const struct columns *columns);
void table_print_row(FILE *out, enum table_format format, const struct columns *columns, const json_t *row);
