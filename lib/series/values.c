/* A column of values: its decimal mark, and its unit. */
#include "lib/base/units.h"
#include "lib/series/sheet.h"

#include <math.h>

#define LARGEST_VALUE 1e18

struct decimal_clues {
	enum decimal_mark shown; /* both bits, if cells contradict each other */
	struct row_set ambiguous;
};

static void gather(const struct sheet *sheet, const struct sheet_column *column, size_t stride,
                   struct decimal_clues *seen)
{
	for (size_t row = 0; row < sheet->grid.count; row += stride) {
		struct number number;
		if (!strpbrk(sheet_cell(sheet, row, column), ".,") ||
		    !number_read(sheet_cell(sheet, row, column), &number))
			continue;
		seen->shown |= isnan(number.with_comma)   ? DECIMAL_POINT
		               : isnan(number.with_point) ? DECIMAL_COMMA
		                                          : 0;
		if (islessgreater(number.with_point, number.with_comma))
			row_set_add(&seen->ambiguous, row);
	}
}

/* Where the column itself does not tell. Semicolons are the sign of a locale that groups with points. */
static enum decimal_mark likely_mark(const struct sheet *sheet, bool has_point, double unit_bytes)
{
	/* Bytes have no fractions. KiB have only where a program divided, and that prints a point. */
	if (unit_bytes == 1 || (unit_bytes == KIB && !has_point && sheet->grid.separator != ';'))
		return has_point ? DECIMAL_COMMA : DECIMAL_POINT;
	struct decimal_clues seen = { 0 };
	sheet_foreach_column(sheet, other)
		if (other->type == CELL_NUMBER)
			gather(sheet, other, sheet_stride(sheet), &seen);
	/* Programs print three decimals all the time. */
	return !seen.shown && has_point && sheet->grid.separator != ';' ? DECIMAL_POINT : seen.shown;
}

int sheet_decimal_mark(const struct sheet *sheet, const struct sheet_column *column, double unit_bytes)
{
	if (sheet->options->decimal_mark)
		return (int)sheet->options->decimal_mark;
	struct decimal_clues seen = { 0 };
	gather(sheet, column, 1, &seen);
	if (seen.shown == DECIMAL_COMMA)
		sheet_note(sheet, "The decimal mark is a comma.");
	if (seen.shown == DECIMAL_COMMA || seen.shown == DECIMAL_POINT || !seen.ambiguous.count)
		return (int)seen.shown;
	const char *example = sheet_cell(sheet, seen.ambiguous.first_row, column);
	enum decimal_mark mark =
		seen.shown ? seen.shown : likely_mark(sheet, strchr(example, '.'), unit_bytes);
	if (mark != DECIMAL_POINT && mark != DECIMAL_COMMA)
		return sheet_refuse(
			sheet,
			"line %u: '%s' in %s is ambiguous, as the mark may be decimal or group thousands; "
			"give the decimal mark with --decimal point or --decimal comma",
			sheet_line(sheet, seen.ambiguous.first_row), example, column->name);
	struct number number;
	number_read(example, &number);
	sheet_note(sheet, "Assumed that '%s' in %s is %.10g; --decimal changes that.", example, column->name,
	           number_value(&number, mark));
	return (int)mark;
}

/* A column while it is read. The figures are of the bare values, which have no unit in their row. */
struct value_scan {
	struct row_set unread, with_unit[QUANTITY_UNKNOWN];
	size_t count, changes;
	double sum, last;
	uint64_t bits; /* set in any */
	bool has_fractions;
};

/* Memory comes in pages: in bytes that gives multiples of 4096, and in KiB multiples of 4 but not of 8. */
static struct value_unit infer_unit(const struct sheet *sheet, const struct sheet_column *column,
                                    const struct value_scan *scan)
{
	double mean = scan->sum / (double)scan->count;
	bool in_pages = !scan->has_fractions && scan->changes > 8;
	const char *assumed = NULL;
	if (column->is_other_resource && !column->is_memory)
		return (struct value_unit){ QUANTITY_UNKNOWN, 1 };
	/* `free` prints KiB, MiB or bytes without saying which, and a whole host uses more than 50 MB. */
	if (in_pages && (scan->bits & 7) == 4 && (sheet->tool ? mean > 5e4 : mean > 1000 && mean < 1e8))
		assumed = "KiB, since its values count 4 KiB pages";
	else if ((mean >= 1e7 && !sheet->tool) || (in_pages && scan->bits % 4096 == 0 && mean >= MIB))
		assumed = "bytes, going by its values";
	else if (!scan->has_fractions && mean > 1000 &&
	         words_all(column->words, "rss|rsz|vsz|vsize|res|virt|shr|vm|vmrss|size|data|anon"))
		assumed = "KiB, as ps and top print it";
	if (assumed)
		sheet_note(sheet, "Assumed that %s is in %s; --unit changes that.", column->name, assumed);
	else
		sheet_note(sheet, "The file gives no unit for %s; --unit gives one.", column->name);
	return (struct value_unit){ assumed ? QUANTITY_BYTES : QUANTITY_UNKNOWN,
		                    text_after(text_or(assumed, ""), "KiB") ? KIB : 1 };
}

/* NaN for a gap. A bare value comes back negative, until its unit is known. */
static double read_cell(const char *cell, const char *row_unit, enum decimal_mark mark, size_t row,
                        struct value_scan *scan)
{
	struct number number;
	bool read = number_read(cell, &number);
	const char *word = read && *number.unit.text ? number.unit.text : row_unit;
	struct value_unit unit = value_unit_parse(word);
	double value = read && (!*word || unit.factor > 0)
	                       ? number_value(&number, mark) * (*word ? unit.factor : 1)
	                       : -1;
	if (value < 0 || value > LARGEST_VALUE) {
		if (cell_type(cell) != CELL_BLANK)
			row_set_add(&scan->unread, row);
		return NAN;
	}
	if (*word) {
		row_set_add(&scan->with_unit[unit.quantity], row);
		return value;
	}
	scan->count++;
	scan->changes += islessgreater(value, scan->last);
	scan->sum += scan->last = value;
	scan->bits |= (uint64_t)value;
	scan->has_fractions |= value != floor(value);
	return -value;
}

int sheet_read_values(const struct sheet *sheet, const struct sheet_column *column, double *values)
{
	struct value_unit unit = sheet->options->unit.factor > 0 ? sheet->options->unit : column->header_unit;
	int mark = sheet_decimal_mark(sheet, column, unit.quantity == QUANTITY_BYTES ? unit.factor : 0);
	const struct sheet_column *units =
		unit.factor == 0 ? sheet_column_of(sheet, "^units?$", CELL_TEXT) : NULL;
	units = units && is_value_unit(sheet_cell(sheet, 0, units)) ? units : NULL; /* and not systemd's */
	struct value_scan scan = { 0 };
	for (size_t row = 0; mark >= 0 && row < sheet->grid.count; row++)
		values[row] = sheet->times_ms[row] == NO_TIME
		                      ? NAN
		                      : read_cell(sheet_cell(sheet, row, column),
		                                  units ? sheet_cell(sheet, row, units) : "",
		                                  (enum decimal_mark)mark, row, &scan);
	if (mark < 0 || sheet_report_unread(sheet, column, scan.unread, "an amount") < 0)
		return -EINVAL;
	struct row_set sizes = scan.with_unit[QUANTITY_BYTES], shares = scan.with_unit[QUANTITY_PERCENT];
	/* A bare 0, as top shows for a zombie, goes with any unit. */
	if (!scan.count || (scan.sum == 0 && sizes.count) || (unit.factor == 0 && shares.count))
		unit = (struct value_unit){ shares.count ? QUANTITY_PERCENT : QUANTITY_BYTES, 1 };
	else if (unit.factor == 0)
		unit = infer_unit(sheet, column, &scan);
	else if (unit.factor > 1)
		sheet_note(sheet, "%s is in units of %.0f bytes.", column->name, unit.factor);
	struct row_set odd = unit.quantity == QUANTITY_BYTES ? shares : sizes;
	if (odd.count)
		return sheet_refuse(
			sheet, "line %u: '%s' does not go with the other values in %s%s",
			sheet_line(sheet, odd.first_row), sheet_cell(sheet, odd.first_row, column),
			column->name,
			unit.quantity == QUANTITY_UNKNOWN ? ", which have no unit; --unit gives one" : "");
	if (column->doubtful_size)
		sheet_note(sheet, "Assumed that '%s' in %s is a size, as top prints it.",
		           column->doubtful_size, column->name);
	for (size_t row = 0; row < sheet->grid.count; row++)
		values[row] *= signbit(values[row]) ? -unit.factor : 1;
	return (int)unit.quantity;
}
