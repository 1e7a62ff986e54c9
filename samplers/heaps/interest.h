/* Which objects a walk has to visit. Most are of no interest, and a walker that passes over them in a tight
 * loop takes half the time. It may visit more. */
#pragma once

#include "samplers/hash_table.h"
#include "samplers/heaps/filter.h"
#include "samplers/target/window.h"

#define NONE_DRAWN UINT64_MAX

/* The visitor may change it. */
struct interest {
	const struct address_filter *filter; /* an object is wanted if it passes this filter, */
	bool wants_referrers;                /* or has a word that does, */
	uint64_t resolution_bytes;           /* or is in the random sample at this resolution, */
	uint64_t until;                      /* or lies at or above this address */
};

/* Whether an object is in the random sample. Its chance is its size over the resolution, which is a power of
 * two, so a coarse sample is a subset of a finer one. */
static inline bool object_is_drawn(uint64_t resolution_bytes, uint64_t address, uint64_t bytes)
{
	return resolution_bytes != NONE_DRAWN &&
	       (bytes >= resolution_bytes || (hash_mix(address) >> 32) * resolution_bytes >> 32 < bytes);
}

/* By its address and size alone, without looking at its words. */
static inline bool interest_wants(const struct interest *interest, uint64_t address, uint64_t bytes)
{
	return filter_may_hold(interest->filter, address) || address >= interest->until ||
	       object_is_drawn(interest->resolution_bytes, address, bytes);
}

/* The address of the first word from `address` on that makes its object of interest, or else the window's
 * end. */
uint64_t interest_next_referrer(const struct interest *interest, const struct window *window,
                                uint64_t address);
