#include "lib/base/encoding.h"

#include "lib/base/text.h"

#include <errno.h>
#include <iconv.h>
#include <string.h>

#define UTF8_MARK "\xef\xbb\xbf"

/* Without a mark, the zero bytes of the first two characters tell, as these are ASCII in any file of ours. */
static const char *wide_encoding(const struct buffer *text)
{
	const unsigned char *b = (const unsigned char *)text->data;
	if (text->length >= 4 && !b[0] && !b[1] && b[3])
		return "UTF-32BE";
	if (text->length >= 4 && b[0] && !b[2] && !b[3])
		return "UTF-32LE";
	if (text->length >= 2 && b[0] == 0xfe && b[1] == 0xff)
		return "UTF-16BE";
	if (text->length >= 2 && b[0] == 0xff && b[1] == 0xfe)
		return "UTF-16LE";
	if (text->length >= 4 && !b[0] && b[1] && !b[2])
		return "UTF-16BE";
	if (text->length >= 4 && b[0] && !b[1] && !b[3])
		return "UTF-16LE";
	return NULL;
}

int encoding_convert(struct buffer *text, const char *encoding, struct error *err)
{
	iconv_t converter = iconv_open("UTF-8", encoding);
	if (converter == (iconv_t)-1)
		return error_system(err, -errno, "converting from %s", encoding);
	SCOPED_BUFFER converted = { 0 };
	char *in = text->data;
	size_t left = text->length;
	bool valid = true;
	buffer_clear(&converted);
	while (left && valid) {
		char chunk[4096], *out = chunk;
		size_t room = sizeof chunk;
		valid = iconv(converter, &in, &left, &out, &room) != (size_t)-1 || errno == E2BIG;
		buffer_append(&converted, chunk, sizeof chunk - room);
	}
	iconv_close(converter);
	if (!valid)
		return error_set(err, -EILSEQ,
		                 "expected text, but byte %zu is not valid %s; save the file as UTF-8",
		                 text->length - left + 1, encoding);
	struct buffer original = *text;
	*text = converted;
	converted = original;
	return 0;
}

int encoding_from_unicode(struct buffer *text, struct error *err)
{
	const char *encoding = wide_encoding(text);
	int code = encoding ? encoding_convert(text, encoding, err) : 0;
	if (code < 0 || text->length == 0)
		return code;
	/* Joining or converting files can leave more than one mark. */
	const char *start = text->data;
	while (text_after(start, UTF8_MARK))
		start += strlen(UTF8_MARK);
	text->length -= (size_t)(start - text->data);
	memmove(text->data, start, text->length + 1);
	return 0;
}
