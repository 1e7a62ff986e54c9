/* What a kind of heap must offer for its objects to be counted and their holders found. A walker only reads,
 * while the target runs, and trusts nothing that it reads. */
#pragma once

#include "lib/base/alloc.h"
#include "samplers/heaps/interest.h"
#include "samplers/heaps/objects.h"
#include "samplers/heaps/types.h"
#include "samplers/target/modules.h"

struct heap_target {
	const struct target_process *process;
	const struct target_layout *layout;
	const struct modules *modules;
	struct types *types;
	const char *allocator; /* as its symbols show it, or NULL */
	enum runtime runtime;
	const char *runtime_path; /* of the module that holds it, or NULL */
	/* Where a runtime's own heap is left out of the spans, and so counts among the roots; or NULL. */
	const struct spans *unsearched;
};

enum span_kind {
	SPAN_OBJECTS,
	SPAN_ONE_OBJECT,
	SPAN_METADATA, /* the allocator's own, whose pointers hold nothing */
};

struct span {
	uint64_t start, end;
	enum span_kind kind;
	unsigned heap; /* set by heaps_refresh */
};

struct spans {
	struct span *items;
	size_t count, capacity;
};

struct heap_object {
	uint64_t address;
	uint64_t bytes;    /* that it takes of the heap */
	uint32_t overhead; /* the part of those that the program cannot use */
	uint64_t first_word;
	const uint64_t *words; /* all that it can use, if the walk has them at hand; or NULL */
};

/* The part of a span whose objects are still to be visited. */
struct cursor {
	const struct span *span;
	uint64_t address, end;
	bool at_boundary;                /* the last walk ended at this address */
	uint64_t skipped_bytes;          /* in swap, torn, or not of this heap */
	const struct interest *interest; /* NULL for all */
};

/* An object of a runtime that counts references, in a block of any heap. */
struct counted_object {
	const char *type; /* it lives as long as the target's types */
	uint64_t address; /* to which its references point */
	uint64_t start;   /* of its header */
	uint32_t references;
	uint64_t weak_words; /* a bit for each of the block's first words that holds nothing alive */

	bool is_collected; /* if it is part of a cycle */
	bool is_of_class;  /* and not of a built-in type */
	/* Whether its other pointers, and those in its tables, are all counted. An extension's may be
	 * borrowed. */
	bool counts_all;
	bool has_chained_tables;
};

typedef void object_visitor(void *context, const struct heap_object *object);
/* `offset` is that of the pointer within its object. */
typedef void reference_visitor(void *context, uint64_t offset, uint64_t address);

struct heap_walker {
	const char *name;
	/* Its objects are inferred from the pointers to them, so they can be neither counted nor called lost.
	 */
	bool is_conservative;
	const char *free_memory_remedy;
	const struct object_model
		*model; /* of a managed heap; if that adds no spans, it needs only open and close */

	/* NULL unless the process may have such a heap. `others` are the spans of the walkers before it. */
	void *(*open)(const struct heap_target *target, const struct spans *others);
	/* Adds the spans as they are now. Gives false if some small, free blocks will pass for objects. */
	bool (*refresh)(void *heap, struct spans *spans);
	/* Optional. Does a slice of what must come before a search, and gives whether that is complete. */
	bool (*prepare)(void *heap);
	/* Visits the objects in use that start before the cursor's end, by address, and moves it past them.
	 */
	void (*objects)(void *heap, struct cursor *cursor, object_visitor *visit, void *context);
	/* The object in use that starts at an address within the span. */
	bool (*find)(void *heap, const struct span *span, uint64_t address, struct page_cache *cache,
	             struct heap_object *out);
	/* Visits at least those that pass the filter. NULL passes all. */
	void (*references)(const struct heap_object *object, const struct address_filter *filter,
	                   struct window *scratch, reference_visitor *visit, void *context);
	/* NULL if only its size is known. The name lives as long as the target's types. */
	const char *(*type_name)(const struct heap_target *target, const struct heap_object *object);
	/* Both or neither, of a runtime that counts references. The block may be another heap's. */
	bool (*identify)(void *heap, const struct heap_object *block, struct counted_object *out);
	bool (*has_no_collector)(void *heap);
	void (*close)(void *heap);
};

/* The `open` of a runtime's walker: a zeroed state that starts with the target, or NULL for another runtime.
 */
static inline void *heap_open_managed(const struct heap_target *target, enum runtime runtime, size_t bytes)
{
	if (target->runtime != runtime || !target->runtime_path)
		return NULL;
	const struct heap_target **state = xcalloc(1, bytes);
	*state = target;
	return state;
}

static inline uint64_t object_usable_bytes(const struct heap_object *object)
{
	return object->bytes - object->overhead;
}
