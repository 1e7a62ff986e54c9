#include "samplers/heaps/hotspot/handles.h"

#include "samplers/heaps/hotspot/moves.h"

#include <sys/param.h>

/* The JVM does not describe an OopStorage. It points to an array of blocks, each of which points back. */
enum { STORAGE_WORDS = 4, ARRAY_COUNT = 8, ARRAY_BLOCKS = 24 };
enum { BLOCK_SLOTS = 64, BLOCK_USED = BLOCK_SLOTS * WORD, BLOCK_OWNER = BLOCK_USED + WORD };
enum { MAX_BLOCKS = 1 << 20, MAX_READ_BLOCKS = 64 };

static uint64_t block_at(struct hotspot_heap *heap, uint64_t storage, uint64_t array, uint64_t index)
{
	uint64_t block = hotspot_native(heap, array + ARRAY_BLOCKS + index * WORD, WORD);
	return block && hotspot_native(heap, block + BLOCK_OWNER, WORD) == storage ? block : 0;
}

void hotspot_emit_global_handles(struct hotspot_heap *heap)
{
	uint64_t storage = hotspot_native(heap, heap->layout->at.global_handles, WORD), array = 0, all = 0,
		 stride = 1;
	for (uint64_t i = 0; storage && i < STORAGE_WORDS && !block_at(heap, storage, array, 0); i++)
		array = hotspot_native(heap, storage + i * WORD, WORD);
	uint64_t blocks =
		block_at(heap, storage, array, 0) ? hotspot_native(heap, array + ARRAY_COUNT, WORD) : 0;
	blocks = MIN(blocks, MAX_BLOCKS);
	while (blocks / stride > MAX_READ_BLOCKS)
		stride *= 2;
	for (uint64_t i = 0; stride > 1 && i < blocks; i++)
		all += (uint64_t)__builtin_popcountll(
			hotspot_native(heap, block_at(heap, storage, array, i) + BLOCK_USED, WORD));
	if (all)
		hotspot_emit(heap,
		             (struct managed_reference){ .entry = (uint32_t)all, .kind = REFERENCE_TOTAL });
	for (uint32_t i = 0, entry = 0; i < blocks; i += stride) {
		uint64_t block = block_at(heap, storage, array, i),
			 used = hotspot_native(heap, block + BLOCK_USED, WORD);
		for (uint64_t slot = 0; slot < BLOCK_SLOTS; slot++)
			if (used >> slot & 1)
				hotspot_emit(heap, (struct managed_reference){
							   hotspot_load_root(heap, block + slot * WORD),
							   .entry = entry++, .kind = REFERENCE_ENTRY });
	}
}
