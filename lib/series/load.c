/* From a file's bytes to clean UTF-8 lines, and on to the reader of its format. */
#include "lib/base/alloc.h"
#include "lib/base/encoding.h"
#include "lib/base/file.h"
#include "lib/base/text.h"
#include "lib/base/units.h"
#include "lib/series/grid.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#define LARGEST_FILE (256 * MIB)

static int read_bytes(const char *path, struct buffer *bytes, struct error *err)
{
	int code = text_equal(path, "-") ? file_read_all(STDIN_FILENO, bytes, LARGEST_FILE)
	                                 : file_read(AT_FDCWD, path, bytes, LARGEST_FILE);
	if (code == -EFBIG)
		return error_set(err, code, "larger than %s; export fewer columns or a shorter time",
		                 size_format(LARGEST_FILE).text);
	return code < 0 ? error_system(err, code, "cannot be read") : 0;
}

static int refuse_containers(const struct buffer *bytes, struct error *err)
{
	static const char *const formats[][2] = {
		{ "PK\3\4", "a workbook or a zip archive; save the sheet as CSV" },
		{ "\xd0\xcf\x11\xe0", "an Excel workbook; save the sheet as CSV" },
		{ "\x1f\x8b", "compressed; use zcat FILE | memfloor analyze -" },
		{ "\3757zXZ", "compressed; use xzcat FILE | memfloor analyze -" },
		{ "\x28\xb5\x2f\xfd", "compressed; use zstdcat FILE | memfloor analyze -" },
		{ "SQLite format 3",
		  "a database; for a recording, use memfloor dump process | memfloor analyze -" },
	};
	for (size_t i = 0; i < ARRAY_SIZE(formats); i++)
		if (text_after(bytes->data, formats[i][0]))
			return error_set(err, -EINVAL, "this is %s", formats[i][1]);
	return 0;
}

/* Unifies line ends, and drops colour codes and other controls. Gives the number of those others. */
static size_t clean_lines(struct buffer *text)
{
	char *out = text->data;
	size_t controls = 0;
	for (const char *at = text->data, *end = at + text->length; at < end; at++) {
		if (at[0] == '\033' && at[1] == '[')
			at += 2 + strspn(at + 2, "0123456789;?");
		else if (*at == '\r' && at[1] != '\n')
			*out++ = '\n';
		else if ((unsigned char)*at >= ' ' || *at == '\n' || *at == '\t')
			*out++ = *at;
		else
			controls += *at != '\r' && *at != '\0';
	}
	*out = '\0';
	text->length = (size_t)(out - text->data);
	return controls;
}

static int decode(struct buffer *text, struct notes *notes, struct error *err)
{
	int code = encoding_from_unicode(text, err);
	if (code < 0)
		return code;
	if (clean_lines(text) > 4 + text->length / 50)
		return error_set(err, -EINVAL, "this is not text; expected a table or JSON");
	/* Only names can suffer from a wrong guess. If this fails too, they are repaired on output. */
	struct error ignored;
	if (encoding_convert(text, "UTF-8", &ignored) < 0 && encoding_convert(text, "CP1252", &ignored) == 0)
		notes_add(notes, "The text is not UTF-8, and was read as Windows-1252.");
	return 0;
}

static bool is_json(const char *text)
{
	text = json_skip_comments(text);
	return text[*text == '[' ? 1 + strspn(text + 1, " \t\n") : 0] == '{';
}

int grid_load(struct grid *grid, const char *path, struct notes *notes, struct error *err)
{
	SCOPED_BUFFER text = { 0 };
	int code = read_bytes(path, &text, err);
	if (code == 0)
		code = refuse_containers(&text, err);
	if (code == 0)
		code = decode(&text, notes, err);
	if (code < 0)
		return code;
	if (is_json(text.data))
		return grid_from_json(grid, text.data, text.length, notes, err);
	code = grid_from_text(grid, text.data, err);
	return code < 0 ? code : grid_spread_stamps(grid, err);
}
