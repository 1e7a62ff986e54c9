/* A hash table from 64-bit keys to indexes, and the hash that goes with it. Start from { 0 }. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#define NO_INDEX UINT32_MAX

struct hash_table {
	struct hash_table_entry *entries;
	size_t count, capacity;
};

/* The key's value, which is NO_INDEX for a new key. The address holds until the next call. */
uint32_t *hash_table_at(struct hash_table *table, uint64_t key);
/* NO_INDEX if the key is not there. */
uint32_t hash_table_get(const struct hash_table *table, uint64_t key);
/* Removes the keys whose value is `count` or more. */
void hash_table_keep_below(struct hash_table *table, uint32_t count);
void hash_table_free(struct hash_table *table);

static inline uint64_t hash_word(uint64_t hash, uint64_t word)
{
	hash = (hash ^ word) * UINT64_C(0x9e3779b97f4a7c15);
	return (hash ^ hash >> 32) + 1;
}

/* Every bit of it is as good as random, even for addresses at even steps. */
static inline uint64_t hash_mix(uint64_t word)
{
	return hash_word(hash_word(0, word), 0);
}

uint64_t hash_text(uint64_t hash, const char *text);
