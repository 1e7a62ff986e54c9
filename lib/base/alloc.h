/* Allocation that cannot fail. Linux overcommits, so a refusal means a limit or a bug, and the program
 * aborts. */
#pragma once

#include "lib/base/error.h"

#include <stdarg.h>
#include <stddef.h>
#include <stdlib.h>

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))
#define NEVER_NULL __attribute__((returns_nonnull, warn_unused_result))

/* Aborts if a library's allocation failed. */
NEVER_NULL void *allocated(void *memory);
NEVER_NULL void *xcalloc(size_t count, size_t size);
NEVER_NULL void *xreallocarray(void *memory, size_t count, size_t size);
NEVER_NULL void *xmemdup(const void *memory, size_t size);
NEVER_NULL char *xstrdup(const char *text);
NEVER_NULL char *xstrndup(const char *text, size_t most);
NEVER_NULL PRINTF_LIKE(1) char *xasprintf(const char *format, ...);
NEVER_NULL __attribute__((format(printf, 1, 0))) char *xvasprintf(const char *format, va_list args);

/* Makes room for `needed` items, doubling `*capacity`. New items are not initialised. */
void *array_reserve(void *items, size_t *capacity, size_t needed, size_t item_size);

/* Appends an uninitialised item to a struct with members items, count and capacity, and gives its address. */
#define ARRAY_PUSH(array) \
	((array)->items = array_reserve((array)->items, &(array)->capacity, (array)->count + 1, \
	                                sizeof(__typeof__(*(array)->items))), \
	 &(array)->items[(array)->count++])

/* A binary search. Gives the first `index` below `count` for which `is_before` is false, or else `count`. */
// NOLINTBEGIN(bugprone-macro-parentheses): it declares a name
#define LOWER_BOUND(index, count, is_before) \
	__extension__({ \
		size_t low_ = 0, high_ = (count); \
		while (low_ < high_) { \
			size_t index = low_ + (high_ - low_) / 2; \
			if (is_before) \
				low_ = index + 1; \
			else \
				high_ = index; \
		} \
		low_; \
	})
// NOLINTEND(bugprone-macro-parentheses)

static inline void memory_release(void *address_of_pointer)
{
	free(*(void **)address_of_pointer);
}
/* Frees the pointer when it leaves scope. */
#define SCOPED __attribute__((cleanup(memory_release)))
