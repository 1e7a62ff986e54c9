#include "samplers/heaps/go/spans.h"

#include <sys/param.h>

enum { RUNTIME_PAGE_BYTES = 8192, ARENA_SHIFT = 26, ARENA_BYTES = 1 << ARENA_SHIFT, ADDRESS_BITS = 47 };
enum {
	SPAN_START = 24,
	SPAN_PAGES = 32,
	SPAN_FREE_INDEX = 48,
	SPAN_BYTES = 160,
	STATE_IN_USE = 1,
	STATE_OF_STACKS
};
enum { MAX_BYTES_WITHOUT_HEADER = 512, MIN_MARKED_BYTES = 16, INLINE_MARK_BYTES = 128, WORD_BITS = 64 };
enum { GOROUTINE_WORDS = 0xff, GOROUTINE_POINTERS = 0x70 }; /* of the first words of runtime.g */
#ifdef __x86_64__
#define ARENA_BIAS (UINT64_C(1) << ADDRESS_BITS)
#else
#define ARENA_BIAS 0
#endif

static uint64_t arena_of(struct go_heap *heap, uint64_t address)
{
	return address >> (ADDRESS_BITS + 1)
	               ? 0
	               : go_word(heap, heap->arenas + ((address + ARENA_BIAS) >> ARENA_SHIFT) * GO_WORD);
}

static uint64_t span_slot(const struct go_heap *heap, uint64_t arena, uint64_t address)
{
	return arena + heap->image.version.span.in_arena +
	       address % ARENA_BYTES / RUNTIME_PAGE_BYTES * GO_WORD;
}

static uint64_t span_of(struct go_heap *heap, uint64_t arena, uint64_t address)
{
	return arena ? go_word(heap, span_slot(heap, arena, address)) : 0;
}

union span {
	uint8_t bytes[SPAN_BYTES];
	uint16_t halves[SPAN_BYTES / 2];
	uint64_t words[SPAN_BYTES / GO_WORD];
};

static bool read_block(struct go_heap *heap, uint64_t address, struct go_block *out)
{
	const struct go_span_layout *layout = &heap->image.version.span;
	union span span;
	uint64_t arena = arena_of(heap, address), record = span_of(heap, arena, address);
	if (!record || !go_read(heap, record, &span, layout->object_bytes + (size_t)GO_WORD) ||
	    span.bytes[layout->class + 1] != STATE_IN_USE)
		return false;
	uint64_t start = span.words[SPAN_START / GO_WORD], pages = span.words[SPAN_PAGES / GO_WORD],
		 bytes = span.words[layout->object_bytes / GO_WORD], end = start + pages * RUNTIME_PAGE_BYTES;
	if (address < start || address >= end || bytes < GO_WORD || bytes > end - start ||
	    (start | bytes) % GO_WORD || (address - start) / bytes >= span.halves[layout->objects / 2] ||
	    (pages > 1 && span_of(heap, arena_of(heap, end - 1), end - 1) != record))
		return false;
	uint8_t class = span.bytes[layout->class];
	uint64_t first = address - (address - start) % bytes;
	/* A span class is the size class, which is 0 for a large object, and then a bit for noscan. */
	bool has_pointers = !(class & 1), is_large = class >> 1 == 0;
	bool has_header = layout->bitmap == GO_BITMAP_HEADERS && has_pointers && !is_large &&
	                  bytes > MAX_BYTES_WITHOUT_HEADER;
	*out = (struct go_block){
		.address = first,
		.bytes = bytes,
		.usable = { first + (has_header ? GO_WORD : 0), first + bytes },
		.span = record,
		.span_end = end,
		.arena = arena,
		.has_pointers = has_pointers,
	};
	return true;
}

bool go_is_in_stack(struct go_heap *heap, uint64_t address)
{
	uint64_t span = span_of(heap, arena_of(heap, address), address);
	uint8_t state;
	return span && go_read(heap, span + heap->image.version.span.class + 1, &state, 1) &&
	       state == STATE_OF_STACKS;
}

/* A span may be newer than the copies of the runtime's tables, as that of an array that has just grown. */
bool go_block_at(struct go_heap *heap, uint64_t address, struct go_block *out)
{
	uint32_t stamp = (uint32_t)heap->cache->misses;
	if (read_block(heap, address, out))
		return true;
	uint64_t arena = arena_of(heap, address);
	if (!arena || go_is_in_stack(heap, address))
		return false;
	page_cache_forget_before(heap->cache, span_slot(heap, arena, address), stamp);
	uint64_t record = span_of(heap, arena, address);
	if (!record)
		return false;
	page_cache_forget_before(heap->cache, record, stamp);
	page_cache_forget_before(heap->cache, record + SPAN_BYTES - 1, stamp);
	return read_block(heap, address, out);
}

static bool bit_at(struct go_heap *heap, uint64_t bits, uint64_t index)
{
	uint8_t byte;
	return go_read(heap, bits + index / NBBY, &byte, 1) && byte >> index % NBBY & 1;
}

bool go_block_is_allocated(struct go_heap *heap, const struct go_block *block)
{
	uint64_t index = (block->address - go_word(heap, block->span + SPAN_START)) / block->bytes;
	/* It may be newer than the copy of its span. */
	for (int tries = 0; tries < 2; tries++) {
		if (index < (uint16_t)go_word(heap, block->span + SPAN_FREE_INDEX) ||
		    bit_at(heap, go_word(heap, block->span + heap->image.version.span.allocated), index))
			return true;
		page_cache_forget(heap->cache, block->span + SPAN_FREE_INDEX);
	}
	return false;
}

struct go_type *go_block_type(struct go_heap *heap, const struct go_block *block)
{
	const struct go_span_layout *layout = &heap->image.version.span;
	if (layout->bitmap != GO_BITMAP_HEADERS || !block->has_pointers ||
	    block->bytes <= MAX_BYTES_WITHOUT_HEADER)
		return NULL;
	uint64_t key = go_word(heap, block->usable.start > block->address ? block->address
	                                                                  : block->span + layout->large_type);
	struct go_type *type = key & GO_OF_DWARF ? NULL : go_type_at(&heap->types, key);
	return type && type->has_pointers && type->bytes <= block->usable.end - block->usable.start ? type
	                                                                                            : NULL;
}

enum word_kind { SCALAR, POINTER, PAST_POINTERS };

static enum word_kind word_in_arena(struct go_heap *heap, const struct go_block *block, uint64_t address)
{
	bool is_pairs = heap->image.version.span.bitmap == GO_BITMAP_ARENA_PAIRS;
	bool may_cross_arenas = block->bytes > RUNTIME_PAGE_BYTES ||
	                        block->span_end % ARENA_BYTES < block->span_end - block->address;
	uint64_t arena = may_cross_arenas ? arena_of(heap, address) : block->arena;
	uint64_t index = address % ARENA_BYTES / GO_WORD;
	uint8_t byte = 0;
	if (is_pairs) {
		/* Of four words: which are pointers, and above that which come before the last pointer's end.
		 */
		go_read(heap, arena + index / 4, &byte, 1);
		return !(byte >> (index % 4 + 4) & 1) ? PAST_POINTERS
		       : byte >> index % 4 & 1        ? POINTER
		                                      : SCALAR;
	}
	uint64_t before = address - GO_WORD;
	if (address > block->address && index % WORD_BITS == 0 &&
	    bit_at(heap, arena_of(heap, before) + ARENA_BYTES / WORD_BITS,
	           before % ARENA_BYTES / GO_WORD / WORD_BITS))
		return PAST_POINTERS;
	return bit_at(heap, arena, index) ? POINTER : SCALAR;
}

/* A block with a header is read by its type. If that has failed, any word may be a pointer. */
static enum word_kind word_in_span(struct go_heap *heap, const struct go_block *block, uint64_t address)
{
	if (block->bytes > MAX_BYTES_WITHOUT_HEADER)
		return POINTER;
	bool has_marks = heap->image.version.has_inline_marks && block->bytes >= MIN_MARKED_BYTES;
	uint64_t bits =
		block->span_end - RUNTIME_PAGE_BYTES / WORD_BITS - (has_marks ? INLINE_MARK_BYTES : 0);
	return bit_at(heap, bits, address % RUNTIME_PAGE_BYTES / GO_WORD) ? POINTER : SCALAR;
}

uint64_t go_block_next_pointer(struct go_heap *heap, const struct go_block *block, uint64_t address,
                               uint64_t end)
{
	for (; block->has_pointers && address < end && heap->steps_left; address += GO_WORD) {
		enum word_kind kind = heap->image.version.span.bitmap == GO_BITMAP_HEADERS
		                              ? word_in_span(heap, block, address)
		                              : word_in_arena(heap, block, address);
		if (kind != SCALAR)
			return kind == POINTER ? address : end;
	}
	return end;
}

uint64_t go_block_mask(struct go_heap *heap, const struct go_block *block)
{
	uint64_t start = block->usable.start,
		 end = MIN(block->usable.end, start + (uint64_t)WORD_BITS * GO_WORD), mask = 0;
	for (uint64_t at = start; (at = go_block_next_pointer(heap, block, at, end)) < end; at += GO_WORD)
		mask |= UINT64_C(1) << (at - start) / GO_WORD;
	return mask;
}

struct arena_search {
	struct go_heap *heap;
	uint64_t goroutine;
};

static bool is_table_of_arenas(const struct go_image *image, const uint64_t words[3], void *context)
{
	const struct arena_search *search = context;
	struct go_block block;
	search->heap->arenas = words[0];
	return words[0] && words[0] % PAGE_BYTES == 0 && go_image_is_pointer(image, words[0]) &&
	       go_block_at(search->heap, search->goroutine, &block) &&
	       block.usable.start == search->goroutine &&
	       (go_block_mask(search->heap, &block) & GOROUTINE_WORDS) == GOROUTINE_POINTERS;
}

bool go_spans_find(struct go_heap *heap, uint64_t goroutine)
{
	struct arena_search search = { heap, goroutine };
	return go_image_search(&heap->image, heap->image.plain_bss, is_table_of_arenas, &search) ||
	       go_image_search(&heap->image, heap->image.bss, is_table_of_arenas, &search);
}
