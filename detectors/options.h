#pragma once

#include "lib/base/clock.h"
#include "lib/model/verdict.h"

#define DEFAULT_MIN_DURATION_MS (20 * MINUTE_MS)

/* Passed with every call, so they may change at any time. Sizes are in the unit of the series. */
struct trend_options {
	/* The shortest history on which a leak is declared. Every other time scales with it. */
	int64_t min_duration_ms;
	/* The smallest rise of the floor that counts. Above 0. */
	double min_growth;
	/* A floor up to this size may grow. 0 for none. */
	double expected_size;
	/* A hash of the program's build, or 0 if that is unknown. */
	uint32_t build;
	/* Tells instances with other arguments apart, or is 0. It is saved, so it is kept too short to reveal
	 * them. */
	uint8_t role;
};

/* For a series in bytes. */
#define TREND_DEFAULTS \
	((struct trend_options){ .min_duration_ms = DEFAULT_MIN_DURATION_MS, \
	                         .min_growth = DEFAULT_MIN_GROWTH_BYTES })
