#include "samplers/hash_table.h"

#include "lib/base/alloc.h"

#include <stdbool.h>

enum { FIRST_CAPACITY = 64 };

struct hash_table_entry {
	uint64_t key;
	uint32_t value;
	bool used;
};

uint64_t hash_text(uint64_t hash, const char *text)
{
	while (*text)
		hash = hash_word(hash, (unsigned char)*text++);
	return hash;
}

static struct hash_table_entry *find(const struct hash_table *table, uint64_t key)
{
	size_t mask = table->capacity - 1, i = hash_word(0, key) & mask;
	while (table->entries[i].used && table->entries[i].key != key)
		i = (i + 1) & mask;
	return &table->entries[i];
}

static void grow(struct hash_table *table)
{
	struct hash_table old = *table;
	table->capacity = old.capacity ? 2 * old.capacity : FIRST_CAPACITY;
	table->entries = xcalloc(table->capacity, sizeof *table->entries);
	for (size_t i = 0; i < old.capacity; i++)
		if (old.entries[i].used)
			*find(table, old.entries[i].key) = old.entries[i];
	free(old.entries);
}

uint32_t *hash_table_at(struct hash_table *table, uint64_t key)
{
	if (2 * table->count >= table->capacity)
		grow(table);
	struct hash_table_entry *entry = find(table, key);
	if (!entry->used) {
		*entry = (struct hash_table_entry){ key, NO_INDEX, true };
		table->count++;
	}
	return &entry->value;
}

uint32_t hash_table_get(const struct hash_table *table, uint64_t key)
{
	const struct hash_table_entry *entry = table->count ? find(table, key) : NULL;
	return entry && entry->used ? entry->value : NO_INDEX;
}

void hash_table_keep_below(struct hash_table *table, uint32_t count)
{
	struct hash_table old = *table;
	/* At the same size, since keys that come in the order of a larger table would collide. */
	*table = (struct hash_table){ old.capacity ? xcalloc(old.capacity, sizeof *old.entries) : NULL, 0,
		                      old.capacity };
	for (size_t i = 0; i < old.capacity; i++)
		if (old.entries[i].used && old.entries[i].value < count)
			*hash_table_at(table, old.entries[i].key) = old.entries[i].value;
	free(old.entries);
}

void hash_table_free(struct hash_table *table)
{
	free(table->entries);
	*table = (struct hash_table){ 0 };
}
