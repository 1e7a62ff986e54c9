/* The output of `while sleep 5; do date; ps ...; done` and of `top -b`: a time, then the rows of that time.
 */
#include "lib/base/text.h"
#include "lib/series/cell.h"
#include "lib/series/grid.h"

#include <string.h>

static bool starts_top_summary(const struct grid *grid, const struct grid_row *row)
{
	return text_equal(grid_cell(grid, row, 0), "top") && text_equal(grid_cell(grid, row, 1), "-");
}

/* The time, if the row holds nothing but it and decoration such as "===". */
static const char *heading_time(const struct grid *grid, const struct grid_row *row)
{
	if (starts_top_summary(grid, row))
		return grid_cell(grid, row, 2);
	const char *time = NULL;
	for (size_t i = 0; i < row->count; i++) {
		const char *cell = grid_cell(grid, row, i);
		if (*cell && !cell[strspn(cell, "-=*#")])
			continue;
		if (time || !cell_is_time(cell))
			return NULL;
		time = cell;
	}
	return time;
}

/* Without this test, a lone column of sizes near 1.7 GB would pass for epoch seconds. */
static bool has_blocks(const struct grid *grid)
{
	size_t headings = 0, filled = 0;
	for (size_t i = 0; i + 1 < grid->count; i++)
		if (heading_time(grid, &grid->items[i])) {
			const struct grid_row *next = &grid->items[i + 1];
			headings++;
			filled += !heading_time(grid, next) && !cell_is_time(grid_cell(grid, next, 0));
		}
	return filled >= 2 && filled * 4 >= headings;
}

int grid_spread_stamps(struct grid *grid, struct error *err)
{
	if (!has_blocks(grid))
		return 0;
	struct grid spread = { .separator = grid->separator };
	const char *time = "";
	bool in_summary = false;
	int code = 0;
	for (const struct grid_row *row = grid->items; row < grid->items + grid->count && code == 0; row++) {
		const char *heading = heading_time(grid, row);
		time = heading ? heading : time;
		in_summary = starts_top_summary(grid, row) ||
		             (in_summary && !text_equal(grid_cell(grid, row, 0), "PID"));
		if (heading || in_summary)
			continue;
		grid_begin_row(&spread, row->line);
		grid_add_cell(&spread, time, strlen(time));
		for (size_t i = 0; i < row->count; i++)
			grid_add_cell(&spread, grid_cell(grid, row, i), strlen(grid_cell(grid, row, i)));
		code = grid_end_row(&spread, err);
	}
	grid_free(grid);
	*grid = spread;
	return code;
}
