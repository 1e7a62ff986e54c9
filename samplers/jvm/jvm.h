/* The routes for a JVM: its counters, which are only read, and class histograms, which pause it. */
#pragma once

#include "lib/hotspot/jvm_file.h"
#include "lib/hotspot/jvm_heap.h"
#include "samplers/jvm/histogram.h"
#include "samplers/session.h"

struct jvm {
	struct jvm_file file;
	struct jvm_heap heap;
	struct series floor, metaspace, native;
	double least_allocated, most_allocated;   /* between two cycles, within the window */
	int64_t first_major_pauses, major_pauses; /* the latter within the window */

	struct histograms histograms;
	double histogram_time_s[MAX_HISTOGRAMS], metaspace_after[MAX_HISTOGRAMS];
	size_t forced_collections;
	double paused_s, longest_pause_s, histogram_cpu_s;
	double needed_duration_s; /* where the pauses would not have fitted the budget */
};

/* Takes what is due. */
void jvm_step(struct session *session, double now_s);
/* The CPU time that the histograms still to come will take from the target. */
double jvm_reserved_s(const struct session *session);
/* Accepts NULL. */
void jvm_free(struct jvm *jvm);
