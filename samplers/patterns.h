/* Lists of shell patterns that end with NULL, for the names of files and symbols. */
#pragma once

#include <fnmatch.h>
#include <stdbool.h>

/* False if the text is NULL. */
static inline bool patterns_match(const char *const *patterns, const char *text)
{
	for (; text && *patterns; patterns++)
		if (fnmatch(*patterns, text, 0) == 0)
			return true;
	return false;
}
