/* A point in time as people type it. */
#pragma once

#include "lib/base/error.h"

#include <stdint.h>

/* Gives milliseconds since the epoch. Takes now, 10m ago, 3d2h (also ago), 13:30, 1330, 2:00pm (each today),
 * yesterday 14:00, 202612251330, 2026-12-25 13:30:00, ISO 8601, and epoch seconds or milliseconds.
 * A time without an offset is local; one that daylight saving skips or repeats is an error. */
int moment_parse(const char *text, int64_t now_ms, int64_t *out_ms, struct error *err);
