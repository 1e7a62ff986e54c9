#include "samplers/heaps/v8/isolates.h"

#include "lib/base/alloc.h"
#include "lib/base/text.h"
#include "samplers/heaps/v8/functions.h"
#include "samplers/heaps/v8/handles.h"
#include "samplers/heaps/v8/moves.h"
#include "samplers/heaps/v8/properties.h"

#include <errno.h>
#include <sys/param.h>

/* The members of an isolate lie where its compiler put them, so they are searched for. */
enum {
	MAX_HEAP_OFFSET = 128 << 10,
	SEARCHED_WORDS = 1536,
	ETERNALS_WITHIN_WORDS = 64,
	ROOTS_WITHIN_WORDS = 512
};
enum { ISOLATE_ITSELF = 8, ISOLATE_STACK_LIMIT = 16 };
enum { MIN_WORK = 1 << 20, WORK_PER_BYTE = 16, MAX_WORK = 1 << 30 };

static void take_chunk(void *context, const struct v8_chunk *chunk)
{
	struct v8_heap *heap = context;
	v8_add_chunk(heap, chunk);
	heap->resident_bytes += memory_backed_bytes(heap->target->process, chunk->start, chunk->bytes);
}

/* The main thread's stack is mapped only as far as it has been used, so its limit may lie below it. */
static void find_stack(const struct target_layout *layout, struct v8_isolate *isolate, uint64_t limit)
{
	const struct mapping *stack = layout->items;
	while (stack < layout->items + layout->count && stack->end <= limit)
		stack++;
	if (stack == layout->items + layout->count)
		return;
	isolate->is_worker = !text_equal(stack->path, "[stack]");
	isolate->stack_top = stack->end;
}

/* GlobalHandles starts with a pointer to its isolate. */
static bool take_handles(struct v8_heap *heap, struct v8_isolate *isolate, uint64_t handles)
{
	uint64_t address = handles > UINT16_MAX && handles % WORD == 0 ? v8_word(heap, handles) : 0;
	if (isolate->heap - address >= MAX_HEAP_OFFSET ||
	    v8_word(heap, address + ISOLATE_ITSELF) != address || !v8_are_handles(heap, handles))
		return false;
	find_stack(heap->target->layout, isolate, v8_word(heap, address + ISOLATE_STACK_LIMIT));
	isolate->address = address;
	isolate->handles = handles;
	*hash_table_at(&heap->runtime_blocks, address) = 0;
	return true;
}

static void find_handles(struct v8_heap *heap, struct v8_isolate *isolate)
{
	uint64_t at = isolate->heap, end = at + (uint64_t)SEARCHED_WORDS * WORD;
	while (at < end && !take_handles(heap, isolate, v8_word(heap, at)))
		at += WORD;
	for (int i = 0; isolate->handles && !isolate->eternals && i < ETERNALS_WITHIN_WORDS; i++, at += WORD)
		if (v8_are_eternals(heap, v8_word(heap, at)))
			isolate->eternals = v8_word(heap, at);
}

/* Among the roots are undefined, the hole, null, true, false and the empty string, in this order. */
static bool are_constants(struct v8_heap *heap, const uint64_t *roots)
{
	return v8_kind_of(heap, roots[0]) == V8_ODDBALL && v8_kind_of(heap, roots[2]) == V8_ODDBALL &&
	       v8_kind_of(heap, roots[3]) == V8_ODDBALL && v8_kind_of(heap, roots[4]) == V8_ODDBALL &&
	       v8_kind_of(heap, roots[5]) == V8_STRING;
}

/* Later come the shapes of a function's feedback cell: for many closures, for none and for one. */
static void find_constants(struct v8_heap *heap, uint64_t isolate)
{
	uint64_t roots[ROOTS_WITHIN_WORDS];
	if (!v8_read(heap, isolate, roots, sizeof roots))
		return;
	for (size_t i = 0, cells = 0; i + 5 < ROOTS_WITHIN_WORDS; i++) {
		if (!heap->the_hole && are_constants(heap, &roots[i]))
			heap->the_hole = roots[i + 1];
		if (heap->the_hole && v8_kind_of_shape(heap, roots[i]) == V8_FEEDBACK_CELL && ++cells == 3)
			heap->one_closure_shape = roots[i];
	}
}

/* Looks up globalThis.Object, which exercises most of the layout. */
static void check_context(struct v8_heap *heap, uint64_t context, void *is_sound)
{
	if (*(bool *)is_sound || v8_kind_of(heap, context) != V8_NATIVE_CONTEXT)
		return;
	struct v8_object global = v8_object_at(heap, v8_field(heap, context, CONTEXT_EXTENSION));
	uint64_t function = global.shape.kind == V8_GLOBAL ? v8_property(heap, &global, "Object") : 0;
	*(bool *)is_sound = v8_function_is_named(heap, v8_function_shared(heap, function), "Object") &&
	                    v8_field(heap, function, heap->layout->function_context) == context;
}

int v8_isolates_find(struct v8_heap *heap, struct error *why)
{
	bool is_sound = false;
	v8_chunks_visit(heap->target->process, heap->target->layout, take_chunk, heap);
	heap->work_left = (int64_t)MIN(MIN_WORK + heap->resident_bytes * WORK_PER_BYTE, MAX_WORK);
	for (size_t i = 0; i < heap->isolates.count; i++) {
		struct v8_isolate *isolate = &heap->isolates.items[i];
		find_handles(heap, isolate);
		if (!isolate->handles || is_sound)
			continue;
		find_constants(heap, isolate->address);
		if (heap->one_closure_shape)
			v8_handles_visit(heap, isolate->handles, check_context, &is_sound);
	}
	return is_sound ? 0
	                : error_set(why, -EAGAIN, "it has no heap that is laid out as in Node.js %d",
	                            heap->layout->version.node);
}
