/* The web page's files, which are part of the program. */
#pragma once

#include "lib/base/buffer.h"

#include <jansson.h>

#define PAGE_POLICY \
	"default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src data:; " \
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'"

struct page_file {
	const char *path, *content_type, *text;
};

/* NULL if there is none. */
const struct page_file *page_find(const char *path);
/* The page as one file, which takes its answers from the bundle and can load nothing. */
int page_write_standalone(struct buffer *out, const json_t *bundle, struct error *err);
