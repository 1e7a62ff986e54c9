/* What only debug information tells of a Go program: the types of its variables, and the names of its locals.
 */
#pragma once

#include "samplers/heaps/go/types.h"

enum { GO_MAX_PIECES = 3 };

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

/* The key of a type that is to be read in this one's place, or 0. */
uint64_t go_dwarf_same_type(struct go_types *types, uint64_t key);
bool go_dwarf_read_type(struct go_types *types, uint64_t key, struct go_type *type);
