/* The walker for any other allocator, such as tcmalloc, mimalloc or musl's. It knows no layout: an object
 * starts wherever a word points. */
#include "lib/base/alloc.h"
#include "lib/base/text.h"
#include "samplers/heaps/conservative/starts.h"
#include "samplers/heaps/native.h"
#include "samplers/heaps/roots.h"
#include "samplers/heaps/thread_areas.h"
#include "samplers/target/regions.h"
#include "samplers/target/variables.h"

#include <sys/param.h>

#define MAX_SPANNED_BYTES (UINT64_C(32) << 30)
enum { SLICE_BYTES = 4 << 20, NEW_OBJECT_BYTES = 256, TABLE_WORDS = 32 };

struct conservative {
	const struct heap_target *target;
	struct window window;
	struct spans spans;
	uint64_t **starts; /* for each span, a bit for each granule to which a word points */
	struct spans unread, threads;
	uint64_t thread_local_bytes;
};

static void add_candidate(struct conservative *heap, const struct mapping *mapping,
                          const struct spans *others)
{
	const struct module *module = modules_find(heap->target->modules, mapping->start);
	Dwarf_Addr start = mapping->start;
	if (module)
		dwfl_module_info(module->dwfl, NULL, NULL, &start, NULL, NULL, NULL, NULL);
	if (mapping_is_anonymous(mapping) && mapping->writable && !mapping->executable &&
	    region_at(heap->target->layout, mapping->start) != REGION_STACKS)
		spans_add_between(&heap->spans, roundup(start, PAGE_BYTES), mapping->end, others);
}

static void conservative_close(void *state)
{
	struct conservative *heap = state;
	for (size_t i = 0; heap->starts && i < heap->spans.count; i++)
		free(heap->starts[i]);
	free(heap->starts);
	free(heap->spans.items);
	free(heap->unread.items);
	free(heap->threads.items);
	window_free(&heap->window);
	free(heap);
}

static void *conservative_open(const struct heap_target *target, const struct spans *others)
{
	bool has_walker = text_equal(target->allocator, "glibc") || text_equal(target->allocator, "jemalloc");
	if (target->runtime != RUNTIME_NATIVE || (target->allocator ? has_walker : others->count > 0))
		return NULL;
	struct conservative *heap = xcalloc(1, sizeof *heap);
	uint64_t bytes = 0;
	*heap = (struct conservative){ target,
		                       { target->process },
		                       .thread_local_bytes = thread_local_bytes(target->modules) };
	for (size_t i = 0; i < target->layout->count; i++) {
		const struct mapping *mapping = &target->layout->items[i];
		add_candidate(heap, mapping, others);
		if (mapping_may_hold_roots(mapping))
			spans_add(&heap->unread, mapping->start, mapping->end, SPAN_OBJECTS);
	}
	for (size_t i = 0; i < heap->spans.count; i++)
		bytes += heap->spans.items[i].end - heap->spans.items[i].start;
	if (bytes <= MAX_SPANNED_BYTES)
		return heap;
	conservative_close(heap);
	return NULL;
}

/* The spans stay as they were when it was opened, since the bitmaps are laid out for them. */
static bool conservative_refresh(void *state, struct spans *spans)
{
	struct conservative *heap = state;
	spans_sort(&heap->threads);
	for (size_t i = 0; i < heap->spans.count; i++)
		spans_add_between(spans, heap->spans.items[i].start, heap->spans.items[i].end,
		                  &heap->threads);
	return true;
}

static void note_word(struct conservative *heap, uint64_t address, uint64_t word, size_t *likely)
{
	const struct span *span = &heap->spans.items[*likely];
	if (word == address)
		thread_areas_add(&heap->threads, heap->target->process, address, heap->thread_local_bytes);
	if ((word < span->start || word >= span->end) && !(span = spans_find(&heap->spans, word)))
		return;
	*likely = (size_t)(span - heap->spans.items);
	filter_set_bit(heap->starts[*likely], (word - span->start) / GRANULE_BYTES);
}

/* Whether a fair part of the words are pointers, and the others are null. */
static bool is_part_of_table(const struct conservative *heap, const uint64_t words[TABLE_WORDS])
{
	size_t pointers = 0, nulls = 0;
	for (size_t i = 0; i < TABLE_WORDS; i++) {
		nulls += !words[i];
		pointers += spans_find(&heap->spans, words[i]) != NULL;
	}
	return pointers >= TABLE_WORDS / 4 && pointers + nulls == TABLE_WORDS;
}

/* A program's iterator in a large table would split it, and nothing points to the rest once the iterator has
 * moved on. */
static void rejoin_tables(struct conservative *heap, size_t index)
{
	const struct span *span = &heap->spans.items[index];
	struct starts starts = { heap->starts[index], span->start, span->end };
	uint64_t words[TABLE_WORDS];
	for (uint64_t start = starts_next(&starts, span->start), next = start;
	     start < span->end && (next = starts_next(&starts, next + 1)) < span->end;) {
		uint64_t granule = (next - span->start) / GRANULE_BYTES;
		if (next - start > SMALL_PAGE_BYTES && next % SMALL_PAGE_BYTES > GRANULE_BYTES &&
		    memory_read(heap->target->process, next - sizeof words, words, sizeof words) ==
		            sizeof words &&
		    is_part_of_table(heap, words))
			heap->starts[index][granule / 64] &= ~(UINT64_C(1) << granule % 64);
		else
			start = next;
	}
}

static void allocate_starts(struct conservative *heap)
{
	heap->starts = xcalloc(heap->spans.count, sizeof *heap->starts);
	for (size_t i = 0; i < heap->spans.count; i++) {
		uint64_t granules = (heap->spans.items[i].end - heap->spans.items[i].start) / GRANULE_BYTES;
		heap->starts[i] = xcalloc(granules / 64 + 1, sizeof(uint64_t));
	}
}

/* Reads all memory that may hold pointers, a slice at a time, and marks where they point. */
static bool conservative_prepare(void *state)
{
	struct conservative *heap = state;
	if (!heap->spans.count)
		return true;
	if (!heap->starts)
		allocate_starts(heap);
	uint64_t lowest = heap->spans.items[0].start,
		 range = heap->spans.items[heap->spans.count - 1].end - lowest;
	size_t likely = 0;
	for (uint64_t done = 0; heap->unread.count && done < SLICE_BYTES; done += SMALL_PAGE_BYTES) {
		struct span *next = &heap->unread.items[heap->unread.count - 1];
		size_t count = window_next_words(&heap->window, &next->start, next->end);
		const uint64_t *words = (const void *)heap->window.bytes;
		for (size_t i = 0; i < count; i++)
			if (words[i] - lowest < range)
				note_word(heap, next->start + i * sizeof *words, words[i], &likely);
		next->start += count * sizeof *words;
		done += count * sizeof *words;
		heap->unread.count -= !count;
	}
	if (heap->unread.count)
		return false;
	for (size_t i = 0; i < heap->spans.count; i++)
		rejoin_tables(heap, i);
	return true;
}

static struct starts starts_of(const struct conservative *heap, const struct span *span)
{
	const struct span *whole = heap->starts ? spans_find(&heap->spans, span->start) : NULL;
	if (!whole)
		return (struct starts){ 0 };
	return (struct starts){ heap->starts[whole - heap->spans.items], whole->start,
		                MIN(span->end, whole->end) };
}

/* A pointer into the middle of a table cuts it, and the rest is unlike its neighbours. `head` may be NULL. */
static uint64_t object_bytes(const struct conservative *heap, struct starts *starts, uint64_t address,
                             uint64_t gap, const uint64_t head[TABLE_WORDS])
{
	return head && is_part_of_table(heap, head) ? gap : starts_object_bytes(starts, address, gap);
}

static void conservative_objects(void *state, struct cursor *cursor, object_visitor *visit, void *context)
{
	struct conservative *heap = state;
	struct starts starts = starts_of(heap, cursor->span);
	uint64_t address = starts.bits ? starts_next(&starts, cursor->address) : cursor->span->end;
	heap->window.length = 0;
	for (uint64_t gap; address < MIN(cursor->end, starts.end); address += gap) {
		gap = starts_next(&starts, address + 1) - address;
		const uint64_t *head =
			gap > TABLE_WORDS * sizeof *head
				? window_at(&heap->window, address, TABLE_WORDS * sizeof *head, WINDOW_BYTES)
				: NULL;
		struct heap_object object = { address, object_bytes(heap, &starts, address, gap, head) };
		object.words = object.bytes <= SMALL_PAGE_BYTES
		                       ? window_at(&heap->window, address, object.bytes, WINDOW_BYTES)
		                       : NULL;
		object.first_word = object.words ? object.words[0] : 0;
		visit(context, &object);
	}
	cursor->address = MAX(address, cursor->end);
}

/* Any aligned address is taken to start an object, which may be newer than the bitmap. */
static bool conservative_find(void *state, const struct span *span, uint64_t address,
                              struct page_cache *cache, struct heap_object *out)
{
	struct starts starts = starts_of(state, span);
	if (!starts.bits || address % GRANULE_BYTES)
		return false;
	if (address >= starts.end) {
		*out = (struct heap_object){ address, NEW_OBJECT_BYTES };
		return page_cache_read(cache, address, &out->first_word, sizeof out->first_word);
	}
	if (!filter_bit(starts.bits, (address - starts.origin) / GRANULE_BYTES))
		starts.end = MIN(starts.end, address + NEW_OBJECT_BYTES);
	uint64_t gap = starts_next(&starts, address + 1) - address, head[TABLE_WORDS];
	bool has_head = gap > sizeof head && page_cache_read(cache, address, head, sizeof head);
	*out = (struct heap_object){ address,
		                     object_bytes(state, &starts, address, gap, has_head ? head : NULL) };
	return page_cache_read(cache, address, &out->first_word, sizeof out->first_word);
}

const struct heap_walker conservative_walker = {
	.name = "conservative",
	.is_conservative = true,
	.open = conservative_open,
	.refresh = conservative_refresh,
	.prepare = conservative_prepare,
	.objects = conservative_objects,
	.find = conservative_find,
	.references = native_references,
	.type_name = native_type_name,
	.close = conservative_close,
};
