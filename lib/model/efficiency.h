/* How well a CPU is used: the ratios between four hardware counters. */
#pragma once

#include "lib/model/record.h"

#include <math.h>

enum { PMC_NAME_SIZE = 96, MAX_PMCS = 16 };

struct pmc {
	char event[PMC_NAME_SIZE];
	int64_t count; /* over all CPUs or threads, scaled for multiplexing */
};

// clang-format off
#define EFFICIENCY_FIELDS(X) \
	X(NUMBER, instructions_per_cycle) \
	X(NUMBER, cache_mpki) \
	X(NUMBER, tlb_mpki)
RECORD(efficiency, EFFICIENCY_FIELDS);
// clang-format on

#define NO_EFFICIENCY ((struct efficiency){ NAN, NAN, NAN })

enum basic_event {
	BASIC_CYCLES,
	BASIC_INSTRUCTIONS,
	BASIC_CACHE_MISSES,
	BASIC_TLB_MISSES,
	BASIC_EVENT_COUNT
};

struct basic_counts {
	int64_t of[BASIC_EVENT_COUNT]; /* may be UNKNOWN */
};

/* Start from { 0 }. Each ratio covers the intervals in which both of its counts are known. */
struct efficiency_sums {
	struct ratio_sum {
		double above, below;
	} instructions, cache_misses, tlb_misses;
};

/* Since an incident's onset, and over as long a time before. */
struct onset_efficiency {
	struct efficiency before, since;
};

/* Whether a ratio can be made from the event of this name. */
bool event_is_basic(const char *name);
struct basic_counts basic_counts_of(const struct pmc *pmcs, size_t count);

void efficiency_add(struct efficiency_sums *sums, struct basic_counts before, struct basic_counts now);
/* To two decimals. A ratio of too few events is unknown. */
struct efficiency efficiency_of(const struct efficiency_sums *sums);
/* Whether at least one ratio is known. */
bool efficiency_is_known(struct efficiency efficiency);
