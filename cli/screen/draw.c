#include "cli/screen/draw.h"

#include "cli/screen/header.h"
#include "cli/screen/timeline.h"
#include "lib/base/alloc.h"
#include "lib/base/clock.h"
#include "lib/base/text.h"
#include "lib/render/incident_text.h"

#include <math.h>
#include <string.h>
#include <sys/param.h>

enum {
	LEAST_ROWS_FOR_HEADER = 16,
	LEAST_ROWS_FOR_TIMELINE_ON_PAGE = 32,
	PRINTED_COLUMNS = 120,
	MOST_PRINTED_COLUMNS = 500,
	MOST_HEADER_ROWS = 32,
	LEAST_COLUMNS_FOR_NAMES = 110, /* of the views, in full */
	SPARKLINE_SPAN_COLUMNS = sizeof "growth over 22m",
	PANEL_SHARE = 3, /* it takes at most this part of the rows */
};

static void put_playback(struct pen *pen, const struct screen *screen)
{
	int64_t age_ms = MAX(clock_wall_ms() - screen->scene.now.time_ms, 0) / SECOND_MS * SECOND_MS;
	static const char *const words[] = {
		[PLAYBACK_PAUSED] = "PAUSED", [PLAYBACK_PAST] = "PAST", [PLAYBACK_PLAYING] = "PLAYING"
	};
	if (screen->playback != PLAYBACK_LIVE)
		pen_printf(pen, STYLE_WARNING, " %s %s ago ", words[screen->playback],
		           duration_format(age_ms).text);
	else if (screen->status && screen_is_fresh(screen))
		pen_put(pen, STYLE_GOOD, " LIVE ");
	else
		pen_printf(pen, STYLE_CRITICAL, " STALE %s old: %s ", duration_format(age_ms).text,
		           screen->status ? "the agent is not recording" : "no agent answers");
}

/* Gives the pen, for the rest of the row. */
static struct pen draw_title(const struct screen *screen, struct canvas *canvas)
{
	struct pen pen = pen_at(canvas, 0, 0);
	pen_printf(&pen, STYLE_STRONG, "memfloor  %s  ", time_format(screen->scene.now.time_ms).text);
	int start = pen.column;
	put_playback(&pen, screen);
	canvas_invert(canvas, 0, start, pen.column - start);
	if (screen->catalog.count && screen->catalog.items[screen->index].is_thinned &&
	    screen->scene.seconds > 0)
		pen_printf(&pen, STYLE_WARNING, "  thinned: rates over %s",
		           seconds_format(round(screen->scene.seconds)).text);
	pen_printf(&pen, STYLE_PLAIN, "  %s", text_or(screen->catalog.hostname, ""));
	return pen;
}

/* Gives the row after its last. */
static int tell(const struct screen *screen, struct pen *pen, const struct verdict *verdict)
{
	pen_printf(pen, verdict_is_open(verdict) ? verdict_style(verdict) : STYLE_STRONG, "%s ",
	           verdict->incident->subject.name);
	verdict_put(pen, verdict, screen->scene.now.time_ms);
	return pen->row + 1;
}

static void tell_all_clear(const struct screen *screen, struct pen *pen)
{
	pen_put(pen, STYLE_GOOD, "No open incident");
	for (size_t i = screen->catalog.events.count; i-- > 0;) {
		const struct recorded_event *event = screen->catalog.events.items[i];
		if (event->seq <= screen->scene.now.seq && event->event.kind == EVENT_OOM_KILL) {
			pen_printf(pen, STYLE_CRITICAL, ", but an OOM kill at %s",
			           figure_time(event->time_ms, screen->scene.now.time_ms).text);
			return;
		}
	}
	if (screen->playback != PLAYBACK_LIVE || !screen->status)
		return;
	pen_printf(pen, STYLE_PLAIN, " among %.0f judged processes", screen->status->processes->judged);
	const struct text_list *spots = &screen->status->blind_spots;
	const char *unseen = LIST_AT(spots, 0);
	if (spots->count > 1)
		pen_printf(pen, STYLE_FAINT, ". Not seen (1 of %zu): %s", spots->count, unseen);
	else if (unseen)
		pen_printf(pen, STYLE_FAINT, ". Not seen: %s", unseen);
}

/* The last OOM kill within a day, or if nothing is open the last leak. May be NULL. */
static const struct verdict *notable_closed(const struct verdicts *verdicts, int64_t time_ms)
{
	const struct verdict *closed = verdicts->items + verdicts->open_count;
	size_t count = verdicts->count - verdicts->open_count;
	for (size_t i = 0; i < count; i++)
		if (verdict_is_oom_kill(&closed[i]) && time_ms - closed[i].incident->closed_ms < DAY_MS)
			return &closed[i];
	bool did_harm = count && closed->phase == PHASE_CLOSED && incident_did_harm(closed->incident);
	return did_harm && !verdicts->open_count ? closed : NULL;
}

/* The answer to "what happened?". Gives the row after its last. */
static int draw_summary(const struct screen *screen, struct canvas *canvas, int row)
{
	const struct verdicts *verdicts = &screen->verdicts;
	const struct verdict *past =
		verdicts->count ? notable_closed(verdicts, screen->scene.now.time_ms) : NULL;
	struct pen pen = pen_at(canvas, row, 0);
	if (verdicts->open_count > 1)
		pen_printf(&pen, STYLE_STRONG, "1 of %zu: ", verdicts->open_count);
	if (verdicts->open_count)
		pen = pen_at(canvas, tell(screen, &pen, verdicts->items), 0);
	else if (past)
		pen_put(&pen, STYLE_GOOD, "None open. ");
	else
		tell_all_clear(screen, &pen);
	return past ? tell(screen, &pen, past) : MAX(pen.row, row + 1);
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

static void put_list_state(const struct screen *screen, struct pen *pen)
{
	const struct list_state *state = &screen->list_states[screen->view];
	SCOPED_BUFFER text = { 0 };
	buffer_puts(&text, "");
	if (screen->filter.length)
		buffer_printf(&text, "/%s  ", screen->filter.data);
	if (state->sorted_by || state->is_reversed)
		buffer_printf(&text, "by %s%s  ", text_or(state->sorted_by, "urgency"),
		              state->is_reversed ? ", reversed" : "");
	size_t count = screen->list.rows.count;
	SCOPED char *place = xasprintf("%zu/%zu", MIN(state->selected + 1, count), count);
	pen->column = MAX(pen->column + 2, pen->end - pen_measure(text.data) - pen_measure(place));
	pen_put(pen, STYLE_NOTE, text.data);
	pen_put(pen, STYLE_FAINT, place);
}

static void put_sparkline_span(const struct screen *screen, struct pen *pen)
{
	const struct sparklines *sparklines = &screen->sparklines;
	if (!views[screen->view].has_sparklines || !sparklines->span_ms || !sparklines->is_complete)
		return;
	SCOPED char *text = xasprintf("growth over %s", duration_format(sparklines->span_ms).text);
	pen->column = MAX(pen->column, pen->end - pen_measure(text));
	pen_put(pen, STYLE_FAINT, text);
}

static void draw_tabs(const struct screen *screen, struct canvas *canvas, int row)
{
	struct pen pen = pen_at(canvas, row, 0);
	pen.end -= views[screen->view].has_sparklines ? SPARKLINE_SPAN_COLUMNS : 0;
	for (size_t i = 0; i < VIEW_COUNT; i++)
		put_hint(&pen, (char[]){ views[i].key, 0 },
		         canvas->columns < LEAST_COLUMNS_FOR_NAMES ? views[i].short_name : views[i].name,
		         i == screen->view);
	pen.end = canvas->columns;
	put_sparkline_span(screen, &pen);
}

/* Gives the row after it. */
static int draw_panel(const struct list *panel, struct canvas *canvas, int row, int most_rows)
{
	int rows = MIN((int)panel->rows.count + 1, most_rows);
	if (rows < 2)
		return row;
	list_draw(panel, &(struct list_state){ 0 }, canvas, row, row + rows);
	return row + rows + 1;
}

static void draw_hints(const struct screen *screen, struct pen *pen)
{
	static const char *const of_list[][2] = {
		{ "h", "help" },    { "q", "quit" },   { "Enter", "chart" }, { "T t", "step" },
		{ "[ ]", "event" }, { "b", "go to" },  { "Z", "live" },      { "/", "filter" },
		{ "s", "sort" },    { "+ -", "zoom" }, { "Space", "pause" }, { "Right", "more columns" }
	};
	static const char *const of_page[][2] = {
		{ "+ -", "zoom" }, { "T t", "step" }, { "[ ]", "event" }, { "h", "help" }, { "q", "quit" }
	};
	if (!screen->page.is_open) {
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
	canvas_clear_row(canvas, pen.row);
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
		timeline_draw(&screen->catalog, &screen->incidents, screen->index, canvas, row);
		row += TIMELINE_ROWS;
	}
	return draw_summary(screen, canvas, row);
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
	struct pen title = draw_title(screen, canvas);
	if (!screen->page.is_open) {
		put_list_state(screen, &title);
		row = draw_overview(screen, canvas);
		draw_tabs(screen, canvas, row++);
		row = draw_panel(&screen->panel, canvas, row, (end_row - row) / PANEL_SHARE);
		list_draw(&screen->list, &screen->list_states[screen->view], canvas, row, end_row);
	} else {
		if (canvas->rows >= LEAST_ROWS_FOR_TIMELINE_ON_PAGE) {
			timeline_draw(&screen->catalog, &screen->incidents, screen->index, canvas, row);
			row += TIMELINE_ROWS + 1;
		}
		struct page_input input = { screen->store, &screen->catalog, screen->scene.now.time_ms,
			                    &screen->verdicts };
		page_draw(&screen->page, &input, canvas, row, end_row);
	}
	screen->body_rows = MAX(end_row - row - (screen->page.is_open ? 4 : 1), 1);
	if (end_row)
		draw_footer(screen, canvas);
}

void screen_print(struct screen *screen, FILE *out)
{
	SCOPED_CANVAS top = canvas_make(PRINTED_COLUMNS, MOST_HEADER_ROWS);
	struct pen title = draw_title(screen, &top);
	put_sparkline_span(screen, &title);
	draw_overview(screen, &top);
	canvas_print(&top, out);
	int rows = (int)(screen->list.rows.count + screen->panel.rows.count) + 6;
	SCOPED_CANVAS body =
		canvas_make(MIN(MAX(list_width(&screen->list), PRINTED_COLUMNS), MOST_PRINTED_COLUMNS), rows);
	list_draw(&screen->list, &screen->list_states[screen->view], &body,
	          draw_panel(&screen->panel, &body, 1, rows), rows);
	canvas_print(&body, out);
}
