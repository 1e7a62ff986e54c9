/* The figures by which Go's collector paces itself. They are found in stripped programs too. */
#pragma once

#include "samplers/heaps/go/image.h"

/* Addresses, in the target, of members of runtime.gcController. */
struct go_pacer {
	uint64_t heap_marked; /* uint64: bytes that the last collection found live; 0 before the first */
	uint64_t stack_bytes; /* uint64: the stacks of all goroutines now, which are in none of the others */
	uint64_t heap_in_use, heap_free; /* uint64 each: spans of objects; free and not yet released */
	uint64_t gc_percent;             /* int32: negative with GOGC=off */
	uint64_t memory_limit;           /* int64: GOMEMLIMIT, or INT64_MAX */
};

/* -EAGAIN while the runtime may still be starting, and -ENOTSUP for a version that is not known. */
int go_pacer_locate(const struct go_image *image, struct go_pacer *out, struct error *err);
