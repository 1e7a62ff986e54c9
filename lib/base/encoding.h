/* Files as editors and spreadsheets save them, turned into UTF-8 in place. */
#pragma once

#include "lib/base/buffer.h"

/* Converts UTF-16 and UTF-32, with or without a byte-order mark, and drops the mark. Other text stays. */
int encoding_from_unicode(struct buffer *text, struct error *err);
/* `encoding` is a name that iconv knows. On failure the text stays as it was. */
int encoding_convert(struct buffer *text, const char *encoding, struct error *err);
