/* The quantities that are judged. */
#pragma once

#include "detectors/verdict.h"

#include <stdbool.h>

/* Where several of one process rise, the first is the likeliest cause of the others. */
enum signal {
	SIGNAL_THREADS,
	SIGNAL_METASPACE,
	SIGNAL_HEAP,
	SIGNAL_MEMORY,
	SIGNAL_SHARED,
	SIGNAL_DESCRIPTORS,
	SIGNAL_KERNEL,
	SIGNAL_SLAB,
	SIGNAL_VMALLOC,
	SIGNAL_UNACCOUNTED,
	SIGNAL_COUNT
};

struct signal_info {
	const char *name;
	const char *title;   /* opens the reason */
	double min_count;    /* the smallest rise that counts; 0 for a signal in bytes */
	double kernel_bytes; /* the most kernel memory that one unit of it plausibly takes */
	value_format *format;
};

extern const struct signal_info signals[SIGNAL_COUNT];

static inline bool signal_is_bytes(enum signal signal)
{
	return signals[signal].min_count == 0;
}
