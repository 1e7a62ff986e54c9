#include "cli/screen/page.h"

#include "lib/base/alloc.h"
#include "lib/base/log.h"
#include "lib/base/text.h"
#include "lib/render/chart.h"
#include "lib/render/incident_text.h"

#include <string.h>
#include <sys/param.h>

enum {
	LEAST_PLOT_ROWS = 6,
	MOST_PLOT_ROWS = 20,
	ROWS_FOR_WORDS = 24, /* beside the chart of an incident; half as many without one */
	WIDEST_WORDS = 120,
	SHORTEST_SPAN_SAMPLES = 16,
};

void page_open(struct page *page, const struct target *target)
{
	page_close(page);
	*page = (struct page){ .is_open = true, .target = *target, .name = xstrdup(target->query.name) };
	page->target.query.name = page->name;
}

void page_close(struct page *page)
{
	story_free(&page->story);
	free(page->name);
	*page = (struct page){ 0 };
}

/* Zoomed, the range moves in halves, so that a step seldom needs new points. */
static struct history_query wanted_query(struct page *page, const struct page_input *input,
                                         const struct incident *incident, int columns)
{
	const struct catalog_entry *first = input->catalog->items, *last = first + input->catalog->count - 1;
	struct history_query query = page->target.query;
	query.begin_ms = 0;
	query.end_ms = INT64_MAX;
	query.points = story_points(columns);
	if (incident)
		query = incident_query(incident, query.points);
	int64_t span_ms = MAX(MIN(query.end_ms, last->time_ms) - MAX(query.begin_ms, first->time_ms), 1);
	while (page->zoom > 0 && span_ms >> page->zoom < SHORTEST_SPAN_SAMPLES * MAX(last->interval_ms, 1))
		page->zoom--;
	page->zoom = MAX(page->zoom, incident ? -1 : 0);
	if (page->zoom < 0) {
		query.begin_ms = 0;
		query.end_ms = INT64_MAX;
	} else if (page->zoom > 0) {
		int64_t half_ms = span_ms >> (page->zoom + 1);
		query.end_ms = MIN((input->time_ms / half_ms + 1) * half_ms + half_ms / 2, last->time_ms);
		query.begin_ms = query.end_ms - 2 * half_ms;
	}
	return query;
}

static void load(struct page *page, const struct page_input *input, const struct incident *incident,
                 int columns)
{
	struct history_query query = wanted_query(page, input, incident, columns);
	int64_t last_seq = input->catalog->items[input->catalog->count - 1].seq;
	if (page->loaded_seq == last_seq && page->story.incident.record == incident &&
	    query.points == page->loaded.points && query.begin_ms == page->loaded.begin_ms &&
	    query.end_ms == page->loaded.end_ms)
		return;
	struct error err;
	if (story_read(&page->story, input->store, incident, query, &err) < 0)
		log_warning("%s", err.message);
	if (page->target.charted && !incident)
		page->story.track = page->target.charted->id;
	page->loaded = query;
	page->loaded_seq = last_seq;
}

/* Gives the row after its last. */
static int draw_headline(const struct page *page, const struct page_input *input,
                         const struct verdict *verdict, struct canvas *canvas, int row)
{
	struct pen title = pen_at(canvas, row, 0), status = pen_at(canvas, row + 1, 2);
	const struct history_query *query = &page->target.query;
	const struct process *process = page->story.history.process;
	if (verdict) {
		SCOPED char *text = story_title(verdict->incident);
		pen_put(&title, STYLE_STRONG, text);
		if (verdict->phase == PHASE_OPEN)
			pen_printf(&title, verdict_style(verdict), "  %s",
			           severity_names[verdict->urgency.severity]);
		verdict_put(&status, verdict, input->time_ms);
	} else if (query->kind == HISTORY_PROCESS && process && process->identity) {
		const struct identity *identity = process->identity;
		const char *command = identity->arguments ? identity->arguments : identity->executable;
		pen_printf(&title, STYLE_STRONG, "%s (pid %d) in %s", query->name, query->pid,
		           identity->service);
		pen_printf(&status, STYLE_PLAIN, "no open incident; started %s as %s",
		           figure_time(process->started_ms, input->time_ms).text, command ? command : "?");
	} else {
		pen_printf(&title, STYLE_STRONG, "%s %s", history_kind_names[query->kind], query->name);
		const struct device *device = page->story.history.device;
		pen_put(&status, STYLE_PLAIN,
		        query->kind < HISTORY_DISK ? "no open incident"
		        : device                   ? text_or(device->label, text_or(device->type, ""))
		                                   : "");
	}
	return status.row + 1;
}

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

/* What a page shows below its headline, and the rows that it may take. */
struct page_body {
	const char *chart; /* a caption, the plot, its axis and labels; may be NULL */
	int plot_rows;
	const char *text; /* plain; a line without an indent is a heading */
	const struct section_list *account;
	int first_row, end_row;
};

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

static void draw_scrolled(struct page *page, struct canvas *canvas, const struct page_body *body)
{
	struct page_body unseen = *body;
	unseen.end_row = unseen.first_row;
	int hidden = draw_body(canvas, &unseen, body->first_row) - body->end_row;
	page->top = MAX(0, MIN(page->top, hidden));
	page->has_more = page->top < hidden;
	draw_body(canvas, body, body->first_row - page->top);
}

/* A subject may have an incident at the moment shown, though it had none when its page was opened. */
static const struct verdict *find_verdict(const struct page *page, const struct verdicts *verdicts)
{
	const struct history_query *query = &page->target.query;
	if (page->target.incident)
		return verdict_by_id(verdicts, page->target.incident);
	if (query->kind >= HISTORY_DISK)
		return NULL;
	if (query->kind != HISTORY_PROCESS)
		return verdict_of_group(verdicts, query->kind, query->name);
	return verdict_of_process(verdicts,
	                          &(struct process){ .pid = query->pid, .start_ticks = query->start_ticks });
}

void page_draw(struct page *page, const struct page_input *input, struct canvas *canvas, int first_row,
               int end_row)
{
	if (page->help) {
		draw_scrolled(page, canvas,
		              &(struct page_body){
				      .text = page->help, .first_row = first_row, .end_row = end_row });
		return;
	}
	const struct verdict *verdict = find_verdict(page, input->verdicts);
	load(page, input, verdict ? verdict->incident : NULL, canvas->columns);
	first_row = draw_headline(page, input, verdict, canvas, first_row);
	int plot_rows = MAX(LEAST_PLOT_ROWS,
	                    MIN(MOST_PLOT_ROWS, end_row - first_row - ROWS_FOR_WORDS / (verdict ? 1 : 2)));
	SCOPED char *text = NULL;
	size_t length;
	FILE *out = allocated(open_memstream(&text, &length));
	bool has_chart = story_print_chart(
		out, &page->story, (struct story_frame){ canvas->columns, plot_rows, input->time_ms });
	size_t chart_length = has_chart ? (size_t)ftell(out) : 0;
	if (verdict && verdict->is_hindsight && verdict->incident->updated_ms > input->time_ms)
		fprintf(out, "  With hindsight, as of %s:\n",
		        figure_time(verdict->incident->updated_ms, input->time_ms).text);
	fclose(out);
	SCOPED char *chart = xstrndup(text, chart_length);
	SCOPED_LIST struct section_list account = story_account(&page->story);
	draw_scrolled(
		page, canvas,
		&(struct page_body){ chart, plot_rows, text + chart_length, &account, first_row, end_row });
}
