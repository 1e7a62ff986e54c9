/* What the walker of a managed heap offers beside its spans: objects that know their types, and references
 * that are exact and have names. Such a heap is traced from its roots, so garbage is never met.
 *
 * The target runs meanwhile. Any address may be stale and any byte hostile, so each call is bounded by what
 * is resident and gives up quietly. */
#pragma once

#include "lib/base/error.h"
#include "lib/model/diagnosis.h"
#include "samplers/target/window.h"

#include <stdlib.h>

enum reference_kind {
	REFERENCE_HIDDEN,   /* to the runtime's own structure, which is no step of a path */
	REFERENCE_FIELD,    /* an attribute or a property: a.name */
	REFERENCE_VARIABLE, /* of a closure or a suspended frame: a → name */
	REFERENCE_ENTRY,    /* a key or a value of a collection: a[*] */
	REFERENCE_ANCHOR,   /* a variable that exists once, such as a module's. A path starts again at it */
	/* Optional, beside entries that are only a sample, and no reference: `entry` is how many there are in
	 * all. The sample's entries may then be numbered with gaps. */
	REFERENCE_TOTAL,
};

struct managed_reference {
	uint64_t address; /* 0 for an entry that is no object, which only counts */
	uint64_t name;    /* a handle for `name`, the same for one field of all like objects; or 0 */
	/* Counts a collection's live entries from 0, in order. A key and its value share one. */
	uint32_t entry;
	uint16_t role; /* passed on to the object, for what only its referrer can tell */
	uint8_t kind;
	bool is_last_resort; /* it holds only what nothing better does, as a frame's local or a C handle */
	uint64_t key;        /* if not 0, it holds only if that object is reached without it */
	uint64_t note;       /* for `resolve` */
};

struct managed_object {
	uint64_t address;
	uint16_t role;
	/* `inspect` sets these. */
	uint32_t type;  /* for `describe`. Objects that a user would call by one name have one type */
	uint32_t shape; /* the same for all nodes of a linked list or tree; 0 if it cannot be a node */
	uint64_t bytes; /* with the tables and buffers that it alone owns */
	bool is_collection;
	bool is_searchable;    /* its references may be asked for once more, with `is_searched` */
	bool may_be_singleton; /* if no other has its type, it is known by that, whichever way leads to it */
	uint64_t hidden_bytes; /* of a probed collection: the table behind its hidden reference */
	bool is_lost; /* it is no object because it died or changed places while a collection moved it */
	/* The trace sets these. */
	bool is_probed;   /* only its size matters */
	bool is_searched; /* all its entries are wanted, for as long as `may_search` holds */
	/* For a walker that samples a collection itself: how many entries the trace will take, and up to what
	 * count it would rather see all. */
	uint32_t wanted_entries, all_entries_up_to;
};

enum type_role {
	TYPE_UNKNOWN,
	TYPE_OWN,
	TYPE_LIBRARY, /* a headline prefers a type of the program's own that comes with it */
	TYPE_THREAD,
	TYPE_LOADER,       /* of classes */
	TYPE_NATIVE_OWNER, /* most of its bytes are outside the heap */
};

struct managed_type {
	char *name;       /* "Order", "dict", or a closure's function */
	char *defined_at; /* "shop.py:12", or NULL */
	bool is_closure;
	enum type_role role;
	bool is_dependency;         /* of TYPE_OWN, but from a well-known library */
	const char *entry_name;     /* the step to an entry, if not [*]. An empty one is no step */
	char *plural;               /* what starts a sentence in place of "Order objects", or NULL */
	const char *remedy;         /* where there is a better one than a limit. It is a constant */
	const char *entries_plural; /* a constant, for entries that mean more than their type says */
	uint32_t entry_type;        /* of a collection whose entries lie within it and are no objects, or 0 */
	struct stack_frame *started_at; /* of a goroutine */
};

static inline void managed_type_free(struct managed_type *type)
{
	free(type->name);
	free(type->defined_at);
	free(type->plural);
	record_replace(&type->started_at, NULL);
}

struct managed_name {
	char *text;        /* NULL unless it is known to be the program's code and not its data */
	char *file;        /* of an anchor whose text does not say where it is, or NULL */
	uint64_t identity; /* if not 0, what it is known by from trace to trace, since its text may change */
	bool is_vague;     /* others have the same text, so the type of its object tells it apart */
};

/* All the objects of one type that have native memory to release, whether or not they are reachable. */
struct native_owners {
	uint32_t type;
	const char *remedy;
	double count, bytes;
};

typedef void managed_visitor(void *context, const struct managed_reference *reference);

struct object_model {
	bool keeps_garbage;  /* it frees nothing before a collection */
	bool fills_its_heap; /* so garbage may be any multiple of what is live */
	bool has_singletons; /* `inspect` sets `may_be_singleton` */

	/* Before each trace: checks the layouts against the process, or says why it declines. Types and names
	 * last until the next. The cache is empty, and is the walker's to read through until then. */
	int (*begin)(void *heap, struct page_cache *cache, struct error *why);
	/* In an order that stays the same, since the first to reach an object names it. */
	void (*roots)(void *heap, managed_visitor *visit, void *context);
	/* False for what is no object or is not worth following, such as code. It is never called from a
	 * visitor. */
	bool (*inspect)(void *heap, struct managed_object *object);
	/* Only strong ones. It is called right after `inspect` of the same object. */
	void (*references)(void *heap, const struct managed_object *object, managed_visitor *visit,
	                   void *context);
	/* Optional, after each trace: says why it cannot be trusted, as when a collection has torn it. */
	int (*end)(void *heap, struct error *why);
	/* These two are asked only of what holds much, and may be slow. */
	struct managed_type (*describe)(void *heap, uint32_t type);
	struct managed_name (*name)(void *heap, uint64_t name);
	/* Copies the start of a string, and gives the number of bytes. 0 for any other object. */
	size_t (*text)(void *heap, const struct managed_object *object, char *out, size_t size);
	/* Optional: the pages of the heap, with garbage and free room, if they are not among the walker's
	 * spans. */
	uint64_t (*resident_bytes)(void *heap);
	/* Optional, after a trace. They last until the next. */
	const struct native_owners *(*native_owners)(void *heap, size_t *count);
	/* Optional, for each reference that is kept: makes it point to the start of its object, or to
	 * nothing. */
	void (*resolve)(void *heap, struct managed_reference *reference);
	/* Optional: what its collector last found live, which shows growth that a trace cannot reach. */
	uint64_t (*marked_bytes)(void *heap);
	/* Optional, after a trace: why the program's names are not all known, or NULL. */
	const char *(*missing_names)(void *heap);
	/* These three if `inspect` sets `is_searchable`. A search meets millions of objects, so the walker
	 * says how many it has records of, drops all but the first so many, and says whether the trace can
	 * afford more. */
	size_t (*records)(void *heap);
	void (*forget)(void *heap, size_t records);
	bool (*may_search)(void *heap);
};
