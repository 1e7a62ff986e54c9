/* Where each version of Go keeps what is read of its runtime. Offsets are in bytes, for 64-bit programs. What
 * is the same in all of them stands where it is used. */
#pragma once

#include "lib/base/error.h"

#include <stdbool.h>
#include <stdint.h>

/* Where the bits are that say which words of an object are pointers. */
enum go_bitmap {
	GO_BITMAP_UNKNOWN,     /* the objects of this version are not read */
	GO_BITMAP_ARENA_PAIRS, /* two bits for each word, in the arena's record */
	GO_BITMAP_ARENA_BITS,  /* one bit, and one for each 64 words that ends an object's pointers */
	GO_BITMAP_HEADERS,     /* at the end of a span of small objects; a larger object has its type */
};

struct go_layout {
	unsigned minor; /* the 22 of Go 1.22 */
	struct go_table_layout {
		uint32_t magic;
		uint16_t types, function_data;              /* in runtime.moduledata */
		uint8_t programs;                           /* the size of runtime._func, which they follow */
		uint8_t call_bytes, call_name, call_parent; /* of runtime.inlinedCall */
	} tables;
	struct go_span_layout {
		enum go_bitmap bitmap;
		uint32_t in_arena; /* runtime.heapArena.spans */
		uint8_t objects, allocated, class, object_bytes, large_type;
	} span;
	struct go_goroutine_layout {
		uint8_t system_call, status;
		uint8_t next_deferred; /* in runtime._defer */
	} goroutine;
	struct go_timer_layout {
		uint8_t stride;        /* of the heap of timers */
		uint8_t period, owner; /* its function and the argument follow the period */
	} timer;
	uint8_t channel_type;
	uint8_t cycle_bytes; /* of runtime.memRecordCycle */
	bool has_swiss_maps;
	bool has_inline_marks; /* Green Tea's, which follow the bitmap of a span */
};

/* From a version as `go version` gives it, with its experiments. -ENOTSUP for an unknown one. */
int go_layout_find(struct go_layout *layout, const char *version, struct error *err);
