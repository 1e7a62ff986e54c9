/* Looks for a rise of the floor that lasts to the present, at one level of window minima. */
#pragma once

#include "detectors/floors.h"
#include "detectors/options.h"

/* Fewer minima than this prove nothing. */
#define RISE_MIN_POINTS 10

struct rise {
	enum state state;        /* ok where there is none */
	bool usual;              /* ok only because as much has been given back before */
	bool needs_confirmation; /* leaking, but too rough to be believed until it has gone on as predicted */
	bool is_steady;          /* neither slowing nor the tail of a warm-up */
	int64_t onset_ms;
	int64_t scale_ms; /* minima over this long no longer swing */
	int64_t pause_ms; /* the longest time in which it did not rise */
	double from, to;
	double rate_per_hour, rate_margin; /* the margin is 0 where a fit has to tell it */
};

/* Returns the longest rise that is a leak, or else the longest that is suspect. `view` is one level of
 * `floors`. A leak that was found before (`is_leaking`) has to pass fewer tests.
 */
struct rise rise_find(const struct floors *floors, const struct floor_view *view,
                      const struct trend_options *options, bool is_leaking);
