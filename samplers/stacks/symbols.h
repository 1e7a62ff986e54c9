/* Names for the frames of a call stack. */
#pragma once

#include "samplers/stacks/unwind.h"

#include <jansson.h>

/* [{function, module, file, line, inlined, offset, build_id}], innermost first. Frames within the allocator
 * and below main are left out. */
json_t *symbols_describe(const struct modules *modules, const struct call_stack *stack);
/* The index of the innermost frame that is not a standard library's or a thin wrapper around malloc. */
size_t symbols_own_frame(const json_t *frames);
