#include "samplers/heaps/go/frames.h"

#include "lib/base/alloc.h"
#include "lib/base/text.h"
#include "samplers/heaps/go/functions.h"
#include "samplers/heaps/go/globals.h"
#include "samplers/heaps/go/values.h"
#include "samplers/target/registers.h"

#include <sys/param.h>

enum {
	TOP_BYTES = 128,
	MAX_GUESSED_FRAME_BYTES = 64 << 10,
	MAX_GUESSED_FRAMES = 16,
	OUTER_FRAMES = 2, /* runtime.goexit, and the goroutine's function */
	MAX_OBJECTS = 256,
	MAX_CALLS = 1 << 18
};
/* On arm64 a function saves its return address at the start of its frame, and its caller's frame pointer
 * below that. So does a signal handler before the call that it makes up. */
static const bool HAS_LINK_REGISTER = CALL_PUSHES_BYTES == 0;
enum { STACK_ALIGNMENT = 16 };

/* runtime.stackObjectRecord */
struct stack_object {
	int32_t offset, bytes, pointer_bytes, mask;
};

/* NO_INDEX unless it returns into a frame of known size. */
static uint32_t call_at(struct go_heap *heap, uint64_t return_address)
{
	if (!go_range_holds(heap->image.code, return_address) || heap->calls.count == MAX_CALLS)
		return NO_INDEX;
	uint32_t *index = hash_table_at(&heap->calls.index, return_address);
	if (*index == NO_INDEX) {
		*index = (uint32_t)heap->calls.count;
		*ARRAY_PUSH(&heap->calls) = go_call_at(&heap->image, return_address);
	}
	int64_t bytes = heap->calls.items[*index].frame_bytes;
	return bytes < 0 || bytes % GO_WORD ? NO_INDEX : *index;
}

static uint64_t frame_end(const struct go_heap *heap, const struct go_stack_frame *frame)
{
	return frame->start + (uint64_t)heap->calls.items[frame->call].frame_bytes;
}

/* A function without a frame still has its return address in the link register. */
static struct go_stack_frame caller_of(struct go_heap *heap, const struct go_stack_frame *frame,
                                       uint64_t *link)
{
	uint64_t end = frame_end(heap, frame);
	if (!HAS_LINK_REGISTER)
		return (struct go_stack_frame){ end + GO_WORD, go_word(heap, end) };
	struct go_stack_frame caller = { end, end > frame->start ? go_word(heap, frame->start) : *link };
	*link = 0;
	if (heap->calls.items[frame->call].is_injected) {
		*link = go_word(heap, end);
		caller.start += STACK_ALIGNMENT;
	}
	return caller;
}

/* Of a deep stack the innermost half and the outermost frames are kept. */
bool go_frames_unwind(struct go_heap *heap, struct go_frames *frames, uint64_t stack_pointer,
                      uint64_t address, uint64_t link)
{
	const size_t half = GO_MAX_FRAMES / 2;
	struct go_stack_frame frame = { stack_pointer, address };
	frames->count = 0;
	for (size_t depth = 0; go_range_holds(frames->stack, frame.start); depth++) {
		if ((frame.call = call_at(heap, frame.return_address)) == NO_INDEX)
			break;
		frames->items[depth < half ? depth : half + depth % half] = frame;
		frames->count = MIN(depth + 1, GO_MAX_FRAMES);
		frame = caller_of(heap, &frame, &link);
	}
	return frames->count && frame.start + TOP_BYTES >= frames->stack.end;
}

/* The runtime's frames below the program's hold stale pointers, such as to arrays that were outgrown. */
static bool is_of_runtime(const struct go_heap *heap, const struct go_stack_frame *frame)
{
	SCOPED char *name = go_function_name(&heap->image, frame->return_address - 1);
	return text_after(text_or(name, ""), "runtime.");
}

/* From the top: the next frame is above the nearest return address whose frame ends at the one before. */
static void guess_by_sizes(struct go_heap *heap, struct go_frames *frames)
{
	struct go_stack_frame found[MAX_GUESSED_FRAMES];
	size_t count = 0;
	uint64_t above = 0;
	for (uint64_t at = frames->stack.end - GO_WORD;
	     go_range_holds(frames->stack, at) && count < MAX_GUESSED_FRAMES &&
	     (above ? above : frames->stack.end) - at < MAX_GUESSED_FRAME_BYTES;
	     at -= GO_WORD) {
		struct go_stack_frame frame = { at + GO_WORD, go_word(heap, at) };
		if ((frame.call = call_at(heap, frame.return_address)) == NO_INDEX ||
		    (above && frame_end(heap, &frame) != above))
			continue;
		if (count > 1 && is_of_runtime(heap, &frame))
			break;
		if (above)
			found[count++] = frame;
		above = at;
	}
	for (frames->count = 0; count;)
		frames->items[frames->count++] = found[--count];
}

/* A saved frame pointer and return address give a frame. The one with the longest way to the top is taken. */
static void guess_by_links(struct go_heap *heap, struct go_frames *frames)
{
	struct go_stack_frame best = { 0 };
	size_t most = 0;
	for (uint64_t at = frames->stack.end - STACK_ALIGNMENT, above = frames->stack.end;
	     go_range_holds(frames->stack, at) && most < MAX_GUESSED_FRAMES &&
	     above - at < MAX_GUESSED_FRAME_BYTES;
	     at -= STACK_ALIGNMENT) {
		struct go_stack_frame frame = { go_word(heap, at - GO_WORD) + GO_WORD, go_word(heap, at) };
		if (frame.start > at &&
		    go_frames_unwind(heap, frames, frame.start, frame.return_address, 0) &&
		    frames->count > most && (frames->count <= OUTER_FRAMES || !is_of_runtime(heap, &frame))) {
			best = frame;
			most = frames->count;
			above = at;
		}
	}
	go_frames_unwind(heap, frames, best.start, best.return_address, 0);
}

void go_frames_guess(struct go_heap *heap, struct go_frames *frames)
{
	if (HAS_LINK_REGISTER)
		guess_by_links(heap, frames);
	else
		guess_by_sizes(heap, frames);
}

static void emit_local(void *context, const struct go_local *local)
{
	struct go_heap *heap = context;
	uint32_t index;
	struct go_type *type = go_type_at(&heap->types, local->type_key);
	if (!type || !type->has_pointers)
		return;
	*go_variable_at(heap, GO_OF_DWARF | local->id, &index) = (struct go_variable){
		.name = local->name + (*local->name == '&'), .function = local->function, .type = type
	};
	heap->next = (struct managed_reference){ .name = go_name(NAME_VARIABLE, index, 0),
		                                 .kind = REFERENCE_VARIABLE };
	uint64_t count = go_word(heap, local->pieces[1]), capacity = go_word(heap, local->pieces[2]);
	if (local->is_whole)
		go_emit_value(heap, type, local->pieces[0]);
	else if (type->kind == GO_SLICE)
		go_emit_slice(
			heap, type,
			(struct go_slice){ go_word(heap, local->pieces[0]), count, MAX(count, capacity) });
}

/* `bits` is 0 where any word may be a pointer. */
static void emit_words(struct go_heap *heap, const struct go_frames *frames, uint64_t entry,
                       struct go_range range, uint64_t bits)
{
	const struct go_source source = { frames->stack, .is_conservative = !bits };
	if (range.start < frames->stack.start || range.end > frames->stack.end)
		return;
	for (uint64_t at = range.start; at < range.end && heap->steps_left;) {
		uint64_t word = (at - range.start) / GO_WORD;
		uint8_t byte = UINT8_MAX;
		heap->next =
			(struct managed_reference){ .name = go_name(NAME_FRAME, frames->stack.end - at,
			                                            entry ? entry - heap->image.text : 0),
			                            .kind = REFERENCE_VARIABLE };
		if (bits && !go_image_read(&heap->image, bits + word / NBBY, &byte, 1))
			return;
		if (go_skip_absent(heap, &at, range.end))
			at = byte >> word % NBBY & 1 ? go_emit_untyped(heap, &source, at) : at + GO_WORD;
	}
}

static struct go_range words_from(uint64_t start, uint64_t count)
{
	return (struct go_range){ start, start + count * GO_WORD };
}

/* Locals end at a saved frame pointer, and arguments start above a return address. */
static void emit_frame(struct go_heap *heap, const struct go_frames *frames,
                       const struct go_stack_frame *frame, bool is_exact)
{
	const struct go_call call = heap->calls.items[frame->call];
	uint64_t end = frame_end(heap, frame), locals = end - (call.frame_bytes ? GO_WORD : 0),
		 arguments = end + GO_WORD, count = 0;
	struct stack_object object;
	if (is_exact && call.locals.bits)
		emit_words(heap, frames, call.entry,
		           words_from(locals - (uint64_t)call.locals.count * GO_WORD, call.locals.count),
		           call.locals.bits);
	else
		emit_words(heap, frames, call.entry, (struct go_range){ frame->start, end }, 0);
	emit_words(heap, frames, call.entry, words_from(arguments, call.arguments.count),
	           is_exact ? call.arguments.bits : 0);
	if (call.objects)
		go_image_read(&heap->image, call.objects, &count, sizeof count);
	for (uint64_t i = 0;
	     i < MIN(count, MAX_OBJECTS) &&
	     go_image_read(&heap->image, call.objects + GO_WORD + i * sizeof object, &object, sizeof object);
	     i++)
		emit_words(heap, frames, call.entry,
		           words_from((object.offset < 0 ? locals : arguments) +
		                              (uint64_t)(int64_t)object.offset,
		                      (uint64_t)llabs(object.pointer_bytes) / GO_WORD),
		           0);
}

/* The outermost frame that has a pointer is its owner. */
void go_emit_frames(struct go_heap *heap, const struct go_frames *frames, bool names_locals)
{
	for (size_t i = frames->count; names_locals && i--;) {
		const struct go_stack_frame *frame = &frames->items[i];
		go_dwarf_locals(&heap->dwarf, heap->calls.items[frame->call].entry, frame->return_address,
		                frame_end(heap, frame) + CALL_PUSHES_BYTES, emit_local, heap);
	}
	/* A frame that a signal has stopped has no map, like that of the handler's code below it. */
	for (size_t i = frames->count; i--;)
		emit_frame(heap, frames, &frames->items[i],
		           !i || heap->calls.items[frames->items[i - 1].call].locals.bits);
	if (!frames->count)
		emit_words(heap, frames, 0, frames->stack, 0);
}
