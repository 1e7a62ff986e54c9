/* Finds the table within a text: its header, and a row of units. */
#include "lib/series/sheet.h"

#include <sys/param.h>

enum { SAMPLED_ROWS = 101, FARTHEST_HEADER = 100 };

static enum cell_type type_at(const struct grid *grid, const struct grid_row *row, size_t column)
{
	return cell_type(grid_cell(grid, row, column));
}

/* A row with the most common count of numbers and times. NULL if there are no numbers. */
static const struct grid_row *find_typical_row(const struct grid *grid)
{
	const struct grid_row *typical = NULL;
	uint8_t alike[GRID_MAX_COLUMNS + 2] = { 0 }, best = 0;
	for (size_t i = 0, seen = 0; i < grid->count && seen < SAMPLED_ROWS; i++) {
		const struct grid_row *row = &grid->items[i];
		uint8_t count = grid_has_number(grid, row) ? ++alike[grid_count_data(grid, row)] : 0;
		seen += count > 0;
		typical = count && count >= best ? row : typical;
		best = MAX(best, count);
	}
	return typical;
}

/* Only the typical row's first two values are compared, because a name with spaces shifts the later ones. */
static bool resembles(const struct grid *grid, const struct grid_row *row, const struct grid_row *typical)
{
	size_t compared = 0, agreeing = 0;
	for (size_t i = 0; i < typical->count && compared < 2; i++) {
		enum cell_type expected = type_at(grid, typical, i), type = type_at(grid, row, i);
		if (expected >= CELL_NUMBER && type != expected && type != CELL_BLANK)
			return false;
		compared += expected >= CELL_NUMBER;
		agreeing += expected >= CELL_NUMBER && type == expected;
	}
	return agreeing > 0 && grid_count_data(grid, row) >= compared;
}

static bool is_unit(const char *text)
{
	SCOPED char *words = name_words(text);
	return is_value_unit(words) || is_time_unit(words);
}

/* Aligned text has no way to show that "date time" or "memory used" names one column. */
static void join_header_words(struct grid *grid, struct grid_row *row, const struct grid_row *typical)
{
	for (size_t i = 0; i + 1 < row->count; i++)
		if (matches("^(?:date|elapsed)$", grid_cell(grid, row, i)) &&
		    names_alike(grid_cell(grid, row, i + 1), "time") &&
		    type_at(grid, typical, i + 1) != CELL_CLOCK)
			grid_join(grid, row, i, 2);
	if (typical->count == 2 && row->count > 2 &&
	    name_matches(grid_cell(grid, row, 0), ANY_OF(TIME_WORDS)))
		grid_join(grid, row, 1, row->count - 1);
}

/* How much the row looks like the names of the typical row's columns. 0 for a title or a row of data. */
static size_t header_score(const struct grid *grid, const struct grid_row *row,
                           const struct grid_row *typical)
{
	size_t score = 0, data = grid_count_data(grid, typical);
	for (size_t i = 0; i < MIN(row->count, typical->count); i++)
		if (type_at(grid, row, i) == CELL_TEXT && type_at(grid, typical, i) != CELL_TEXT)
			score += is_unit(grid_cell(grid, row, i)) ? 2 : 3;
	/* pandas leaves its index unnamed. */
	score += score && type_at(grid, row, 0) == CELL_BLANK && !is_unit(grid_cell(grid, row, 1)) ? 3 : 0;
	bool fits =
		grid->separator == ' '
			? row->count <= typical->count && row->count + 1 >= data
			: row->count >= 2 && (data <= 2 || grid_count(grid, row, CELL_TEXT, CELL_CLOCK) >= 2);
	/* A header may start with a time, but so does a row of data with one bad cell. */
	if (score && type_at(grid, row, 0) >= CELL_NUMBER)
		score = grid_count_data(grid, row) == 1 ? score - 1 : 0;
	return fits ? score : 0;
}

/* Sets the header and the row of units, if there are any, and gives the first row of data. */
static struct grid_row *find_header(struct grid *grid, const struct grid_row *typical)
{
	struct grid_row *first = grid->items, *header = NULL;
	while (!resembles(grid, first, typical))
		first++;
	size_t best = 1;
	for (struct grid_row *row = first - MIN(first - grid->items, FARTHEST_HEADER); row < first; row++) {
		if (grid->separator == ' ')
			join_header_words(grid, row, typical);
		size_t score = header_score(grid, row, typical);
		header = score >= best ? row : header;
		best = MAX(best, score);
	}
	if (!header)
		return first;
	grid->header = *header;
	for (first = header + 1; first < typical && !grid_count_data(grid, first); first++)
		for (size_t i = 0;
		     i < first->count && first->count + (grid->separator != ' ') >= header->count; i++)
			grid->units = is_unit(grid_cell(grid, first, i)) ? *first : grid->units;
	return first;
}

/* The labels that would show the grid to be a log. In a plain table they can only be part of a remark. */
static enum labels find_labels(const struct grid *grid, const struct grid_row *example)
{
	if (grid_count_data(grid, example) < 2)
		return LABELS_ANY;
	for (size_t i = 0; i < grid->header.count && !grid_count_data(grid, &grid->header); i++)
		if (name_matches(grid_cell(grid, &grid->header, i), ANY_OF(MEMORY_WORDS)))
			return LABELS_NONE;
	if (!strchr(" \t", grid->separator))
		return LABELS_NONE;
	return matches("^=$|:$", grid_cell(grid, example, example->count - 2)) ? LABELS_ANY
	                                                                       : LABELS_OF_MEMORY;
}

int sheet_read_text(struct sheet *sheet, const char *text)
{
	struct grid *grid = &sheet->grid;
	int code = grid_from_text(grid, text, sheet->err);
	if (code < 0 || !grid->count)
		return code < 0 ? code : sheet_refuse(sheet, "the file is empty");
	const struct grid_row *typical = find_typical_row(grid), *marked = sheet_find_tool(sheet);
	if (!typical)
		return sheet_read_log(sheet, text, LABELS_ANY);
	const struct grid_row *first = marked ? marked + 1 : find_header(grid, typical);
	const struct grid_row example = *(marked && first < grid->items + grid->count ? first : typical);
	grid->count -= (size_t)(first - grid->items);
	memmove(grid->items, first, grid->count * sizeof *first);
	/* As after `ps -o pid,rss | head -1; while ...; do echo $(date) $(ps -o pid=,rss=); done`. */
	const char *name = grid_cell(grid, &grid->header, 0);
	sheet->lacks_time = grid->separator == ' ' && grid->header.count < example.count &&
	                    cell_type(name) == CELL_TEXT && !name_matches(name, ANY_OF(TIME_WORDS)) &&
	                    cell_is_time(grid_cell(grid, &example, 0));
	sheet->width = grid->header.count ? grid->header.count + sheet->lacks_time : example.count;
	/* Whoever gives a column's number has counted those of the table. */
	bool is_counted = sheet->options->column_count && matches("^\\d+$", sheet->options->columns[0]);
	return marked || is_counted ? 0 : sheet_read_log(sheet, text, find_labels(grid, &example));
}
