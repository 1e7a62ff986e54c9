/* Finds the leak in a series that spans restarts, where each fall would otherwise excuse the next rise. */
#pragma once

#include "detectors/trend.h"
#include "lib/series/series.h"

/* Which falls end a life. Each kind needs a pass of its own, since a collector's shallow falls would cut up
 * the lives between deep ones. */
enum falls {
	FALLS_DEEP,
	FALLS_SHALLOW,  /* they count only if they repeat */
	FALLS_DOUBTFUL, /* however small or frequent; they may as well be collections */
	FALLS_COUNT
};

/* Start from { series, options, falls }. */
struct restarts {
	const struct series *series;
	const struct trend_options *options;
	enum falls falls;
	struct trend trend; /* of the present life */
	size_t life_start, latest;
	struct lives lives;
	struct life last; /* its rate is 0 unless it grew until a restart */
	double highest;   /* at the end of any life */
};

/* Takes the series' points in their order. Returns whether the verdict was renewed. */
bool restarts_add(struct restarts *restarts, size_t index);
/* Ok, unless the life before the present one grew until a restart. */
struct trend_verdict restarts_verdict(const struct restarts *restarts);
void restarts_free(struct restarts *restarts);
