/* Names for the frames of a call stack. */
#pragma once

#include "lib/model/diagnosis.h"
#include "samplers/target/unwind.h"

/* Innermost first. Frames within the allocator and below main are left out. */
struct stack_frame_list symbols_describe(const struct modules *modules, const struct call_stack *stack);
struct stack_frame *symbols_frame(const struct module *module, uint64_t address, const char *function,
                                  const char *file, int line, bool inlined);
/* A hash that is equal for stacks that differ only far from their own frame, as those of the main thread and
 * a worker do. `with_callees` also hashes the frames between that one and the allocator. */
uint64_t symbols_identity(const struct modules *modules, const struct call_stack *stack, bool with_callees);
/* Whether the frame is a standard library's, or a thin wrapper around malloc. */
bool symbols_is_library_code(const struct stack_frame *frame);
/* The index of the innermost frame of the program's own code. In stripped code, of the most useful name. */
size_t symbols_own_frame(const struct stack_frame_list *frames);
