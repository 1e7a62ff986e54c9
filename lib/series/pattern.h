/* Regular expressions, by PCRE2. They ignore case, and several groups may have one name. A pattern must be a
 * constant: it is compiled once, and found again by its address. */
#pragma once

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>
#include <string.h>

/* Good until its pattern is used again. */
struct match {
	const char *pattern, *start, *end;
	pcre2_code *code;
	pcre2_match_data *data;
};

/* The first match, or NULL. */
const struct match *pattern_find(const char *pattern, const char *text, size_t length);
#define matches(pattern, text) pattern_find(pattern, text, strlen(text))

struct group_text {
	char text[256];
};
/* Empty if no group of that name took part. */
struct group_text match_group(const struct match *match, const char *name);
