#include "samplers/heaps/glibc/arenas.h"

#include "lib/base/alloc.h"
#include "lib/base/text.h"
#include "samplers/target/regions.h"

#include <sys/param.h>

enum {
	MAX_ATTACHED_THREADS = 1 << 16,
	MAX_FOREIGN_PAGES = 256,      /* in a row, before a mapping is taken not to be malloc's */
	MIN_MAPPED_BYTES = 32 << 10,  /* a quarter of malloc's default threshold */
	MAX_PREFIX_BYTES = 256 << 10, /* before a heap's first chunk */
	MAX_DATA_BYTES = 16 << 20,
	MIN_ADDRESS = 4 << 20,
};

struct arena_search {
	const struct heap_target *target;
	struct window *window;
	const struct spans *others;
	struct spans *spans;
	struct addresses *arenas;
};

static bool is_arena(const struct target_process *process, uint64_t address)
{
	struct arena arena;
	return memory_read(process, address, &arena, sizeof arena) == sizeof arena &&
	       arena.bins[BINS - 1].last == arena.bins[BINS - 1].first && arena.next &&
	       arena.attached_threads < MAX_ATTACHED_THREADS && arena.bytes &&
	       arena.bytes <= arena.most_bytes;
}

/* An empty bin points to itself, as if it were the links of a chunk, and the last bin is never used. Gives
 * the arena's address, or 0. */
static uint64_t find_arena(struct arena_search *search, uint64_t address, uint64_t end)
{
	for (size_t count; (count = window_next_words(search->window, &address, end));) {
		const uint64_t *words = (const void *)search->window->bytes;
		for (size_t i = 0; i < count; i++, address += sizeof *words) {
			uint64_t arena = address - offsetof(struct arena, bins[BINS - 1]);
			if (words[i] == address - CHUNK_HEADER_BYTES &&
			    (i + 2 >= count || words[i + 2] != address) &&
			    is_arena(search->target->process, arena))
				return *ARRAY_PUSH(search->arenas) = arena;
		}
	}
	return 0;
}

static bool search_data(struct arena_search *search, const struct mapping *mapping)
{
	if (!mapping->inode || !mapping->writable || mapping->shared)
		return false;
	uint64_t arena =
		find_arena(search, mapping->start, MIN(mapping->end, mapping->start + MAX_DATA_BYTES));
	if (arena)
		spans_add(search->spans, arena, arena + sizeof(struct arena), SPAN_METADATA);
	return arena;
}

/* The main arena is initialised data of libc, or else of a static program. */
static void find_main_arena(struct arena_search *search)
{
	const struct target_layout *layout = search->target->layout;
	for (size_t i = 0; i < layout->count; i++) {
		const char *name = path_base(layout->items[i].path);
		if ((text_after(name, "libc.so") || text_after(name, "libc-2")) &&
		    search_data(search, &layout->items[i]))
			return;
	}
	for (size_t i = 0; i < layout->count; i++)
		if (layout->items[i].inode == layout->items[0].inode &&
		    search_data(search, &layout->items[i]))
			return;
}

/* A static program's heap starts with thread-local storage, where an address can pass for the size of a chunk
 * of megabytes. The true first chunk is small. */
static bool may_be_address(const struct arena_search *search, const struct span *span, uint64_t address)
{
	struct chunk_header header = { 0 };
	memory_read(search->target->process, address, &header, sizeof header);
	return address > span->start && address - span->start < 2 * SMALL_PAGE_BYTES &&
	       chunk_bytes(&header) >= MIN_ADDRESS;
}

static void add_main_heap(struct arena_search *search, struct span span)
{
	uint64_t end = MIN(span.end, span.start + MAX_PREFIX_BYTES);
	uint64_t first = chunks_find_chain(search->window, &span, span.start, end);
	while (first < end && may_be_address(search, &span, first))
		first = chunks_find_chain(search->window, &span, first + CHUNK_ALIGNMENT, end);
	/* A start that is in swap cannot be checked. It is trusted if there is an arena. */
	if (first < end || (search->arenas->count &&
	                    memory_next_resident(search->target->process, span.start, end) > span.start))
		spans_add(search->spans, first < end ? first : span.start, span.end, SPAN_OBJECTS);
}

/* The heap of a thread's arena starts with a heap_info: its arena, the heap before it and its size. The arena
 * itself lies near the start of the first heap. */
static bool add_thread_heap(struct arena_search *search, uint64_t start)
{
	struct {
		uint64_t arena, previous, bytes, writable_bytes;
	} info;
	if (memory_read(search->target->process, start, &info, sizeof info) != sizeof info || !info.arena ||
	    info.arena % ARENA_HEAP_BYTES >= SMALL_PAGE_BYTES || info.previous % ARENA_HEAP_BYTES ||
	    !info.bytes || info.bytes % PAGE_BYTES || info.bytes > info.writable_bytes ||
	    info.writable_bytes > ARENA_HEAP_BYTES)
		return false;
	struct span span = { start, start + info.bytes };
	uint64_t arena = info.previous ? 0 : find_arena(search, start, start + SMALL_PAGE_BYTES);
	uint64_t first = arena ? roundup(arena + sizeof(struct arena), CHUNK_ALIGNMENT) : start + sizeof info;
	first = chunks_find_chain(search->window, &span, first, MIN(span.end, start + 2 * SMALL_PAGE_BYTES));
	spans_add(search->spans, start, first, SPAN_METADATA);
	spans_add(search->spans, first, span.end, SPAN_OBJECTS);
	spans_add(search->spans, span.end, start + ARENA_HEAP_BYTES, SPAN_METADATA);
	return true;
}

/* The kernel merges neighbouring mappings, so large chunks can lie anywhere in one, between other things. */
static void add_mapped_chunks(struct arena_search *search, uint64_t address, uint64_t end)
{
	const struct target_process *process = search->target->process;
	struct chunk_header header;
	for (int foreign = 0; address + MIN_MAPPED_BYTES <= end && foreign < MAX_FOREIGN_PAGES;) {
		const struct span *other = spans_find(search->others, address);
		if (other) {
			address = roundup(other->end, PAGE_BYTES);
			foreign = 0;
			continue;
		}
		if (memory_read(process, address, &header, sizeof header) != sizeof header) {
			uint64_t limit = MIN(end, address + ARENA_HEAP_BYTES);
			address = memory_next_resident(process, address + PAGE_BYTES, limit);
			foreign += address == limit ? MAX_FOREIGN_PAGES / 4 : 1;
			continue;
		}
		uint64_t bytes = chunk_mapped_bytes(&header, end - address);
		if (!bytes) {
			address += PAGE_BYTES;
			foreign++;
			continue;
		}
		spans_add(search->spans, address, address + bytes, SPAN_ONE_OBJECT);
		address += bytes;
		foreign = 0;
	}
}

void arenas_find(const struct heap_target *target, struct window *window, const struct spans *others,
                 struct spans *spans, struct addresses *arenas)
{
	const struct target_layout *layout = target->layout;
	struct arena_search search = { target, window, others, spans, arenas };
	find_main_arena(&search);
	for (size_t i = 0; i < layout->count; i++) {
		const struct mapping *mapping = &layout->items[i];
		uint64_t address = mapping->start;
		if (!mapping_is_anonymous(mapping) || !mapping->writable)
			continue;
		if (text_equal(mapping->path, "[heap]")) {
			/* After a fork the heap can be listed in pieces. */
			while (i + 1 < layout->count && text_equal(layout->items[i + 1].path, "[heap]"))
				i++;
			add_main_heap(&search, (struct span){ address, layout->items[i].end });
			continue;
		}
		while (address < mapping->end && address % ARENA_HEAP_BYTES == 0 &&
		       add_thread_heap(&search, address))
			address += ARENA_HEAP_BYTES;
		if (address + MIN_MAPPED_BYTES <= mapping->end && region_at(layout, address) != REGION_STACKS)
			add_mapped_chunks(&search, address, mapping->end);
	}
}
