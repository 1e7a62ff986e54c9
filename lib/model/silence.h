/* Services whose alerts are muted for a while. */
#pragma once

#include "lib/base/clock.h"
#include "lib/model/record.h"

#define LONGEST_SILENCE_MS (365 * DAY_MS)

enum { MAX_SILENCES = 100, MAX_SILENCE_PATTERN_BYTES = 1000 };

// clang-format off
#define SILENCE_FIELDS(X) \
	X(TEXT, service) /* or a glob */ \
	X(TIME, since) \
	X(TIME, until) \
	X(FLAG, actions)
RECORD(silence, SILENCE_FIELDS);
// clang-format on

/* What `memfloor silence` asks of the agent. */
struct silence_order {
	const char *pattern; /* a service or a glob */
	int64_t duration_ms;
	bool holds_actions;
};

/* The silence with exactly that pattern, or NULL. */
const struct silence *silence_named(const struct silence_list *silences, const char *pattern);
/* The pattern may leave off the ".service" of a unit and the "@user" of a program. */
bool silence_covers(const char *pattern, const char *service);
