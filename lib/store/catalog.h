/* The samples and the notable events of a recording, in memory, so that a reader can move about in it. */
#pragma once

#include "lib/model/event.h"
#include "lib/store/directory.h"

struct catalog_entry {
	int64_t seq, time_ms;
	int64_t interval_ms;
	float used_share; /* of the host's memory; NaN if unknown */
	bool is_keyframe, is_thinned;
};

/* Start from { 0 }. */
struct catalog {
	struct catalog_entry *items; /* by seq; times go back where the clock was set back */
	size_t count, capacity;
	struct recorded_event_list events; /* by seq; all but the starts and exits of processes */
	char *hostname;                    /* NULL while there is no sample */
	int64_t first_segment, last_segment, last_thinned;
};

/* Catches up with the store, and gives whether anything changed. A segment that cannot be read is left out
 * with one warning. */
bool catalog_refresh(struct catalog *catalog, const struct store *store);
void catalog_free(struct catalog *catalog);

/* These give an index, and need a sample in the catalog. */
/* The first sample at or after `seq`, or else the last. */
size_t catalog_find_seq(const struct catalog *catalog, int64_t seq);
size_t catalog_find_nearest(const struct catalog *catalog, int64_t time_ms);

/* Whether the next sample should have come by then. */
bool catalog_is_overdue(const struct catalog_entry *entry, int64_t time_ms);
