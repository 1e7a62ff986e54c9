#include "samplers/heaps/types.h"

#include "lib/base/alloc.h"
#include "samplers/heaps/filter.h"
#include "samplers/target/demangle.h"
#include "samplers/target/memory.h"

#include <string.h>

enum { MAX_WORDS = 4096, MAX_NAME_BYTES = 512, MAX_MANAGED_TYPES = 1 << 16 };

const char MANAGED_TABLE[] = "tables of objects";

static bool is_constant(const struct target_layout *layout, uint64_t address)
{
	const struct mapping *mapping = layout_find(layout, address);
	return mapping && mapping->inode && !mapping->writable;
}

static bool read_pair(const struct target_process *target, const struct target_layout *layout,
                      uint64_t address, uint64_t pair[2])
{
	return memory_read_constant(target, layout, address, pair, 2 * sizeof *pair) == 2 * sizeof *pair;
}

/* Before a vtable stand the offset to the object's start and the type_info, which holds a vtable pointer of
 * its own and the name. The name must be a constant of the program, so no data of the target can pass. */
static char *read_name(const struct target_process *target, const struct target_layout *layout,
                       uint64_t vtable)
{
	uint64_t prefix[2], type_info[2];
	char name[MAX_NAME_BYTES] = { 0 };
	if (!read_pair(target, layout, vtable - sizeof prefix, prefix) || prefix[0] != 0 ||
	    !read_pair(target, layout, prefix[1], type_info) || !layout_find(layout, type_info[0]) ||
	    !is_constant(layout, type_info[1]) ||
	    !memory_read_constant(target, layout, type_info[1], name, sizeof name - 1))
		return NULL;
	const char *mangled = name + (name[0] == '*'); /* marks a type that is local to its file */
	return *mangled && strchr("123456789NSZ", *mangled) ? demangle_type(mangled) : NULL;
}

const char *types_name(struct types *types, const struct target_process *target,
                       const struct target_layout *layout, uint64_t first_word)
{
	/* Most first words are no addresses, or lie in the same heap as the last, and are spared a search. */
	if (first_word % sizeof first_word || !first_word || first_word > ADDRESS_MASK ||
	    first_word - types->plain_start < types->plain_bytes || first_word < layout->items[0].start)
		return NULL;
	const struct mapping *mapping = layout_find(layout, first_word);
	if (mapping && mapping_is_anonymous(mapping)) {
		types->plain_start = mapping->start;
		types->plain_bytes = mapping->end - mapping->start;
	}
	if (!mapping || !mapping->inode || mapping->writable)
		return NULL;
	if (types->count >= MAX_WORDS && hash_table_get(&types->by_word, first_word) == NO_INDEX)
		return NULL;
	uint32_t *index = hash_table_at(&types->by_word, first_word);
	if (*index == NO_INDEX) {
		*index = (uint32_t)types->count;
		*ARRAY_PUSH(types) = read_name(target, layout, first_word);
	}
	return types->items[*index];
}

/* The table has two keys for such a name: the hash of its text, and the complement of the copy's address. */
const char *types_add_managed(struct types *types, const char *name)
{
	uint64_t key = hash_text(0, name);
	if (hash_table_get(&types->by_word, key) == NO_INDEX && types->count >= MAX_MANAGED_TYPES)
		key = hash_text(0, name = "object");
	uint32_t index = hash_table_get(&types->by_word, key);
	if (index == NO_INDEX) {
		index = *hash_table_at(&types->by_word, key) = (uint32_t)types->count;
		*ARRAY_PUSH(types) = xstrdup(name);
		*hash_table_at(&types->by_word, ~(uintptr_t)types->items[index]) = index;
	}
	return types->items[index];
}

bool types_is_managed(const struct types *types, const char *name)
{
	return name && hash_table_get(&types->by_word, ~(uintptr_t)name) != NO_INDEX;
}

void types_free(struct types *types)
{
	for (size_t i = 0; i < types->count; i++)
		free(types->items[i]);
	free(types->items);
	hash_table_free(&types->by_word);
}
