#include "samplers/heaps/go/heap.h"

#include "lib/base/alloc.h"
#include "samplers/heaps/go/collections.h"
#include "samplers/heaps/go/globals.h"
#include "samplers/heaps/go/spans.h"

#include <string.h>
#include <sys/param.h>

/* A reference's note holds the rest of its view. */
enum {
	LENGTH_BITS = 29,
	MAX_LENGTH = (1 << LENGTH_BITS) - 1,
	FORM_SHIFT = 2 * LENGTH_BITS,
	DOUBT_SHIFT = 63
};
enum { MAX_VIEWS = 1 << 20, MAX_ENTRIES = 1 << 28, MISS_STEPS = 100, LEAST_ADDRESS = 4096 };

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
	if (view.address < LEAST_ADDRESS)
		return;
	reference.address = view.address;
	reference.role = view.type;
	reference.note = (uint64_t)view.is_doubtful << DOUBT_SHIFT | (uint64_t)view.form << FORM_SHIFT |
	                 (view.capacity > MAX_LENGTH
	                          ? 0
	                          : (uint64_t)view.capacity << LENGTH_BITS | MIN(view.length, MAX_LENGTH));
	if (reference.kind == REFERENCE_ENTRY) {
		reference.name = 0;
		heap->entries = reference.entry + 1;
	}
	heap->visit(heap->context, &reference);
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

/* The address by which the trace knows it, or 0. */
static uint64_t identify(struct go_heap *heap, const struct go_view *view)
{
	struct go_block block;
	bool is_block = view->form == FORM_LIST && go_block_at(heap, view->address, &block) &&
	                block.bytes == GO_LIST_BYTES;
	if (view->form >= FORM_LIST)
		return view->address | !is_block;
	if (view->form == FORM_MAP)
		return view->address;
	if (go_block_at(heap, view->address, &block))
		return view->is_doubtful && !go_block_is_allocated(heap, &block) ? 0 : block.address;
	return go_is_static_object(heap, view->address) || (view->type && go_is_in_stack(heap, view->address))
	               ? view->address
	               : 0;
}

static unsigned worth(const struct go_view *view)
{
	return 4U * (view->form != FORM_VALUE && view->type) + 2U * (view->type != 0) +
	       (view->form != FORM_VALUE);
}

void go_resolve(struct go_heap *heap, struct managed_reference *reference)
{
	uint64_t note = reference->note;
	struct go_view view = { reference->address, note & MAX_LENGTH,       note >> LENGTH_BITS & MAX_LENGTH,
		                reference->role,    note >> FORM_SHIFT & 15, note >> DOUBT_SHIFT };
	reference->address = identify(heap, &view);
	if (!reference->address || !worth(&view) || heap->views.count == MAX_VIEWS)
		return;
	uint32_t *index = hash_table_at(&heap->views.by_object, reference->address);
	if (*index == NO_INDEX) {
		*index = (uint32_t)heap->views.count;
		*ARRAY_PUSH(&heap->views) = view;
	}
	struct go_view *kept = &heap->views.items[*index];
	if (worth(&view) > worth(kept) ||
	    (worth(&view) == worth(kept) &&
	     (view.length > kept->length || (!view.length && view.address < kept->address))))
		*kept = view;
}

struct go_view go_view_of(const struct go_heap *heap, uint64_t address)
{
	uint32_t index = hash_table_get(&heap->views.by_object, address);
	return index == NO_INDEX ? (struct go_view){ address } : heap->views.items[index];
}
