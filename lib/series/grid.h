/* A file as rows of cells, before anything is known about their meaning. */
#pragma once

#include "lib/base/buffer.h"
#include "lib/render/json.h"
#include "lib/series/cell.h"

enum { GRID_MAX_CELLS = 32 * 1000 * 1000, GRID_MAX_COLUMNS = 10000 };

struct grid_row {
	uint32_t first, count; /* in `cells` */
	uint32_t line;
};

struct grid {
	struct buffer text; /* every cell, each ended by a NUL */
	struct {
		uint32_t *items; /* offsets in `text` */
		size_t count, capacity;
	} cells;
	struct grid_row *items;
	size_t count, capacity;
	struct grid_row header, units; /* without cells if there is none */
	char separator;                /* ' ' for any run of blanks, 0 for records */
	json_t *keys;                  /* of the records, as a set in the order of the columns */
};

#define grid_foreach_row(grid, each) \
	for (struct grid_row * (each) = (grid)->items; (each) < (grid)->items + (grid)->count; (each)++)

void grid_begin_row(struct grid *grid, size_t line);
/* Trims the cell, and turns wide and no-break characters into their ASCII equivalents. */
void grid_add_cell(struct grid *grid, const char *text, size_t length);
/* Drops the row if it is empty. Fails if the grid has grown too large. */
int grid_end_row(struct grid *grid, struct error *err);
/* "" beyond the end of the row. */
const char *grid_cell(const struct grid *grid, const struct grid_row *row, size_t column);
/* Makes one cell of `count`, with spaces between. */
void grid_join(struct grid *grid, struct grid_row *row, size_t column, size_t count);
/* The cells of the row whose type is in that range. */
size_t grid_count(const struct grid *grid, const struct grid_row *row, enum cell_type first,
                  enum cell_type last);
#define grid_count_data(grid, row) grid_count(grid, row, CELL_NUMBER, CELL_CLOCK)
#define grid_has_number(grid, row) (grid_count(grid, row, CELL_NUMBER, CELL_NUMBER) > 0)
void grid_free(struct grid *grid);
#define SCOPED_GRID __attribute__((cleanup(grid_free))) struct grid

/* Finds the separator by itself. Lines end with \n. */
int grid_from_text(struct grid *grid, const char *text, struct error *err);
/* A row from an object's members. After the last, sheet_end_records() makes the header of their names. */
int grid_add_record(struct grid *grid, json_t *record, size_t line, struct error *err);
