#pragma once

#include "samplers/heaps/walker.h"

extern const struct heap_walker go_walker;

/* With a lower limit on the reads of a trace, for the fuzzer. */
void *go_open_with_limit(const struct heap_target *target, uint64_t most_steps);
