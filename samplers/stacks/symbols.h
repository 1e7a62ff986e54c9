/* Names for the frames of a call stack. */
#pragma once

#include "samplers/stacks/unwind.h"

#include <jansson.h>

/* [{function, module, file, line, inlined, offset, build_id}], innermost first. Frames within the allocator
 * and below main are left out. */
json_t *symbols_describe(const struct modules *modules, const struct call_stack *stack);
/* One such frame. It takes over `function`. */
json_t *symbols_frame(const struct module *module, uint64_t address, json_t *function, const char *file,
                      int line, bool inlined);
/* Whether the frame is a standard library's, or a thin wrapper around malloc. */
bool symbols_is_plumbing(const json_t *frame);
/* The index of the innermost frame that is not. */
size_t symbols_own_frame(const json_t *frames);
