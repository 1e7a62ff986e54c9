/* Reads the memory of a CPython process. What cannot be read is 0 or empty. */
#pragma once

#include "samplers/heaps/cpython/layouts.h"

#include <string.h>

enum { MAX_NAME_BYTES = 256, STREAM_WORDS = 3072 };

struct python {
	const struct heap_target *target;
	const struct python_layout *layout;
	struct page_cache *cache;
	uint64_t streamed_bytes;
	unsigned waits; /* for a resize to end */
	struct {
		struct python_class **items; /* NULL for an address that turned out to be no type */
		size_t count, capacity;
		struct hash_table by_address;
	} classes;
};

static inline bool python_may_point(uint64_t word)
{
	return word % WORD == 0 && word >> 16 && !(word >> 48);
}

/* A free block starts with a pointer or with 0. Immortal objects count up to 2^32, with flags at the top. */
static inline bool python_may_be_count(uint64_t word)
{
	return (uint32_t)word && (uint16_t)(word >> 32) <= 1;
}

static inline uint64_t python_word(const struct python *python, uint64_t address)
{
	const void *bytes = page_cache_peek(python->cache, address, WORD);
	uint64_t word = 0;
	if (bytes)
		memcpy(&word, bytes, WORD);
	return word;
}

static inline int32_t python_int(const struct python *python, uint64_t address)
{
	int32_t number = 0;
	page_cache_read(python->cache, address, &number, sizeof number);
	return number;
}

/* Also takes from its file what a forked worker has never touched. */
bool python_read_static(const struct python *python, uint64_t address, void *out, size_t length);
/* False unless it ends within the size. */
bool python_c_string(const struct python *python, uint64_t address, char *out, size_t size);

/* An array, in pieces that hold whole records of one, two or three words. */
struct stream {
	uint64_t address, left;
	uint64_t words[STREAM_WORDS];
};

static inline void stream_start(struct stream *stream, uint64_t address, uint64_t words)
{
	stream->address = address;
	stream->left = python_may_point(address) ? words : 0;
}

/* Gives the number of words in the next piece; 0 at the end, or at what is not resident. */
size_t stream_next(struct python *python, struct stream *stream);
/* Charges work to the trace's budget. False once that is spent, which bounds the loops over a hostile heap.
 */
bool python_spend(struct python *python, uint64_t bytes);
/* A large buffer counts by the pages that it has. */
uint64_t python_backed_bytes(struct python *python, uint64_t address, uint64_t bytes);
