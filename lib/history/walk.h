/* Takes a subject's samples from the store to the bins, within a fixed amount of work. */
#pragma once

#include "lib/history/bins.h"
#include "lib/history/stretch.h"

struct walk {
	const struct history_query *query;
	struct bins *bins;
	double credit_per_frame, credit; /* work that may still be done */
	/* The last sample that had the subject; seq is 0 before the first. */
	int64_t seq, time_ms;
	bool was_absent; /* in a sample since then */
};

/* `frames` is the number of samples in all of the stretches that are not thinned. `is_long` is that of struct
 * reading. */
struct walk walk_begin(const struct history_query *query, struct bins *bins, int64_t frames, bool is_long);
/* Stretches must come oldest first. */
int walk_stretch(struct walk *walk, sqlite3 *db, const struct stretch *stretch, struct error *err);
