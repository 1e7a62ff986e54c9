/* What the parts of the Go walker share during a trace. */
#pragma once

#include "samplers/heaps/go/types.h"
#include "samplers/heaps/indexed.h"
#include "samplers/heaps/objects.h"
#include "samplers/target/variables.h"

/* An object of Go does not say what it is, so each reference says how to read what it points to. */
enum go_form {
	FORM_VALUE, /* of the reference's type, if it has one */
	FORM_SLICE,
	FORM_CHANNEL,
	FORM_MAP,
	FORM_TRIE, /* the root of a sync.Map, since Go 1.24 */
	/* These are no blocks of the heap, or share their address with one. */
	FORM_LIST,
	FORM_GOROUTINES, /* all that one go statement has started; its address is twice the statement's */
	FORM_GOROUTINE,
	FORM_TIMERS,
	FORM_TIMER,
	FORM_DEFERRED, /* the calls that a goroutine has deferred in loops, at the head of their list */
};

/* What one reference says about its target. */
struct go_view {
	uint64_t address; /* to which the reference points */
	uint32_t length, capacity;
	uint16_t type;
	uint8_t form;
	bool is_conservative; /* from a word that may be a stale pointer */
};

/* An allocated slot of a span. */
struct go_block {
	uint64_t address, bytes;
	struct go_range usable; /* without its header */
	uint64_t span, span_end, arena;
	bool has_pointers;
};

/* The object that was last inspected. */
struct go_object {
	struct go_view view;
	struct go_block block; /* its address is 0 outside the heap */
	struct go_type *type;
	uint64_t code;                 /* of a closure, or 0 */
	uint64_t first, stride, count; /* of an array's elements. `count` is of those in use */
};

enum go_name_kind {
	NAME_FIELD = 1,
	NAME_OFFSET,
	NAME_CAPTURED,
	NAME_VARIABLE,
	NAME_FRAME,
	NAME_GOROUTINE,
	NAME_STATEMENT,
	NAME_DEFERRED,
	NAME_TIMERS
};
enum { GO_MAX_USERS = 3, GO_LIST_BYTES = 48, GO_TRIE_ROOT = 16 };

struct go_variable {
	uint64_t address;
	const char *name, *function; /* the second of a local */
	struct go_type *type;
	uint64_t users[GO_MAX_USERS]; /* functions that refer to a global without a symbol */
};

struct go_heap {
	struct go_image image;
	struct go_dwarf dwarf;
	struct go_types types;
	struct names symbols;
	struct page_cache *cache;
	uint64_t steps_left; /* the trace's budget of reads, which ends every loop over a hostile heap */

	uint64_t arenas, all_goroutines, goroutine_entry; /* the last is an offset in runtime.g */
	uint64_t masks[2];                                /* of the pointers in data and in bss */
	bool has_symbols;
	INDEXED(struct go_variable) variables; /* by address, or by a local's entry in DWARF */
	INDEXED(struct go_call) calls;         /* by return address */

	/* These are of one trace. */
	INDEXED(struct go_view) views;           /* by object */
	INDEXED(struct go_goroutine) goroutines; /* the index has the first of each go statement */
	struct {
		uint64_t *items; /* where each processor has the slice that is its heap */
		size_t count, capacity;
	} timers;
	struct hash_table of_runtime; /* blocks that are not to be followed */
	struct go_object object;

	managed_visitor *visit;
	void *context;
	struct managed_reference next; /* the kind, the name and the entry of what is emitted */
	bool wants_all;                /* of a large map's entries */
	uint32_t entries;              /* that have been emitted */
};

static inline uint64_t go_name(enum go_name_kind kind, uint64_t index, uint64_t offset)
{
	return (uint64_t)kind << 60 | (index & 0xfffffff) << 32 | (uint32_t)offset;
}

bool go_read(struct go_heap *heap, uint64_t address, void *out, size_t length);
/* 0 if it cannot be read. */
uint64_t go_word(struct go_heap *heap, uint64_t address);
/* For what a list's head leads to: a copy from before the head's stamp may lack its newest members. */
bool go_read_since(struct go_heap *heap, uint32_t stamp, uint64_t address, void *out, size_t length);
/* Whether any of the page is resident. If not, moves the address to the next that is, or to `end`. */
bool go_skip_absent(struct go_heap *heap, uint64_t *address, uint64_t end);

void go_emit(struct go_heap *heap, struct go_view view);
struct go_view go_view_in(const struct managed_reference *reference);
/* What is emitted next belongs to that entry. Those before it that had no reference are counted. */
void go_start_entry(struct go_heap *heap, uint64_t entry);
/* Counts up to that many in all. */
void go_end_entries(struct go_heap *heap, uint64_t count);
/* For a collection that has no pointers. */
void go_count_entries(struct go_heap *heap, uint64_t count);

static inline uint16_t go_id(const struct go_type *type)
{
	return type ? type->id : 0;
}
