/* What a session has read of a JVM, and what that cost. */
#pragma once

#include "lib/gauges/jvm_counters.h"
#include "lib/gauges/jvm_heap.h"
#include "samplers/judge/rise.h"
#include "samplers/methods/jvm/histogram.h"

struct jvm_state {
	struct jvm_file file;
	struct gauge_map map;
	bool has_located;
	struct jvm_heap heap;
	struct readings floor, presumed_floor, metaspace, native;
	double least_allocated, most_allocated;   /* between two cycles, within the window */
	int64_t first_major_pauses, major_pauses; /* the latter within the window */

	struct histograms histograms;
	double histogram_time_s[MAX_HISTOGRAMS], metaspace_after[MAX_HISTOGRAMS];
	size_t forced_collections;
	double paused_s, longest_pause_s, histogram_cpu_s;
};
