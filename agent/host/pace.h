/* Notices gaps between samples and steps of the wall clock. */
#pragma once

#include "lib/model/sample.h"

struct clocks {
	int64_t wall_ms, boot_ms, awake_ms;
};

/* A sample that comes later than this after the one before means that sampling stalled. */
int64_t pace_stall_ms(int64_t interval_ms);
/* Adds the events "gap" and "clock_step" to the sample taken at `now`. */
void pace_check(struct sample *sample, struct clocks before, struct clocks now, int64_t interval_ms);
/* When the sample after one that was due at `due_ms` is due. Samples that were missed are not made up. */
int64_t pace_next_ms(int64_t due_ms, int64_t now_ms, int64_t interval_ms);
