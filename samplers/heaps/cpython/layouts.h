/* Where CPython keeps things, in its default build for a 64-bit machine. All numbers are offsets in bytes. */
#pragma once

#include "samplers/heaps/walker.h"

/* These are the same in every version. */
enum {
	WORD = 8,
	OB_TYPE = 8,
	OB_SIZE = 16,
	OBJECT_HEAD_BYTES = 16,
	GC_HEAD_BYTES = 16,
	MANAGED_HEAD_BYTES = 16, /* before that */
	MANAGED_DICT = -24,
	MANAGED_VALUES = -32,
	TP_FLAGS = 168,
	TP_BASE = 256,
	TP_DICT = 264,
	LIST_ITEMS = 24,
	CELL_CONTENT = 16,
	METHOD_FUNCTION = 16,
	MODULE_DICT = 16,
	THREAD_NEXT = 8,
	THREAD_INTERPRETER = 16,
};

/* Where an instance of a plain class has its attributes while it has no dict. */
enum values_form { VALUES_NONE, VALUES_BEHIND_POINTER, VALUES_IN_PLACE_OF_DICT, VALUES_INLINE };
/* How a suspended frame says where its stack ends. */
enum top_form { TOP_POINTER, TOP_DEPTH, TOP_INDEX };

struct interpreter_layout {
	/* If set, the next six are not the offsets themselves, but where _PyRuntime's debug offsets give
	 * them. */
	bool is_published;
	uint16_t ending, first, next, threads, collector, thread_frame;
	uint16_t started_before; /* how far the flag that it has started lies before that of its ending */
	uint16_t scanned_bytes;  /* that hold its own objects, and none of its caches */
	uint16_t thread_dict, thread_context;
	int16_t c_frame; /* of the frame within what `thread_frame` points to; or -1 if that is the frame */
};

struct frame_layout {
	uint16_t code, previous, globals, locals, top;
	enum top_form top_form;
	uint16_t in_object;       /* of the pointer to it in a frame object; 0 if they are one */
	uint16_t object_previous; /* of a frame object */
	uint16_t in_generator;    /* of the pointer to it, or of itself if the generator has a state */
	uint16_t generator_state;
	bool has_tags;
};

struct code_layout {
	uint16_t arguments, flags, first_line, constants, names, file, name;
	uint16_t variables[3]; /* tuples that name a frame's slots, in order */
};

struct python_layout {
	const char *mark; /* a symbol that is new in a version without Py_Version */
	unsigned minor;
	uint32_t pool_bytes, arena_bytes;
	uint16_t ascii_data, compact_data, tuple_items, shared_keys;
	uint16_t values_data, traceback; /* within a table of values, and within an exception */
	uint8_t int_size_shift;
	enum values_form values_form;
	bool has_compact_keys, has_ring_queue, has_outer_writer;
	struct function_layout {
		uint16_t code, globals, defaults, keyword_defaults, closure;
	} function;
	struct code_layout code;
	struct frame_layout frame;
	struct interpreter_layout interpreter;
};

/* NULL for an unknown version. */
const struct python_layout *python_layout_of(unsigned minor);
/* By its symbols. Also gives the address of _PyRuntime. */
int python_identify(const struct heap_target *target, const struct python_layout **layout, uint64_t *runtime,
                    struct error *why);
