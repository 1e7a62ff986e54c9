/* The cap on V8's old generation and how much of it is taken, in the main thread's heap. The members of a
 * heap lie where its compiler put them, so they are searched for. */
#include "lib/base/alloc.h"
#include "lib/base/units.h"
#include "samplers/gauges/runtimes.h"
#include "samplers/heaps/v8/chunks.h"

#include <errno.h>
#include <string.h>

enum { SEARCHED_WORDS = 96, MAX_HEAPS = 64, HEAP_WITHIN_ISOLATE_WORDS = 16 << 10 };
enum { SPACE_CLASS, SPACE_HEAP, SPACE_ID, SPACE_COMMITTED, SPACE_WORDS };
/* The cap is followed by the minimum and the maximum for the heap and its buffers together, and then by its
 * own initial value. */
enum { CAP_GLOBAL_MAX = 2, CAP_INITIAL = 3 };
enum { VTABLE_HEADER_BYTES = 16, ISOLATE_ITSELF = 1, ISOLATE_STACK_LIMIT = 2 };

struct heap_list {
	uint64_t items[MAX_HEAPS];
	size_t count;
};

static void note_heap(void *context, const struct v8_chunk *chunk)
{
	struct heap_list *heaps = context;
	for (size_t i = 0; i < heaps->count; i++)
		if (heaps->items[i] == chunk->heap)
			return;
	if (chunk->heap && heaps->count < MAX_HEAPS)
		heaps->items[heaps->count++] = chunk->heap;
}

/* A heap lies within its isolate, which points to itself and then to the limit of its thread's stack. That of
 * the main thread lies above the stacks of the others. */
static uint64_t stack_limit(const struct target_process *process, uint64_t heap, const uint64_t *words)
{
	uint64_t isolate[ISOLATE_STACK_LIMIT + 1];
	for (size_t i = 0; i < SEARCHED_WORDS; i++)
		if (heap - words[i] < HEAP_WITHIN_ISOLATE_WORDS * sizeof *words &&
		    memory_read(process, words[i], isolate, sizeof isolate) == sizeof isolate &&
		    isolate[ISOLATE_ITSELF] == words[i])
			return isolate[ISOLATE_STACK_LIMIT];
	return 0;
}

static uint64_t find_cap(uint64_t heap, const uint64_t *words)
{
	for (size_t i = 0; i + CAP_INITIAL < SEARCHED_WORDS; i++)
		if (words[i] >= MIB && words[i] % V8_CHUNK_BYTES == 0 && words[i + CAP_INITIAL] == words[i] &&
		    words[i + CAP_GLOBAL_MAX] > words[i])
			return heap + i * sizeof *words;
	return 0;
}

static uint64_t find_space(const struct target_process *process, uint64_t heap, const uint64_t *words,
                           uint64_t vtable)
{
	uint64_t space[SPACE_WORDS];
	for (size_t i = 0; vtable && i < SEARCHED_WORDS; i++)
		if (words[i] > UINT16_MAX &&
		    memory_read(process, words[i], space, sizeof space) == sizeof space &&
		    space[SPACE_CLASS] == vtable + VTABLE_HEADER_BYTES && space[SPACE_HEAP] == heap &&
		    space[SPACE_COMMITTED] % SMALL_PAGE_BYTES == 0)
			return words[i] + SPACE_COMMITTED * sizeof *words;
	return 0;
}

int v8_gauges_locate(const struct gauge_target *target, struct gauge_map *map)
{
	struct wanted_symbol spaces[] = { { "_ZTVN2v88internal8OldSpaceE" },
		                          { "_ZTVN2v88internal19OldLargeObjectSpaceE" } };
	struct heap_list heaps = { 0 };
	uint64_t words[SEARCHED_WORDS], other[SEARCHED_WORDS], heap = 0, highest = 0;
	v8_chunks_visit(target->process, target->layout, note_heap, &heaps);
	for (size_t i = 0; i < heaps.count; i++) {
		if (memory_read(target->process, heaps.items[i], other, sizeof other) < sizeof other ||
		    !find_cap(heaps.items[i], other))
			continue;
		uint64_t limit = stack_limit(target->process, heaps.items[i], other);
		if (heap && limit <= highest)
			continue;
		heap = heaps.items[i];
		highest = limit;
		memcpy(words, other, sizeof words);
	}
	if (!heap)
		return -EAGAIN;
	gauge_map_add(map, (struct gauge_term){ find_cap(heap, words), GAUGE_LIMIT });
	module_find_symbols(target->module, SHT_DYNSYM, spaces, ARRAY_SIZE(spaces));
	uint64_t small = find_space(target->process, heap, words, spaces[0].address),
		 large = find_space(target->process, heap, words, spaces[1].address);
	if (small && large) {
		gauge_map_add(map, (struct gauge_term){ small, GAUGE_USED });
		gauge_map_add(map, (struct gauge_term){ large, GAUGE_USED });
	}
	return 0;
}
