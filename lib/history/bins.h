/* Gathers samples into the points of a history, in memory that does not depend on their number. No I/O. */
#pragma once

#include "lib/history/types.h"

struct bins {
	struct history *history;
	size_t count;
	struct bin *items;
	int64_t *known; /* for each bin and track, how many values its mean holds */
};

/* The history must have its range. */
void bins_init(struct bins *bins, struct history *history, enum history_kind kind, size_t count);
/* Samples may come in any order, as they do when the clock is set back. `absent_ms` is the length of a gap
 * that ends with this one, or 0. */
void bins_add(struct bins *bins, int64_t time_ms, int64_t absent_ms, const double *values);
/* The same for a thinned sample, which stands for that many. `ends` are the values of the last of them. */
void bins_add_spreads(struct bins *bins, int64_t time_ms, int64_t absent_ms, const struct spread *values,
                      const struct spread *ends, int samples);
/* Leaves a point in the history for each bin that has a sample. */
void bins_finish(struct bins *bins);
