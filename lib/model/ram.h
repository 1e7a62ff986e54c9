/* Where the host's RAM is. docs/memory.md gives the meaning of each part and key. */
#pragma once

#include "lib/model/fields.h"
#include "lib/model/record.h"

/* The shares into which the host's fields divide RAM. Where those claim more than there is, the later give
 * way: sockets and balloons can be counted in another share as well. */
enum ram_share {
	RAM_ANONYMOUS,
	RAM_SHARED,
	RAM_PAGE_CACHE,
	RAM_FREE,
	RAM_HUGE_PAGES,
	RAM_SLAB_RECLAIMABLE,
	RAM_SLAB_UNRECLAIMABLE,
	RAM_PAGE_TABLES,
	RAM_STACKS,
	RAM_VMALLOC,
	RAM_PERCPU,
	RAM_ZRAM,
	RAM_ZSWAP,
	RAM_SWAP_CACHE,
	RAM_GPU,
	RAM_ZFS,
	RAM_FREE_PER_CPU,
	RAM_SOCKETS,
	RAM_BALLOON,
	RAM_MISCELLANEOUS,
	RAM_UNEXPLAINED,
	RAM_SHARE_COUNT
};

/* Each share is UNKNOWN or at least 0, and they add up to mem_total_bytes. False if the main figures are
 * unknown. */
bool ram_divide(const int64_t *host, int64_t shares[RAM_SHARE_COUNT]);

// clang-format off
#define MEMORY_PART_FIELDS(X) \
	X(TEXT,    part) \
	X(TEXT,    parent) \
	X(INTEGER, bytes) \
	X(INTEGER, change_bytes) \
	X(TEXT,    name) \
	X(INTEGER, depth) \
	X(INTEGER, pid) \
	X(INTEGER, shared_bytes) \
	X(FLAG,    is_gone)
RECORD(memory_part, MEMORY_PART_FIELDS);

#define MEMORY_TREE_FIELDS(X) \
	X(TIME,    time) \
	X(TIME,    since) \
	X(INTEGER, total_bytes) \
	X(INTEGER, available_bytes) \
	X(INTEGER, swap_used_bytes) \
	X(LIST,    parts, memory_part)
RECORD(memory_tree, MEMORY_TREE_FIELDS);
// clang-format on
