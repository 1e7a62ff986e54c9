#include "lib/render/table.h"

#include "lib/base/alloc.h"
#include "lib/base/clock.h"
#include "lib/base/text.h"
#include "lib/base/units.h"

#include <math.h>
#include <string.h>
#include <sys/param.h>

static char *styled(const json_t *value, enum cell_style style)
{
	if (json_is_string(value))
		return text_printable(json_string_value(value));
	if (!json_is_number(value))
		return xstrdup("-");
	double number = json_number_value(value);
	int64_t ms = llround(fmax(-9e18, fmin(number * SECOND_MS, 9e18)));
	switch (style) {
	case CELL_BYTES:
		return xstrdup(size_format(number).text);
	case CELL_DURATION:
		return xstrdup(duration_format(ms).text);
	case CELL_TIME:
		return xstrdup(time_format(ms).text);
	case CELL_PRECISE_TIME:
		return xasprintf("%s.%03d", time_format(ms).text, (int)(ms % SECOND_MS));
	default:
		return json_is_real(value) ? xasprintf("%.2f", number)
		                           : xasprintf("%" JSON_INTEGER_FORMAT, json_integer_value(value));
	}
}

void table_fit(struct columns *columns, const json_t *rows)
{
	for (struct column *column = columns->items; column < columns->items + columns->count; column++)
		for (size_t i = 0; i < json_array_size(rows); i++) {
			SCOPED char *text =
				styled(json_object_get(json_array_get(rows, i), column->key), column->style);
			if ((int)text_width(text) > column->width)
				column->width = (int)text_width(text);
		}
}

/* Padding is held back until more text follows, so that no line ends in spaces. */
static void print_text(FILE *out, const struct columns *columns, const json_t *row)
{
	int owed = 0;
	for (const struct column *column = columns->items; column < columns->items + columns->count;
	     column++) {
		if (!column->title)
			continue;
		SCOPED char *text = row ? styled(json_object_get(row, column->key), column->style)
		                        : text_printable(column->title);
		int width = MAX(column->width, (int)strlen(column->title));
		int padding = MAX(width - (int)text_width(text), 0);
		bool is_left = column->style == CELL_TEXT || column->style >= CELL_TIME;
		fprintf(out, "%*s%s", owed + (is_left ? 0 : padding), "", text);
		owed = 2 + (is_left ? padding : 0);
	}
	fputc('\n', out);
}

/* A spreadsheet would run a cell that starts like a formula, so an apostrophe goes before it. */
static void print_csv_text(FILE *out, const char *raw)
{
	SCOPED char *text = text_printable(raw);
	char first = text[strspn(text, " ")];
	const char *quote = strpbrk(text, ",;\" ") ? "\"" : "";
	fprintf(out, "%s%s", quote, first && strchr("=+-@", first) ? "'" : "");
	for (const char *at = text; *at; at++) {
		if (*at == '"')
			fputc('"', out);
		fputc(*at, out);
	}
	fputs(quote, out);
}

static void print_csv(FILE *out, const struct columns *columns, const json_t *row)
{
	for (size_t i = 0; i < columns->count; i++) {
		const json_t *value = json_object_get(row, columns->items[i].key);
		if (i)
			fputc(',', out);
		if (!row || json_is_string(value))
			print_csv_text(out, row ? json_string_value(value) : columns->items[i].key);
		else if (json_is_integer(value))
			fprintf(out, "%" JSON_INTEGER_FORMAT, json_integer_value(value));
		else if (json_is_real(value))
			fprintf(out, "%.15g", json_real_value(value));
	}
	fputc('\n', out);
}

void table_print_header(FILE *out, enum table_format format, const struct columns *columns)
{
	if (format != FORMAT_JSON)
		table_print_row(out, format, columns, NULL);
}

void table_print_row(FILE *out, enum table_format format, const struct columns *columns, const json_t *row)
{
	if (format == FORMAT_TEXT)
		print_text(out, columns, row);
	else if (format == FORMAT_CSV)
		print_csv(out, columns, row);
	else
		json_print_line(out, row);
}
