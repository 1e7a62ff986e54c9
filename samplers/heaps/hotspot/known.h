/* The classes of the JDK and of Guava's cache whose fields mean more than their layout says. A subclass is
 * read as its superclass.
 */
#pragma once

#include <stddef.h>

enum { KNOWN_FIELDS = 4 };

/* With the meaning of its fields, in order. They are not followed as ordinary fields are. */
enum known_kind {
	KNOWN_PLAIN,
	KNOWN_NUMBER,         /* its value */
	KNOWN_TEXT,           /* the array that it alone owns, the log of its characters' size, their count */
	KNOWN_WRAPPER,        /* the collection or array that does the work */
	KNOWN_HASH,           /* its table, its size, more of its size */
	KNOWN_TREE,           /* its root, its size */
	KNOWN_CHAIN,          /* its first node, its size if it keeps one */
	KNOWN_NODE,           /* key, value, the next node or the left, the right */
	KNOWN_WEAK_HASH,      /* its table, its size */
	KNOWN_WEAK_NODE,      /* its value, the next node. Its key is its referent */
	KNOWN_REFERENCE,      /* its referent, the next in its queue */
	KNOWN_FINALIZER,      /* its neighbours among all that are not finalized yet */
	KNOWN_CLEANABLE,      /* the next of its list, and other links of that list */
	KNOWN_BUFFER_CLEANER, /* the same, in the list that its class has */
	KNOWN_CLEANER,        /* its list */
	KNOWN_CLEANER_NODE,   /* its cleanables, the next node */
	KNOWN_DEFLATER,       /* its stream */
	KNOWN_INFLATER,
	KNOWN_DIRECT_BUFFER, /* its cleaner, its capacity, its file */
	KNOWN_THREAD,        /* its name, two ThreadLocalMaps, the holder of its task */
	KNOWN_THREAD_LOCAL,
	KNOWN_STACK_CHUNK, /* its words, its stack pointer */
	KNOWN_MIRROR,
	KNOWN_LOADER,
};

/* Positions in a row's `fields`, by its kind. Every collection starts with its content and its size. */
enum { COLLECTION_CONTENT, COLLECTION_SIZE, COLLECTION_MORE_SIZE };
enum { NODE_KEY, NODE_VALUE, NODE_NEXT, NODE_RIGHT };
enum { WEAK_NODE_VALUE, WEAK_NODE_NEXT };
enum { TEXT_ARRAY, TEXT_CODER, TEXT_COUNT };
enum { REFERENCE_REFERENT, REFERENCE_NEXT };
enum { CLEANABLE_NEXT };
enum { CLEANER_LIST };
enum { CLEANER_NODE_ARRAY, CLEANER_NODE_NEXT };
enum { ZLIB_STREAM };
enum { BUFFER_CLEANER, BUFFER_CAPACITY, BUFFER_FILE };
enum { THREAD_NAME, THREAD_LOCALS, THREAD_INHERITED, THREAD_HOLDER };
enum { STACK_CHUNK_WORDS, STACK_CHUNK_POINTER };
enum { NUMBER_VALUE };

struct known_class {
	const char *name;
	enum known_kind kind;
	const char *fields[KNOWN_FIELDS]; /* "a|b" for either; one that starts with ? may be absent */
	size_t node_fields;               /* how many each of a collection's nodes has */
	const char *remedy;               /* for what piles up in it, if there is a better one than a limit */
};

extern const struct known_class PLAIN_CLASS;

/* By its name within the JVM. NULL if there is no row. */
const struct known_class *known_class_find(const char *name);
