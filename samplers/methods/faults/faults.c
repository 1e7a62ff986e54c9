#include "samplers/methods/faults/faults.h"

#include "lib/base/alloc.h"
#include "samplers/methods/faults/events.h"
#include "samplers/target/memory.h"

#include <math.h>

enum { MAX_SAMPLES = 6000, MAX_SAMPLES_PER_SECOND = 100 };

/* Faults get this share of the budget. The kernel's copy of the stack, which the target pays for, is taken
 * to cost as much as the sampler's two copies and its unwinding would at best. */
static const double BUDGET_SHARE = 0.1, SAMPLER_COST_S = 30e-6, IMPOSED_COST_S = 5e-6;
static const double REVIEW_INTERVAL_S = 2, FOLLOW_INTERVAL_S = 1;

struct faults {
	struct faults_setup setup;
	struct fault_events events;
	uint64_t period;
	struct hash_table by_address;
	size_t unchecked; /* the first page that has not been looked at since its fault */
	double now_s, reviewed_s, followed_s;
};

/* Odd, and no multiple of three or five, to fall out of step with loops over whole blocks. */
static uint64_t period_for(const struct governor *governor, double faults_per_second)
{
	double affordable = BUDGET_SHARE * governor->budget / (SAMPLER_COST_S + IMPOSED_COST_S);
	double wanted =
		fmin(fmin(affordable, MAX_SAMPLES_PER_SECOND), MAX_SAMPLES / 2.0 / governor->duration_s);
	uint64_t period = (uint64_t)(fmax(faults_per_second, 0) / wanted) | 1;
	while (period > 5 && (period % 3 == 0 || period % 5 == 0))
		period += 2;
	return period;
}

static int open_events(struct faults *faults, struct error *err)
{
	return fault_events_open(&faults->events, faults->setup.target, faults->period,
	                         (int)sysconf(_SC_NPROCESSORS_CONF), err);
}

int faults_open(const struct faults_setup *setup, double faults_per_second, struct faults **out,
                struct error *err)
{
	struct faults *faults = xcalloc(1, sizeof *faults);
	faults->setup = *setup;
	faults->period = period_for(setup->governor, faults_per_second);
	int code = open_events(faults, err);
	if (code < 0)
		faults_close(faults);
	*out = code < 0 ? NULL : faults;
	return code;
}

static void take_sample(void *context, uint64_t address, const struct thread_copy *copy)
{
	struct faults *faults = context;
	struct touched_pages *pages = faults->setup.pages;
	governor_charge(faults->setup.governor, IMPOSED_COST_S);
	if (pages->count == MAX_SAMPLES)
		return;
	uint32_t *index = hash_table_at(&faults->by_address, page_start(address));
	if (*index != NO_INDEX)
		pages->items[*index].gone = true;
	*index = (uint32_t)pages->count;
	*ARRAY_PUSH(pages) =
		(struct touched_page){ page_start(address), stacks_unwind(faults->setup.stacks, copy),
		                       REGION_COUNT, faults->now_s, (double)faults->period };
}

static void check_page(const struct faults *faults, struct touched_page *page)
{
	page->gone = page->gone || !memory_backed_bytes(faults->setup.target, page->address, 1);
}

int faults_step(struct faults *faults, double now_s, double faults_per_second, struct error *err)
{
	/* Soon, but not before the fault is over: later, the address may have a new owner. */
	for (; faults->unchecked < faults->setup.pages->count; faults->unchecked++)
		check_page(faults, &faults->setup.pages->items[faults->unchecked]);
	faults->now_s = now_s;
	fault_events_drain(&faults->events, faults->setup.target->pid, take_sample, faults);
	if (now_s >= faults->followed_s + FOLLOW_INTERVAL_S) {
		fault_events_follow(&faults->events, faults->setup.target);
		faults->followed_s = now_s;
	}
	uint64_t period = period_for(faults->setup.governor, faults_per_second);
	bool too_sparse = faults->period > 8 * period && now_s > faults->reviewed_s + REVIEW_INTERVAL_S;
	if (period <= 3 * faults->period && !too_sparse)
		return 0;
	/* A new period would not reach the events that threads have inherited. */
	fault_events_close(&faults->events);
	faults->period = period;
	faults->reviewed_s = now_s;
	return open_events(faults, err);
}

void faults_recheck(struct faults *faults)
{
	for (size_t i = 0; i < faults->unchecked; i++) {
		struct touched_page *page = &faults->setup.pages->items[i];
		const struct mapping *mapping = layout_find(faults->setup.layout, page->address);
		check_page(faults, page);
		/* Code and constants that are read from a file are not the process's own memory. */
		page->gone |= !mapping || (!mapping->writable && !mapping_is_anonymous(mapping));
		page->region = region_at(faults->setup.layout, page->address);
	}
}

void faults_close(struct faults *faults)
{
	if (!faults)
		return;
	fault_events_close(&faults->events);
	hash_table_free(&faults->by_address);
	free(faults);
}
