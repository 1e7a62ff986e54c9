/* The quantities that are judged. */
#pragma once

#include "lib/base/units.h"
#include "lib/model/fields.h"
#include "lib/model/runtime.h"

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

enum signal_unit { SIGNAL_IN_BYTES, SIGNAL_IN_COUNT };
extern const char *const signal_names[SIGNAL_COUNT + 1], *const signal_unit_names[];

struct signal_info {
	const char *title;   /* opens the reason */
	double min_count;    /* the smallest rise that counts; 0 for a signal in bytes */
	double kernel_bytes; /* the most kernel memory that one unit of it plausibly takes */
	struct unit_text (*format)(double value);
};

extern const struct signal_info signals[SIGNAL_COUNT];

/* Its title, which for a heap says whose it is. */
const char *signal_title(enum signal signal, enum runtime runtime);

static inline bool signal_is_bytes(enum signal signal)
{
	return signals[signal].min_count == 0;
}

/* Whether tracing the kernel's slab allocations can explain it. */
static inline bool signal_has_slab(enum signal signal)
{
	return signal == SIGNAL_SLAB || signal == SIGNAL_KERNEL;
}

/* A process's memory is a sum of its fields. A measure says which of them it takes off. */
enum memory_measure {
	MEMORY_PRIVATE = 0,      /* anonymous plus swapped: what a leak adds to */
	MEMORY_HELD = 1,         /* less what it has freed with MADV_FREE */
	MEMORY_OUTSIDE_HEAP = 2, /* less a Java or Go heap and a metaspace, which are judged apart */
	MEMORY_NATIVE = MEMORY_HELD | MEMORY_OUTSIDE_HEAP, /* SIGNAL_MEMORY */
};
enum { MEMORY_TERM_COUNT = 5 };
extern const struct memory_term {
	enum process_field field;
	enum memory_measure subtracted_in; /* 0 for a term that is added */
} memory_terms[MEMORY_TERM_COUNT];

static inline bool memory_term_counts(const struct memory_term *term, enum memory_measure measure)
{
	return !term->subtracted_in || term->subtracted_in & measure;
}

/* From a process's values. UNKNOWN if its anonymous memory is. */
int64_t process_memory(const int64_t *values, enum memory_measure measure);
/* The figure for lazily freed memory after a reading. One that gives only a bound can lower the last figure,
 * but not raise it. Any of them may be UNKNOWN. */
int64_t process_lazy_free(const int64_t *values, int64_t counted_bytes, int64_t at_most_bytes);
/* From a cgroup's values: anonymous plus swapped memory. */
int64_t cgroup_memory(const int64_t *values);

/* Whether a rise of a heap's floor rests mostly on what no major collection has confirmed. */
static inline bool heap_rise_is_presumed(int64_t presumed_bytes, double rise)
{
	return presumed_bytes > 0 && (double)presumed_bytes > rise / 2;
}

/* How far garbage alone can lift the floor that ZGC's counters give, while what is allocated between two
 * cycles goes from `before` to `after`. The floor holds about that amount, and up to as much again from
 * during the last cycle: a collector that is short of CPU takes as long as the gap between them. */
static inline double heap_garbage_rise(double before, double after)
{
	return 2 * after - before;
}
