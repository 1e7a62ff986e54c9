/* A quick test of whether a word may point into any of a set of objects. A scan asks it of every word. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define ADDRESS_MASK ((UINT64_C(1) << 48) - 1) /* the bits above may hold a tag */
enum { LINE_SHIFT = 6, LINE_BITS = 1 << 23, FILTER_PAGE_SHIFT = 12, FILTER_PAGE_BITS = 1 << 21 };

/* Addresses wrap around and are not hashed, so that neighbours share a cache line. Start from { 0 }. */
struct address_filter {
	uint64_t lines[LINE_BITS / 64];        /* of small objects */
	uint64_t pages[FILTER_PAGE_BITS / 64]; /* of large ones */
};

static inline unsigned filter_bit(const uint64_t *bits, uint64_t index)
{
	return bits[index / 64] >> index % 64 & 1;
}

static inline void filter_set_bit(uint64_t *bits, uint64_t index)
{
	bits[index / 64] |= UINT64_C(1) << index % 64;
}

static inline unsigned filter_may_hold(const struct address_filter *filter, uint64_t word)
{
	return filter_bit(filter->lines, (word >> LINE_SHIFT) % LINE_BITS) |
	       filter_bit(filter->pages, (word >> FILTER_PAGE_SHIFT) % FILTER_PAGE_BITS);
}

void filter_add(struct address_filter *filter, uint64_t address, uint64_t bytes);
