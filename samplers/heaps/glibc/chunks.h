/* The chunks of 64-bit glibc's malloc, which lie end to end and each give their size. */
#pragma once

#include "samplers/heaps/spans.h"
#include "samplers/target/memory.h"

enum { CHUNK_HEADER_BYTES = 16, CHUNK_FLAGS = 7, CHUNK_ALIGNMENT = 16, MIN_CHUNK_BYTES = 32 };
enum { PREVIOUS_IN_USE = 1, IS_MAPPED = 2, IN_THREAD_ARENA = 4 };

struct chunk_header {
	uint64_t previous_bytes, size_and_flags;
};

static inline uint64_t chunk_bytes(const struct chunk_header *header)
{
	return header->size_and_flags & ~(uint64_t)CHUNK_FLAGS;
}

static inline bool chunk_is_plausible(const struct span *span, uint64_t address,
                                      const struct chunk_header *header)
{
	uint64_t bytes = chunk_bytes(header);
	return bytes >= MIN_CHUNK_BYTES && bytes % CHUNK_ALIGNMENT == 0 &&
	       !(header->size_and_flags & IS_MAPPED) && address < span->end && bytes < span->end - address;
}

/* The size of a chunk that has a mapping of its own, of at most `room` bytes. 0 for any other header. */
static inline uint64_t chunk_mapped_bytes(const struct chunk_header *header, uint64_t room)
{
	uint64_t bytes = chunk_bytes(header);
	bool is_mapped = !header->previous_bytes && (header->size_and_flags & CHUNK_FLAGS) == IS_MAPPED;
	return is_mapped && bytes % PAGE_BYTES == 0 && bytes <= room ? bytes : 0;
}

/* Whether it is the top chunk, or the fence of a heap that is full. */
bool chunk_is_last(const struct span *span, uint64_t address, const struct chunk_header *header);
/* The first address in [address, end) at which a chain of chunks starts, or else at least `end`. */
uint64_t chunks_find_chain(struct window *window, const struct span *span, uint64_t address, uint64_t end);
