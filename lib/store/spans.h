/* The samples of one file that a range of time concerns. */
#pragma once

#include "lib/store/sql.h"

#include <stddef.h>

/* Either all thinned or not at all, so only a snapshot can have several. */
struct span {
	int64_t first_seq, last_seq;
	int64_t begin_ms, end_ms;
	int64_t step_ms; /* the longest time between its samples if they are thinned; else UNKNOWN */
};

struct spans {
	struct span *items; /* oldest first */
	size_t count, capacity;
};

/* Wall times, both included. A thinned span reaches out to the next kept sample on either side, so that it
 * holds all that happened within the range. */
int spans_find(sqlite3 *db, int64_t begin_ms, int64_t end_ms, struct spans *out, struct error *err);
int spans_find_thinned(sqlite3 *db, int64_t begin_ms, int64_t end_ms, struct spans *out, struct error *err);
void spans_free(struct spans *spans);
#define SCOPED_SPANS __attribute__((cleanup(spans_free))) struct spans

/* Of the samples between two seqs and two times. -ENODATA if there is none. */
int span_narrow(sqlite3 *db, struct span *span, int64_t begin_ms, int64_t end_ms, struct error *err);
