#include "cli/screen/keys.h"

#include "cli/screen/terminal.h"

#include <stdlib.h>
#include <sys/param.h>

enum { JUMPS_PER_RECORDING = 50, LEAST_JUMP = 6, MOST_TYPED_BYTES = 200, FAR = 1 << 24 };

static void set_filter(struct screen *screen, const char *text)
{
	buffer_clear(&screen->filter);
	buffer_puts(&screen->filter, text);
	screen_fill_list(screen);
}

static void go_to_typed_time(struct screen *screen)
{
	struct error err;
	if (screen_go_to_time(screen, screen->typed.data, &err) < 0)
		screen->notice = err;
}

static void edit_prompt(struct screen *screen, int key)
{
	struct buffer *typed = &screen->typed;
	if (key == PRESS_ESCAPE || key == PRESS_CONTROL('U'))
		buffer_clear(typed);
	else if (key == PRESS_BACKSPACE)
		while (typed->length && (typed->data[--typed->length] & 0xc0) == 0x80)
			;
	else if (key >= ' ' && key < PRESS_UP && typed->length < MOST_TYPED_BYTES)
		buffer_printf(typed, "%c", key);
	typed->data[typed->length] = '\0';
	if (screen->prompt == PROMPT_FILTER)
		set_filter(screen, typed->data);
	else if (key == PRESS_ENTER && typed->length)
		go_to_typed_time(screen);
	if (key == PRESS_ENTER || key == PRESS_ESCAPE)
		screen->prompt = PROMPT_NONE;
}

static void begin_prompt(struct screen *screen, enum prompt prompt)
{
	screen->prompt = prompt;
	buffer_clear(&screen->typed);
}

static void step(struct screen *screen, long samples)
{
	long wanted = (long)screen->index + samples;
	if (samples < 0 && !screen->index)
		error_set(&screen->notice, 0, "This is the start of the recording.");
	screen_go(screen, (size_t)MAX(wanted, 0),
	          wanted >= (long)screen->catalog.count ? PLAYBACK_LIVE : PLAYBACK_PAST);
	/* A single step lacks at most a point or two, and would flicker without them. */
	if (labs(samples) == 1)
		screen_read_sparklines(screen);
}

/* This and the next few give whether the key was theirs. */
static bool move_in_time(struct screen *screen, int key)
{
	static const enum playback after_space[] = { [PLAYBACK_LIVE] = PLAYBACK_PAUSED,
		                                     [PLAYBACK_PAUSED] = PLAYBACK_LIVE,
		                                     [PLAYBACK_PAST] = PLAYBACK_PLAYING,
		                                     [PLAYBACK_PLAYING] = PLAYBACK_PAST };
	long jump = MAX((long)screen->catalog.count / JUMPS_PER_RECORDING, LEAST_JUMP);
	if (key == 't' || key == 'T')
		step(screen, key == 't' ? 1 : -1);
	else if (key == '>' || key == '<')
		step(screen, key == '>' ? jump : -jump);
	else if (key == ']' || key == '[')
		screen_go_to_event(screen, key == ']' ? 1 : -1);
	else if (key == 'r')
		screen_go(screen, 0, PLAYBACK_PAST);
	else if (key == 'Z')
		screen_go(screen, SIZE_MAX, PLAYBACK_LIVE);
	else if (key == ' ')
		screen_go(screen, screen->playback == PLAYBACK_PAUSED ? SIZE_MAX : screen->index,
		          after_space[screen->playback]);
	else if (key == 'b')
		begin_prompt(screen, PROMPT_TIME);
	else
		return false;
	return true;
}

/* 0 for a key that does not scroll. */
static int rows_to_scroll(int key, int page_rows)
{
	switch (key) {
	case PRESS_DOWN:
	case 'j':
		return 1;
	case PRESS_UP:
	case 'k':
		return -1;
	case PRESS_PAGE_DOWN:
	case PRESS_CONTROL('F'):
		return page_rows;
	case PRESS_PAGE_UP:
	case PRESS_CONTROL('B'):
		return -page_rows;
	case PRESS_END:
		return FAR;
	case PRESS_HOME:
		return -FAR;
	default:
		return 0;
	}
}

static bool scroll(struct screen *screen, int key)
{
	int rows = rows_to_scroll(key, screen->body_rows);
	if (screen->page.is_open)
		screen->page.top += rows;
	else if (rows)
		list_move_selection(&screen->list, &screen->list_states[screen->view], rows);
	return rows != 0;
}

static bool change_view(struct screen *screen, int key)
{
	for (size_t i = 0; i < VIEW_COUNT; i++)
		if (key == views[i].key || (key == '\t' && i == (screen->view + 1) % VIEW_COUNT)) {
			page_close(&screen->page);
			screen->view = i;
			screen_fill_list(screen);
			return true;
		}
	return false;
}

static bool change_sorting(struct screen *screen, int key)
{
	struct list_state *state = &screen->list_states[screen->view];
	const char *title = key == 'M' ? "MEMORY" : key == 'C' ? "CPU" : key == 'D' ? "GROWTH" : NULL;
	if (title && !list_has_column(&screen->list, title))
		error_set(&screen->notice, 0, "This view has no column %s.", title);
	else if (title || key == 'A')
		*state = (struct list_state){ title, .reveals_sorted = true };
	else if (key == 'R')
		*state = (struct list_state){ state->sorted_by, !state->is_reversed, .reveals_sorted = true };
	else if (key == 's' || key == 'S')
		list_shift_sorting(&screen->list, state, key == 's' ? 1 : -1);
	else
		return false;
	screen_fill_list(screen);
	return true;
}

static void open_selected(struct screen *screen)
{
	if (!screen->list.rows.count)
		return;
	struct target target = screen->list.rows.items[screen->list_states[screen->view].selected].target;
	if (verdict_by_id(&screen->verdicts, target.incident) || target.query.kind != HISTORY_HOST)
		page_open(&screen->page, &target);
	else
		screen->view = 0;
	if (target.seq)
		screen_go(screen, catalog_find_seq(&screen->catalog, target.seq), PLAYBACK_PAST);
}

static void press_on_list(struct screen *screen, int key)
{
	size_t *scrolled = &screen->list_states[screen->view].scrolled_columns;
	if (key == PRESS_ENTER)
		open_selected(screen);
	else if (key == '/')
		begin_prompt(screen, PROMPT_FILTER);
	else if (key == PRESS_ESCAPE)
		set_filter(screen, "");
	else if (key == '+' || key == '=' || key == '-')
		screen_zoom(screen, key == '-' ? -1 : 1);
	else if (key == PRESS_RIGHT)
		++*scrolled;
	else if (key == PRESS_LEFT)
		*scrolled -= *scrolled > 0;
	else if (!change_sorting(screen, key))
		error_set(&screen->notice, 0, "That key does nothing here. h lists the keys.");
}

static void press_on_page(struct page *page, int key)
{
	if (key == '+' || key == '=' || key == '-')
		page->zoom += key == '-' ? -1 : 1;
	else if (key == PRESS_ENTER || key == PRESS_ESCAPE || key == PRESS_BACKSPACE || key == PRESS_LEFT)
		page_close(page);
}

/* The help lies over a story, if one is open. */
static void toggle_help(struct page *page)
{
	page->help = page->help ? NULL : KEYS_HELP;
	page->is_open = page->help || page->name;
	page->top = 0;
}

bool keys_press(struct screen *screen, int key)
{
	screen->notice.message[0] = '\0';
	if (key == PRESS_CONTROL('L')) {
		terminal_invalidate();
	} else if (!screen->catalog.count) {
		return key != 'q';
	} else if (screen->prompt) {
		edit_prompt(screen, key);
	} else if (scroll(screen, key)) {
		return true;
	} else if (screen->page.help || key == 'h' || key == '?') {
		toggle_help(&screen->page);
	} else if (key == 'q') {
		return false;
	} else if (!move_in_time(screen, key) && !change_view(screen, key)) {
		if (screen->page.is_open)
			press_on_page(&screen->page, key);
		else
			press_on_list(screen, key);
	}
	return true;
}
