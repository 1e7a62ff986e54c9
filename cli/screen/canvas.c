#include "cli/screen/canvas.h"

#include "lib/base/alloc.h"
#include "lib/base/text.h"

#include <langinfo.h>
#include <limits.h>
#include <math.h>
#include <stdarg.h>
#include <string.h>

struct canvas canvas_make(int columns, int rows)
{
	size_t count = (size_t)columns * (size_t)rows;
	struct canvas canvas = { columns, rows, text_equal(nl_langinfo(CODESET), "UTF-8"),
		                 xcalloc(count + 1, sizeof(struct glyph)) };
	for (int row = 0; row < rows; row++)
		canvas_clear_row(&canvas, row);
	return canvas;
}

void canvas_free(struct canvas *canvas)
{
	free(canvas->glyphs);
}

static struct glyph *glyph_at(const struct canvas *canvas, int row, int column)
{
	bool is_inside = row >= 0 && row < canvas->rows && column >= 0 && column < canvas->columns;
	/* The spare glyph at the end takes whatever falls outside. */
	return &canvas->glyphs[is_inside ? row * canvas->columns + column : canvas->rows * canvas->columns];
}

void canvas_clear_row(struct canvas *canvas, int row)
{
	for (int column = 0; column < canvas->columns; column++)
		*glyph_at(canvas, row, column) = (struct glyph){ L' ' };
}

void canvas_invert(struct canvas *canvas, int row, int column, int count)
{
	enum style style = STYLE_PLAIN;
	for (int i = 0; i < count && style == STYLE_PLAIN; i++)
		style = glyph_at(canvas, row, column + i)->style;
	for (int i = 0; i < count; i++) {
		struct glyph *glyph = glyph_at(canvas, row, column + i);
		*glyph = (struct glyph){ glyph->character, style, true };
	}
}

static int used_columns(const struct canvas *canvas, int row)
{
	int used = canvas->columns;
	while (used && glyph_at(canvas, row, used - 1)->character == L' ')
		used--;
	return used;
}

void canvas_print(const struct canvas *canvas, FILE *out)
{
	int rows = canvas->rows;
	while (rows && !used_columns(canvas, rows - 1))
		rows--;
	for (int row = 0; row < rows; row++) {
		for (int column = 0, used = used_columns(canvas, row); column < used; column++) {
			wchar_t character = glyph_at(canvas, row, column)->character;
			if (character >= 0x80)
				fprintf(out, "%lc", (wint_t)character);
			else if (character)
				fputc(character, out);
		}
		fputc('\n', out);
	}
}

struct pen pen_at(struct canvas *canvas, int row, int column)
{
	return (struct pen){ canvas, row, column, canvas->columns };
}

static void put_character(struct pen *pen, enum style style, wchar_t character)
{
	if (pen->column < pen->end)
		*glyph_at(pen->canvas, pen->row, pen->column++) = (struct glyph){ character, style };
}

/* Of valid UTF-8. What the locale cannot show becomes a question mark. */
static wchar_t next_character(const char **text)
{
	if (!(**text & 0x80))
		return *(*text)++;
	wchar_t character;
	size_t length = text_equal(nl_langinfo(CODESET), "UTF-8")
	                        ? mbrtowc(&character, *text, strnlen(*text, MB_LEN_MAX), &(mbstate_t){ 0 })
	                        : 0;
	while ((*++*text & 0xc0) == 0x80)
		;
	return length > 0 && length <= MB_LEN_MAX && wcwidth(character) >= 0 ? character : L'?';
}

int pen_measure(const char *text)
{
	SCOPED char *printable = text_printable(text);
	int width = 0;
	for (const char *rest = printable; *rest;)
		width += wcwidth(next_character(&rest));
	return width;
}

void pen_put(struct pen *pen, enum style style, const char *text)
{
	if (pen->column >= pen->end)
		return;
	bool is_cut = pen_measure(text) > pen->end - pen->column;
	SCOPED char *printable = text_printable(text);
	for (const char *rest = printable; *rest;) {
		wchar_t character = next_character(&rest);
		int width = wcwidth(character);
		if (pen->column + width > pen->end - is_cut)
			break;
		for (int i = 0; i < width; i++)
			put_character(pen, style, i ? 0 : character);
	}
	if (is_cut)
		put_character(pen, style, pen->canvas->is_unicode ? L'…' : L'>');
}

void pen_put_tail(struct pen *pen, enum style style, const char *text)
{
	SCOPED char *printable = text_printable(text);
	const char *rest = printable;
	int width = pen_measure(rest);
	if (width > pen->end - pen->column)
		put_character(pen, style, pen->canvas->is_unicode ? L'…' : L'<');
	while (*rest && width > pen->end - pen->column)
		width -= wcwidth(next_character(&rest));
	pen_put(pen, style, rest);
}

void pen_printf(struct pen *pen, enum style style, const char *format, ...)
{
	char text[2048];
	va_list args;
	va_start(args, format);
	vsnprintf(text, sizeof text, format, args);
	va_end(args);
	pen_put(pen, style, text);
}

void pen_put_level(struct pen *pen, enum style style, double share)
{
	const wchar_t *levels = pen->canvas->is_unicode ? L"▁▂▃▄▅▆▇" : L"_.,-=*#";
	put_character(pen, style,
	              isnan(share) ? L' '
	                           : levels[lround(fmax(0, fmin(share, 1)) * (double)(wcslen(levels) - 1))]);
}
