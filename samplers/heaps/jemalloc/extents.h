/* jemalloc 5 keeps a radix tree from each page to the record of its extent, which is a slab of equal regions,
 * one large block, or free. The tree is found by its content, since distributions strip the library. */
#pragma once

#include "samplers/heaps/spans.h"

/* Its page is chosen when it is built, and is no smaller than the kernel's. Builds for arm64 often have 64
 * KiB. */
#ifdef __aarch64__
enum { MAX_EXTENT_PAGE_BYTES = 64 << 10 };
#else
enum { MAX_EXTENT_PAGE_BYTES = 4 << 10 };
#endif
enum { MIN_REGION_BYTES = 8, MAX_SLAB_REGIONS = MAX_EXTENT_PAGE_BYTES / MIN_REGION_BYTES };

struct extent_tree {
	const struct heap_target *target;
	uint64_t root, page_bytes;
	uint64_t leaf_entries;
	unsigned quantum; /* the step of the smallest size classes */
};

struct extent {
	uint64_t start, end;
	uint64_t first_address; /* a large block lies at a random offset */
	uint64_t region_bytes;  /* 0 for a large block */
	uint64_t free_regions[MAX_SLAB_REGIONS / 64];
};

/* False if there is no tree of a known layout. */
bool extents_open(struct extent_tree *tree, const struct heap_target *target, struct window *window);
/* Adds the extents, free or not, and the memory that holds their records. */
void extents_list(const struct extent_tree *tree, struct window *window, struct spans *spans);
/* The extent in use at an address. The pages within a large block have no entry. */
bool extents_find(const struct extent_tree *tree, struct page_cache *cache, uint64_t address,
                  struct extent *out);
