/* Looks for a class statement in the program's source. */
#pragma once

#include "samplers/heaps/walker.h"

/* The line of the last `class NAME` before `body_line` or, if that is 0, of the only one. Returns 0 if there
 * is none, or once `*read_bytes`, a running total, is too large. */
int source_class_line(const struct heap_target *target, const char *path, const char *name, int body_line,
                      size_t *read_bytes);
