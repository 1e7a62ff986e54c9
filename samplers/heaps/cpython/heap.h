/* What one trace of a CPython process knows, beside the objects. */
#pragma once

#include "samplers/heaps/cpython/dicts.h"
#include "samplers/heaps/cpython/handles.h"
#include "samplers/heaps/indexed.h"

enum { MAX_INTERPRETERS = 16, MAX_ANCHORS_OF_KIND = 16 };

enum python_role {
	ROLE_NONE,
	ROLE_NAMESPACE,      /* a dict whose keys are names */
	ROLE_MODULE,         /* one whose variables are among the roots */
	ROLE_EXIT_CALLBACKS, /* no object, but atexit's array of them */
};

struct python_module {
	uint64_t object, dict, name, file;
	bool is_own;     /* the program's, and no library's */
	bool is_dynamic; /* it was not imported by its name */
};

/* A type, as a user would tell them apart: functions and coroutines by their code. */
struct python_label {
	const struct python_class *class;
	uint64_t code;
	const struct python_class *content; /* that a tuple is there for, or that a type object is */
	bool is_of_task;                    /* the code is that of a task which waits for the object */
};

struct python_heap {
	struct python python;
	uint64_t runtime;
	struct interpreter_layout offsets; /* with those that are published */
	uint64_t interpreters[MAX_INTERPRETERS];
	size_t interpreter_count;
	struct {
		struct python_module *items;
		size_t count, capacity;
	} modules;
	INDEXED(struct python_label) labels;
	/* The code objects met so far. `names` has the names that the first `scanned` of them use. */
	struct {
		uint64_t *items;
		size_t count, capacity, scanned;
		struct hash_table by_address, names;
	} codes;
	struct hash_table anchors; /* how many each code object or context variable has had */
	size_t source_bytes;
};

/* A coroutine and its context move from queue to queue, so no path to them lasts. The first few of each kind
 * are therefore named for themselves, and only the rest after what holds them. */
static inline bool heap_may_anchor(struct python_heap *heap, uint64_t kind)
{
	uint32_t *count = hash_table_at(&heap->anchors, kind);
	*count = *count == NO_INDEX ? 1 : *count + 1;
	return *count <= MAX_ANCHORS_OF_KIND;
}

/* Where references go. */
struct sink {
	struct python_heap *heap;
	struct python *python;
	managed_visitor *visit;
	void *context;
	uint32_t entries;
	uint32_t repeats; /* so many of the next entries were given already */
};

static inline void sink_put(const struct sink *sink, struct managed_reference reference)
{
	if (python_may_point(reference.address))
		sink->visit(sink->context, &reference);
}

static inline void sink_name(const struct sink *sink, enum reference_kind kind, uint64_t address,
                             uint64_t name)
{
	sink_put(sink, (struct managed_reference){ address, name, .kind = (uint8_t)kind });
}

/* The key may be 0. */
static inline void sink_entry(struct sink *sink, uint64_t key, uint64_t value)
{
	if (sink->repeats) {
		sink->repeats--;
		return;
	}
	struct managed_reference reference = { key, .entry = sink->entries++, .kind = REFERENCE_ENTRY };
	sink_put(sink, reference);
	reference.address = value;
	sink_put(sink, reference);
}
