/* Intel's hybrid CPUs and Arm's big.LITTLE have a PMU for each kind of core. A counter for one CPU finds the
 * right PMU by itself. One that follows a thread counts only while the thread is on its PMU's cores, so a
 * thread needs one for each kind. */
#pragma once

#include <linux/perf_event.h>
#include <stddef.h>

enum { MAX_CORE_KINDS = 6 };

struct event_variants {
	struct perf_event_attr items[MAX_CORE_KINDS];
	size_t count; /* 0 if it cannot be counted on every kind */
};

/* What to open for a thread, so that the event is counted wherever the thread runs. */
struct event_variants core_kinds_spread(int sys_fd, const struct perf_event_attr *event);
