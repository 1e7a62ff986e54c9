/* A point in time, and a range, as people type them. */
#pragma once

#include "lib/base/error.h"

#include <stdint.h>

/* Gives milliseconds since the epoch. Takes now, 10m ago, 3d2h (also ago), 13:30, 1330, 2:00pm (each today),
 * yesterday 14:00, 202612251330, 2026-12-25 13:30:00, ISO 8601, and epoch seconds or milliseconds.
 * A time without an offset is local; one that daylight saving skips or repeats is an error. */
int moment_parse(const char *text, int64_t now_ms, int64_t *out_ms, struct error *err);

enum range_end { RANGE_BEGIN, RANGE_END, RANGE_ENDS };

/* Reads both ends together. A text that is NULL leaves its end open, as INT64_MIN or INT64_MAX. A time of day
 * is the last that has passed, or as the end the first after the begin. The begin may come out after the end.
 * On failure `*wrong` says which text is at fault. */
int range_parse(const char *const texts[RANGE_ENDS], int64_t now_ms, int64_t out_ms[RANGE_ENDS],
                enum range_end *wrong, struct error *err);
/* Takes "A to B", "A - B", "since A", "until B" and the like apart. The caller frees both; either may be
 * NULL. */
void range_split(const char *text, char *out[RANGE_ENDS]);
