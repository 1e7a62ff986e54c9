/* The header of a Go map, and the arrays that it leads to: the buckets of old, or the groups of Swiss tables.
 */
#pragma once

#include "samplers/heaps/go/heap.h"

enum { GO_MAP_POINTER = 16, GO_MAP_BYTES = 48 }; /* in the header of either kind */
enum { GO_SLOTS = 8 };

union go_map {
	struct {
		uint64_t count;
		uint8_t flags, depth;
		uint16_t overflows;
		uint32_t seed;
		uint64_t buckets, old_buckets;
	} old;
	struct {
		uint64_t count, seed, directory, tables;
		uint8_t depth;
	} swiss;
};

/* An array of buckets, or of groups. */
struct go_buckets {
	uint64_t address, count;
	uint64_t entries; /* that are taken to be in it, if its type is not known */
};

bool go_map_read(struct go_heap *heap, uint64_t address, union go_map *header);
struct go_buckets go_table_buckets(struct go_heap *heap, uint64_t address);
struct go_buckets go_first_buckets(struct go_heap *heap, const union go_map *header);
bool go_buckets_block(struct go_heap *heap, struct go_buckets buckets, struct go_block *block);

/* These two are for memory of no known type. `mask` has the block's pointers. */
bool go_is_map(struct go_heap *heap, const struct go_block *block, uint64_t mask);
bool go_is_large_map(struct go_heap *heap, uint64_t address);
uint64_t go_map_bytes(struct go_heap *heap, uint64_t address);
