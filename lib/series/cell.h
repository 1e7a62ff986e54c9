/* What one cell holds. */
#pragma once

#include "lib/series/series.h"
#include "lib/series/stamp.h"

/* Blank includes the usual words for a missing value. Those from CELL_NUMBER on are data. */
enum cell_type { CELL_BLANK, CELL_TEXT, CELL_NUMBER, CELL_DATE, CELL_CLOCK, CELL_TYPE_COUNT };

enum cell_type cell_type(const char *text);
bool is_value_unit(const char *word);
bool is_time_unit(const char *word);

/* "1,234" has two readings. One that the spelling rules out is NaN. */
struct number {
	double with_point, with_comma;
	struct group_text unit;
};
bool number_read(const char *text, struct number *number);
/* The reading for `mark`, or the only one. */
double number_value(const struct number *number, enum decimal_mark mark);

/* The units of size that may stand apart from their number. A lone K or T could be a process's state. */
#define SIZE_UNIT "(?:(?:[kmgt]i?)?b|(?:[kmg]|kilo|mega|giga)?bytes?)\\b"
