#include "samplers/heaps/filter.h"

enum { LARGE_BYTES = 4096 };

static void set_bits(uint64_t *bits, uint64_t count, uint64_t first, uint64_t last)
{
	for (uint64_t i = first; i <= last && i - first < count; i++)
		filter_set_bit(bits, i % count);
}

void filter_add(struct address_filter *filter, uint64_t address, uint64_t bytes)
{
	uint64_t last = address + bytes - 1;
	if (bytes < LARGE_BYTES)
		set_bits(filter->lines, LINE_BITS, address >> LINE_SHIFT, last >> LINE_SHIFT);
	else
		set_bits(filter->pages, FILTER_PAGE_BITS, address >> FILTER_PAGE_SHIFT,
		         last >> FILTER_PAGE_SHIFT);
}
