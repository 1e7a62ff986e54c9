/* Looks for a rise of the floor that lasts to the present, at one level of window minima. */
#pragma once

#include "detectors/floors.h"
#include "detectors/options.h"

struct rise {
	enum state state; /* ok where there is none */
	int64_t onset_ms;
	int64_t scale_ms; /* minima over this long no longer swing */
	int64_t pause_ms; /* the longest time in which it made no headway */
	double from, to;
	double rate_per_hour;
};

/* `view` is that of `level`. */
struct rise rise_find(const struct floors *floors, int level, const struct floor_view *view,
                      const struct trend_options *options);
