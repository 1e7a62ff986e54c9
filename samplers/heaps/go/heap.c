#include "samplers/heaps/go/heap.h"

#include <sys/param.h>

/* A reference's note holds the rest of its view. */
enum {
	LENGTH_BITS = 29,
	MAX_LENGTH = (1 << LENGTH_BITS) - 1,
	FORM_SHIFT = 2 * LENGTH_BITS,
	CONSERVATIVE_SHIFT = 63
};
enum { MAX_ENTRIES = 1 << 28, MISS_STEPS = 100, MIN_ADDRESS = 4096 };

bool go_read(struct go_heap *heap, uint64_t address, void *out, size_t length)
{
	size_t misses = heap->cache->misses;
	bool is_read = heap->steps_left && page_cache_read(heap->cache, address, out, length);
	heap->steps_left -= MIN(1 + (heap->cache->misses - misses) * MISS_STEPS, heap->steps_left);
	return is_read;
}

uint64_t go_word(struct go_heap *heap, uint64_t address)
{
	uint64_t word;
	return go_read(heap, address, &word, sizeof word) ? word : 0;
}

bool go_read_since(struct go_heap *heap, uint32_t stamp, uint64_t address, void *out, size_t length)
{
	page_cache_forget_before(heap->cache, address, stamp);
	page_cache_forget_before(heap->cache, address + length - 1, stamp);
	return go_read(heap, address, out, length);
}

bool go_skip_absent(struct go_heap *heap, uint64_t *address, uint64_t end)
{
	char byte;
	if (go_read(heap, *address, &byte, 1))
		return true;
	uint64_t next = page_start(*address) + PAGE_BYTES;
	*address = heap->steps_left && next > *address && next < end
	                   ? memory_next_resident(heap->image.target, next, end)
	                   : end;
	return false;
}

static void emit_nothing(struct go_heap *heap, uint32_t entry)
{
	heap->steps_left -= heap->steps_left > 0;
	heap->visit(heap->context, &(struct managed_reference){ .entry = entry, .kind = REFERENCE_ENTRY });
}

void go_emit(struct go_heap *heap, struct go_view view)
{
	struct managed_reference reference = heap->next;
	if (view.address < MIN_ADDRESS)
		return;
	reference.address = view.address;
	reference.role = view.type;
	reference.note = (uint64_t)view.is_conservative << CONSERVATIVE_SHIFT | (uint64_t)view.form
	                                                                                << FORM_SHIFT;
	if (view.capacity <= MAX_LENGTH)
		reference.note |= (uint64_t)view.capacity << LENGTH_BITS | MIN(view.length, MAX_LENGTH);
	if (reference.kind == REFERENCE_ENTRY) {
		reference.name = 0;
		heap->entries = reference.entry + 1;
	}
	heap->visit(heap->context, &reference);
}

struct go_view go_view_in(const struct managed_reference *reference)
{
	uint64_t note = reference->note;
	return (struct go_view){
		.address = reference->address,
		.length = note & MAX_LENGTH,
		.capacity = note >> LENGTH_BITS & MAX_LENGTH,
		.type = reference->role,
		.form = note >> FORM_SHIFT & 15,
		.is_conservative = note >> CONSERVATIVE_SHIFT,
	};
}

void go_end_entries(struct go_heap *heap, uint64_t count)
{
	while (heap->entries < MIN(count, MAX_ENTRIES) && heap->steps_left)
		emit_nothing(heap, heap->entries++);
}

void go_start_entry(struct go_heap *heap, uint64_t entry)
{
	go_end_entries(heap, entry);
	heap->next = (struct managed_reference){ .entry = (uint32_t)MIN(entry, MAX_ENTRIES),
		                                 .kind = REFERENCE_ENTRY };
}

void go_count_entries(struct go_heap *heap, uint64_t count)
{
	if (count > heap->entries)
		emit_nothing(heap, (uint32_t)MIN(count, MAX_ENTRIES) - 1);
}
