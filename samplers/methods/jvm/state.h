/* What a session has read of a JVM, and what that cost. */
#pragma once

#include "lib/hotspot/jvm_file.h"
#include "lib/hotspot/jvm_heap.h"
#include "samplers/judge/rise.h"
#include "samplers/methods/jvm/histogram.h"

struct jvm_state {
	struct jvm_file file;
	struct jvm_heap heap;
	struct readings floor, metaspace, native;
	double least_allocated, most_allocated;   /* between two cycles, within the window */
	int64_t first_major_pauses, major_pauses; /* the latter within the window */

	struct histograms histograms;
	double histogram_time_s[MAX_HISTOGRAMS], metaspace_after[MAX_HISTOGRAMS];
	size_t forced_collections;
	double paused_s, longest_pause_s, histogram_cpu_s;
};
