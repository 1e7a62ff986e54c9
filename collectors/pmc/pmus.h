/* What sysfs says about the machine's performance monitoring units. */
#pragma once

#include <linux/perf_event.h>
#include <stdbool.h>
#include <stddef.h>

enum { MAX_CORE_KINDS = 6 };

struct event_variants {
	struct perf_event_attr items[MAX_CORE_KINDS];
	size_t count; /* 0 if it cannot be counted on every kind */
};

/* What to open for a thread, so that the event is counted wherever the thread runs. Intel's hybrid CPUs and
 * Arm's big.LITTLE have a PMU for each kind of core, and a thread's counter counts on only one of them. A
 * counter for one CPU finds the right PMU by itself. */
struct event_variants pmus_event_variants(int sys_fd, const struct perf_event_attr *event);

/* Whether the event's PMU is shared by several CPUs, as that of a memory controller is. */
bool pmus_event_is_uncore(int sys_fd, const struct perf_event_attr *event);
