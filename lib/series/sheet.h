/* A grid whose header has been found, and the steps that make series of it. */
#pragma once

#include "lib/series/cell.h"
#include "lib/series/grid.h"

#define NO_TIME INT64_MIN

enum { MAX_SERIES = 100000 };

struct column {
	size_t index;
	char *name;           /* "column 2" if the file gives none */
	char *words;          /* of the name in the file */
	const char *unit;     /* from a row of units, or "" */
	enum cell_type type;  /* of most of its cells */
	bool is_time, is_key; /* already put to use */
};

struct sheet {
	struct grid grid; /* only the rows below the header */
	struct column *columns;
	size_t width;
	const struct series_options *options;
	struct notes *notes;
};

#define sheet_foreach_column(sheet, each) \
	for (struct column * (each) = (sheet)->columns; (each) < (sheet)->columns + (sheet)->width; (each)++)

/* Finds the header in `grid`, drops what is not data, and describes the columns. */
int sheet_lay_out(struct sheet *sheet, struct error *err);
void sheet_free(struct sheet *sheet);

const char *sheet_cell(const struct sheet *sheet, size_t row, const struct column *column);
unsigned sheet_line(const struct sheet *sheet, size_t row);
/* A step that visits about a thousand rows, for questions that need no more. */
size_t sheet_stride(const struct sheet *sheet);
/* By name or by number. NULL, with the columns listed in the error, if there is no such column. */
struct column *sheet_find_column(const struct sheet *sheet, const char *name, struct error *err);
/* "a, b, c": the names of the columns that `wanted` accepts, or of all. The caller frees it. */
char *sheet_list_columns(const struct sheet *sheet, const bool *wanted);

/* Cells that could not be read. */
struct misses {
	size_t count, first_row;
};
void misses_add(struct misses *misses, size_t row);
/* A note if they are few, and an error if the column is evidently not what it was taken for. */
int misses_report(const struct sheet *sheet, const struct column *column, struct misses misses,
                  const char *noun, struct error *err);

/* Settles whether 1,234 and 1.234 are above a thousand. `unit_bytes` is 0 unless they are sizes in a known
 * unit. */
int sheet_decimal_mark(const struct sheet *sheet, const struct column *column, double unit_bytes,
                       enum decimal_mark *mark, struct error *err);

/* Fills a time for each row, or NO_TIME. */
int sheet_read_times(struct sheet *sheet, int64_t *times_ms, bool *dated, struct error *err);
/* The part of that for a column of dates. `clock` is NULL unless the time of day has a column of its own. */
int sheet_read_dates(const struct sheet *sheet, const struct column *column, const struct column *clock,
                     int64_t *times_ms, struct error *err);

/* The rows of a table that holds several processes or hosts. */
struct groups {
	struct group {
		char *name; /* NULL if all rows belong together */
		int64_t pid;
	} * items;
	size_t count, capacity;
	uint32_t *of_row;
};
/* A row that belongs to no group loses its time. */
int sheet_group_rows(struct sheet *sheet, int64_t *times_ms, struct groups *groups, struct error *err);
void groups_free(struct groups *groups);

/* What to judge: each choice is a column or a sum of columns. */
enum { MAX_TERMS = 8 };
struct choices {
	struct choice {
		const struct column *terms[MAX_TERMS];
		size_t count;
	} * items;
	size_t count, capacity;
};
int sheet_choose_columns(const struct sheet *sheet, struct choices *choices, struct error *err);
/* Whether the name says that the column is not memory at all. */
bool column_is_foreign(const struct column *column);
bool column_is_memory(const struct column *column);

/* The unit that the header or the cells give. */
struct value_unit sheet_declared_unit(const struct sheet *sheet, const struct column *column);
/* A cell such as 20m, which is MiB to top and millicores to kubectl. NULL if the column has none, or is named
 * as memory. */
const char *sheet_doubtful_size(const struct sheet *sheet, const struct column *column);
/* Fills a value for each row that has a time, in bytes if it is a size; NaN for the others. */
int sheet_read_values(const struct sheet *sheet, const struct column *column, const int64_t *times_ms,
                      double *values, enum quantity *quantity, struct error *err);
