/* The pointers into the heaps from outside them: globals, threads, other mappings and epoll sets. */
#pragma once

#include "samplers/heaps/spans.h"
#include "samplers/target/threads.h"

/* Where several kinds reach an object, the earliest holds it. */
enum root_kind {
	ROOT_GLOBAL,
	ROOT_THREAD_LOCAL,
	ROOT_STACK,
	ROOT_EPOLL,
	ROOT_LIBC_GLOBAL, /* whose buffers are full of stale words */
	ROOT_MAPPING,
	ROOT_HOLDING_KINDS,
	ROOT_DEAD_STACK = ROOT_HOLDING_KINDS, /* below the stack pointer */
};

struct root {
	uint64_t pointer;
	/* A global's address; a thread-local variable's distance from the thread pointer; or else the end of
	 * the mapping. */
	uint64_t place : 56;
	uint64_t kind : 8;
	uint32_t buffer_bytes; /* of the buffer whose end it may be, or 0 */
};

static inline bool root_is_global(enum root_kind kind)
{
	return kind == ROOT_GLOBAL || kind == ROOT_LIBC_GLOBAL;
}

typedef void root_visitor(void *context, const struct root *root);

struct root_scan;

/* It visits the roots that pass the filter, and up to `spare` others among globals and threads. The spans and
 * the filter must outlive it. */
struct root_scan *roots_start(const struct heap_target *target, const struct spans *heap,
                              const struct address_filter *filter, size_t spare);
/* Does a slice of some milliseconds, and gives whether it has come to the end. */
bool roots_scan(struct root_scan *scan, root_visitor *visit, void *context);
/* Accepts NULL. */
void roots_free(struct root_scan *scan);

/* Whether a pointer that a program follows can lie in it. */
bool mapping_may_hold_roots(const struct mapping *mapping);
