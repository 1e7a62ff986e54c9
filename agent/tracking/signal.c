#include "agent/tracking/signal.h"

#include <stdio.h>

static struct unit_text count_format(double count)
{
	struct unit_text out;
	snprintf(out.text, sizeof out.text, "%.*f", count > 0 && count < 1, count);
	return out;
}

/* Page tables take a 512th of the memory that they map. */
#define TABLES (1.0 / 256)

const struct signal_info signals[SIGNAL_COUNT] = {
	[SIGNAL_THREADS] = { "threads", "Threads", 16, 48 * KIB, count_format },
	[SIGNAL_METASPACE] = { "metaspace", "Java metaspace", 0, TABLES, size_format },
	[SIGNAL_HEAP] = { "heap", "Java heap after collection", 0, TABLES, size_format },
	[SIGNAL_MEMORY] = { "memory", "Anonymous and swapped memory", 0, TABLES, size_format },
	[SIGNAL_SHARED] = { "shmem", "Shared memory and tmpfs", 0, TABLES, size_format },
	[SIGNAL_DESCRIPTORS] = { "fds", "Open descriptors", 48, 8 * KIB, count_format },
	[SIGNAL_KERNEL] = { "kernel", "Kernel memory", 0, 1, size_format },
	[SIGNAL_SLAB] = { "slab", "Unreclaimable slab", 0, 0, size_format },
	[SIGNAL_VMALLOC] = { "vmalloc", "Kernel vmalloc memory", 0, 0, size_format },
	[SIGNAL_UNACCOUNTED] = { "unaccounted", "Memory that nothing accounts for", 0, 0, size_format },
};
