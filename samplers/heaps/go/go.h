#pragma once

#include "samplers/heaps/walker.h"

extern const struct heap_walker go_walker;

/* For tests: a heap whose program has no file to give its version, its symbols or DWARF. */
void *go_open_as(const struct heap_target *target, const char *version, uint64_t most_steps);
