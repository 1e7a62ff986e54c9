/* The free chunks that a walk cannot tell by their neighbours' headers. */
#pragma once

#include "samplers/heaps/glibc/arenas.h"

enum { MAX_FAST_BYTES = 176, MAX_CACHED_BYTES = 1040, MAX_CACHE_KEYS = 64 };

/* Lists those in fast bins, which look in use. Gives whether every list was followed to its end. */
bool free_lists_read_fast(const struct heap_target *target, const struct addresses *arenas,
                          const struct spans *heap, struct spans *chunks);
/* Lists the large ones, within which the headers of old chunks still form a chain. */
void free_lists_read_large(const struct heap_target *target, const struct addresses *arenas,
                           const struct spans *heap, struct spans *chunks);

/* A chunk in a tcache looks in use, except for a key in its second word. Before glibc 2.34 each thread has
 * its own key. */
struct cache_keys {
	uint64_t items[MAX_CACHE_KEYS];
	size_t count;
};

static inline bool cache_keys_hold(const struct cache_keys *keys, uint64_t word)
{
	for (size_t i = 0; i < keys->count; i++)
		if (keys->items[i] == word)
			return true;
	return false;
}

/* By the size of the chunk, in the versions from 2.26 on. */
static inline bool may_be_thread_cache(uint64_t bytes)
{
	return (bytes == 0x250) | (bytes == 0x290) | (bytes == 0x300);
}

/* Gives whether the block is a cache with chunks in it. */
bool cache_keys_learn(struct cache_keys *keys, const struct target_process *process,
                      const struct heap_object *cache);
