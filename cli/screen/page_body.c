#include "cli/screen/page_body.h"

#include "lib/base/alloc.h"
#include "lib/base/text.h"
#include "lib/model/sample.h"
#include "lib/render/chart.h"

#include <string.h>
#include <sys/param.h>

enum { WIDEST_WORDS = 120 };

/* The pen's row counts every line, also those that are scrolled away. */
static bool is_visible(const struct pen *pen, int first_row, int end_row)
{
	return pen->row >= first_row && pen->row < end_row;
}

static void draw_chart_line(struct pen *pen, const char *line, bool is_plot, bool is_axis)
{
	static const enum style styles[] = { [CHART_OTHER] = STYLE_FAINT,
		                             [CHART_VALUE] = STYLE_DATA,
		                             [CHART_FLOOR] = STYLE_GOOD,
		                             [CHART_FIT] = STYLE_WARNING,
		                             [CHART_LIMIT] = STYLE_CRITICAL };
	for (int length; *line; line += length) {
		for (length = 1; (line[length] & 0xc0) == 0x80;)
			length++;
		enum style style = STYLE_FAINT;
		if (is_plot && pen->column >= CHART_MARGIN)
			style = styles[chart_part_of(line)];
		else if (is_axis && length == 1 && *line != '-' && pen->column >= CHART_MARGIN)
			style = *line == event_letter(EVENT_OOM_KILL) ? STYLE_CRITICAL
			        : *line == event_letter(EVENT_MARK)   ? STYLE_NOTE
			                                              : STYLE_STRONG;
		pen_printf(pen, style, "%.*s", length, line);
	}
}

/* Breaks at spaces where it can. Gives the row after the last. */
static int draw_wrapped(struct canvas *canvas, const struct page_body *body, int row, const char *line,
                        int indent, enum style style)
{
	for (int hanging = 0; *line || !hanging; hanging = 2) {
		size_t room = (size_t)MAX(MIN(canvas->columns, WIDEST_WORDS) - indent - hanging, 1),
		       length = strlen(line);
		const char *space = length > room ? memrchr(line, ' ', room + 1) : NULL;
		length = space ? (size_t)(space - line) : MIN(length, room);
		while ((line[length] & 0xc0) == 0x80)
			length++;
		struct pen pen = pen_at(canvas, row++, indent + hanging);
		if (is_visible(&pen, body->first_row, body->end_row))
			pen_printf(&pen, style, "%.*s", (int)length, line);
		line += length + strspn(line + length, " ");
	}
	return row;
}

static int draw_chart(struct canvas *canvas, const struct page_body *body, int row)
{
	SCOPED char *copy = xstrdup(text_or(body->chart, ""));
	int number = 0;
	for (char *rest = copy, *line; (line = strsep(&rest, "\n")) && rest; number++) {
		struct pen pen = pen_at(canvas, row + number, 0);
		bool is_legend = number == body->plot_rows + 3;
		if (is_visible(&pen, body->first_row, body->end_row))
			draw_chart_line(&pen, line,
			                (number > 0 && number <= body->plot_rows) ||
			                        (is_legend && canvas->is_unicode),
			                number == body->plot_rows + 1);
	}
	return row + number;
}

static int draw_section(struct canvas *canvas, const struct page_body *body, int row,
                        const struct section *section)
{
	row = draw_wrapped(canvas, body, row, section->title, 0, STYLE_STRONG);
	for (size_t i = 0; i < section->lines.count; i++) {
		const struct account_line *line = section->lines.items[i];
		SCOPED char *text = line_text(line);
		row = draw_wrapped(canvas, body, row, text,
		                   line_is_detail(line) ? DETAIL_INDENT : TEXT_INDENT,
		                   line->kind == LINE_FRAME ? STYLE_STRONG : STYLE_PLAIN);
	}
	return row;
}

/* Gives the row after the last. */
static int draw_body(struct canvas *canvas, const struct page_body *body, int row)
{
	SCOPED char *copy = xstrdup(text_or(body->text, ""));
	row = draw_chart(canvas, body, row);
	for (char *rest = copy, *line; (line = strsep(&rest, "\n")) && rest;) {
		int indent = (int)strspn(line, " ");
		row = draw_wrapped(canvas, body, row, line + indent, indent,
		                   indent ? STYLE_PLAIN : STYLE_STRONG);
	}
	for (size_t i = 0; body->account && i < body->account->count; i++)
		row = draw_section(canvas, body, row, body->account->items[i]);
	return row;
}

bool page_body_draw(const struct page_body *body, struct canvas *canvas, int *top)
{
	struct page_body unseen = *body;
	unseen.end_row = unseen.first_row;
	int hidden = draw_body(canvas, &unseen, body->first_row) - body->end_row;
	*top = MAX(0, MIN(*top, hidden));
	draw_body(canvas, body, body->first_row - *top);
	return *top < hidden;
}
