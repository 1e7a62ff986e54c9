/* The names of objects' types. That of a C++ object comes from the run-time type information behind its first
 * word, and needs no symbols. A managed runtime adds its own. */
#pragma once

#include "samplers/hash_table.h"
#include "samplers/target/target.h"

struct types {
	char **items; /* NULL for a word that turned out to be no vtable */
	size_t count, capacity;
	struct hash_table by_word;
	uint64_t plain_start, plain_bytes; /* a range without vtables */
};

/* NULL unless the word points to a vtable. The name lives as long as `types`. */
const char *types_name(struct types *types, const struct target_process *target,
                       const struct target_layout *layout, uint64_t first_word);

/* The type of a block that is the runtime's, but no object. */
extern const char MANAGED_TABLE[];
/* Gives a copy that lives as long as the types, and the same for the same text. */
const char *types_add_managed(struct types *types, const char *name);
/* Whether the name is such a copy, and not that of a C++ class. Accepts NULL. */
bool types_is_managed(const struct types *types, const char *name);
void types_free(struct types *types);
