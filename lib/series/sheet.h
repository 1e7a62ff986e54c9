/* A grid whose columns have names, and the steps that make series of it. */
#pragma once

#include "lib/base/alloc.h"
#include "lib/base/text.h"
#include "lib/series/grid.h"
#include "lib/series/names.h"

#include <errno.h>

#define NO_TIME INT64_MIN

enum { MAX_SERIES = 100000, MAX_TERMS = 8 };

/* A program whose output is known. Lists are separated by spaces, and names compared by names_alike(). */
struct tool {
	const char *name;
	const char *marks; /* the columns of numbers by which its header is known, or the groups of `row` */
	const char *judged, *unit; /* a column, and those to take off it */
	const char *row;           /* a pattern for its rows, if they come without a header */
	const char *title;         /* one that must match too, and gives the name of rows without one */
	const char *remark;        /* ends a note; if nothing is judged, the reason to refuse */
	enum series_kind kind;
	bool has_other_tables, is_keyed_by_name;
};

/* Ends with one that has neither name nor marks. */
extern const struct tool tools[];

struct sheet_column {
	size_t index;
	char *name;                        /* "column 2" if the file gives none */
	char *words;                       /* of the name in the file */
	enum cell_type type;               /* of most of its cells */
	bool is_memory, is_other_resource; /* by its name */
	bool is_label; /* it only names a service, as "load-balancer" does, and not what was measured */
	struct value_unit header_unit; /* from its name, a row of units or its tool */
	struct value_unit unit;        /* that, or else the one in its cells */
	const char *doubtful_size;     /* a cell such as 20m, which is MiB to top and millicores to kubectl */
	double time_unit_ms;           /* from its name or a row of units, or 0 */
	bool is_time, is_key, is_chosen; /* the use that it has been put to */
};

/* The rows of one process or host. */
struct row_group {
	char *name; /* NULL if all rows belong together */
	int64_t pid;
};

/* What to judge: one column, or several added up. */
struct column_sum {
	const struct sheet_column *terms[MAX_TERMS];
	size_t count;
	bool is_subtracted[MAX_TERMS];
};

struct sheet {
	const struct series_options *options;
	struct series_file *file;
	struct error *err;
	struct grid grid;        /* only the rows below the header */
	const struct tool *tool; /* NULL for any other file */
	char *title;
	bool lacks_time; /* the rows have a time in front, and the header has no name for it */
	struct sheet_column *columns;
	size_t width;
	int64_t *times_ms; /* of each row, or NO_TIME if it does not count */
	uint32_t *group_of_row;
	struct {
		struct row_group *items;
		size_t count, capacity;
	} groups;
	struct {
		struct column_sum *items;
		size_t count, capacity;
	} sums;
};

#define sheet_foreach_column(sheet, each) \
	for (struct sheet_column * (each) = (sheet)->columns; (each) < (sheet)->columns + (sheet)->width; \
	     (each)++)
#define sheet_cell(sheet, row, column) grid_cell(&(sheet)->grid, &(sheet)->grid.items[row], (column)->index)
#define sheet_line(sheet, row) ((sheet)->grid.items[row].line)
/* A step that visits about a thousand rows, for questions that need no more. */
#define sheet_stride(sheet) ((sheet)->grid.count / 1000 + 1)
#define sheet_note(sheet, ...) series_file_note((sheet)->file, __VA_ARGS__)
#define sheet_refuse(sheet, ...) error_set((sheet)->err, -EINVAL, __VA_ARGS__)

/* Blanks, the punctuation of an array, code fences and comments. */
#define JSON_BETWEEN "(?:[\\s\\[,\\]]++|(?:#|//|```).*+)*+"

/* The steps, in their order. The first fills `grid` and `width`, by the readers below it. */
int sheet_load(struct sheet *sheet, const char *path);
int sheet_read_json(struct sheet *sheet, const struct buffer *text);
int sheet_read_text(struct sheet *sheet, const char *text);
/* Replaces the grid if the text has a tool's rows, or else such labels as in "rss=123". */
enum labels { LABELS_NONE, LABELS_OF_MEMORY, LABELS_ANY };
int sheet_read_log(struct sheet *sheet, const char *text, enum labels labels);
void sheet_end_records(struct sheet *sheet);
/* Fills `columns`, and drops the rows that are no data. */
int sheet_describe_columns(struct sheet *sheet);
int sheet_read_times(struct sheet *sheet);
/* A row that belongs to no group loses its time. */
int sheet_group_rows(struct sheet *sheet);
/* Fills `sums`. */
int sheet_choose_columns(struct sheet *sheet);
/* A value for each row that has a time, in bytes if it is a size; NaN for the others. Gives the quantity. */
int sheet_read_values(const struct sheet *sheet, const struct sheet_column *column, double *values);

/* Sets `tool` and the header if a row has a tool's marks, and gives that row. */
const struct grid_row *sheet_find_tool(struct sheet *sheet);
/* Whether the row has a number in each column that marks the tool. */
bool tool_takes_row(const struct sheet *sheet, const struct grid_row *row);
/* Fills `times_ms` from dates, or from serial dates if the column holds other numbers. `clock` is NULL unless
 * the time of day has a column of its own. */
int sheet_read_dates(const struct sheet *sheet, const struct sheet_column *column,
                     const struct sheet_column *clock);

/* By name or by number. NULL, with the columns listed in the error, if there is no such column. */
struct sheet_column *sheet_find_column(const struct sheet *sheet, const char *name);
/* The first of that type whose words match, or NULL. Until described, all are blank. */
struct sheet_column *sheet_column_of(const struct sheet *sheet, const char *pattern, enum cell_type type);
/* "a, b, c": the names of the columns that `wanted` accepts, or of all. The caller frees it. */
char *sheet_list_columns(const struct sheet *sheet, bool (*wanted)(const struct sheet_column *));

/* Rows that have something in common, such as a cell that could not be read. */
struct row_set {
	size_t count, first_row;
};
void row_set_add(struct row_set *rows, size_t row);
/* For a tool's rows that are not as it prints them. Here `first_row` is a line of the file. */
void sheet_note_damaged(const struct sheet *sheet, struct row_set lines);
/* A note if they are few, and an error if the column is evidently not what it was taken for. */
int sheet_report_unread(const struct sheet *sheet, const struct sheet_column *column, struct row_set unread,
                        const char *noun);
/* Gives the mark that settles 1,234 and 1.234. `unit_bytes` is 0 unless they are sizes in a known unit. */
int sheet_decimal_mark(const struct sheet *sheet, const struct sheet_column *column, double unit_bytes);
