#include "lib/base/text.h"

#include "lib/base/alloc.h"
#include "lib/base/buffer.h"

#include <ctype.h>
#include <locale.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdint.h>
#include <string.h>
#include <sys/ioctl.h>
#include <wchar.h>
#include <wctype.h>

/* The length of the character at `text`, or 0 if it is not valid UTF-8. mbrtowc would depend on the locale.
 */
static size_t decode(const char *text, uint32_t *code)
{
	static const uint32_t smallest[] = { 0, 0, 0x80, 0x800, 0x10000 };
	const unsigned char *bytes = (const unsigned char *)text;
	*code = bytes[0];
	if (*code < 0x80)
		return 1;
	if (*code < 0xc0 || *code >= 0xf8)
		return 0;
	size_t length = *code < 0xe0 ? 2 : *code < 0xf0 ? 3 : 4;
	*code &= 0x7fU >> length;
	for (size_t i = 1; i < length; i++) {
		if ((bytes[i] & 0xc0) != 0x80)
			return 0;
		*code = *code << 6 | (bytes[i] & 0x3fU);
	}
	bool surrogate = *code >= 0xd800 && *code <= 0xdfff;
	return *code < smallest[length] || *code > 0x10ffff || surrogate ? 0 : length;
}

/* C0, DEL, C1, and the characters that break or reorder a line. */
static bool is_control(uint32_t code)
{
	return code < 0x20 || (code >= 0x7f && code < 0xa0) || (code >= 0x2028 && code <= 0x202e) ||
	       (code >= 0x2066 && code <= 0x2069);
}

char *text_repaired(const char *text)
{
	struct buffer out = { 0 };
	while (*text) {
		uint32_t code;
		size_t length = decode(text, &code);
		if (length)
			buffer_append(&out, text, length);
		else
			buffer_puts(&out, "\xef\xbf\xbd");
		text += length ? length : 1;
	}
	return buffer_take(&out);
}

/* Most text is all printable ASCII, which needs no decoding. */
static size_t plain_length(const char *text)
{
	size_t length = 0;
	while (text[length] >= ' ' && text[length] <= '~')
		length++;
	return length;
}

char *text_printable(const char *text)
{
	if (!text[plain_length(text)])
		return xstrdup(text);
	struct buffer out = { 0 };
	while (*text) {
		uint32_t code;
		size_t length = decode(text, &code);
		if (length && !is_control(code)) {
			buffer_append(&out, text, length);
			text += length;
		} else {
			buffer_printf(&out, "\\x%02x", (unsigned char)*text++);
		}
	}
	return buffer_take(&out);
}

void text_print(FILE *out, const char *text)
{
	SCOPED char *printable = text_printable(text);
	fputs(printable, out);
}

/* Where to break the line so that it fits, or its end. A word that is too long stays whole. */
static char *line_end(char *text, size_t room)
{
	char *end = text + strlen(text);
	if ((size_t)(end - text) <= room)
		return end;
	char *space = memrchr(text, ' ', room + 1);
	return space ? space : strchrnul(text, ' ');
}

void text_paragraph(FILE *out, int indent, const char *format, ...)
{
	enum { NARROWEST = 60, HANGING_INDENT = 2 };
	va_list args;
	va_start(args, format);
	SCOPED char *raw = xvasprintf(format, args);
	va_end(args);
	SCOPED char *text = text_printable(raw);
	for (char *end = text + strlen(text); end > text && end[-1] == ' ';)
		*--end = '\0';
	struct winsize window;
	size_t columns = ioctl(fileno(out), TIOCGWINSZ, &window) == 0 && window.ws_col >= NARROWEST
	                         ? window.ws_col
	                         : SIZE_MAX;
	char *rest = text;
	do {
		char *end = line_end(rest, columns - (size_t)indent - 1);
		fprintf(out, "%*s%.*s\n", indent, "", (int)(end - rest), rest);
		rest = end + strspn(end, " ");
		indent = indent ? indent : HANGING_INDENT;
	} while (*rest);
}

size_t text_width(const char *printable)
{
	size_t width = plain_length(printable);
	printable += width;
	while (*printable) {
		uint32_t code;
		size_t length = decode(printable, &code);
		int columns = length ? wcwidth((wchar_t)code) : 1;
		width += columns < 0 ? 1 : (size_t)columns;
		printable += length ? length : 1;
	}
	return width;
}

const char *text_after(const char *text, const char *prefix)
{
	size_t length = strlen(prefix);
	return strncmp(text, prefix, length) == 0 ? text + length : NULL;
}

bool text_ends_with(const char *text, const char *suffix)
{
	size_t length = strlen(text), tail = strlen(suffix);
	return length >= tail && strcmp(text + length - tail, suffix) == 0;
}

char *text_copy(const char *text)
{
	return text ? xstrdup(text) : NULL;
}

void text_replace(char **place, const char *text)
{
	char *copy = text_copy(text);
	free(*place);
	*place = copy;
}

bool text_equal(const char *a, const char *b)
{
	return a && b ? strcmp(a, b) == 0 : a == b;
}

const char *path_base(const char *path)
{
	const char *slash = strrchr(path, '/');
	return slash ? slash + 1 : path;
}

static locale_t unicode;

static void load_unicode(void)
{
	unicode = newlocale(LC_CTYPE_MASK, "C.UTF-8", NULL);
}

/* The locale is loaded only for a letter beyond ASCII. The caller frees the text. */
static wchar_t *lower_case(const char *text)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	wchar_t *lower = xcalloc(strlen(text) + 1, sizeof *lower);
	for (wchar_t *at = lower; *text; at++) {
		uint32_t code;
		size_t length = decode(text, &code);
		text += length ? length : 1;
		code = length ? code : 0xfffd;
		if (code >= 0x80)
			pthread_once(&once, load_unicode);
		*at = (wchar_t)(code < 0x80 ? (wint_t)tolower((int)code)
		                : unicode   ? towlower_l(code, unicode)
		                            : code);
	}
	return lower;
}

bool text_has_words(const char *text, const char *words)
{
	SCOPED wchar_t *within = lower_case(text);
	SCOPED wchar_t *wanted = lower_case(words);
	wchar_t *rest;
	for (wchar_t *start = wanted, *word; (word = wcstok(start, L" \t\n\u00a0", &rest)); start = NULL)
		if (!wcsstr(within, word))
			return false;
	return true;
}

bool text_lists(const char *list, char separator, char end, const char *word)
{
	const char stops[] = { separator, end, '\0' };
	for (;; list++) {
		size_t length = strcspn(list, stops);
		if (length == strlen(word) && strncmp(list, word, length) == 0)
			return true;
		list += length;
		if (*list != separator)
			return false;
	}
}
