/* The segments and thinned files that the agent has: which to thin next, and which to remove. No I/O. */
#pragma once

#include "lib/store/directory.h"

struct stored_file {
	struct segment_range segments;
	int64_t first_clock_ms, last_clock_ms;
	int64_t bytes;
	bool is_sealed;
};

struct stored_files {
	struct stored_file *items; /* oldest first */
	size_t count, capacity;
};

struct inventory {
	struct stored_files segments, thinned;
	bool has_active;      /* the last segment is being written, and is left alone */
	int64_t last_thinned; /* the segments up to this one have been thinned, or cannot be */
};

/* The list whose first file is to go when space is short, or NULL. */
struct stored_files *inventory_for_space(struct inventory *inventory, int64_t total_bytes);
/* The list whose first file ended before that time, or NULL. */
struct stored_files *inventory_for_age(struct inventory *inventory, int64_t clock_ms);

/* What lib/history/thinning.h is to do. */
struct thinning_order {
	struct segment_range segments; /* it may take only the first of them */
	int64_t step_ms;               /* the least time between the samples that it keeps */
	double bytes_per_ms;           /* of the recording; it keeps fewer samples to stay within this */
	int64_t max_bytes;             /* it fails beyond this */
};

/* False while too little is waiting. `opening_bytes` is the size of a segment of one sample. */
bool inventory_plan_thinning(const struct inventory *inventory, int64_t total_bytes, int64_t max_age_ms,
                             int64_t opening_bytes, struct thinning_order *out);
