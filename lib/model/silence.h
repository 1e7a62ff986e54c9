/* What `memfloor silence` asks of the agent. */
#pragma once

#include "lib/base/clock.h"

#include <stdbool.h>

#define SILENCES_NOTE "silences"
#define LONGEST_SILENCE_MS (365 * DAY_MS)

enum { MAX_SILENCES = 100, MAX_SILENCE_PATTERN_BYTES = 1000 };

struct silence {
	const char *pattern; /* a service or a glob */
	int64_t duration_ms;
	bool holds_actions;
};

/* The pattern may leave off the ".service" of a unit and the "@user" of a program. */
bool silence_covers(const char *pattern, const char *service);
