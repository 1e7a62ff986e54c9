#include "cli/screen/terminal.h"

#include "lib/base/alloc.h"
#include "lib/base/text.h"

#include <errno.h>
#include <poll.h>
#include <unistd.h>

#define NCURSES_WIDECHAR 1
#include <curses.h>

enum { ESCAPE_TIMEOUT_MS = 50, USUAL_COLOUR = -1 };

static const struct look {
	short colour;
	attr_t with_colour, without_colour;
} looks[STYLE_COUNT] = {
	[STYLE_PLAIN] = { USUAL_COLOUR, A_NORMAL, A_NORMAL },
	[STYLE_FAINT] = { USUAL_COLOUR, A_DIM, A_DIM },
	[STYLE_STRONG] = { USUAL_COLOUR, A_BOLD, A_BOLD },
	[STYLE_GOOD] = { COLOR_GREEN, A_NORMAL, A_NORMAL },
	[STYLE_WARNING] = { COLOR_YELLOW, A_BOLD, A_BOLD },
	[STYLE_CRITICAL] = { COLOR_RED, A_BOLD, A_BOLD | A_UNDERLINE },
	[STYLE_DATA] = { COLOR_CYAN, A_NORMAL, A_NORMAL },
	[STYLE_NOTE] = { COLOR_MAGENTA, A_BOLD, A_BOLD },
};

static SCREEN *session;
static bool uses_colour;

int terminal_open(struct error *err)
{
	const char *type = getenv("TERM"), *no_colour = getenv("NO_COLOR");
	if (!isatty(STDIN_FILENO) || !isatty(STDOUT_FILENO) || !type || !*type || text_equal(type, "dumb"))
		return -ENOTTY;
	/* A server often lacks the description of a newer terminal, and all of those emulate xterm. */
	session = newterm(type, stdout, stdin);
	if (!session)
		session = newterm("xterm", stdout, stdin);
	if (!session)
		return error_set(err, -ENOENT,
		                 "the terminal type '%s' is unknown; set TERM, or pipe the output", type);
	cbreak();
	noecho();
	keypad(stdscr, true);
	curs_set(0);
	set_escdelay(ESCAPE_TIMEOUT_MS);
	uses_colour = !(no_colour && *no_colour) && has_colors() && start_color() == OK &&
	              use_default_colors() == OK;
	for (short style = 1; uses_colour && style < STYLE_COUNT; style++)
		init_pair(style, looks[style].colour, USUAL_COLOUR);
	return 0;
}

void terminal_close(void)
{
	endwin();
	delscreen(session);
}

struct canvas terminal_canvas(void)
{
	return canvas_make(COLS, LINES);
}

void terminal_show(const struct canvas *canvas)
{
	for (int i = 0; i < canvas->rows * canvas->columns; i++) {
		const struct glyph *glyph = &canvas->glyphs[i];
		attr_t look =
			uses_colour ? looks[glyph->style].with_colour : looks[glyph->style].without_colour;
		cchar_t cell;
		if (glyph->character && setcchar(&cell, (wchar_t[]){ glyph->character, 0 },
		                                 glyph->is_inverse ? (look & ~A_DIM) | A_REVERSE : look,
		                                 (short)(uses_colour ? glyph->style : 0), NULL) == OK)
			mvadd_wch(i / canvas->columns, i % canvas->columns, &cell);
	}
	refresh();
}

void terminal_invalidate(void)
{
	clearok(stdscr, true);
}

int terminal_read(int timeout_ms)
{
	static const int meanings[][2] = {
		{ KEY_UP, PRESS_UP },
		{ KEY_DOWN, PRESS_DOWN },
		{ KEY_LEFT, PRESS_LEFT },
		{ KEY_RIGHT, PRESS_RIGHT },
		{ KEY_PPAGE, PRESS_PAGE_UP },
		{ KEY_NPAGE, PRESS_PAGE_DOWN },
		{ KEY_HOME, PRESS_HOME },
		{ KEY_END, PRESS_END },
		{ KEY_ENTER, PRESS_ENTER },
		{ '\r', PRESS_ENTER },
		{ KEY_BACKSPACE, PRESS_BACKSPACE },
		{ '\b', PRESS_BACKSPACE },
		{ KEY_F(1), 'h' },
	};
	timeout(timeout_ms);
	int key = getch();
	/* The last picture may have been drawn for one size and shown at another. */
	if (key == KEY_RESIZE)
		terminal_invalidate();
	for (size_t i = 0; i < ARRAY_SIZE(meanings); i++)
		if (key == meanings[i][0])
			return meanings[i][1];
	struct pollfd input = { STDIN_FILENO };
	if (key == ERR && poll(&input, 1, 0) > 0)
		return PRESS_HANGUP;
	return key == ERR || key >= KEY_MIN ? PRESS_NOTHING : key;
}
