#include "lib/model/signal.h"

#include <stddef.h>

const char *const signal_names[SIGNAL_COUNT + 1] = {
	[SIGNAL_THREADS] = "threads",         [SIGNAL_METASPACE] = "metaspace", [SIGNAL_HEAP] = "heap",
	[SIGNAL_MEMORY] = "memory",           [SIGNAL_SHARED] = "shmem",        [SIGNAL_DESCRIPTORS] = "fds",
	[SIGNAL_KERNEL] = "kernel",           [SIGNAL_SLAB] = "slab",           [SIGNAL_VMALLOC] = "vmalloc",
	[SIGNAL_UNACCOUNTED] = "unaccounted",
};
const char *const signal_unit_names[] = { "bytes", "count", NULL };

/* Page tables take a 512th of the memory that they map. */
#define TABLES (1.0 / 256)

const struct signal_info signals[SIGNAL_COUNT] = {
	[SIGNAL_THREADS] = { "Threads", 16, 48 * KIB, count_format },
	[SIGNAL_METASPACE] = { "Java metaspace", 0, TABLES, size_format },
	[SIGNAL_HEAP] = { "Heap after collection", 0, TABLES, size_format },
	[SIGNAL_MEMORY] = { "Anonymous and swapped memory", 0, TABLES, size_format },
	[SIGNAL_SHARED] = { "Shared memory and tmpfs", 0, TABLES, size_format },
	[SIGNAL_DESCRIPTORS] = { "Open descriptors", 48, 8 * KIB, count_format },
	[SIGNAL_KERNEL] = { "Kernel memory", 0, 1, size_format },
	[SIGNAL_SLAB] = { "Unreclaimable slab", 0, 0, size_format },
	[SIGNAL_VMALLOC] = { "Kernel vmalloc memory", 0, 0, size_format },
	[SIGNAL_UNACCOUNTED] = { "Memory that nothing accounts for", 0, 0, size_format },
};

const char *signal_title(enum signal signal, enum runtime runtime)
{
	if (signal == SIGNAL_HEAP && (runtime == RUNTIME_JVM || runtime == RUNTIME_GO))
		return runtime == RUNTIME_GO ? "Go heap after collection" : "Java heap after collection";
	return signals[signal].title;
}

const struct memory_term memory_terms[MEMORY_TERM_COUNT] = {
	{ PROCESS_anon_bytes },
	{ PROCESS_swap_bytes },
	{ PROCESS_lazy_free_bytes, MEMORY_HELD },
	{ PROCESS_heap_resident_bytes, MEMORY_OUTSIDE_HEAP },
	{ PROCESS_metaspace_bytes, MEMORY_OUTSIDE_HEAP },
};

int64_t process_memory(const int64_t *values, enum memory_measure measure)
{
	if (values[memory_terms[0].field] == UNKNOWN)
		return UNKNOWN;
	int64_t bytes = 0;
#pragma GCC unroll 8
	for (const struct memory_term *term = memory_terms; term < memory_terms + MEMORY_TERM_COUNT; term++)
		if (memory_term_counts(term, measure))
			bytes += or_zero(values[term->field]) * (term->subtracted_in ? -1 : 1);
	/* The terms are not read at the same moment. */
	return bytes > 0 ? bytes : 0;
}

int64_t process_lazy_free(const int64_t *values, int64_t counted_bytes, int64_t at_most_bytes)
{
	int64_t last = values[PROCESS_lazy_free_bytes];
	if (counted_bytes != UNKNOWN)
		return counted_bytes;
	return at_most_bytes != UNKNOWN && at_most_bytes < last ? at_most_bytes : last;
}

int64_t cgroup_memory(const int64_t *values)
{
	return plus_optional(values[CGROUP_anon_bytes], values[CGROUP_swap_bytes]);
}
