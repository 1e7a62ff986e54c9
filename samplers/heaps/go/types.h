/* The types of a Go program, each read when it is first met: from the runtime's own descriptors, which
 * stripping leaves, or from DWARF for those that the linker has dropped. */
#pragma once

#include "samplers/heaps/go/dwarf.h"

struct go_field {
	char *name;
	uint64_t offset;
	struct go_type *type;
};

struct go_type {
	uint16_t id;
	enum go_kind kind;
	char *name;
	uint64_t bytes;
	uint64_t element_key; /* of a map, that of its buckets */
	uint64_t value_key;   /* of a map */
	struct go_type *element;
	bool has_pointers, has_methods;
	bool is_opaque; /* its fields are the library's business, and no steps of a path */
	struct {
		struct go_field *items; /* only those with pointers, in order */
		size_t count, capacity;
	} fields;
	uint64_t *code; /* of a synthetic type: the addresses that describe it */
	size_t code_count;
};

/* Start from { image, dwarf }. */
struct go_types {
	const struct go_image *image;
	const struct go_dwarf *dwarf;
	struct go_type **items;
	size_t count, capacity;
	struct hash_table by_key;
	unsigned depth;
};

/* These give NULL for what is no type, and accept it. A type lives as long as the others. */
struct go_type *go_type_at(struct go_types *types, uint64_t key);
struct go_type *go_type_of_table(struct go_types *types, uint64_t method_table);
struct go_type *go_type_element(struct go_types *types, struct go_type *type);
struct go_type *go_type_by_id(const struct go_types *types, uint32_t id);
const struct go_field *go_type_field(const struct go_type *type, const char *name);
/* A synthetic type, for objects that have none of their own. Equal arguments give the same one. */
struct go_type *go_type_make(struct go_types *types, enum go_kind kind, const char *name,
                             const uint64_t *code, size_t code_count);
void go_types_free(struct go_types *types);
