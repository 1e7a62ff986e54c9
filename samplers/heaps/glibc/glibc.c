/* The walker of glibc's malloc. */
#include "lib/base/alloc.h"
#include "samplers/heaps/glibc/free_lists.h"
#include "samplers/heaps/native.h"

#include <sys/param.h>

enum {
	SPARSE_CHUNK_BYTES =
		16 << 10, /* of a chunk this large, only the start and the next header are read */
	HEADER_WINDOW_BYTES = 1024,
	MAX_SEARCH_BYTES = 64 << 10,
	MAX_KEY_ATTEMPTS = 1024,
};

struct glibc {
	const struct heap_target *target;
	struct window window;
	struct spans spans;
	struct addresses arenas;
	struct spans fast_chunks, large_chunks;
	bool has_large_chunks;
	struct cache_keys keys;
	unsigned key_attempts;
};

static void *glibc_open(const struct heap_target *target, const struct spans *others)
{
	struct glibc *heap = xcalloc(1, sizeof *heap);
	*heap = (struct glibc){ target, { target->process } };
	return heap;
}

/* A tcache is no object: the head of one of its bins may be allocated a moment later, and the tcache must not
 * pass for that block's holder. */
static bool is_thread_cache(struct glibc *heap, const struct heap_object *object)
{
	return may_be_thread_cache(object->bytes) &&
	       heap->key_attempts++ < MAX_KEY_ATTEMPTS + heap->spans.count &&
	       cache_keys_learn(&heap->keys, heap->target->process, object);
}

static bool glibc_refresh(void *state, struct spans *spans)
{
	struct glibc *heap = state;
	heap->spans.count = heap->arenas.count = heap->fast_chunks.count = heap->large_chunks.count = 0;
	heap->window.length = 0;
	heap->key_attempts = 0;
	heap->has_large_chunks = false;
	arenas_find(heap->target, &heap->window, spans, &heap->spans, &heap->arenas);
	spans_sort(&heap->spans);
	for (size_t i = 0; i < heap->spans.count; i++) {
		const struct span *span = &heap->spans.items[i];
		struct chunk_header first = { 0 };
		*ARRAY_PUSH(spans) = *span;
		/* An arena's first chunk is the cache of its first thread. */
		if (span->kind == SPAN_OBJECTS &&
		    memory_read(heap->target->process, span->start, &first, sizeof first))
			is_thread_cache(heap, &(struct heap_object){ span->start + CHUNK_HEADER_BYTES,
			                                             chunk_bytes(&first) });
	}
	return free_lists_read_fast(heap->target, &heap->arenas, &heap->spans, &heap->fast_chunks) ||
	       !heap->spans.count;
}

/* A block may use the first word of the next chunk's header. */
static struct heap_object block_of(uint64_t chunk, uint64_t bytes, uint64_t first_word)
{
	return (struct heap_object){ chunk + CHUNK_HEADER_BYTES, bytes, sizeof(uint64_t), first_word };
}

static inline bool is_in_tcache_or_fast_bin(const struct glibc *heap, uint64_t chunk, uint64_t bytes,
                                            uint64_t second_word)
{
	return bytes <= MAX_CACHED_BYTES && (cache_keys_hold(&heap->keys, second_word) ||
	                                     (bytes <= MAX_FAST_BYTES && heap->fast_chunks.count &&
	                                      spans_find(&heap->fast_chunks, chunk)));
}

static bool may_be_next(const struct span *span, uint64_t address, const struct chunk_header *header)
{
	return chunk_is_plausible(span, address, header) || chunk_is_last(span, address, header);
}

/* The fast path: steps over chunks that the cursor's interest does not want, within the window. `*referrer`
 * caches the address of the next word that passes the filter. */
static void skip_unwanted_chunks(const struct glibc *heap, struct cursor *cursor, uint64_t *referrer)
{
	const struct window *window = &heap->window;
	uint64_t address = cursor->address;
	if (!cursor->interest || !window_peek(window, address, CHUNK_HEADER_BYTES))
		return;
	const struct interest interest = *cursor->interest;
	if (*referrer <= address)
		*referrer = interest_next_referrer(&interest, window, address + sizeof address);
	uint64_t end = MIN(MIN(*referrer, cursor->end), window->start + window->length - CHUNK_HEADER_BYTES);
	for (uint64_t bytes; address < end; address += bytes) {
		bytes = chunk_bytes((const void *)(window->bytes + (address - window->start)));
		if (bytes >= end - address || bytes < MIN_CHUNK_BYTES || bytes % CHUNK_ALIGNMENT ||
		    may_be_thread_cache(bytes) ||
		    interest_wants(&interest, address + CHUNK_HEADER_BYTES, bytes))
			break;
	}
	cursor->address = address;
}

/* Follows the sizes for as long as they make sense. */
static void follow_chain(struct glibc *heap, struct cursor *cursor, object_visitor *visit, void *context)
{
	const struct span *span = cursor->span;
	uint64_t ahead = WINDOW_BYTES, referrer = 0;
	for (uint64_t bytes; cursor->address < cursor->end; cursor->address += bytes) {
		skip_unwanted_chunks(heap, cursor, &referrer);
		uint64_t address = cursor->address, start[2] = { 0 };
		ahead = MIN(ahead, cursor->end - address + HEADER_WINDOW_BYTES);
		const struct chunk_header *header = window_at(&heap->window, address, sizeof *header, ahead),
					  *next;
		if (!header || !chunk_is_plausible(span, address, header)) {
			cursor->at_boundary = header && chunk_is_last(span, address, header);
			cursor->address = cursor->at_boundary ? span->end : address;
			return;
		}
		bytes = chunk_bytes(header);
		const uint64_t *words = bytes < SPARSE_CHUNK_BYTES ? window_at(&heap->window, address,
		                                                               bytes + sizeof *next, ahead)
		                                                   : NULL;
		if (words) {
			next = (const void *)(words + bytes / sizeof *words);
			words += CHUNK_HEADER_BYTES / sizeof *words;
			start[0] = words[0];
			start[1] = words[1];
			ahead = MIN(2 * heap->window.length, WINDOW_BYTES);
		} else {
			const uint64_t *first =
				window_peek(&heap->window, address + CHUNK_HEADER_BYTES, sizeof *first);
			start[0] = first ? *first : 0;
			ahead = HEADER_WINDOW_BYTES;
			next = window_at(&heap->window, address + bytes, sizeof *next, ahead);
		}
		if (!next || !may_be_next(span, address + bytes, next)) {
			cursor->at_boundary = false;
			return;
		}
		if (!(next->size_and_flags & PREVIOUS_IN_USE) ||
		    is_in_tcache_or_fast_bin(heap, address, bytes, start[1]))
			continue;
		struct heap_object object = block_of(address, bytes, start[0]);
		object.words = words;
		if (!may_be_thread_cache(bytes) || !is_thread_cache(heap, &object))
			visit(context, &object);
	}
}

/* Moves the cursor to the next chunk, or some way towards it. */
static void find_boundary(struct glibc *heap, struct cursor *cursor)
{
	if (!heap->has_large_chunks)
		free_lists_read_large(heap->target, &heap->arenas, &heap->spans, &heap->large_chunks);
	heap->has_large_chunks = true;
	const struct span *free_chunk = spans_find(&heap->large_chunks, cursor->address);
	if (free_chunk) {
		cursor->address = free_chunk->end;
		return;
	}
	uint64_t from = cursor->address, end = MIN(cursor->end, from + MAX_SEARCH_BYTES);
	cursor->address = chunks_find_chain(&heap->window, cursor->span, from, end);
	cursor->at_boundary = cursor->address < end;
	cursor->skipped_bytes += cursor->address - from;
}

static bool read_mapped_chunk(const struct glibc *heap, const struct span *span, struct heap_object *out)
{
	uint64_t words[3];
	if (memory_read(heap->target->process, span->start, words, sizeof words) != sizeof words ||
	    words[1] != ((span->end - span->start) | IS_MAPPED))
		return false;
	*out = (struct heap_object){ span->start + CHUNK_HEADER_BYTES, span->end - span->start,
		                     CHUNK_HEADER_BYTES, words[2] };
	return true;
}

static void glibc_objects(void *state, struct cursor *cursor, object_visitor *visit, void *context)
{
	struct glibc *heap = state;
	struct heap_object object;
	if (cursor->span->kind == SPAN_ONE_OBJECT) {
		if (read_mapped_chunk(heap, cursor->span, &object))
			visit(context, &object);
		cursor->address = cursor->span->end;
	}
	heap->window.length = 0;
	cursor->at_boundary |= cursor->address == cursor->span->start;
	while (cursor->address < cursor->end) {
		if (!cursor->at_boundary) {
			find_boundary(heap, cursor);
			continue;
		}
		follow_chain(heap, cursor, visit, context);
		cursor->address += cursor->at_boundary ? 0 : CHUNK_ALIGNMENT;
	}
}

static bool glibc_find(void *state, const struct span *span, uint64_t address, struct page_cache *cache,
                       struct heap_object *out)
{
	struct {
		struct chunk_header header;
		uint64_t words[2];
	} start;
	struct chunk_header next;
	uint64_t chunk = address - CHUNK_HEADER_BYTES;
	if (span->kind == SPAN_ONE_OBJECT)
		return chunk == span->start && read_mapped_chunk(state, span, out);
	if (address % CHUNK_ALIGNMENT || chunk < span->start ||
	    !page_cache_read(cache, chunk, &start, sizeof start) ||
	    !chunk_is_plausible(span, chunk, &start.header))
		return false;
	uint64_t bytes = chunk_bytes(&start.header);
	*out = block_of(chunk, bytes, start.words[0]);
	return page_cache_read(cache, chunk + bytes, &next, sizeof next) &&
	       may_be_next(span, chunk + bytes, &next) && next.size_and_flags & PREVIOUS_IN_USE &&
	       !is_in_tcache_or_fast_bin(state, chunk, bytes, start.words[1]) && !is_thread_cache(state, out);
}

static void glibc_close(void *state)
{
	struct glibc *heap = state;
	window_free(&heap->window);
	free(heap->spans.items);
	free(heap->arenas.items);
	free(heap->fast_chunks.items);
	free(heap->large_chunks.items);
	free(heap);
}

const struct heap_walker glibc_walker = {
	.name = "glibc",
	.free_memory_remedy = "Call malloc_trim(0) after peaks of work, or start the program with "
			      "MALLOC_ARENA_MAX=2 so that its threads reuse each other's free memory.",
	.open = glibc_open,
	.refresh = glibc_refresh,
	.objects = glibc_objects,
	.find = glibc_find,
	.references = native_references,
	.type_name = native_type_name,
	.close = glibc_close,
};
