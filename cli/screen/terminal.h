/* The only part that knows ncurses. */
#pragma once

#include "cli/screen/canvas.h"

/* Any other key is the byte that was typed. */
enum press {
	PRESS_NOTHING = -1, /* the time ran out, or the terminal was resized */
	PRESS_HANGUP = -2,
	PRESS_ENTER = '\n',
	PRESS_ESCAPE = 27,
	PRESS_BACKSPACE = 127,
	PRESS_UP = 256,
	PRESS_DOWN,
	PRESS_LEFT,
	PRESS_RIGHT,
	PRESS_PAGE_UP,
	PRESS_PAGE_DOWN,
	PRESS_HOME,
	PRESS_END,
};
#define PRESS_CONTROL(letter) ((letter) - '@')

/* -ENOTTY if input or output is no terminal, or one that cannot move its cursor. */
int terminal_open(struct error *err);
void terminal_close(void);

/* Blank, and of the terminal's present size. */
struct canvas terminal_canvas(void);
void terminal_show(const struct canvas *canvas);
/* Has the next terminal_show() paint everything anew. */
void terminal_invalidate(void);
int terminal_read(int timeout_ms);
