/* A field is declared once, in fields.h. Its id is the SQLite column, the JSON key and the CSV header. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* A value that could not be read or does not apply. It becomes NULL, null or an empty cell, never 0. */
#define UNKNOWN INT64_MIN

enum field_kind { KIND_GAUGE, KIND_COUNTER };
/* In memory every value is whole: seconds are held as microseconds, and decimals as hundredths. */
enum field_unit { UNIT_BYTES, UNIT_COUNT, UNIT_SECONDS, UNIT_DECIMAL };

struct field {
	const char *id;
	enum field_kind kind;
	enum field_unit unit;
	const char *title; /* NULL leaves it out of text tables */
	const char *help;
};

struct field_table {
	const char *subject; /* such as host or process */
	const struct field *items;
	size_t count;
};

/* What a value in memory is divided by to give the stored and printed one. */
int64_t field_divisor(const struct field *field);
/* From the clock ticks of /proc. UNKNOWN if they are negative or absurd. */
int64_t ticks_to_microseconds(int64_t ticks);
void values_forget(int64_t *values, size_t count);

/* To 10 ms. Any finer, and everything that wakes would need a row. */
static inline int64_t cpu_time_rounded(int64_t microseconds)
{
	return microseconds == UNKNOWN ? UNKNOWN : microseconds / 10000 * 10000;
}

/* For sums in which a missing part counts as nothing. */
static inline int64_t or_zero(int64_t value)
{
	return value == UNKNOWN ? 0 : value;
}

/* UNKNOWN only if the needed part is. */
static inline int64_t plus_optional(int64_t needed, int64_t optional)
{
	return needed == UNKNOWN ? UNKNOWN : needed + or_zero(optional);
}

/* UNKNOWN if either is, or if the part exceeds the whole, as when a counter has stepped back. */
static inline int64_t difference(int64_t whole, int64_t part)
{
	return whole == UNKNOWN || part == UNKNOWN || part > whole ? UNKNOWN : whole - part;
}
