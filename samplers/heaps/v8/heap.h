/* The state of one trace, and the reading of single values. A value is a word as V8 stores it: a small
 * integer in the upper half, or an object's address plus 1. What cannot be read is 0. */
#pragma once

#include "samplers/heaps/indexed.h"
#include "samplers/heaps/v8/chunks.h"
#include "samplers/heaps/v8/layout.h"

/* The parts of a reference's role. */
enum {
	ROLE_NATIVE_DEPTH = 3, /* not 0 for a block of malloc */
	ROLE_BELOW_ENTRY = 1 << 2,
	ROLE_HANDLES = 1 << 3,
	ROLE_NODES_BLOCK = 1 << 4, /* and not an addon's */
	ROLE_EPOCH_SHIFT = 5,      /* the number of scavenges that had been seen when it was read */
};

/* A name's handle is a value plus one of these, or a multiple of 8 for an anchor. */
enum name_tag { NAME_PROPERTY = 0, NAME_VARIABLE = 2, NAME_LOCAL = 4, NAME_WEAK_VALUE = 6 };
enum { NAME_REGISTER_SHIFT = 56 };

/* Classes of Node.js that are read in a way of their own. */
enum node_class { NODE_OTHER, NODE_MODULE, NODE_MODULE_MAP, NODE_TIMER_LIST, NODE_TIMER, NODE_SERVER };

struct v8_shape {
	uint64_t address;
	uint32_t index;
	uint32_t type; /* NO_INDEX until it is asked for */
	uint16_t instance_type, bytes, header_bytes, descriptors;
	uint8_t kind, node_class;
	bool is_dictionary, has_sparse_elements;
};

struct v8_object {
	uint64_t value;
	struct v8_shape shape;
};

struct v8_isolate {
	uint64_t heap, address, handles, eternals; /* the last three are 0 if it is not or no longer whole */
	uint64_t stack_top;
	unsigned stack_scans;
	bool is_worker;
	struct v8_chunk sentinel; /* a young chunk, which changes its semispace at each scavenge */
	unsigned scavenges[2];    /* the epochs that the last two began */
	double watched_s;
};

struct v8_type {
	const char *name;          /* of one that has no constructor */
	uint64_t shared, callback; /* functions: its constructor or itself, and a timer's */
	bool is_closure, is_bound;
};

/* From the worst name to the best. Those up to the exports hold only what nothing else does. */
enum v8_anchor_kind {
	ANCHOR_LOCAL,
	ANCHOR_CALL, /* the context of a suspended function */
	ANCHOR_SERVER,
	ANCHOR_EXPORTS,
	ANCHOR_GLOBAL,
	ANCHOR_OF_PACKAGE,
	ANCHOR_OF_NODE, /* these hold only what Node.js has made */
	ANCHOR_OF_PROGRAM,
};

struct v8_anchor {
	uint64_t name; /* a string, or the function of a local or a call */
	uint64_t file, value;
	enum v8_anchor_kind kind;
	uint32_t file_hash; /* decides between equals, whichever comes first */
	bool is_in_worker;
	bool is_common; /* to several modules of Node.js, as `process` is */
};

struct v8_script {
	uint64_t value, name;
	uint64_t path_hash; /* 0 if it has no file */
	enum v8_anchor_kind kind;
	bool has_words; /* they are among those of the heap */
	struct {
		uint32_t *items; /* the lines that end before each block of its source */
		size_t count, capacity;
	} lines;
};

struct v8_weak_value {
	uint64_t value, weak_map;
	uint32_t next; /* of the same key */
};

struct v8_heap {
	const struct heap_target *target;
	const struct v8_layout *layout;
	struct page_cache *cache;
	int64_t work_left; /* in words. At 0 nothing more is read, which ends every loop */
	uint64_t the_hole, one_closure_shape, resident_bytes;
	unsigned epoch;
	size_t inspected, torn;

	INDEXED(struct v8_chunk) chunks;
	INDEXED(struct v8_isolate) isolates; /* by heap */
	INDEXED(struct v8_shape) shapes;
	INDEXED(struct v8_type) types;
	INDEXED(struct v8_script) scripts;
	INDEXED(struct v8_anchor) anchors;         /* by value */
	INDEXED(struct v8_weak_value) weak_values; /* by key */
	struct hash_table top_scopes;              /* to their scripts */
	struct hash_table instances, passed_keys, runtime_blocks, words;

	/* The object that was inspected last, and where its references go. */
	struct v8_object object;
	uint64_t string_part;
	uint32_t isolate;
	uint16_t role;
	managed_visitor *visit;
	void *context;
};

static inline bool v8_is_object(uint64_t value)
{
	return (value & 7) == 1;
}

/* 0 for anything but a small integer above 0. */
static inline uint32_t v8_count(uint64_t value)
{
	return (uint32_t)value || (int64_t)value < 0 ? 0 : (uint32_t)(value >> 32);
}

bool v8_read(struct v8_heap *heap, uint64_t address, void *out, size_t bytes);
uint64_t v8_word(struct v8_heap *heap, uint64_t address);

static inline uint64_t v8_field(struct v8_heap *heap, uint64_t object, uint64_t offset)
{
	return v8_is_object(object) ? v8_word(heap, object - 1 + offset) : 0;
}

static inline uint32_t v8_length(struct v8_heap *heap, uint64_t array)
{
	return v8_count(v8_field(heap, array, ARRAY_LENGTH));
}

static inline uint64_t v8_slot(struct v8_heap *heap, uint64_t array, uint64_t index)
{
	return v8_field(heap, array, ARRAY_SLOTS + index * WORD);
}

/* Its kind is V8_INVALID unless the value is an object. */
struct v8_object v8_object_at(struct v8_heap *heap, uint64_t value);

static inline enum v8_kind v8_kind_of(struct v8_heap *heap, uint64_t value)
{
	return v8_object_at(heap, value).shape.kind;
}

/* That of the objects that have this shape. */
enum v8_kind v8_kind_of_shape(struct v8_heap *heap, uint64_t value);
/* Whether it marks an element that is missing, or an entry that was deleted. */
bool v8_is_hole(struct v8_heap *heap, uint64_t value);

/* Reads records of up to 4 words in order. */
struct v8_records {
	uint64_t address, left;
	size_t size, next, count;
	uint64_t words[3072];
};

void v8_records_start(struct v8_records *records, uint64_t object, uint64_t offset, uint64_t count,
                      size_t size);
/* NULL after the last. */
const uint64_t *v8_records_next(struct v8_heap *heap, struct v8_records *records);
/* The entries of a hash table, including the free ones. */
void v8_records_of_table(struct v8_heap *heap, struct v8_records *records, uint64_t table, size_t size);

/* Reports a reference of the current object. It sets the role, but for what says that it is no value. */
void v8_emit(struct v8_heap *heap, struct managed_reference reference);

static inline void v8_emit_hidden(struct v8_heap *heap, uint64_t value)
{
	v8_emit(heap, (struct managed_reference){ value });
}

static inline void v8_emit_entry(struct v8_heap *heap, uint64_t value, uint32_t entry)
{
	v8_emit(heap, (struct managed_reference){ value, .entry = entry, .kind = REFERENCE_ENTRY });
}

void v8_heap_free(struct v8_heap *heap);
