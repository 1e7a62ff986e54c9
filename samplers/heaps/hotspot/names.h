/* The names of references. A handle says only where to look, since few are ever asked for. */
#pragma once

#include "samplers/heaps/hotspot/heap.h"

enum name_kind {
	NAME_FIELD = 1, /* of that class, at that offset */
	NAME_STATIC,
	NAME_LOADER, /* of that class; none for the boot loader */
	NAME_CLASSES,
	NAME_THREADS, /* that group */
	NAME_LOCAL,   /* that one of the heap's locals */
	NAME_SUSPENDED_LOCAL,
	NAME_ITS_LOADER,
	NAME_VALUE,
	NAME_GLOBAL_HANDLES,
};

enum { NAME_KIND_SHIFT = 56, NAME_CLASS_SHIFT = 32 };

static inline uint64_t hotspot_name(enum name_kind kind, const struct hotspot_class *class, uint32_t number)
{
	return (uint64_t)kind << NAME_KIND_SHIFT |
	       (uint64_t)(class ? class->index + 1 : 0) << NAME_CLASS_SHIFT | number;
}

struct managed_name hotspot_name_text(struct hotspot_heap *heap, uint64_t name);
