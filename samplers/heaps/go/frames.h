/* The frames of a goroutine's stack, and the live pointers in them. */
#pragma once

#include "samplers/heaps/go/heap.h"

enum { GO_MAX_FRAMES = 256 };

struct go_frames {
	struct go_range stack;
	struct go_stack_frame {
		uint64_t start, return_address; /* into its function */
		uint32_t call;
	} items[GO_MAX_FRAMES]; /* the innermost first */
	size_t count;
};

/* From where a goroutine has stopped. `link` is its link register, if the CPU has one, or 0. False if that
 * leads nowhere, as when it has moved on. */
bool go_frames_unwind(struct go_heap *heap, struct go_frames *frames, uint64_t stack_pointer,
                      uint64_t address, uint64_t link);
/* Of one that runs. The innermost may be those of calls that have returned. */
void go_frames_guess(struct go_heap *heap, struct go_frames *frames);
void go_emit_frames(struct go_heap *heap, const struct go_frames *frames, bool names_locals);
