#include "cli/screen/list.h"

#include "lib/base/alloc.h"
#include "lib/base/text.h"

#include <math.h>
#include <stdarg.h>
#include <string.h>
#include <sys/param.h>

enum {
	NARROW_COLUMNS = 100,
	WIDEST_TEXT = 60,
	TEXT_SHARE = 5, /* a text takes at most this part of the screen, unless it comes last */
	LEAST_TEXT = 15,
	LEAST_ROWS_FOR_NOTE = 2,
	LEVEL_PARTS = 50, /* a sparkline spans at least this part of its level, so that steady looks steady */
};

void list_free(struct list *list)
{
	while (list->texts.count)
		free(list->texts.items[--list->texts.count]);
	free(list->texts.items);
	free(list->columns.items);
	free(list->rows.items);
	free(list->cells.items);
	*list = (struct list){ 0 };
}

struct row *list_add_row(struct list *list, uint64_t key, struct target target)
{
	struct row *row = ARRAY_PUSH(&list->rows);
	*row = (struct row){ key, target, .weight = -(double)list->rows.count,
		             .first_cell = list->cells.count };
	return row;
}

void list_add_cell(struct list *list, const char *title, enum form form, struct cell cell)
{
	/* Numbers get the most that they usually take, so that columns stand still from sample to sample. */
	static const int widths[] = {
		[FORM_COUNT] = 3,   [FORM_DECIMAL] = 5, [FORM_BYTES] = 5,
		[FORM_GROWTH] = 5,  [FORM_RATE] = 6,    [FORM_BYTE_RATE] = 6,
		[FORM_PERCENT] = 4, [FORM_SECONDS] = 6, [FORM_SPARKLINE] = SPARKLINE_POINTS
	};
	if (list->rows.count == 1)
		*ARRAY_PUSH(&list->columns) =
			(struct list_column){ title, form, MAX(widths[form], (int)strlen(title)) };
	struct list_column *column = &list->columns.items[list->cells.count % list->columns.count];
	bool may_be_wide = form == FORM_ID || (form == FORM_COUNT && cell.number > 999) ||
	                   (form == FORM_PERCENT && cell.number > 9);
	int width = cell.text     ? pen_measure(cell.text)
	            : may_be_wide ? (int)strlen(figure_format(form, cell.number).text)
	                          : 0;
	column->width = MAX(column->width, width);
	*ARRAY_PUSH(&list->cells) = cell;
}

void list_add_text(struct list *list, const char *title, const char *text, enum style style)
{
	list_add_cell(list, title, FORM_TEXT, (struct cell){ .text = text_or(text, ""), .style = style });
}

const char *list_format(struct list *list, const char *format, ...)
{
	va_list args;
	va_start(args, format);
	char *text = *ARRAY_PUSH(&list->texts) = xvasprintf(format, args);
	va_end(args);
	return text;
}

static const struct cell *cell_at(const struct list *list, const struct row *row, size_t column)
{
	return &list->cells.items[row->first_cell + column];
}

static bool matches(const struct list *list, const struct row *row, const char *filter)
{
	for (size_t i = 0; i < list->columns.count; i++) {
		const struct cell *cell = cell_at(list, row, i);
		enum form form = list->columns.items[i].form;
		if (form == FORM_TEXT && strcasestr(cell->text, filter))
			return true;
		if (form == FORM_ID && text_equal(figure_format(form, cell->number).text, filter))
			return true;
	}
	return false;
}

/* The number of columns if there is none. */
static size_t sorted_column(const struct list *list, const struct list_state *state)
{
	size_t column = 0;
	while (column < list->columns.count &&
	       !text_equal(list->columns.items[column].title, state->sorted_by))
		column++;
	return column;
}

bool list_has_column(const struct list *list, const char *title)
{
	return sorted_column(list, &(struct list_state){ title }) < list->columns.count;
}

struct sorting {
	const struct list *list;
	size_t column;
	int sign;
};

/* Large amounts come first, but small ids and short times. The unknown is always last. */
static int compare_cells(enum form form, const struct cell *a, const struct cell *b, int sign)
{
	if (form == FORM_TEXT) {
		int order = strcasecmp(a->text, b->text);
		return !*a->text != !*b->text ? !*a->text - !*b->text : sign * order;
	}
	if (isnan(a->number) || isnan(b->number))
		return !isnan(b->number) - !isnan(a->number);
	int rising = (a->number > b->number) - (a->number < b->number);
	return sign * (form == FORM_ID || form == FORM_SECONDS ? rising : -rising);
}

static int compare_rows(const void *a, const void *b, void *context)
{
	const struct sorting *sorting = context;
	const struct list *list = sorting->list;
	const struct row *first = a, *second = b;
	int order = 0;
	if (sorting->column < list->columns.count)
		order = compare_cells(list->columns.items[sorting->column].form,
		                      cell_at(list, first, sorting->column),
		                      cell_at(list, second, sorting->column), sorting->sign);
	if (!order)
		order = sorting->sign * (second->rank - first->rank);
	if (!order)
		order = compare_cells(FORM_COUNT, &(struct cell){ first->weight },
		                      &(struct cell){ second->weight }, sorting->sign);
	return order ? order : first->first_cell < second->first_cell ? -1 : 1;
}

void list_arrange(struct list *list, struct list_state *state, const char *filter)
{
	size_t kept = 0;
	for (size_t i = 0; i < list->rows.count; i++)
		if (!*filter || matches(list, &list->rows.items[i], filter))
			list->rows.items[kept++] = list->rows.items[i];
	if (list->rows.count && !kept)
		list->if_empty = "Nothing matches the filter. Esc clears it.";
	list->rows.count = kept;
	struct sorting sorting = { list, sorted_column(list, state), state->is_reversed ? -1 : 1 };
	if (kept)
		qsort_r(list->rows.items, kept, sizeof(struct row), compare_rows, &sorting);
	state->selected = MIN(state->selected, kept ? kept - 1 : 0);
	for (size_t i = 0; state->follows_key && i < kept; i++)
		if (list->rows.items[i].key == state->key)
			state->selected = i;
}

void list_move_selection(const struct list *list, struct list_state *state, long rows)
{
	if (!list->rows.count)
		return;
	state->selected = (size_t)MAX(0, MIN((long)state->selected + rows, (long)list->rows.count - 1));
	state->key = list->rows.items[state->selected].key;
	state->follows_key = state->selected > 0;
}

void list_shift_sorting(const struct list *list, struct list_state *state, int step)
{
	size_t choices = list->columns.count + 1;
	size_t column = (sorted_column(list, state) + (step > 0 ? 1 : choices - 1)) % choices;
	*state = (struct list_state){ column < list->columns.count ? list->columns.items[column].title : NULL,
		                      .scrolled_columns = state->scrolled_columns, .reveals_sorted = true };
}

static int width_on(const struct list *list, size_t index, int screen_columns)
{
	const struct list_column *column = &list->columns.items[index];
	if (column->form == FORM_SPARKLINE && screen_columns < NARROW_COLUMNS)
		return SPARKLINE_POINTS / 2;
	if (column->form != FORM_TEXT || index + 1 == list->columns.count)
		return column->width;
	/* A first column of text names the row, and needs more. */
	int most = index ? screen_columns / TEXT_SHARE - 1 : screen_columns / 3;
	return MIN(column->width, MAX(LEAST_TEXT, MIN(most, WIDEST_TEXT)));
}

int list_width(const struct list *list)
{
	int width = 0;
	for (size_t i = 0; i < list->columns.count; i++)
		width += width_on(list, i, TEXT_SHARE * WIDEST_TEXT) + 2;
	return width;
}

static void draw_sparkline(struct pen *pen, const double *points, enum style style)
{
	double low = NAN, high = NAN;
	for (int i = 0; i < SPARKLINE_POINTS; i++) {
		low = fmin(low, points[i]);
		high = fmax(high, points[i]);
	}
	double range = fmax(high - low, fmax(high / LEVEL_PARTS, MIB));
	int stride = pen->end - pen->column < SPARKLINE_POINTS ? 2 : 1;
	if (style == STYLE_PLAIN)
		style = high - low < range / 2 ? STYLE_FAINT : STYLE_DATA;
	for (int i = stride - 1; i < SPARKLINE_POINTS; i += stride)
		pen_put_level(pen, style, (points[i] - low) / range);
}

static void draw_cell(struct pen pen, enum form form, const struct cell *cell, const struct row *row)
{
	if (form == FORM_SPARKLINE && !cell->text) {
		draw_sparkline(&pen, row->sparkline, cell->style);
		return;
	}
	struct unit_text figure = figure_format(form, cell->number);
	const char *text = text_or(cell->text, figure.text);
	if (form != FORM_TEXT && form != FORM_SPARKLINE)
		pen.column = MAX(pen.column, pen.end - pen_measure(text));
	bool is_nothing = !cell->text && !(fabs(cell->number) > 0);
	if (*text == '/')
		pen_put_tail(&pen, cell->style, text);
	else
		pen_put(&pen, is_nothing ? STYLE_FAINT : cell->style, text);
}

/* Fills in where each column starts and ends; both are 0 if it is out of sight. Gives whether the last shows.
 */
static bool lay_out(const struct list *list, size_t scrolled, int screen_columns, int (*places)[2])
{
	enum { LEAST_CUT_TEXT = 8 };
	int next = 0, gap = screen_columns < NARROW_COLUMNS ? 1 : 2;
	bool fits = true;
	for (size_t i = 0; i < list->columns.count; i++) {
		int end = next + width_on(list, i, screen_columns);
		if (list->columns.items[i].form == FORM_TEXT && screen_columns - next >= LEAST_CUT_TEXT)
			end = MIN(end, screen_columns);
		bool is_scrolled = i >= list->fixed_columns && i < list->fixed_columns + scrolled;
		fits &= is_scrolled || end <= screen_columns;
		bool shows = fits && !is_scrolled;
		places[i][0] = shows ? next : 0;
		places[i][1] = shows ? end : 0;
		next = shows ? end + gap : next;
	}
	return fits;
}

static void scroll_sideways(const struct list *list, struct list_state *state, int screen_columns,
                            int (*places)[2])
{
	size_t sorted = sorted_column(list, state), *scrolled = &state->scrolled_columns;
	bool reveals = state->reveals_sorted && sorted < list->columns.count && sorted >= list->fixed_columns;
	*scrolled = state->reveals_sorted ? 0 : MIN(*scrolled, list->columns.count - list->fixed_columns - 1);
	state->reveals_sorted = false;
	while (reveals && !lay_out(list, *scrolled, screen_columns, places) && !places[sorted][1] &&
	       list->fixed_columns + *scrolled < sorted)
		++*scrolled;
	lay_out(list, *scrolled, screen_columns, places);
}

void list_draw(const struct list *list, struct list_state *state, struct canvas *canvas, int first_row,
               int end_row)
{
	if (!list->rows.count) {
		struct pen pen = pen_at(canvas, first_row + 1, 1);
		pen_put(&pen, STYLE_PLAIN, list->if_empty);
		return;
	}
	if (list->note && end_row - first_row > LEAST_ROWS_FOR_NOTE) {
		struct pen pen = pen_at(canvas, first_row++, 0);
		pen_put(&pen, STYLE_FAINT, list->note);
	}
	size_t room = (size_t)MAX(end_row - first_row - 1, 1), sorted = sorted_column(list, state);
	state->top = MIN(state->top, MIN(state->selected, list->rows.count - MIN(room, list->rows.count)));
	state->top = MAX(state->top + room, state->selected + 1) - room;
	SCOPED int(*places)[2] = xcalloc(list->columns.count, sizeof *places);
	scroll_sideways(list, state, canvas->columns, places);
	for (size_t i = 0; i < list->columns.count; i++) {
		const struct list_column *column = &list->columns.items[i];
		struct pen pen = { canvas, first_row, places[i][0], places[i][1] };
		draw_cell(pen, column->form,
		          &(struct cell){ .text = column->title,
		                          .style = i == sorted ? STYLE_NOTE : STYLE_STRONG },
		          NULL);
		for (size_t row = state->top; row < list->rows.count && ++pen.row < end_row; row++)
			draw_cell(pen, column->form, cell_at(list, &list->rows.items[row], i),
			          &list->rows.items[row]);
	}
	if (list->is_passive)
		return;
	/* Only its name: an inverted sparkline would read upside down. */
	canvas_invert(canvas, first_row + 1 + (int)(state->selected - state->top), 0,
	              places[list->fixed_columns - 1][1]);
}
