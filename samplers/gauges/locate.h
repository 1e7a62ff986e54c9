/* Finds and verifies the addresses of a runtime's gauges. */
#pragma once

#include "samplers/gauges/runtimes.h"

/* -EAGAIN if it is too early for some of them, and -ENOTSUP for a runtime or a version that has none. */
int gauges_locate(const struct gauge_target *target, enum runtime runtime, struct gauge_map *map);
