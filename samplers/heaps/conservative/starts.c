#include "samplers/heaps/conservative/starts.h"

#include <stddef.h>
#include <string.h>
#include <sys/param.h>

enum {
	SLAB_PAGE_BYTES = 4096,
	PAGE_HEAD_BYTES = 64, /* within which a block that has its own pages starts */
	NEAR_BYTES = 64 << 10,
	MAX_GAPS = 64,
	MIN_GAPS = 4,
	MAX_PARTS = 3, /* into which pointers to its members cut a block */
};

uint64_t starts_next(const struct starts *starts, uint64_t address)
{
	uint64_t granule = howmany(address - starts->origin, GRANULE_BYTES);
	while (starts->origin + granule * GRANULE_BYTES < starts->end) {
		uint64_t bits = starts->bits[granule / 64] >> granule % 64;
		if (bits)
			return MIN(starts->origin +
			                   (granule + (uint64_t)__builtin_ctzll(bits)) * GRANULE_BYTES,
			           starts->end);
		granule += 64 - granule % 64;
	}
	return starts->end;
}

static uint64_t common_divisor(uint64_t a, uint64_t b)
{
	return b ? common_divisor(b, a % b) : a;
}

/* The shortest pattern of gaps that often repeats at once, or else what all gaps are a multiple of. */
static uint64_t find_step(const uint64_t *gaps, size_t count)
{
	uint64_t divisor = 0;
	for (size_t parts = 1; parts <= MAX_PARTS; parts++) {
		uint64_t least = UINT64_MAX;
		size_t repeats = 0;
		for (size_t i = 0; i + 2 * parts <= count; i++) {
			uint64_t sum = 0;
			if (memcmp(gaps + i, gaps + i + parts, parts * sizeof *gaps) != 0)
				continue;
			for (size_t part = 0; part < parts; part++)
				sum += gaps[i + part];
			repeats = sum < least ? 1 : repeats + (sum == least);
			least = MIN(least, sum);
		}
		if (repeats > count / 8)
			return least;
	}
	for (size_t i = 0; i < count; i++)
		divisor = common_divisor(divisor, gaps[i]);
	return divisor;
}

static void measure_page(struct starts *starts, uint64_t page)
{
	struct starts near = { starts->bits, starts->origin, MIN(starts->end, page + NEAR_BYTES) };
	uint64_t gaps[MAX_GAPS], address = starts_next(&near, MAX(page, near.origin));
	size_t count = 0;
	for (uint64_t next; count < MAX_GAPS && (next = starts_next(&near, address + 1)) < near.end &&
	                    (next < page + SLAB_PAGE_BYTES || count < MIN_GAPS);
	     address = next)
		gaps[count++] = next - address;
	starts->page = page;
	starts->step_bytes = MAX(find_step(gaps, count), GRANULE_BYTES);
}

uint64_t starts_object_bytes(struct starts *starts, uint64_t address, uint64_t gap)
{
	uint64_t page = address - address % SLAB_PAGE_BYTES;
	if (address - page < PAGE_HEAD_BYTES && address + gap >= page + SLAB_PAGE_BYTES / 2)
		return gap;
	if (page != starts->page)
		measure_page(starts, page);
	return MIN(gap, starts->step_bytes);
}
