/* What was assumed or skipped in a file, for the user. */
#pragma once

#include "lib/base/error.h"

#include <stddef.h>

struct notes {
	char **items;
	size_t count, capacity;
};

/* Adds a sentence, unless it is there already. */
PRINTF_LIKE(2) void notes_add(struct notes *notes, const char *format, ...);
void notes_free(struct notes *notes);
