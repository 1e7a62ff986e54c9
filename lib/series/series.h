/* Time series from files as people save them. What a file leaves open is either stated in a note or, if it
 * could change the verdict, an error that names the option which settles it. */
#pragma once

#include "lib/base/error.h"
#include "lib/model/point.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum quantity { QUANTITY_BYTES, QUANTITY_PERCENT, QUANTITY_UNKNOWN, QUANTITY_ITEMS /* never from a file */ };

struct value_unit {
	enum quantity quantity;
	double factor; /* 0: no unit was given */
};

enum date_order { DATES_UNKNOWN, DATES_DAY_FIRST, DATES_MONTH_FIRST };
enum decimal_mark { DECIMAL_UNKNOWN, DECIMAL_POINT, DECIMAL_COMMA };

/* Start from { 0 }. A column is given by its name or its number. */
struct series_options {
	const char **columns; /* each may be a sum, "a+b" */
	size_t column_count;
	const char *time_column, *group_column;
	struct value_unit unit; /* of values that carry none */
	double time_unit_ms;    /* of times that are plain numbers */
	int64_t interval_ms;    /* between rows, in place of their times */
	enum date_order date_order;
	enum decimal_mark decimal_mark;
	int year; /* of dates that have none */
};

/* What was measured. It tells whether a fall may be a restart, which in one process it never is. */
enum series_kind { SERIES_OF_PROCESS, SERIES_OF_UNKNOWN, SERIES_OF_CONTAINER, SERIES_OF_HEAP };

struct series {
	char *name;
	int64_t pid; /* 0 if unknown */
	enum quantity quantity;
	struct point *items; /* at least one, in strictly rising time */
	size_t count, capacity;
	enum series_kind kind;
};

/* From the first point to the last. */
int64_t series_span_ms(const struct series *series);
void series_free(struct series *series);

struct series_file {
	struct series *items;
	size_t count, capacity;
	bool dated; /* times count from the epoch */
	struct {
		char **items;
		size_t count, capacity;
	} notes; /* what was assumed or skipped */
};

/* "-" is standard input. Free `file` whatever the result. */
int series_file_read(const char *path, const struct series_options *options, struct series_file *file,
                     struct error *err);
/* Adds a sentence, unless it is there already. */
PRINTF_LIKE(2) void series_file_note(struct series_file *file, const char *format, ...);
void series_file_free(struct series_file *file);
#define SCOPED_SERIES_FILE __attribute__((cleanup(series_file_free))) struct series_file

/* "KiB", "MB" or "%". The factor is 0 for any other word. */
struct value_unit value_unit_parse(const char *word);
/* The milliseconds in "ms", "s" or "min"; 0 for any other word. */
double time_unit_parse(const char *word);
