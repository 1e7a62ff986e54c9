/* The functions of a Go program, and the lines and frames of their code. */
#pragma once

#include "samplers/heaps/go/image.h"

bool go_has_function(const struct go_image *image, const char *name);
/* Of the function whose code holds the address, or 0. */
uint64_t go_function_entry(const struct go_image *image, uint64_t address);
/* Of that function, and not of one that is inlined there; or NULL. The caller frees it. */
char *go_function_name(const struct go_image *image, uint64_t address);
bool go_is_entry_of(const struct go_image *image, uint64_t address, const char *name);

/* The frame, as a finding has it, that made the call. NULL outside Go's code. */
struct stack_frame *go_frame(const struct go_image *image, uint64_t return_address);
/* If that frame is inlined, an address that stands for its caller; and else 0. */
uint64_t go_inlined_caller(const struct go_image *image, uint64_t return_address);

/* The innermost frame outside the standard library, or else outside the runtime. */
size_t go_own_frame(const struct go_image *image, const struct stack_frame_list *stack);

/* What the collector knows of a frame that waits for a call to return. */
struct go_call {
	uint64_t entry;
	int64_t frame_bytes; /* without what the call has pushed; -1 if it is not known */
	struct go_words {
		uint64_t bits; /* the address of one for each word that holds a live pointer, or 0 */
		uint32_t count;
	} arguments, locals;
	uint64_t objects; /* the table of its variables whose address is taken, or 0 */
	bool is_injected; /* a signal handler has made up the call of its function */
};

struct go_call go_call_at(const struct go_image *image, uint64_t return_address);
