#include "samplers/heaps/hotspot/frames.h"

#include "lib/base/alloc.h"
#include "samplers/heaps/hotspot/classes.h"
#include "samplers/target/instruction.h"

#include <sys/param.h>

enum { MAX_FRAMES = 1024, MAX_CODE_HEAPS = 8, MAX_HOPS = 4096, FREE_SEGMENT = 0xff, MAX_TRIES = 3 };
/* In words from an interpreted frame's pointer. They are the same on x86-64 and AArch64. */
enum { FRAME_METHOD = -3, FRAME_SENDER_SP = -1, FRAME_RETURN = 1, FRAME_LOCALS = 2 };
enum { ARM64_FIRST_LOCAL = -8 }; /* its address, or since Java 21 its distance in words */

struct frame {
	uint64_t sp, pc, fp; /* as in a JavaFrameAnchor */
};

static uint64_t word_at(struct hotspot_heap *heap, uint64_t address, int64_t index)
{
	return hotspot_native(heap, address + (uint64_t)(index * WORD), WORD);
}

static bool is_interpreted(struct hotspot_heap *heap, uint64_t pc)
{
	const struct hotspot_entries *at = &heap->layout->at;
	uint64_t stubs = word_at(heap, at->interpreter, 0);
	return pc - word_at(heap, stubs + at->stubs_start, 0) <
	       hotspot_native(heap, stubs + at->stubs_bytes, 4);
}

/* Each segment of a code heap has a byte that says how far back to hop towards the start of its block. */
static uint64_t find_blob(struct hotspot_heap *heap, uint64_t pc)
{
	const struct hotspot_entries *at = &heap->layout->at;
	uint64_t heaps = word_at(heap, at->code_heaps, 0), count = hotspot_native(heap, heaps, 4);
	for (int64_t i = 0; i < (int64_t)MIN(count, MAX_CODE_HEAPS); i++) {
		uint64_t code = word_at(heap, word_at(heap, heaps + at->array_items, 0), i),
			 low = word_at(heap, code + at->code_memory + at->memory_low, 0),
			 map = word_at(heap, code + at->code_segments + at->memory_low, 0),
			 shift = hotspot_native(heap, code + at->code_segment_shift, 4) % 64,
			 segment = (pc - low) >> shift;
		if (pc < low || pc >= word_at(heap, code + at->code_memory + at->memory_high, 0))
			continue;
		for (uint64_t hops = 0, hop;
		     hops < MAX_HOPS && (hop = hotspot_native(heap, map + segment, 1)) != FREE_SEGMENT;
		     hops++, segment -= hop)
			if (!hop)
				return low + (segment << shift) + at->block_bytes;
	}
	return 0;
}

/* Steps to the caller. Gives the Method of the frame that it leaves, and where that frame's slots end. */
static uint64_t leave_frame(struct hotspot_heap *heap, struct frame *frame, uint64_t *end)
{
	const struct hotspot_entries *at = &heap->layout->at;
	frame->pc &= instruction_address_mask();
	if (is_interpreted(heap, frame->pc)) {
		uint64_t fp = frame->fp, method = word_at(heap, fp, FRAME_METHOD);
		uint64_t constant = word_at(heap, method + at->method_constant, 0);
		*end = fp + WORD * (FRAME_LOCALS + hotspot_native(heap, constant + at->method_locals, 2));
		/* On arm64 a word of padding may lie below the locals. */
		uint64_t first = word_at(heap, fp, ARM64_FIRST_LOCAL);
		*end += first == *end || fp + first * WORD == *end ? WORD : 0;
		*frame = (struct frame){ word_at(heap, fp, FRAME_SENDER_SP), word_at(heap, fp, FRAME_RETURN),
			                 word_at(heap, fp, 0) };
		return method;
	}
	uint64_t blob = find_blob(heap, frame->pc),
		 words = blob ? hotspot_native(heap, blob + at->blob_frame_words, 4) : 0,
		 sp = frame->sp + words * WORD;
	/* The frame pointer that it has saved is a register of its caller. */
	*end = words ? sp - 2 * (uint64_t)WORD : 0;
	*frame = (struct frame){ sp, word_at(heap, sp, -1), word_at(heap, sp, -2) };
	return word_at(heap, blob + at->blob_method, 0);
}

static char *name_method(struct hotspot_heap *heap, uint64_t method)
{
	const struct hotspot_entries *at = &heap->layout->at;
	uint64_t constant = word_at(heap, method + at->method_constant, 0),
		 constants = word_at(heap, constant + at->method_constants, 0);
	const struct hotspot_class *class =
		hotspot_class(heap, word_at(heap, constants + at->constants_class, 0));
	struct symbol name =
		hotspot_constant(heap, constants, hotspot_native(heap, constant + at->method_name, 2));
	SCOPED char *class_name = class && *name.text ? hotspot_class_name(heap, class) : NULL;
	return class_name ? xasprintf("%s.%s", class_name, name.text) : NULL;
}

static char *find_method(struct hotspot_heap *heap, const struct frame_slot *slot)
{
	struct frame frame;
	page_cache_clear(heap->cache);
	if (!hotspot_read_native(heap, slot->thread + heap->layout->at.thread_anchor, &frame, sizeof frame) ||
	    !frame.sp || slot->address < frame.sp)
		return NULL;
	frame.pc = frame.pc ? frame.pc : word_at(heap, frame.sp, -1);
	for (uint64_t i = 0, end = 1; i < MAX_FRAMES && end; i++) {
		uint64_t method = leave_frame(heap, &frame, &end);
		if (slot->address < end)
			return name_method(heap, method);
	}
	return NULL;
}

char *hotspot_method_of_slot(struct hotspot_heap *heap, const struct frame_slot *slot)
{
	char *name = NULL;
	for (int tries = 0; tries < MAX_TRIES && !name; tries++)
		name = find_method(heap, slot);
	return name;
}
