#include "cli/screen/draw.h"

#include "cli/screen/header.h"
#include "cli/screen/strip.h"
#include "lib/base/alloc.h"
#include "lib/base/clock.h"
#include "lib/base/text.h"
#include "lib/render/incident_text.h"

#include <string.h>
#include <sys/param.h>

enum {
	LEAST_ROWS_FOR_HEADER = 16,
	LEAST_ROWS_FOR_STRIP_ON_PAGE = 32,
	PRINTED_COLUMNS = 120,
	MOST_PRINTED_COLUMNS = 500,
	MOST_HEADER_ROWS = 32,
};

static void put_pace(struct pen *pen, const struct screen *screen)
{
	int64_t age_ms = MAX(clock_wall_ms() - screen->scene.now.time_ms, 0) / SECOND_MS * SECOND_MS;
	static const char *const words[] = {
		[PACE_PAUSED] = "PAUSED", [PACE_STILL] = "PAST", [PACE_PLAYING] = "PLAYING"
	};
	if (screen->pace != PACE_LIVE)
		pen_printf(pen, STYLE_WARNING, " %s %s ago ", words[screen->pace],
		           duration_format(age_ms).text);
	else if (screen->status && screen_is_fresh(screen))
		pen_put(pen, STYLE_GOOD, " LIVE ");
	else
		pen_printf(pen, STYLE_CRITICAL, " STALE %s old: %s ", duration_format(age_ms).text,
		           screen->status ? "the agent is not recording" : "no agent answers");
}

static void draw_title(const struct screen *screen, struct canvas *canvas)
{
	struct pen pen = pen_at(canvas, 0, 0);
	pen_printf(&pen, STYLE_STRONG, "memfloor  %s  ", time_format(screen->scene.now.time_ms).text);
	int start = pen.column;
	put_pace(&pen, screen);
	canvas_invert(canvas, 0, start, pen.column - start);
	pen_printf(&pen, STYLE_PLAIN, "  %s", screen->catalog.hostname ? screen->catalog.hostname : "");
	const struct viewpoint *viewpoint = &screen->viewpoints[screen->view];
	SCOPED_BUFFER state = { 0 };
	if (screen->filter.length)
		buffer_printf(&state, "  /%s", screen->filter.data);
	if (viewpoint->sorted_by || viewpoint->is_reversed)
		buffer_printf(&state, "  by %s%s", viewpoint->sorted_by ? viewpoint->sorted_by : "default",
		              viewpoint->is_reversed ? ", reversed" : "");
	if (views[screen->view].has_trails && screen->trails.span_ms)
		buffer_printf(&state, "  growth over %s", duration_format(screen->trails.span_ms).text);
	if (screen->page.is_open || !state.length)
		return;
	pen.column = MAX(pen.column, canvas->columns - pen_measure(state.data));
	pen_put(&pen, screen->filter.length ? STYLE_NOTE : STYLE_FAINT, state.data);
}

/* The closed leak that ended last, or NULL. */
static const struct verdict *last_leak(const struct verdicts *verdicts)
{
	const struct verdict *last = NULL;
	for (size_t i = 0; i < verdicts->count; i++) {
		const struct verdict *verdict = &verdicts->items[i];
		if (verdict->phase == PHASE_CLOSED &&
		    incident_time_ms(verdict->incident, "confirmed") != INT64_MAX &&
		    (!last || incident_time_ms(verdict->incident, "closed") >
		                      incident_time_ms(last->incident, "closed")))
			last = verdict;
	}
	return last;
}

/* The answer to "what happened?". */
static void draw_summary(const struct screen *screen, struct canvas *canvas, int row)
{
	const struct verdicts *verdicts = &screen->verdicts;
	const struct verdict *told = verdicts->open_count ? verdicts->items : last_leak(verdicts);
	struct pen pen = pen_at(canvas, row, 0);
	if (!verdicts->open_count)
		pen_put(&pen, STYLE_GOOD, told ? "None open. " : "No open incident");
	else if (verdicts->open_count > 1)
		pen_printf(&pen, STYLE_STRONG, "1 of %zu: ", verdicts->open_count);
	if (told) {
		pen_printf(&pen, verdicts->open_count ? verdict_style(told) : STYLE_STRONG, "%s ",
		           json_text_at(told->incident, "name", "?"));
		page_put_verdict(&pen, told, screen->scene.now.time_ms);
	} else if (screen->pace == PACE_LIVE && screen->status) {
		pen_printf(&pen, STYLE_PLAIN, " among %.0f judged processes",
		           json_number_at(json_object_get(screen->status, "processes"), "judged"));
		const char *unseen =
			json_string_value(json_array_get(json_object_get(screen->status, "blind_spots"), 0));
		if (unseen)
			pen_printf(&pen, STYLE_FAINT, ". Not seen: %s", unseen);
	}
}

static void put_hint(struct pen *pen, const char *key, const char *meaning, bool is_chosen)
{
	int start = pen->column;
	if (start + (int)(strlen(key) + strlen(meaning)) + 1 > pen->end)
		return;
	pen_put(pen, is_chosen ? STYLE_PLAIN : STYLE_DATA, key);
	pen_printf(pen, STYLE_PLAIN, " %s", meaning);
	if (is_chosen)
		canvas_invert(pen->canvas, pen->row, start, pen->column - start);
	pen->column += 2;
}

static void draw_hints(const struct screen *screen, struct pen *pen)
{
	static const char *const of_list[][2] = { { "h", "help" },    { "T t", "step" }, { "Enter", "chart" },
		                                  { "[ ]", "event" }, { "b", "go to" },  { "Z", "live" },
		                                  { "/", "filter" },  { "s", "sort" },   { "+ -", "zoom" },
		                                  { "q", "quit" } };
	static const char *const of_page[][2] = {
		{ "+ -", "zoom" }, { "T t", "step" }, { "[ ]", "event" }, { "h", "help" }, { "q", "quit" }
	};
	if (!screen->page.is_open) {
		for (size_t i = 0; i < VIEW_COUNT; i++)
			put_hint(pen, (char[]){ views[i].key, 0 }, views[i].name, i == screen->view);
		for (size_t i = 0; i < ARRAY_SIZE(of_list); i++)
			put_hint(pen, of_list[i][0], of_list[i][1], false);
		return;
	}
	put_hint(pen, "Esc", "back", false);
	if (screen->page.has_more)
		put_hint(pen, "PgDn", "more", true);
	for (size_t i = 0; !screen->page.help && i < ARRAY_SIZE(of_page); i++)
		put_hint(pen, of_page[i][0], of_page[i][1], false);
}

static void draw_footer(const struct screen *screen, struct canvas *canvas)
{
	struct pen pen = pen_at(canvas, canvas->rows - 1, 0);
	if (screen->prompt) {
		pen_put(&pen, STYLE_STRONG,
		        screen->prompt == PROMPT_FILTER ? "Filter: "
		                                        : "Go to (13:30, 10m ago, yesterday 14:00): ");
		pen_put(&pen, STYLE_PLAIN, screen->typed.data);
		canvas_invert(canvas, pen.row, pen.column, 1);
	} else if (screen->notice.message[0]) {
		pen_put(&pen, STYLE_STRONG, screen->notice.message);
	} else {
		draw_hints(screen, &pen);
	}
}

/* Gives the row after the last. */
static int draw_overview(const struct screen *screen, struct canvas *canvas)
{
	int row = 1;
	if (canvas->rows >= LEAST_ROWS_FOR_HEADER) {
		row = header_draw(&screen->scene, canvas, row);
		strip_draw(&screen->catalog, screen->index, canvas, row);
		row += STRIP_ROWS;
	}
	draw_summary(screen, canvas, row);
	return row + 1;
}

static void draw_waiting(const struct screen *screen, struct canvas *canvas)
{
	struct pen first = pen_at(canvas, 0, 0), second = pen_at(canvas, 1, 0);
	pen_put(&first, STYLE_STRONG, "Nothing has been recorded yet. This waits for a sample; q quits.");
	if (!screen->status)
		pen_printf(&second, STYLE_PLAIN, "(%s)", screen->no_agent.message);
}

void screen_draw(struct screen *screen, struct canvas *canvas)
{
	if (!screen->catalog.count) {
		draw_waiting(screen, canvas);
		return;
	}
	int row = 1, end_row = canvas->rows - 1;
	draw_title(screen, canvas);
	if (!screen->page.is_open) {
		row = draw_overview(screen, canvas);
		list_draw(&screen->list, &screen->viewpoints[screen->view], canvas, row, end_row);
	} else {
		if (canvas->rows >= LEAST_ROWS_FOR_STRIP_ON_PAGE) {
			strip_draw(&screen->catalog, screen->index, canvas, row);
			row += STRIP_ROWS + 1;
		}
		struct page_input input = { screen->store, &screen->catalog, screen->scene.now.time_ms,
			                    &screen->verdicts };
		page_draw(&screen->page, &input, canvas, row, end_row);
	}
	screen->body_rows = MAX(end_row - row - 3, 1);
	draw_footer(screen, canvas);
}

void screen_print(struct screen *screen, FILE *out)
{
	SCOPED_CANVAS top = canvas_make(PRINTED_COLUMNS, MOST_HEADER_ROWS);
	draw_title(screen, &top);
	draw_overview(screen, &top);
	canvas_print(&top, out);
	int rows = (int)screen->list.rows.count + 3;
	SCOPED_CANVAS body =
		canvas_make(MIN(MAX(list_width(&screen->list), PRINTED_COLUMNS), MOST_PRINTED_COLUMNS), rows);
	list_draw(&screen->list, &screen->viewpoints[screen->view], &body, 1, rows);
	canvas_print(&body, out);
}
