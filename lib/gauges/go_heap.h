/* Works out from successive readings of a Go program's gauges how much of its heap is live, and how much of
 * its memory is not the runtime's. Goroutines' stacks count as heap. docs/go.md explains the method. */
#pragma once

#include "lib/gauges/gauges.h"

/* Start from { 0 }. */
struct go_heap {
	int64_t floor, presumed; /* the second is a part of the first */
	int64_t native;
	double growth;      /* of the resident size, for each byte that stays live */
	int64_t soft_limit; /* GOMEMLIMIT, or 0 */

	bool has_reading;
	int64_t marked, live, collected_ms; /* of the last collection */
	int64_t least_used;                 /* since then */
	int64_t peak_committed;
};

/* `private_bytes` is the process's anonymous plus swapped memory, from just before the reading. What it
 * allocates is presumed live once it has not collected for `patience_ms`. */
void go_heap_update(struct go_heap *heap, const int64_t values[GAUGE_COUNT], int64_t private_bytes,
                    int64_t now_ms, int64_t patience_ms);
