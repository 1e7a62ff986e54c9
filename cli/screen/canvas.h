/* A grid of styled characters. The screen is drawn on it, and then shown on a terminal or printed. */
#pragma once

#include "lib/base/error.h"

#include <stdbool.h>
#include <stdio.h>
#include <wchar.h>

enum style {
	STYLE_PLAIN,
	STYLE_FAINT,
	STYLE_STRONG,
	STYLE_GOOD,
	STYLE_WARNING,
	STYLE_CRITICAL,
	STYLE_DATA,
	STYLE_NOTE,
	STYLE_COUNT
};

struct glyph {
	wchar_t character; /* 0 for the second half of a wide one */
	enum style style;
	bool is_inverse;
};

struct canvas {
	int columns, rows;
	bool is_unicode;
	struct glyph *glyphs;
};

/* Writes from left to right. What does not fit is dropped. */
struct pen {
	struct canvas *canvas;
	int row, column;
	int end; /* the first column that it leaves alone */
};

struct canvas canvas_make(int columns, int rows);
void canvas_free(struct canvas *canvas);
#define SCOPED_CANVAS __attribute__((cleanup(canvas_free))) struct canvas
void canvas_clear_row(struct canvas *canvas, int row);
/* Into one bar, of the first style that is not plain. */
void canvas_invert(struct canvas *canvas, int row, int column, int count);
/* Without styles, trailing spaces or trailing empty lines. */
void canvas_print(const struct canvas *canvas, FILE *out);

struct pen pen_at(struct canvas *canvas, int row, int column);
/* Takes any bytes, and makes them harmless. Text that is cut ends in a mark. */
void pen_put(struct pen *pen, enum style style, const char *text);
/* Cuts at the start instead, as suits a path. */
void pen_put_tail(struct pen *pen, enum style style, const char *text);
PRINTF_LIKE(3) void pen_printf(struct pen *pen, enum style style, const char *format, ...);
/* One character of a sparkline, for a share from 0 to 1. NaN gives a space. */
void pen_put_level(struct pen *pen, enum style style, double share);
/* The columns that pen_put() would take. */
int pen_measure(const char *text);
