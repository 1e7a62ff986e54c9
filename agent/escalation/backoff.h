/* How long to wait before the sampler runs on an incident again. */
#pragma once

#include "lib/base/clock.h"

#include <stdbool.h>
#include <stdint.h>
#include <sys/param.h>

enum {
	BACKOFF_AFTER_FINDINGS = 18, /* in min_durations: 6 hours by default */
	MAX_BACKOFF_DOUBLINGS = 7,
};

/* It doubles with each earlier attempt, up to a week. */
static inline int64_t backoff_ms(int earlier_attempts, bool has_findings, int64_t min_duration_ms)
{
	int64_t first_ms = has_findings ? BACKOFF_AFTER_FINDINGS * min_duration_ms : min_duration_ms / 2;
	return MIN(first_ms << MIN(earlier_attempts, MAX_BACKOFF_DOUBLINGS), 7 * DAY_MS);
}
