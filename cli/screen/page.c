#include "cli/screen/page.h"

#include "cli/screen/page_body.h"
#include "lib/base/alloc.h"
#include "lib/base/log.h"
#include "lib/base/text.h"
#include "lib/render/incident_text.h"

#include <sys/param.h>

enum {
	LEAST_PLOT_ROWS = 6,
	MOST_PLOT_ROWS = 20,
	ROWS_FOR_WORDS = 24, /* beside the chart of an incident; half as many without one */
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
		const char *command = text_or(identity->arguments, identity->executable);
		pen_printf(&title, STYLE_STRONG, "%s (pid %d) in %s", query->name, query->pid,
		           identity->service);
		pen_printf(&status, STYLE_PLAIN, "no open incident; started %s as %s",
		           figure_time(process->started_ms, input->time_ms).text, text_or(command, "?"));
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
		struct page_body help = { .text = page->help, .first_row = first_row, .end_row = end_row };
		page->has_more = page_body_draw(&help, canvas, &page->top);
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
	struct page_body body = { chart, plot_rows, text + chart_length, &account, first_row, end_row };
	page->has_more = page_body_draw(&body, canvas, &page->top);
}
