#include "samplers/heaps/glibc/chunks.h"

#include <string.h>

enum {
	CHAIN_CHUNKS = 12, /* a chain of this many headers is no accident */
	SEARCH_WINDOW_BYTES = 8 << 10,
	FENCE_BYTES = 64,
};

/* The top chunk ends where the heap does, and the heap may have grown since its size was read. */
bool chunk_is_last(const struct span *span, uint64_t address, const struct chunk_header *header)
{
	uint64_t end = address + chunk_bytes(header);
	if (chunk_bytes(header) < MIN_CHUNK_BYTES)
		return span->end - address <= FENCE_BYTES;
	return !(header->size_and_flags & IS_MAPPED) && end % CHUNK_ALIGNMENT == 0 && end >= span->end &&
	       end - span->end < ARENA_HEAP_BYTES;
}

/* Leaves the window as it is. */
static bool read_header(const struct window *window, uint64_t address, struct chunk_header *out)
{
	const void *copy = window_peek(window, address, sizeof *out);
	if (copy)
		memcpy(out, copy, sizeof *out);
	return copy || memory_read(window->target, address, out, sizeof *out) == sizeof *out;
}

static bool starts_chain(const struct window *window, const struct span *span, uint64_t address)
{
	struct chunk_header header;
	uint64_t previous_bytes = 0;
	for (int i = 0; i < CHAIN_CHUNKS; i++, address += previous_bytes) {
		if (!read_header(window, address, &header))
			return false;
		if (i > 0 && !(header.size_and_flags & PREVIOUS_IN_USE) &&
		    header.previous_bytes != previous_bytes)
			return false;
		if (!chunk_is_plausible(span, address, &header))
			return chunk_is_last(span, address, &header) && (i > 0 || chunk_bytes(&header)) &&
			       (span->end - address <= FENCE_BYTES ||
			        (address + chunk_bytes(&header)) % PAGE_BYTES == 0);
		previous_bytes = chunk_bytes(&header);
	}
	return true;
}

uint64_t chunks_find_chain(struct window *window, const struct span *span, uint64_t address, uint64_t end)
{
	while (address < end) {
		const struct chunk_header *header =
			window_at(window, address, sizeof *header, SEARCH_WINDOW_BYTES);
		if (!header) {
			address = memory_next_resident(window->target, page_start(address) + PAGE_BYTES, end);
			continue;
		}
		/* Most numbers in a program's data fail this: a free neighbour would have left its size. */
		bool may_follow = header->size_and_flags & PREVIOUS_IN_USE ||
		                  (header->previous_bytes >= MIN_CHUNK_BYTES &&
		                   header->previous_bytes % CHUNK_ALIGNMENT == 0 &&
		                   header->previous_bytes <= address - span->start);
		if (may_follow && starts_chain(window, span, address))
			break;
		address += CHUNK_ALIGNMENT;
	}
	return address;
}
