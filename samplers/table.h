/* A hash table from 64-bit keys to indexes, and the hash that goes with it. Start from { 0 }. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#define TABLE_NONE UINT32_MAX

struct table {
	struct table_entry *entries;
	size_t count, capacity;
};

/* The key's value, which is TABLE_NONE for a new key. The address holds until the next call. */
uint32_t *table_at(struct table *table, uint64_t key);
void table_free(struct table *table);

uint64_t hash_word(uint64_t hash, uint64_t word);
uint64_t hash_text(uint64_t hash, const char *text);
