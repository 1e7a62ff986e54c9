#include "samplers/table.h"

#include "lib/base/alloc.h"

#include <stdbool.h>

enum { FIRST_CAPACITY = 64 };

struct table_entry {
	uint64_t key;
	uint32_t value;
	bool used;
};

uint64_t hash_word(uint64_t hash, uint64_t word)
{
	hash = (hash ^ word) * UINT64_C(0x9e3779b97f4a7c15);
	return (hash ^ hash >> 32) + 1;
}

uint64_t hash_text(uint64_t hash, const char *text)
{
	while (*text)
		hash = hash_word(hash, (unsigned char)*text++);
	return hash;
}

static struct table_entry *find(const struct table *table, uint64_t key)
{
	size_t mask = table->capacity - 1, i = hash_word(0, key) & mask;
	while (table->entries[i].used && table->entries[i].key != key)
		i = (i + 1) & mask;
	return &table->entries[i];
}

static void grow(struct table *table)
{
	struct table old = *table;
	table->capacity = old.capacity ? 2 * old.capacity : FIRST_CAPACITY;
	table->entries = xcalloc(table->capacity, sizeof *table->entries);
	for (size_t i = 0; i < old.capacity; i++)
		if (old.entries[i].used)
			*find(table, old.entries[i].key) = old.entries[i];
	free(old.entries);
}

uint32_t *table_at(struct table *table, uint64_t key)
{
	if (2 * table->count >= table->capacity)
		grow(table);
	struct table_entry *entry = find(table, key);
	if (!entry->used) {
		*entry = (struct table_entry){ key, TABLE_NONE, true };
		table->count++;
	}
	return &entry->value;
}

void table_free(struct table *table)
{
	free(table->entries);
	*table = (struct table){ 0 };
}
