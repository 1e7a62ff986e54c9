/* Finds the leak of a service whose processes end too soon for any one of them to be judged. */
#pragma once

#include "detectors/baseline.h"
#include "detectors/options.h"
#include "detectors/verdict.h"

#define LIVES_KEPT 8

/* What the caller knows of an exit. */
struct life_end {
	bool oom_killed; /* it coincided with an OOM kill */
	bool near_limit;
	/* A supervisor or a pool's master started a successor at once. Not for the jobs of a shell, make or
	 * cron.
	 */
	bool restarted;
};

/* From trend_end(). */
struct life {
	int64_t start_ms, end_ms;
	double from, to;      /* the floor after start-up, and at the end */
	double rate_per_hour; /* 0 unless it grew steadily to its end */
	struct life_end end;
};

/* One for each program of a service. Start from { 0 }. */
struct lives {
	int count;
	struct life recent[LIVES_KEPT]; /* oldest first */
};

/* Returns whether it was kept. */
bool lives_add(struct lives *lives, const struct life *life);
/* Ok, or suspect or leaking with TREND_EVERY_LIFE. Ask after each exit, and now and then while it is not ok:
 * the verdict lapses when such exits stop. `baseline` may be NULL. */
struct trend_verdict lives_verdict(const struct lives *lives, const struct trend_options *options,
                                   const struct baseline *baseline, int64_t now_ms);

/* Like a trend's, the bytes are good until the next boot. */
void lives_encode(const struct lives *lives, struct buffer *out);
int lives_decode(struct lives *lives, const void *bytes, size_t length, struct error *err);
