#include "samplers/heaps/glibc/free_lists.h"

#include "lib/base/alloc.h"

enum {
	MAX_FAST_CHUNKS = 1 << 17,
	MAX_PAGE_READS = 30000,
	MAX_ATTEMPTS = 4,
	LINK_SHIFT = 12,
	FIRST_LARGE_BIN = 97, /* of chunks from about 3 KiB */
	MIN_LARGE_BYTES = 3 << 10,
	CACHE_BINS = 64,
	MAX_CACHE_RECORD_WORDS = 96,
};

struct free_chunk {
	struct chunk_header header;
	uint64_t next, previous;
};

static bool read_chunk(struct page_cache *cache, const struct spans *heap, uint64_t address,
                       struct free_chunk *out)
{
	const struct span *span = address % CHUNK_ALIGNMENT ? NULL : spans_find(heap, address);
	return span && span->kind == SPAN_OBJECTS && cache->misses < MAX_PAGE_READS &&
	       page_cache_read(cache, address, out, sizeof *out) &&
	       chunk_bytes(&out->header) <= ARENA_HEAP_BYTES + (span->end - address);
}

/* From glibc 2.32, safe-linking mixes a link with its own address. */
static uint64_t next_fast_chunk(const struct spans *heap, uint64_t address, uint64_t link)
{
	uint64_t unmixed = link ^ (address + CHUNK_HEADER_BYTES) >> LINK_SHIFT;
	return !unmixed || (unmixed % CHUNK_ALIGNMENT == 0 && spans_find(heap, unmixed)) ? unmixed : link;
}

/* Fails if malloc took a chunk off the list meanwhile. */
static bool follow_fast_bin(struct page_cache *cache, const struct spans *heap, uint64_t arena, int bin,
                            struct spans *chunks)
{
	uint64_t address = 0, bytes = MIN_CHUNK_BYTES + (uint64_t)bin * CHUNK_ALIGNMENT;
	size_t first = chunks->count;
	struct free_chunk chunk;
	memory_read(cache->target, arena + (uint64_t)bin * sizeof address, &address, sizeof address);
	/* glibc 2.43 has other things in the place of fast bins. */
	if (address && !spans_find(heap, address))
		return true;
	for (; address; address = next_fast_chunk(heap, address, chunk.next)) {
		if (chunks->count == MAX_FAST_CHUNKS || cache->misses >= MAX_PAGE_READS)
			return false;
		if (!read_chunk(cache, heap, address, &chunk) || chunk_bytes(&chunk.header) != bytes) {
			chunks->count = first;
			return false;
		}
		spans_add(chunks, address, address + bytes, SPAN_ONE_OBJECT);
	}
	return true;
}

bool free_lists_read_fast(const struct heap_target *target, const struct addresses *arenas,
                          const struct spans *heap, struct spans *chunks)
{
	struct page_cache cache = { target->process };
	struct arena arena;
	bool all_ended = arenas->count > 0;
	for (size_t i = 0; i < arenas->count; i++) {
		if (memory_read(target->process, arenas->items[i], &arena, sizeof arena) != sizeof arena)
			continue;
		for (int bin = 0; bin < FAST_BINS; bin++) {
			bool has_ended = !arena.fast_bins[bin];
			for (int attempt = 0; attempt < MAX_ATTEMPTS && !has_ended; attempt++) {
				page_cache_clear(&cache);
				has_ended = follow_fast_bin(&cache, heap, arenas->items[i], bin, chunks);
			}
			all_ended &= has_ended;
		}
	}
	page_cache_free(&cache);
	spans_sort(chunks);
	return all_ended;
}

static void follow_bin(struct page_cache *cache, const struct spans *heap, uint64_t address,
                       struct spans *chunks)
{
	struct free_chunk chunk;
	for (uint64_t previous = 0, hops = 0;
	     hops < MAX_FAST_CHUNKS && read_chunk(cache, heap, address, &chunk) &&
	     (!previous || chunk.previous == previous);
	     previous = address, address = chunk.next, hops++)
		if (chunk_bytes(&chunk.header) >= MIN_LARGE_BYTES && chunks->count < MAX_FAST_CHUNKS)
			spans_add(chunks, address, address + chunk_bytes(&chunk.header), SPAN_ONE_OBJECT);
}

void free_lists_read_large(const struct heap_target *target, const struct addresses *arenas,
                           const struct spans *heap, struct spans *chunks)
{
	struct page_cache cache = { target->process };
	SCOPED struct arena *copies = xcalloc(arenas->count + 1, sizeof *copies);
	for (size_t i = 0; i < arenas->count; i++) {
		memory_read(target->process, arenas->items[i], &copies[i], sizeof *copies);
		const struct span *span = spans_find(heap, copies[i].top);
		if (span)
			spans_add(chunks, copies[i].top, span->end, SPAN_ONE_OBJECT);
	}
	/* The largest first, in case there are too many. Bin 0 has the unsorted ones. */
	for (int bin = BINS - 2; bin >= FIRST_LARGE_BIN - 1; bin--)
		for (size_t i = 0; i < arenas->count; i++)
			follow_bin(&cache, heap, copies[i].bins[bin < FIRST_LARGE_BIN ? 0 : bin].first,
			           chunks);
	page_cache_free(&cache);
	spans_sort(chunks);
}

/* A tcache starts with small counts, and ends with the heads of its bins. Its key is the second word that two
 * of those chunks share. */
bool cache_keys_learn(struct cache_keys *keys, const struct target_process *process,
                      const struct heap_object *cache)
{
	uint64_t words[MAX_CACHE_RECORD_WORDS], key, previous_key = 0;
	size_t count = (cache->bytes - CHUNK_HEADER_BYTES) / sizeof *words;
	if (memory_read(process, cache->address, words, count * sizeof *words) != count * sizeof *words)
		return false;
	for (size_t i = 0; i < CACHE_BINS / sizeof *words; i++)
		if (words[i] & UINT64_C(0x8080808080808080))
			return false;
	for (size_t i = count - CACHE_BINS; i < count; i++)
		if (words[i] % CHUNK_ALIGNMENT)
			return false;
	for (size_t i = count - CACHE_BINS; i < count; i++) {
		if (!words[i] || memory_read(process, words[i] + sizeof key, &key, sizeof key) != sizeof key)
			continue;
		if (cache_keys_hold(keys, key))
			return true;
		/* It is the cache's own address, or from 2.34 random. */
		if (key != cache->address && !(key & ~ADDRESS_MASK))
			continue;
		if (key == previous_key) {
			if (keys->count < MAX_CACHE_KEYS)
				keys->items[keys->count++] = key;
			return true;
		}
		previous_key = key;
	}
	return false;
}
