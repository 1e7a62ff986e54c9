/* Follows a rise from when it is found until it levels off or is given back. Holding the verdict here,
 * rather than proving it anew at every window, is what keeps it from flapping. */
#pragma once

#include "detectors/baseline.h"
#include "detectors/fit.h"
#include "detectors/rise.h"
#include "detectors/verdict.h"

/* Start from { 0 }. */
struct episode {
	/* Once a rise was found: */
	enum trend_reason phase;  /* rising, levelled or recovered */
	enum state evidence;      /* suspect or leaking */
	enum trend_reason excuse; /* why the rise is no leak all the same, or TREND_RISING */
	bool is_steady;           /* as the search last found it; not saved */
	int level;                /* of the minima that it is followed on */
	int64_t onset_ms, scale_ms, pause_ms;
	int64_t until_ms;            /* when the floor last rose, or when its fall was seen */
	int64_t found_ms;            /* when a search last found the rise */
	int64_t confirming_since_ms; /* 0 unless the suspect only has to keep rising to be a leak */
	int64_t usual_until_ms;      /* until when the reason is TREND_KNOWN_RISE; 0 for none */
	double from, top, floor;
	struct fit fit;
	int64_t fit_ms; /* the time of fit.last */
};

/* Call when `closed` levels have closed a window. `baseline` may be NULL. */
void episode_update(struct episode *episode, const struct floors *floors, int closed,
                    const struct trend_options *options, struct baseline *baseline, int64_t born_ms);

/* Ok, suspect or leaking. */
enum state episode_state(const struct episode *episode);
/* Puts what the episode knows over a verdict that describes a steady series. */
void episode_describe(const struct episode *episode, struct trend_verdict *verdict);
void episode_code(struct codec *codec, struct episode *episode);
