#include "lib/series/sheet.h"

#include "lib/base/units.h"

enum { LONGEST_LIST = 300, FEW_ROWS = 5 /* may be damaged in a file of any length */ };

char *sheet_list_columns(const struct sheet *sheet, bool (*wanted)(const struct sheet_column *))
{
	struct buffer list = { 0 };
	size_t more = 0;
	sheet_foreach_column(sheet, column) {
		if (wanted ? !wanted(column) : column->type == CELL_BLANK && !*column->words)
			continue;
		if (list.length + strlen(column->name) > LONGEST_LIST)
			more++;
		else
			buffer_printf(&list, "%s%s", list.length ? ", " : "", column->name);
	}
	if (more)
		buffer_printf(&list, " and %zu more", more);
	return buffer_take(&list);
}

enum name_match { MATCH_EXACT, MATCH_ANY_SPELLING, MATCH_WITHOUT_UNIT /* "RSS" for "RSS (MB)" */ };

static bool is_called(const struct sheet_column *column, const char *name, enum name_match match)
{
	if (match == MATCH_EXACT)
		return text_equal(column->name, name);
	SCOPED char *bare = xstrndup(column->name, strcspn(column->name, "(["));
	return names_alike(match == MATCH_WITHOUT_UNIT ? bare : column->name, name);
}

struct sheet_column *sheet_find_column(const struct sheet *sheet, const char *name)
{
	for (enum name_match match = MATCH_EXACT; *name && match <= MATCH_WITHOUT_UNIT; match++) {
		struct sheet_column *found = NULL;
		sheet_foreach_column(sheet, column) {
			if (!is_called(column, name, match))
				continue;
			if (found) {
				sheet_refuse(
					sheet,
					"both column %zu and column %zu are called '%s'; give the number",
					found->index + 1, column->index + 1, name);
				return NULL;
			}
			found = column;
		}
		if (found)
			return found;
	}
	int64_t number;
	if (number_parse(name, 1, (int64_t)sheet->width, &number, sheet->err) == 0)
		return &sheet->columns[number - 1];
	SCOPED char *list = sheet_list_columns(sheet, NULL);
	error_set(sheet->err, 0, "no column '%s'; the columns are %s", name, list);
	return NULL;
}

struct sheet_column *sheet_column_of(const struct sheet *sheet, const char *pattern, enum cell_type type)
{
	sheet_foreach_column(sheet, column)
		if (column->type == type && matches(pattern, column->words))
			return column;
	return NULL;
}

void row_set_add(struct row_set *rows, size_t row)
{
	if (rows->count++ == 0)
		rows->first_row = row;
}

int sheet_report_unread(const struct sheet *sheet, const struct sheet_column *column, struct row_set unread,
                        const char *noun)
{
	if (unread.count == 0)
		return 0;
	const char *cell = sheet_cell(sheet, unread.first_row, column);
	unsigned line = sheet_line(sheet, unread.first_row);
	SCOPED char *repaired = text_repaired(cell);
	if (unread.count > FEW_ROWS && !text_equal(repaired, cell))
		return sheet_refuse(
			sheet, "line %u is not UTF-8; use iconv -f ENCODING FILE | memfloor analyze -", line);
	if (unread.count == sheet->grid.count || unread.count > FEW_ROWS + sheet->grid.count / 10)
		return sheet_refuse(sheet,
		                    "line %u: '%.60s' in %s is not %s, and %zu of %zu rows are like that",
		                    line, cell, column->name, noun, unread.count, sheet->grid.count);
	sheet_note(sheet, "Skipped %zu row%s where %s is not %s, first '%.60s' on line %u.", unread.count,
	           unread.count == 1 ? "" : "s", column->name, noun, cell, line);
	return 0;
}
