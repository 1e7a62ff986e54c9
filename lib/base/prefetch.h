/* Between two samples the agent's records fall out of the CPU's caches, so a long loop asks for them ahead.
 */
#pragma once

#include <stddef.h>

enum { PREFETCH_AHEAD = 8, CACHE_LINE_BYTES = 64 };

/* GCC takes a function that only prefetches for one without effect, and drops the calls that it has not
 * inlined. */
#define PREFETCHER static inline __attribute__((always_inline)) void

PREFETCHER prefetch(const void *object, size_t size)
{
#pragma GCC unroll 8
	for (size_t offset = 0; offset < size; offset += CACHE_LINE_BYTES)
		__builtin_prefetch((const char *)object + offset);
	__builtin_prefetch((const char *)object + size - 1);
}
