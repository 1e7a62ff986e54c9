/* From a file's bytes to clean UTF-8 lines, and on to the reader of its format. */
#include "lib/base/file.h"
#include "lib/base/units.h"
#include "lib/series/sheet.h"

#include <ctype.h>
#include <fcntl.h>
#include <iconv.h>
#include <magic.h>
#include <sys/param.h>
#include <unistd.h>

#define LARGEST_FILE (256 * MIB)
#define ENCODING_BYTES MIB /* libmagic takes eight bytes of memory for each that it looks at */
#define NO_BREAK_SPACE "\u00a0"
#define BYTE_ORDER_MARK "\ufeff"

/* "TYPE; charset=NAME". The caller frees it. */
static char *find_media_type(const struct buffer *bytes, struct error *err)
{
	/* A long start in ASCII tells nothing. */
	size_t skip = 0;
	while ((signed char)bytes->data[skip] > 0)
		skip++;
	skip = skip > ENCODING_BYTES / 2 ? skip - 1 : 0;
	magic_t magic = allocated(magic_open(MAGIC_MIME | MAGIC_NO_CHECK_TEXT | MAGIC_NO_CHECK_CDF |
	                                     (skip ? MAGIC_NO_CHECK_SOFT : 0)));
	magic_setparam(magic, MAGIC_PARAM_ENCODING_MAX, &(size_t){ ENCODING_BYTES });
	char *found = text_copy(
		magic_load(magic, NULL) == 0
			? magic_buffer(magic, bytes->data + skip, MIN(bytes->length - skip, ENCODING_BYTES))
			: NULL);
	if (!found)
		error_set(err, 0, "libmagic cannot tell its type: %s", magic_error(magic));
	magic_close(magic);
	return found;
}

static int convert_to_utf8(struct buffer *text, const char *charset, struct error *err)
{
	/* Windows-1252 leaves five bytes undefined, which can only be part of a name. */
	iconv_t converter = iconv_open("UTF-8//IGNORE", charset);
	if (converter == (iconv_t)-1)
		return error_system(err, -errno, "converting from %s", charset);
	SCOPED_BUFFER bytes = *text;
	*text = (struct buffer){ 0 };
	buffer_reserve(text, 3 * bytes.length);
	char *in = bytes.data, *out = text->data;
	size_t room = 3 * bytes.length;
	for (const char *before = NULL; in != before;) {
		before = in;
		iconv(converter, &in, &bytes.length, &out, &room);
	}
	iconv_close(converter);
	*out = '\0';
	text->length = (size_t)(out - text->data);
	return bytes.length ? error_set(err, -EILSEQ, "the %s text is cut off within a character", charset)
	                    : 0;
}

static int decode(struct sheet *sheet, struct buffer *text)
{
	static const char *const containers[][2] = {
		{ "gzip", "compressed; use zcat FILE | memfloor analyze -" },
		{ "x-xz", "compressed; use xzcat FILE | memfloor analyze -" },
		{ "zstd", "compressed; use zstdcat FILE | memfloor analyze -" },
		{ "/zip", "a workbook or a zip archive; save the sheet as CSV" },
		{ "spreadsheet", "a workbook; save the sheet as CSV" },
		{ "ole-storage", "an Excel workbook; save the sheet as CSV" },
		{ "sqlite", "a database; for a recording, use memfloor dump process | memfloor analyze -" },
	};
	SCOPED char *type = find_media_type(text, sheet->err);
	if (!type)
		return -EIO;
	for (size_t i = 0; i < ARRAY_SIZE(containers); i++)
		if (strstr(type, containers[i][0]))
			return sheet_refuse(sheet, "this is %s", containers[i][1]);
	/* libmagic has two names for Windows-1252, by whether it goes beyond Latin-1. */
	if (strstr(type, "=iso-8859-1") || strstr(type, "=unknown-8bit")) {
		sheet_note(sheet, "The text is not UTF-8, and was read as Windows-1252.");
		return convert_to_utf8(text, "CP1252", sheet->err);
	}
	const char *charset = strstr(type, "=utf-");
	return charset && !text_equal(charset, "=utf-8") ? convert_to_utf8(text, charset + 1, sheet->err) : 0;
}

/* Unifies line ends, and drops byte-order marks, colour codes and other controls. */
static int clean_lines(struct buffer *text, struct error *err)
{
	char *out = text->data;
	size_t controls = 0;
	for (const char *at = text->data, *end = at + text->length; at < end; at++) {
		/* A web page aligns text with no-break spaces. Between digits, one groups them. */
		if (*at == *NO_BREAK_SPACE && at[1] == NO_BREAK_SPACE[1] &&
		    !(out > text->data && isdigit((unsigned char)out[-1]) && isdigit((unsigned char)at[2]))) {
			*out++ = ' ';
			at++;
			continue;
		}
		if (at[0] == '\033' && at[1] == '[')
			at += 2 + strspn(at + 2, "0123456789;?");
		else if (*at == *BYTE_ORDER_MARK && text_after(at, BYTE_ORDER_MARK))
			at += strlen(BYTE_ORDER_MARK) - 1;
		else if (*at == '\r' && at[1] != '\n')
			*out++ = '\n';
		else if ((unsigned char)*at >= ' ' || *at == '\n' || *at == '\t')
			*out++ = *at;
		else /* A crash leaves a run of NULs in a log, which counts once. */
			controls += *at != '\r' && (*at || at[1]);
	}
	*out = '\0';
	text->length = (size_t)(out - text->data);
	if (controls > text->length / 50)
		return error_set(err, -EINVAL,
		                 "this is not text in UTF-8, nor in UTF-16 with a byte-order mark and no NUL "
		                 "or Ctrl-Z; "
		                 "unpack it, convert it with iconv, or save the sheet as CSV in UTF-8");
	return 0;
}

int sheet_load(struct sheet *sheet, const char *path)
{
	SCOPED_BUFFER text = { 0 };
	buffer_puts(&text, "");
	int code = text_equal(path, "-") ? file_read_all(STDIN_FILENO, &text, LARGEST_FILE)
	                                 : file_read(AT_FDCWD, path, &text, LARGEST_FILE);
	if (code == -EFBIG)
		return sheet_refuse(sheet, "larger than %s; export less", size_format(LARGEST_FILE).text);
	if (code < 0)
		return error_system(sheet->err, code, "cannot be read");
	if (decode(sheet, &text) < 0 || clean_lines(&text, sheet->err) < 0)
		return -EINVAL;
	/* Node's { rss: 123 } and Python's {'rss': 123} are logs with labels. */
	return matches("^" JSON_BETWEEN "\\{\\s*[\"}]", text.data) ? sheet_read_json(sheet, &text)
	                                                           : sheet_read_text(sheet, text.data);
}
