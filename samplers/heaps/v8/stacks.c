#include "samplers/heaps/v8/stacks.h"

#include "samplers/heaps/v8/contexts.h"

#include <sys/param.h>

enum { SCANNED_BYTES = 128 << 10, PAGE_WORDS = 512, MAX_SCANS = 8 };

static bool is_in_own_heap(const struct v8_heap *heap, uint64_t word)
{
	uint32_t chunk = v8_is_object(word)
	                         ? hash_table_get(&heap->chunks.index, word & ~(V8_CHUNK_BYTES - 1))
	                         : NO_INDEX;
	return chunk != NO_INDEX &&
	       heap->chunks.items[chunk].heap == heap->isolates.items[heap->isolate].heap;
}

void v8_emit_module_of(struct v8_heap *heap, uint64_t function)
{
	if (v8_kind_of(heap, function) != V8_FUNCTION)
		return;
	uint64_t context = v8_contexts_meet_function(heap, function);
	v8_emit(heap, (struct managed_reference){ v8_is_single_closure(heap, function) ? function : context,
	                                          .is_last_resort = true });
}

/* The stack is scanned conservatively. A stale word does little harm: only variables that exist once are
 * reported, and dead ones do not grow. */
void v8_emit_stack(struct v8_heap *heap)
{
	struct v8_isolate *isolate = &heap->isolates.items[heap->isolate];
	uint64_t words[PAGE_WORDS], top = isolate->stack_scans++ < MAX_SCANS ? isolate->stack_top : 0;
	for (uint64_t depth = sizeof words; depth <= MIN(top, SCANNED_BYTES); depth += sizeof words) {
		page_cache_forget(heap->cache, top - depth);
		if (!v8_read(heap, top - depth, words, sizeof words))
			continue;
		for (size_t i = PAGE_WORDS; i--;)
			if (is_in_own_heap(heap, words[i]))
				v8_emit_module_of(heap, words[i]);
	}
}
