#include "lib/series/pattern.h"

#include "lib/base/alloc.h"

#include <assert.h>

const struct match *pattern_find(const char *pattern, const char *text, size_t length)
{
	static struct match compiled[256];
	struct match *match = compiled;
	while (match->pattern && match->pattern != pattern)
		match++;
	if (!match->pattern) {
		assert(match + 1 < compiled + ARRAY_SIZE(compiled));
		match->pattern = pattern;
		match->code = allocated(pcre2_compile((PCRE2_SPTR)pattern, PCRE2_ZERO_TERMINATED,
		                                      PCRE2_CASELESS | PCRE2_DUPNAMES, &(int){ 0 },
		                                      &(size_t){ 0 }, NULL));
		match->data = allocated(pcre2_match_data_create_from_pattern(match->code, NULL));
		pcre2_jit_compile(match->code, PCRE2_JIT_COMPLETE); /* without it, matching is only slower */
	}
	if (pcre2_match(match->code, (PCRE2_SPTR)text, length, 0, 0, match->data, NULL) < 0)
		return NULL;
	match->start = text + pcre2_get_ovector_pointer(match->data)[0];
	match->end = text + pcre2_get_ovector_pointer(match->data)[1];
	return match;
}

struct group_text match_group(const struct match *match, const char *name)
{
	struct group_text group;
	group.text[0] = '\0';
	pcre2_substring_copy_byname(match->data, (PCRE2_SPTR)name, (PCRE2_UCHAR *)group.text,
	                            &(size_t){ sizeof group.text });
	return group;
}
