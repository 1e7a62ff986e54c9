/* The target's pages. Only resident ones are read, so nothing is swapped in or faulted in for it. */
#pragma once

#include "samplers/target/target.h"

#include <unistd.h>

#define PAGE_BYTES ((uint64_t)getpagesize())
/* The least that a page can be. What is copied, sampled or budgeted goes by this, so that neither the cost
 * nor the resolution depends on the kernel's pages. */
#define SMALL_PAGE_BYTES UINT64_C(4096)

static inline uint64_t page_start(uint64_t address)
{
	return address & ~(PAGE_BYTES - 1);
}

/* Whether the sampler may read it. Yama can forbid that even where /proc is open. */
bool memory_is_readable(const struct target_process *target);
/* Copies up to the first page that is not resident, and gives the number of bytes. */
size_t memory_read(const struct target_process *target, uint64_t address, void *out, size_t length);
/* The first resident address in [address, end), or `end`. */
uint64_t memory_next_resident(const struct target_process *target, uint64_t address, uint64_t end);
/* The bytes of a range that are in memory or in swap. Beyond 1 GiB it is an estimate. */
uint64_t memory_backed_bytes(const struct target_process *target, uint64_t address, uint64_t length);
/* For code and constants: takes from the mapped file what is not resident. */
size_t memory_read_constant(const struct target_process *target, const struct target_layout *layout,
                            uint64_t address, void *out, size_t length);

/* Which anonymous pages were backed at one moment. */
struct page_snapshot {
	struct page_range *items;
	size_t count, capacity;
};

void page_snapshot_take(struct page_snapshot *snapshot, const struct target_process *target,
                        const struct target_layout *layout);
/* A page in a mapping that was too large to record counts as new. */
bool page_snapshot_holds(const struct page_snapshot *snapshot, uint64_t address);
void page_snapshot_free(struct page_snapshot *snapshot);
