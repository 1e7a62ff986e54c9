/* A JVM's counters, from its file, or else from its memory. */
#pragma once

#include "lib/gauges/gauges.h"
#include "lib/gauges/jvm_file.h"

/* It can block. The map may be empty, or else adds what the file lacks. -ENODATA if neither has anything. */
int jvm_counters_read(int process_fd, const struct jvm_file *file, const struct gauge_map *map,
                      struct hsperf *out);
/* Whether a map would add to the file, which gave these counters. */
bool jvm_counters_need_gauges(const struct jvm_file *file, const struct hsperf *counters);
