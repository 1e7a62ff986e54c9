#include "lib/series/grid.h"

#include "lib/base/alloc.h"
#include "lib/base/text.h"

#include <errno.h>

void grid_begin_row(struct grid *grid, size_t line)
{
	*ARRAY_PUSH(grid) = (struct grid_row){ .first = (uint32_t)grid->cells.count, .line = (uint32_t)line };
}

/* The ASCII character that the one at `text` stands for, and its length in bytes. */
static char narrowed(const char *text, size_t available, size_t *length)
{
	static const char *const others[][2] = { { "\u00a0", " " }, { "\u202f", " " }, { "\u2009", " " },
		                                 { "\u3000", " " }, { "\u2019", "'" }, { "\u2212", "-" } };
	const unsigned char *bytes = (const unsigned char *)text;
	*length = 1;
	if (*bytes < 0x80)
		return (char)(*text == '\t' || *text == '\n' ? ' ' : *text);
	unsigned code =
		available >= 3 && *bytes == 0xef ? 0xf000U | (bytes[1] & 0x3fU) << 6 | (bytes[2] & 0x3fU) : 0;
	if (code >= 0xff01 && code <= 0xff5e) {
		*length = 3;
		return (char)(code - 0xff01 + '!');
	}
	for (size_t i = 0; i < ARRAY_SIZE(others); i++)
		if (strlen(others[i][0]) <= available && text_after(text, others[i][0])) {
			*length = strlen(others[i][0]);
			return *others[i][1];
		}
	return *text;
}

void grid_add_cell(struct grid *grid, const char *text, size_t length)
{
	struct grid_row *row = &grid->items[grid->count - 1];
	/* grid_end_row reports it; meanwhile a runaway row takes no more memory. */
	if (row->count > GRID_MAX_COLUMNS)
		return;
	row->count++;
	*ARRAY_PUSH(&grid->cells) = (uint32_t)grid->text.length;
	buffer_reserve(&grid->text, length + 1);
	char *start = grid->text.data + grid->text.length, *out = start;
	for (size_t i = 0, step; i < length; i += step) {
		*out = narrowed(text + i, length - i, &step);
		out += *out != ' ' || out > start;
	}
	while (out > start && out[-1] == ' ')
		out--;
	*out++ = '\0';
	grid->text.length += (size_t)(out - start);
}

int grid_end_row(struct grid *grid, struct error *err)
{
	struct grid_row *row = &grid->items[grid->count - 1];
	if (row->count > GRID_MAX_COLUMNS)
		return error_set(err, -E2BIG, "line %u has more than %d columns", row->line,
		                 GRID_MAX_COLUMNS);
	if (grid->cells.count > GRID_MAX_CELLS || grid->text.length > UINT32_MAX / 2)
		return error_set(err, -E2BIG,
		                 "more than %d million cells; export fewer columns or a shorter time",
		                 GRID_MAX_CELLS / 1000000);
	for (size_t i = 0; i < row->count; i++)
		if (*grid_cell(grid, row, i))
			return 0;
	grid->cells.count = row->first;
	grid->count--;
	return 0;
}

const char *grid_cell(const struct grid *grid, const struct grid_row *row, size_t column)
{
	return column < row->count ? grid->text.data + grid->cells.items[row->first + column] : "";
}

void grid_join(struct grid *grid, struct grid_row *row, size_t column, size_t count)
{
	uint32_t *cells = grid->cells.items + row->first;
	for (size_t i = 1; i < count; i++)
		grid->text.data[cells[column + i] - 1] = ' ';
	memmove(cells + column + 1, cells + column + count, (row->count - column - count) * sizeof *cells);
	row->count -= (uint32_t)count - 1;
}

size_t grid_count(const struct grid *grid, const struct grid_row *row, enum cell_type first,
                  enum cell_type last)
{
	size_t count = 0;
	for (size_t i = 0; i < row->count; i++) {
		enum cell_type type = cell_type(grid_cell(grid, row, i));
		count += type >= first && type <= last;
	}
	return count;
}

void grid_free(struct grid *grid)
{
	buffer_free(&grid->text);
	free(grid->cells.items);
	free(grid->items);
	json_decref(grid->keys);
	*grid = (struct grid){ 0 };
}
