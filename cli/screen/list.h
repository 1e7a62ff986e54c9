/* A table that can be sorted, filtered and scrolled. Every row has the same cells, in the same order. */
#pragma once

#include "cli/screen/canvas.h"
#include "cli/screen/figure.h"
#include "cli/screen/sparklines.h"
#include "lib/history/history.h"

/* What Enter opens. */
struct target {
	int64_t incident; /* its id, or 0 */
	struct history_query
		query; /* without an incident; HISTORY_HOST for nothing. Its name is always set. */
	int64_t seq;   /* a sample to go to, or 0 */
	const struct field *charted; /* in place of its memory; may be NULL */
};

struct cell {
	double number;
	const char *text; /* shown in place of the number, if it is set */
	enum style style;
};

struct row {
	uint64_t key; /* the same from sample to sample */
	struct target target;
	int rank;      /* the view's own order is by falling rank, */
	double weight; /* and then by falling weight */
	size_t first_cell;
	double sparkline[SPARKLINE_POINTS];
};

struct list_column {
	const char *title;
	enum form form;
	int width;
};

/* Start from { 0 }. */
struct list {
	struct {
		struct list_column *items;
		size_t count, capacity;
	} columns;
	struct {
		struct row *items;
		size_t count, capacity;
	} rows;
	struct {
		struct cell *items;
		size_t count, capacity;
	} cells;
	struct {
		char **items;
		size_t count, capacity;
	} texts;
	size_t fixed_columns; /* these stay when the others scroll */
	const char *if_empty;
	const char *note; /* a line above it; may be NULL */
	bool is_passive;  /* no row is selected */
};

/* How the user has left a list. It outlives the rows. Start from { 0 }. */
struct list_state {
	const char *sorted_by; /* a title, or NULL for the view's own order */
	bool is_reversed;
	bool follows_key; /* the selection stays with its subject, not with its place */
	uint64_t key;
	size_t selected, top, scrolled_columns;
	bool reveals_sorted; /* scroll that column into view at the next drawing */
};

void list_free(struct list *list);
/* Good until the next row is added. */
struct row *list_add_row(struct list *list, uint64_t key, struct target target);
void list_add_cell(struct list *list, const char *title, enum form form, struct cell cell);
/* NULL gives an empty cell. The text is not copied. */
void list_add_text(struct list *list, const char *title, const char *text, enum style style);
/* A text that lasts as long as the list. */
PRINTF_LIKE(2) const char *list_format(struct list *list, const char *format, ...);

/* Drops the rows that do not hold the filter's text, sorts, and finds the selected row again. */
void list_arrange(struct list *list, struct list_state *state, const char *filter);
void list_move_selection(const struct list *list, struct list_state *state, long rows);
bool list_has_column(const struct list *list, const char *title);
/* Steps through the columns and the view's own order. */
void list_shift_sorting(const struct list *list, struct list_state *state, int step);

/* The columns that all of it takes. */
int list_width(const struct list *list);
/* The headings in `first_row`, and as many rows as fit before `end_row`. */
void list_draw(const struct list *list, struct list_state *state, struct canvas *canvas, int first_row,
               int end_row);
