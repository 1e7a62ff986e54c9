#include "lib/model/efficiency.h"

#include "lib/base/alloc.h"

#include <strings.h>

/* Under a millisecond of work. The counters are not read at the same instant, and may take turns. */
#define LEAST_EVENTS 1e6

RECORD_TYPE(efficiency, EFFICIENCY_FIELDS)

/* Of two names for one event, the later is preferred. libpfm4 ignores case. */
static const struct basic_name {
	const char *name;
	enum basic_event event;
} names[] = {
	{ "cpu-cycles", BASIC_CYCLES },
	{ "cycles", BASIC_CYCLES },
	{ "instructions", BASIC_INSTRUCTIONS },
	{ "cache-misses", BASIC_CACHE_MISSES },
	{ "LLC-load-misses", BASIC_CACHE_MISSES },
	{ "dTLB-load-misses", BASIC_TLB_MISSES },
};

bool event_is_basic(const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		if (strcasecmp(names[i].name, name) == 0)
			return true;
	return false;
}

struct basic_counts basic_counts_of(const struct pmc *pmcs, size_t count)
{
	struct basic_counts counts;
	values_forget(counts.of, BASIC_EVENT_COUNT);
	for (const struct basic_name *known = names; known < names + ARRAY_SIZE(names); known++)
		for (size_t i = 0; i < count; i++)
			if (strcasecmp(known->name, pmcs[i].event) == 0)
				counts.of[known->event] = pmcs[i].count < 0 ? UNKNOWN : pmcs[i].count;
	return counts;
}

static void add(struct ratio_sum *sum, int64_t above, int64_t below)
{
	if (above == UNKNOWN || below == UNKNOWN)
		return;
	sum->above += (double)above;
	sum->below += (double)below;
}

void efficiency_add(struct efficiency_sums *sums, struct basic_counts before, struct basic_counts now)
{
	int64_t rise[BASIC_EVENT_COUNT];
	for (enum basic_event event = 0; event < BASIC_EVENT_COUNT; event++)
		rise[event] = difference(now.of[event], before.of[event]);
	add(&sums->instructions, rise[BASIC_INSTRUCTIONS], rise[BASIC_CYCLES]);
	add(&sums->cache_misses, rise[BASIC_CACHE_MISSES], rise[BASIC_INSTRUCTIONS]);
	add(&sums->tlb_misses, rise[BASIC_TLB_MISSES], rise[BASIC_INSTRUCTIONS]);
}

static double ratio(struct ratio_sum sum, double per)
{
	return sum.below < LEAST_EVENTS ? NAN : round(100 * per * sum.above / sum.below) / 100;
}

struct efficiency efficiency_of(const struct efficiency_sums *sums)
{
	return (struct efficiency){ ratio(sums->instructions, 1), ratio(sums->cache_misses, 1000),
		                    ratio(sums->tlb_misses, 1000) };
}

bool efficiency_is_known(struct efficiency efficiency)
{
	return !isnan(efficiency.instructions_per_cycle) || !isnan(efficiency.cache_mpki) ||
	       !isnan(efficiency.tlb_mpki);
}
