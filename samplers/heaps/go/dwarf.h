/* What only debug information tells of a Go program: the types of its variables, and the names of its locals.
 */
#pragma once

#include "samplers/hash_table.h"
#include "samplers/heaps/go/image.h"

/* As reflect numbers them. */
enum go_kind {
	GO_PLAIN,
	GO_ARRAY = 17,
	GO_CHANNEL,
	GO_FUNCTION,
	GO_INTERFACE,
	GO_MAP,
	GO_POINTER,
	GO_SLICE,
	GO_STRING,
	GO_STRUCT,
	GO_UNSAFE_POINTER,
	/* Those of the standard library that are read as a whole. */
	GO_LIST,
	GO_SYNC_MAP,
	GO_SYNC_ENTRY,
	/* Made for objects that have no type of their own. */
	GO_SIZED,
	GO_CLOSURE,
	GO_GOROUTINE,
	GO_STATEMENT,
	GO_TIMER,
};

enum { GO_MAX_DEPTH = 24, GO_MAX_NAME_BYTES = 160, GO_MAX_FIELDS = 1024 };
enum { GO_MAX_PIECES = 3 };
/* A type's key is this bit with the offset of a DWARF entry, or else the address of a descriptor. */
#define GO_OF_DWARF (UINT64_C(1) << 63)

struct go_dwarf {
	Dwarf *dwarf; /* NULL if there is none, or too much */
	bool is_too_large;
	uint64_t bias;
	struct hash_table globals, functions; /* from an address to the offset of an entry */
};

struct go_local {
	const char *name, *function;
	uint64_t id, type_key;
	uint64_t pieces[GO_MAX_PIECES]; /* where its first words are; 0 for one that is not in the frame */
	bool is_whole;                  /* all of it lies at the first */
};

typedef void go_local_visitor(void *context, const struct go_local *local);

void go_dwarf_open(struct go_dwarf *dwarf, const struct go_image *image);
/* The key of the type of the global that starts there, or 0. */
uint64_t go_dwarf_global(const struct go_dwarf *dwarf, uint64_t address);
/* `frame_end` is the caller's stack pointer. */
void go_dwarf_locals(const struct go_dwarf *dwarf, uint64_t entry, uint64_t return_address,
                     uint64_t frame_end, go_local_visitor *visit, void *context);
void go_dwarf_close(struct go_dwarf *dwarf);

struct go_dwarf_type {
	const char *name;
	uint64_t kind;
	int64_t bytes;        /* -1 if it is not given */
	uint64_t element_key; /* or, without a kind, that of the type of which it is another name */
	uint64_t descriptor;  /* by the version and the linker, an offset among the descriptors or an address;
	                         or 0 */
	bool has_methods;
};

typedef void go_field_visitor(void *context, const char *name, uint64_t offset, uint64_t type_key);

bool go_dwarf_type(const struct go_dwarf *dwarf, uint64_t key, struct go_dwarf_type *out);
void go_dwarf_fields(const struct go_dwarf *dwarf, uint64_t key, go_field_visitor *visit, void *context);
