#include "samplers/heaps/cpython/pools.h"

#include "lib/base/text.h"
#include "samplers/heaps/glibc/chunks.h"
#include "samplers/heaps/spans.h"

#include <string.h>
#include <sys/param.h>

/* Next to a known arena or chunk every page is tried, since the newest arena may have only one pool. After
 * NEAR_MISSES the search takes long steps. */
enum { NEAR_MISSES = 64, FAR_STEPS_PER_ARENA = 4, MAX_MISSES = 40000 };

struct arena_search {
	const struct target_process *process;
	const struct python_layout *layout;
	struct spans *spans;
	size_t misses;
	uint64_t last_end; /* at most, of the last arena */
};

uint32_t pool_block_bytes(const struct python_layout *layout, const struct pool_header *header)
{
	if (header->size_index >= MAX_POOL_BLOCK_BYTES / POOL_BLOCK_STEP)
		return 0;
	uint32_t bytes = (header->size_index + 1) * POOL_BLOCK_STEP;
	bool is_pool = header->last_offset == layout->pool_bytes - bytes &&
	               header->unused_offset >= POOL_HEADER_BYTES + 2 * bytes &&
	               header->unused_offset <= layout->pool_bytes &&
	               (header->unused_offset - POOL_HEADER_BYTES) % bytes == 0;
	return is_pool ? bytes : 0;
}

bool pool_read(const struct python_layout *layout, struct window *window, uint64_t address, uint64_t ahead,
               struct pymalloc_pool *out)
{
	const struct pool_header *header = window_at(window, address, sizeof *header, ahead);
	if (!header || !header->used || !pool_block_bytes(layout, header))
		return false;
	/* The last block that was cut has only its link yet, and the rest of it may have no page. */
	uint32_t end = header->unused_offset, block_bytes = pool_block_bytes(layout, header);
	if (!window_at(window, address, end, ahead))
		end -= block_bytes;
	if (!(header = window_peek(window, address, end)) || pool_block_bytes(layout, header) != block_bytes)
		return false;
	*out = (struct pymalloc_pool){ address, (const char *)header, block_bytes, end };
	for (uint64_t offset = header->free_block - address;
	     offset <= end - WORD && offset % POOL_BLOCK_STEP == 0 &&
	     !filter_bit(out->free_blocks, offset / POOL_BLOCK_STEP);) {
		filter_set_bit(out->free_blocks, offset / POOL_BLOCK_STEP);
		memcpy(&offset, out->bytes + offset, sizeof offset);
		offset -= address;
	}
	return true;
}

/* The index of the arena whose pool lies there, or -1. */
static int64_t arena_of(const struct arena_search *search, uint64_t address)
{
	struct pool_header header;
	if (memory_read(search->process, address, &header, sizeof header) != sizeof header ||
	    !pool_block_bytes(search->layout, &header))
		return -1;
	return header.arena;
}

/* An arena's pools are used in order, so its first can be found by bisection. */
static uint64_t first_pool(const struct arena_search *search, uint64_t lowest, uint64_t pool, int64_t arena)
{
	for (uint64_t step = search->layout->arena_bytes / 2; step >= search->layout->pool_bytes; step /= 2)
		if (pool - lowest >= step && arena_of(search, pool - step) == arena)
			pool -= step;
	return pool;
}

/* 0 unless malloc has mapped a block there. */
static uint64_t mapped_chunk_bytes(const struct arena_search *search, uint64_t address, uint64_t end)
{
	struct chunk_header header;
	if (memory_read(search->process, address, &header, sizeof header) != sizeof header)
		return 0;
	return chunk_mapped_bytes(&header, end - address);
}

/* Neighbouring arenas become one span. */
static void add_arena(struct arena_search *search, uint64_t start, uint64_t end)
{
	if (start <= search->last_end)
		search->spans->items[search->spans->count - 1].end = end;
	else
		spans_add(search->spans, start, end, SPAN_OBJECTS);
	search->last_end = start + search->layout->arena_bytes;
}

static void search_mapping(struct arena_search *search, uint64_t address, uint64_t end)
{
	const uint64_t pool_bytes = search->layout->pool_bytes, arena_bytes = search->layout->arena_bytes;
	uint64_t lowest = address;
	for (size_t misses = 0; address + pool_bytes <= end && search->misses < MAX_MISSES;) {
		int64_t arena = address % pool_bytes ? -1 : arena_of(search, address);
		uint64_t chunk =
			arena < 0 && misses < NEAR_MISSES ? mapped_chunk_bytes(search, address, end) : 0;
		if (arena >= 0) {
			uint64_t start =
				misses >= NEAR_MISSES ? first_pool(search, lowest, address, arena) : address;
			/* An arena that is not aligned like its pools has one pool fewer. */
			address = MIN(MAX(start + arena_bytes - pool_bytes, address + pool_bytes), end);
			if (address + pool_bytes <= end && arena_of(search, address) == arena)
				address += pool_bytes;
			add_arena(search, start, address);
			lowest = address;
			/* Step over the room that alignment wastes between two arenas. */
			if (address - start < arena_bytes && address + 2 * pool_bytes <= end &&
			    arena_of(search, address + pool_bytes) >= 0)
				address += pool_bytes;
			misses = 0;
		} else if (chunk) {
			address += chunk;
			lowest = address;
			misses = 0;
		} else {
			uint64_t step =
				++misses < NEAR_MISSES ? SMALL_PAGE_BYTES : arena_bytes / FAR_STEPS_PER_ARENA;
			address = memory_next_resident(search->process, address + step,
			                               MIN(end, address + 64 * arena_bytes));
			address = misses < NEAR_MISSES ? address : roundup(address, pool_bytes);
			search->misses++;
		}
	}
}

void pools_find(const struct heap_target *target, const struct python_layout *layout, struct spans *spans)
{
	struct arena_search search = { target->process, layout, spans };
	for (size_t i = 0; i < target->layout->count; i++) {
		const struct mapping *mapping = &target->layout->items[i];
		if (mapping_is_anonymous(mapping) && mapping->writable &&
		    mapping->end - mapping->start >= layout->arena_bytes &&
		    !text_equal(mapping->path, "[heap]") && !text_equal(mapping->path, "[stack]"))
			search_mapping(&search, mapping->start, mapping->end);
	}
}
