/* V8 takes its memory in aligned chunks, each of which says whose it is. */
#pragma once

#include "samplers/target/memory.h"

#define V8_CHUNK_BYTES (UINT64_C(256) << 10)

/* A scavenge swaps the two semispaces of the young generation. */
enum v8_semispace { V8_NOT_YOUNG, V8_FROM_SPACE = 1 << 3, V8_TO_SPACE = 1 << 4 };

struct v8_chunk {
	uint64_t start, bytes;
	uint64_t heap;               /* 0 for the constants that all heaps share, and in an unknown version */
	enum v8_semispace semispace; /* a large object never moves, so it does not count as young */
	bool is_visited;             /* a trace has read an object of it */
};

bool v8_chunk_read(const struct target_process *target, uint64_t start, struct v8_chunk *chunk);

typedef void v8_chunk_visitor(void *context, const struct v8_chunk *chunk);
/* Those of every heap, but for compiled code. */
void v8_chunks_visit(const struct target_process *target, const struct target_layout *layout,
                     v8_chunk_visitor *visit, void *context);
