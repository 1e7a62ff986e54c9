#include "samplers/heaps/go/timers.h"

#include "lib/base/alloc.h"
#include "samplers/heaps/go/spans.h"
#include "samplers/heaps/go/values.h"

#include <sys/param.h>

enum { FUNCTION_AFTER_PERIOD = 8, ARGUMENT_AFTER_PERIOD = 16 };
enum {
	MAX_PROCESSORS = 4096,
	MIN_PROCESSOR_BYTES = 4096,
	MAX_PROCESSOR_BYTES = 32 << 10,
	MAX_TIMERS = 1 << 26
};

/* A timer points back to its processor or, since Go 1.23, to the lock just before that one's heap. */
static bool is_owned(struct go_heap *heap, uint64_t slot, uint64_t processor, uint64_t field)
{
	uint64_t timer = go_word(heap, slot),
		 owner = timer ? go_word(heap, timer + heap->image.version.timer.owner) : 0;
	return owner == processor || owner == field - GO_WORD;
}

static void add_processor(struct go_heap *heap, const struct go_block *processor)
{
	struct go_slice slice;
	struct go_block array;
	*hash_table_at(&heap->of_runtime, processor->address) = 0;
	for (uint64_t at = processor->usable.start; at + sizeof slice <= processor->usable.end;
	     at += GO_WORD) {
		uint64_t stride = heap->image.version.timer.stride;
		if (!go_read(heap, at, &slice, sizeof slice) || !slice.count ||
		    slice.count > slice.capacity || slice.capacity > MAX_TIMERS ||
		    !go_block_at(heap, slice.items, &array) || slice.count * stride > array.bytes ||
		    !(is_owned(heap, slice.items, processor->usable.start, at) ||
		      is_owned(heap, slice.items + slice.count / 2 * stride, processor->usable.start, at)))
			continue;
		*hash_table_at(&heap->of_runtime, array.address) = 0;
		*ARRAY_PUSH(&heap->timers) = at;
		return;
	}
}

/* Each starts with its number, and a status below 5. */
static bool processor_at(struct go_heap *heap, uint64_t list, uint64_t index, struct go_block *block)
{
	uint64_t address = go_word(heap, list + index * GO_WORD), head = go_word(heap, address);
	return go_block_at(heap, address, block) && block->usable.start == address && block->has_pointers &&
	       block->bytes >= MIN_PROCESSOR_BYTES && block->bytes <= MAX_PROCESSOR_BYTES &&
	       (uint32_t)head == index && head >> 32 < 5;
}

/* With one processor other slices can pass for runtime.allp, so the search ends only at timers. */
static bool add_processors(const struct go_image *image, const uint64_t slice[3], void *context)
{
	struct go_heap *heap = context;
	struct go_block block;
	if (!slice[1] || slice[1] > slice[2] || slice[2] > MAX_PROCESSORS ||
	    !go_image_is_pointer(image, slice[0]))
		return false;
	for (uint64_t i = 0; i < slice[1] && processor_at(heap, slice[0], i, &block); i++)
		add_processor(heap, &block);
	return heap->timers.count;
}

void go_emit_timer_root(struct go_heap *heap)
{
	uint64_t list = go_image_search(&heap->image, heap->image.bss, add_processors, heap);
	heap->next = (struct managed_reference){ .name = go_name(NAME_TIMERS, 0, 0),
		                                 .kind = REFERENCE_ANCHOR,
		                                 .is_last_resort = true };
	go_emit(heap, (struct go_view){ list, .form = FORM_TIMERS });
}

/* The slices are read again, as an array may have been outgrown and freed since the roots were. */
void go_emit_timers(struct go_heap *heap)
{
	uint64_t entry = 0, stride = heap->image.version.timer.stride;
	struct go_slice slice;
	for (size_t k = 0; k < heap->timers.count; k++) {
		if (!go_read(heap, heap->timers.items[k], &slice, sizeof slice) || slice.count > MAX_TIMERS)
			continue;
		for (uint64_t i = 0; i < slice.count && heap->steps_left; i++) {
			go_start_entry(heap, entry++);
			go_emit(heap, (struct go_view){ go_word(heap, slice.items + i * stride),
			                                .form = FORM_TIMER });
		}
	}
	go_end_entries(heap, entry);
}

/* A function value points to its code. That of a timer is often in a page of the file that is not resident.
 */
static uint64_t code_of(struct go_heap *heap, uint64_t slot)
{
	uint64_t value = go_word(heap, slot), code = 0;
	if (value >= heap->image.code.end && value < heap->image.plain_data.start)
		go_image_read(&heap->image, value, &code, sizeof code);
	else
		code = go_word(heap, value);
	return go_range_holds(heap->image.code, code) ? code : 0;
}

struct go_type *go_inspect_timer(struct go_heap *heap, uint64_t timer, struct managed_object *out)
{
	struct go_block block;
	uint64_t period = timer + heap->image.version.timer.period;
	const uint64_t facts[GO_TIMER_FACTS] = { code_of(heap, period + FUNCTION_AFTER_PERIOD),
		                                 code_of(heap, period + ARGUMENT_AFTER_PERIOD + GO_WORD),
		                                 go_word(heap, period) != 0 };
	out->bytes = heap->image.version.timer.stride + (go_block_at(heap, timer, &block) ? block.bytes : 0);
	return go_type_make(&heap->types, GO_TIMER, "", facts, GO_TIMER_FACTS);
}

void go_emit_timer(struct go_heap *heap, uint64_t timer)
{
	heap->next = (struct managed_reference){ .kind = REFERENCE_HIDDEN };
	go_emit_any(heap, timer + heap->image.version.timer.period + ARGUMENT_AFTER_PERIOD);
}
