/* Walks the chunks of 64-bit glibc's malloc from outside, without symbols and while the target runs. */
#pragma once

#include "samplers/target/target.h"

enum { CHUNK_HEADER_BYTES = 16, CHUNK_FLAGS = 7 };

struct chunk {
	uint64_t address; /* as malloc gave it */
	uint64_t bytes;   /* with the header */
	uint64_t first_word;
	bool mapped; /* a mapping of its own */
};

struct heap_walk {
	/* Called for each chunk in use. Those that wait in a fast bin look the same. */
	void (*visit)(void *context, const struct chunk *chunk);
	void *context;
	double cpu_limit_s;
	uint64_t cache_key; /* marks the free chunks in threads' caches; 0 until a walk learns it */
	/* Results. Bytes are skipped where they are in swap, changed under the walk, or are not glibc's. */
	uint64_t walked_bytes, skipped_bytes;
};

/* -ETIME if the walk took more than its CPU limit. */
int heap_walk(const struct target *target, const struct layout *layout, struct heap_walk *walk);
