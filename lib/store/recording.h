/* What a store holds, in sum. */
#pragma once

#include "lib/model/sample.h"
#include "lib/store/directory.h"

struct recording {
	int64_t first_ms, last_ms; /* wall time; UNKNOWN if there is no sample */
	int64_t samples, segments;
	/* If some of it has been thinned: up to when, and the longest time between its samples. Else UNKNOWN.
	 */
	int64_t thinned_until_ms, step_ms;
	struct {
		struct pmc *items; /* the events that were counted; their counts are unset */
		size_t count, capacity;
	} pmcs;
};

/* Sums up all segments that can be read. The caller frees pmcs.items. */
struct recording recording_survey(const struct store *store, bool with_pmcs);
/* Likewise of the samples between two wall times, both included, and without pmcs. */
struct recording recording_survey_range(const struct store *store, int64_t begin_ms, int64_t end_ms);
/* The last sample of the agent's run that was going on at that time; that time itself if there is no later.
 */
int64_t recording_end_of_run(const struct store *store, int64_t time_ms);
