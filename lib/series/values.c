/* A column of values, and its unit. */
#include "lib/base/alloc.h"
#include "lib/base/units.h"
#include "lib/series/names.h"
#include "lib/series/sheet.h"

#include <ctype.h>
#include <errno.h>
#include <math.h>

#define LARGEST_VALUE 1e18
#define KIB_COLUMNS_OF_PS "rss rsz vsz vsize res virt shr vm vmrss size data anon"

static struct value_unit header_unit(const struct column *column)
{
	SCOPED char *words = name_words(column->unit);
	struct value_unit unit = value_unit_parse(words);
	return unit.factor > 0 ? unit : name_value_unit(column->name);
}

/* The first of the sampled cells that has a unit of value, or NULL. */
static const char *find_cell_with_unit(const struct sheet *sheet, const struct column *column,
                                       struct number *number)
{
	for (size_t row = 0; row < sheet->grid.count; row += sheet_stride(sheet)) {
		const char *cell = sheet_cell(sheet, row, column);
		if (number_read(cell, number) && value_unit_parse(number->unit).factor > 0)
			return cell;
	}
	return NULL;
}

struct value_unit sheet_declared_unit(const struct sheet *sheet, const struct column *column)
{
	struct value_unit unit = header_unit(column);
	struct number number;
	return unit.factor == 0 && find_cell_with_unit(sheet, column, &number) ? value_unit_parse(number.unit)
	                                                                       : unit;
}

const char *sheet_doubtful_size(const struct sheet *sheet, const struct column *column)
{
	struct number number;
	const char *cell = column_is_memory(column) ? NULL : find_cell_with_unit(sheet, column, &number);
	return cell && islower((unsigned char)number.unit[0]) && !number.unit[1] ? cell : NULL;
}

/* What the values that carry no unit have in common. */
struct bare_values {
	size_t count, changes;
	double sum, last;
	uint64_t bits; /* set in any of them */
	bool fractions;
};

static void observe(struct bare_values *bare, double value)
{
	bare->changes += bare->count++ && value != bare->last;
	bare->last = value;
	bare->sum += value;
	bare->bits |= (uint64_t)value;
	bare->fractions |= value != floor(value);
}

/* Memory comes in pages: in bytes that gives multiples of 4096, and in KiB multiples of 4 but not of 8. */
static struct value_unit infer_unit(const struct sheet *sheet, const struct column *column,
                                    const struct bare_values *bare)
{
	double mean = bare->sum / (double)bare->count;
	bool in_pages = !bare->fractions && bare->changes >= 8;
	const char *reason = NULL;
	double factor = 0;
	if (column_is_foreign(column) && !column_is_memory(column)) {
		return (struct value_unit){ QUANTITY_UNKNOWN, 1 };
	} else if (in_pages && (bare->bits & 7) == 4 && mean > 1000 && mean < 1e8) {
		factor = KIB;
		reason = "KiB, since its values count 4 KiB pages";
	} else if (mean >= 1e7 || (in_pages && bare->bits % 4096 == 0 && mean >= MIB)) {
		factor = 1;
		reason = "bytes, going by its values";
	} else if (!bare->fractions && mean > 1000 && words_all(column->words, KIB_COLUMNS_OF_PS)) {
		factor = KIB;
		reason = "KiB, as ps and top print it";
	}
	if (reason)
		notes_add(sheet->notes, "Assumed that %s is in %s; --unit changes that.", column->name,
		          reason);
	else
		notes_add(sheet->notes, "The file gives no unit for %s; --unit gives one.", column->name);
	return reason ? (struct value_unit){ QUANTITY_BYTES, factor }
	              : (struct value_unit){ QUANTITY_UNKNOWN, 1 };
}

/* A column that gives each row's unit, and is not about systemd's units. */
static const struct column *find_unit_column(const struct sheet *sheet)
{
	sheet_foreach_column(sheet, column)
		if (words_all(column->words, "unit units") &&
		    value_unit_parse(sheet_cell(sheet, 0, column)).factor > 0)
			return column;
	return NULL;
}

struct reading {
	double *values;
	bool *is_bare;
	struct bare_values bare;
	struct misses misses, with_unit[QUANTITY_UNKNOWN];
};

static void read_cell(const char *cell, const char *row_unit, enum decimal_mark mark, size_t row,
                      struct reading *reading)
{
	struct number number;
	if (!number_read(cell, &number)) {
		if (cell_type(cell) != CELL_BLANK)
			misses_add(&reading->misses, row);
		return;
	}
	const char *word = *number.unit ? number.unit : row_unit;
	struct value_unit unit = value_unit_parse(word);
	double value = number_value(&number, mark) * (*word ? unit.factor : 1);
	if (value < 0 || value > LARGEST_VALUE || (*word && unit.factor == 0)) {
		misses_add(&reading->misses, row);
		return;
	}
	reading->values[row] = value;
	reading->is_bare[row] = !*word;
	if (*word)
		misses_add(&reading->with_unit[unit.quantity], row);
	else
		observe(&reading->bare, value);
}

/* Settles the unit of the bare values, and with it the column's quantity. */
static int settle_unit(const struct sheet *sheet, const struct column *column, const struct reading *reading,
                       struct value_unit *unit, struct error *err)
{
	const struct misses *sizes = &reading->with_unit[QUANTITY_BYTES],
			    *shares = &reading->with_unit[QUANTITY_PERCENT];
	if (!reading->bare.count || (unit->factor == 0 && shares->count))
		*unit = (struct value_unit){ shares->count ? QUANTITY_PERCENT : QUANTITY_BYTES, 1 };
	else if (unit->factor == 0)
		*unit = infer_unit(sheet, column, &reading->bare);
	else if (unit->quantity == QUANTITY_BYTES && unit->factor > 1)
		notes_add(sheet->notes, "%s is in units of %.0f bytes.", column->name, unit->factor);
	const struct misses *odd = unit->quantity == QUANTITY_BYTES ? shares : sizes;
	if (odd->count)
		return error_set(err, -EINVAL, "line %u: '%s' does not go with the other values in %s%s",
		                 sheet_line(sheet, odd->first_row), sheet_cell(sheet, odd->first_row, column),
		                 column->name,
		                 unit->quantity == QUANTITY_UNKNOWN ? ", which have no unit; --unit gives one"
		                                                    : "");
	return 0;
}

int sheet_read_values(const struct sheet *sheet, const struct column *column, const int64_t *times_ms,
                      double *values, enum quantity *quantity, struct error *err)
{
	struct value_unit unit = sheet->options->unit.factor > 0 ? sheet->options->unit : header_unit(column);
	enum decimal_mark mark;
	int code = sheet_decimal_mark(sheet, column, unit.quantity == QUANTITY_BYTES ? unit.factor : 0, &mark,
	                              err);
	if (code < 0)
		return code;
	SCOPED bool *is_bare = xcalloc(sheet->grid.count, sizeof *is_bare);
	struct reading reading = { values, is_bare };
	const struct column *units = unit.factor == 0 ? find_unit_column(sheet) : NULL;
	for (size_t row = 0; row < sheet->grid.count; row++) {
		values[row] = NAN;
		if (times_ms[row] != NO_TIME)
			read_cell(sheet_cell(sheet, row, column), units ? sheet_cell(sheet, row, units) : "",
			          mark, row, &reading);
	}
	code = misses_report(sheet, column, reading.misses, "an amount", err);
	if (code == 0)
		code = settle_unit(sheet, column, &reading, &unit, err);
	const char *doubtful = sheet_doubtful_size(sheet, column);
	if (doubtful)
		notes_add(sheet->notes, "Assumed that '%s' in %s is a size, as top prints it.", doubtful,
		          column->name);
	for (size_t row = 0; row < sheet->grid.count; row++)
		values[row] *= is_bare[row] ? unit.factor : 1;
	*quantity = unit.quantity;
	return code;
}
