/* Follows a rise from when it is found until it levels off or is given back. Holding the verdict here,
 * rather than proving it anew at every window, is what keeps it from flapping. */
#pragma once

#include "detectors/baseline.h"
#include "detectors/fit.h"
#include "detectors/rise.h"
#include "detectors/verdict.h"

/* Start from { 0 }. */
struct episode {
	enum state evidence;      /* suspect or leaking once a rise was found; it stays after the rise ends */
	enum trend_reason phase;  /* rising, levelled or recovered, once a rise was found */
	enum trend_reason excuse; /* why a rising floor is ok, or TREND_RISING */
	int level;
	int64_t onset_ms, scale_ms, pause_ms;
	int64_t mark_ms; /* when the floor last made headway */
	double from, mark, floor;
	struct fit fit;
	int64_t fit_ms;
};

/* Call when `closed` levels have closed a window. `baseline` may be NULL. */
void episode_update(struct episode *episode, const struct floors *floors, int closed,
                    const struct trend_options *options, struct baseline *baseline);
/* Time in which nothing was seen must not pass for a plateau. */
void episode_skip(struct episode *episode, int64_t gap_ms);

/* Ok, suspect or leaking. */
enum state episode_state(const struct episode *episode);
/* Puts what the episode knows over a verdict that describes a steady series. */
void episode_describe(const struct episode *episode, struct trend_verdict *verdict);
void episode_code(struct codec *codec, struct episode *episode);
