/* One trace of a JVM's heap: what its parts share.
 *
 * An object goes by an id, which lasts through young collections. That of an old object is its address. See
 * moves.h for the others. */
#pragma once

#include "samplers/heaps/hotspot/known.h"
#include "samplers/heaps/hotspot/layout.h"
#include "samplers/heaps/indexed.h"

enum { WORD = 8, ID_SHIFT = 3, ID_MOVING = 1, ID_ROOTS = 2 };
enum {
	ROLE_CONSERVATIVE = 1, /* it was reached from a word of a stack, which may be stale */
	ROLE_OF_A_THREAD = 2,  /* a ThreadLocalMap whose values their ThreadLocals hold */
};

struct hotspot_field {
	uint32_t offset; /* 0 if there is none */
	char type;       /* the first letter of its signature */
};

struct hotspot_class {
	uint64_t address;
	const struct hotspot_class *super;
	const struct known_class *known;           /* its own row or a superclass's; never NULL */
	struct hotspot_field fields[KNOWN_FIELDS]; /* those of that row */
	uint32_t index, type, loader;
	uint32_t bytes;         /* of an instance, or of an array's header */
	uint32_t element_bytes; /* 0 unless it is an array */
	bool has_objects;       /* an array of references */
	uint32_t run_count;
	struct reference_run {
		uint32_t offset, count;
	} runs[];
};

struct hotspot_object {
	uint64_t id;
	const struct hotspot_class *class; /* NULL if it is no object */
	uint32_t length;                   /* of an array */
};

enum loader_scope {
	LOADER_PERMANENT,   /* the JDK's own, whose classes are roots */
	LOADER_UNIQUE,      /* an application's. Once it is reached, its static fields name what they hold */
	LOADER_ONE_OF_MANY, /* so it may be what leaks, and its classes count to whatever holds it */
};

struct hotspot_loader {
	uint64_t data; /* its ClassLoaderData */
	struct hotspot_object object;
	enum loader_scope scope;
	bool is_of_hidden_class; /* such data has one class, which lives no longer than its mirror */
};

struct hotspot_thread {
	uint64_t address, id;
	uint32_t group, next; /* in that group */
};

enum { THREAD_NAME_BYTES = 16 };

struct thread_group {
	char name[THREAD_NAME_BYTES];
	uint32_t first, last;
};

struct frame_slot {
	uint64_t thread, address;
	uint32_t type; /* of what it holds */
};

struct hotspot_heap {
	const struct heap_target *target;
	const struct hotspot_layout *layout;
	struct page_cache *cache;

	struct collections {
		uint32_t all, full;
	} collections;
	size_t checked_misses; /* of the cache, when the collections were last counted */
	uint64_t old_start;
	unsigned space_shift;
	INDEXED(struct old_space) spaces;
	INDEXED(struct moving_object) moving;
	bool is_torn;              /* old objects have moved, so the trace must be discarded */
	const char *unknown_class; /* a known one that lacks a field */
	int64_t work_left;         /* the budget of reads. At 0 nothing more is read, which ends every loop */
	size_t inspected, invalid, unreadable;

	INDEXED(struct hotspot_class *) classes;
	INDEXED(struct managed_type) types;
	INDEXED(struct hotspot_loader) loaders; /* by its data's address, and by its object's id */
	INDEXED(struct hotspot_thread) threads; /* by id */
	INDEXED(struct thread_group) groups;
	INDEXED(struct thread_value) thread_values;
	INDEXED(struct frame_slot) locals;
	INDEXED(struct native_owners) owners;
	uint32_t referent, queue_link; /* offsets in a java.lang.ref.Reference */

	/* Of the object at hand. */
	struct hotspot_object object;
	uint64_t entries;
	uint16_t role;
	managed_visitor *visit;
	void *context;
};

/* The JVM's own structures. Those from an archive of classes may be only in its file. */
bool hotspot_read_native(struct hotspot_heap *heap, uint64_t address, void *out, size_t length);
/* 0 if it cannot be read. */
uint64_t hotspot_native(struct hotspot_heap *heap, uint64_t address, size_t bytes);
/* Takes over the name. Gives the same index for the same name. */
uint32_t hotspot_type(struct hotspot_heap *heap, struct managed_type type);
/* Passes it on, unless it is null or leads to a live thread, which is a root. */
void hotspot_emit(struct hotspot_heap *heap, struct managed_reference reference);
void hotspot_heap_free(struct hotspot_heap *heap);
