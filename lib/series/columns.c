/* Names and describes the columns, and keeps the rows that fit them. */
#include "lib/series/sheet.h"

#include <ctype.h>

static void name_column(struct sheet *sheet, size_t index)
{
	const struct grid *grid = &sheet->grid;
	const char *text =
		index < sheet->lacks_time ? "" : grid_cell(grid, &grid->header, index - sheet->lacks_time);
	/* pidstat, and a loop around ps, put the time in front of the header too. */
	if (index == 0 && cell_type(text) >= CELL_NUMBER)
		text = "time";
	/* Prometheus labels may hold any word, and of docker's "MEM USAGE / LIMIT" the cells give the first
	 * part. */
	const struct match *rest = matches("\\{| / limit", text);
	SCOPED char *meant = xstrndup(text, rest ? (size_t)(rest->start - text) : strlen(text));
	sheet->columns[index] =
		(struct sheet_column){ index, *text ? xstrdup(text) : xasprintf("column %zu", index + 1),
		                       name_words(meant) };
}

static bool repeats_header(const struct grid *grid, const struct grid_row *row)
{
	bool same = row->count == grid->header.count;
	for (size_t i = row->count > 1; same && i < row->count; i++)
		same = text_equal(grid_cell(grid, row, i), grid_cell(grid, &grid->header, i));
	return same && (row->count > 2 || cell_type(grid_cell(grid, row, row->count - 1)) == CELL_TEXT);
}

/* In aligned text nothing shows which cell is missing. In a last line, the last may be cut. */
static bool fits_columns(const struct sheet *sheet, const struct grid_row *row,
                         const struct grid_row *previous)
{
	const struct grid *grid = &sheet->grid;
	for (size_t i = sheet->width; i < row->count; i++)
		if (cell_type(grid_cell(grid, row, i)) == CELL_NUMBER)
			return false;
	bool is_cut = grid->separator && row == grid->items + grid->count - 1 && previous &&
	              row->count < previous->count;
	return row->count >= sheet->width || (grid->separator != ' ' && !is_cut);
}

/* A tool's summaries are set apart from its table, and its other rows are known: threads and averages. */
static bool is_damaged(const struct sheet *sheet, const struct grid_row *row, uint32_t table_line)
{
	const struct grid *grid = &sheet->grid;
	if (sheet->tool->has_other_tables)
		return cell_is_time(grid_cell(grid, row, 0)) && grid_has_number(grid, row) &&
		       !grid_count(grid, row, CELL_BLANK, CELL_BLANK);
	return row->line == table_line + 1 && row->count > sheet->width / 2 && grid_has_number(grid, row);
}

static int keep_data_rows(struct sheet *sheet)
{
	struct grid *grid = &sheet->grid;
	const struct tool *tool = grid->separator ? sheet->tool : NULL;
	/* Surplus words belong to the command. */
	const struct sheet_column *command = sheet_column_of(sheet, ALL_OF(PROCESS_NAME_WORDS), CELL_BLANK);
	bool stretches = command && (grid->separator == ' ' || command->index == sheet->width - 1),
	     in_table = true;
	size_t kept = 0, uneven = 0;
	struct grid_row first_uneven = { 0 };
	struct row_set damaged = { 0 };
	uint32_t table_line = grid->header.line;
	grid_foreach_row(grid, row) {
		bool is_header = repeats_header(grid, row);
		if (tool && tool->has_other_tables && (is_header || !grid_has_number(grid, row)))
			in_table = is_header;
		if (stretches && row->count > sheet->width)
			grid_join(grid, row, command->index, row->count - sheet->width + 1);
		bool is_foreign = !in_table || (tool && !is_header && !tool_takes_row(sheet, row));
		if (is_foreign && !(in_table && is_damaged(sheet, row, table_line)))
			continue;
		table_line = row->line;
		if (is_foreign)
			row_set_add(&damaged, row->line);
		if (is_foreign || is_header)
			continue;
		if (fits_columns(sheet, row, kept ? &grid->items[kept - 1] : NULL))
			grid->items[kept++] = *row;
		else if (row->count > 1 && grid_has_number(grid, row) && uneven++ == 0)
			first_uneven = *row;
	}
	grid->count = kept;
	sheet_note_damaged(sheet, damaged);
	if (uneven > kept / 10 + 2 || (uneven && !kept))
		return sheet_refuse(sheet, "line %u has %u cells where %zu are expected%s", first_uneven.line,
		                    first_uneven.count, sheet->width,
		                    grid->separator == ',' ? "; a number with a comma in it needs quotes"
		                                           : "");
	if (uneven)
		sheet_note(sheet, "Skipped %zu row%s without %zu cells, first on line %u.", uneven,
		           uneven == 1 ? "" : "s", sheet->width, first_uneven.line);
	return kept ? 0 : sheet_refuse(sheet, "there are no rows of numbers below the header");
}

/* Finds the type of most cells, and the unit of the first that has one. */
static void sample_cells(const struct sheet *sheet, struct sheet_column *column, size_t stride)
{
	size_t counts[CELL_TYPE_COUNT] = { 0 };
	for (size_t row = 0; row < sheet->grid.count; row += stride) {
		const char *cell = sheet_cell(sheet, row, column);
		enum cell_type type = cell_type(cell);
		struct number number;
		if (type != CELL_BLANK && ++counts[type] > counts[column->type])
			column->type = type;
		if (column->unit.factor > 0 || !number_read(cell, &number) ||
		    !is_value_unit(number.unit.text))
			continue;
		column->unit = value_unit_parse(number.unit.text);
		if (!column->is_memory && islower((unsigned char)number.unit.text[0]) && !number.unit.text[1])
			column->doubtful_size = cell;
	}
	/* A series that lasted a short while may fall between the sampled rows. */
	if (column->type == CELL_BLANK && stride > 1)
		sample_cells(sheet, column, 1);
}

/* A row of units counts before the name. */
static void describe_column(const struct sheet *sheet, struct sheet_column *column)
{
	const struct tool *tool = sheet->tool;
	SCOPED char *below = name_words(tool && tool->unit && names_alike(column->name, tool->judged)
	                                        ? tool->unit
	                                        : grid_cell(&sheet->grid, &sheet->grid.units, column->index));
	SCOPED char *unit = name_unit(column->name, is_value_unit);
	SCOPED char *time_unit = name_unit(column->name, is_time_unit);
	column->is_label = matches("^[^ _(\\[{]*-[^ _(\\[{]*$", column->name) &&
	                   !words_all(column->words, MEMORY_WORDS "|" SECONDARY_WORDS "|" HEADROOM_WORDS
	                                                          "|" OTHER_RESOURCE_WORDS "|" TIME_WORDS
	                                                          "|bytes|[kmg]i?b|percent|size");
	column->is_memory = words_any(column->words, MEMORY_WORDS) || *unit;
	column->is_other_resource = words_any(column->words, OTHER_RESOURCE_WORDS) && !column->is_label;
	column->unit = column->header_unit = value_unit_parse(is_value_unit(below) ? below : unit);
	column->time_unit_ms = time_unit_parse(is_time_unit(below)           ? below
	                                       : is_time_unit(column->words) ? column->words
	                                                                     : time_unit);
	sample_cells(sheet, column, sheet_stride(sheet));
}

int sheet_describe_columns(struct sheet *sheet)
{
	if (!sheet->width)
		return sheet_refuse(sheet,
		                    "there are no rows of numbers; expected a time and a value on each line");
	if (sheet->tool)
		sheet_note(sheet, "Read as the output of %s.", sheet->tool->name);
	sheet->columns = xcalloc(sheet->width, sizeof *sheet->columns);
	for (size_t i = 0; i < sheet->width; i++)
		name_column(sheet, i);
	int code = keep_data_rows(sheet);
	sheet_foreach_column(sheet, column)
		describe_column(sheet, column);
	return code;
}
