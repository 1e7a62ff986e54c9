#include "samplers/heaps/v8/native.h"

#include "lib/base/text.h"
#include "samplers/heaps/glibc/chunks.h"

#include <sys/param.h>

/* Node-API puts a record of its own between a wrapper and the addon's object, which then has its buffers. */
enum {
	MAX_DEPTH = ROLE_NATIVE_DEPTH,
	SCANNED_WORDS = 96,
	MAX_EMBEDDER_SLOTS = 64,
	CHAIN_CHUNKS = 6,
	ROUND_BYTES = 256
};

void v8_native_exclude(struct v8_heap *heap, uint64_t embedder_data)
{
	for (uint32_t i = MIN(v8_length(heap, embedder_data), MAX_EMBEDDER_SLOTS); i--;)
		*hash_table_at(&heap->runtime_blocks, v8_slot(heap, embedder_data, i)) = 0;
}

static bool may_be_block(struct v8_heap *heap, uint64_t word)
{
	return word % CHUNK_ALIGNMENT == 0 && (uint32_t)word && word > UINT16_MAX &&
	       hash_table_get(&heap->runtime_blocks, word) == NO_INDEX;
}

/* The table of its virtual functions tells whose a C++ object is. */
void v8_native_emit(struct v8_heap *heap, uint64_t word)
{
	if (!text_equal(heap->target->allocator, "glibc") || !may_be_block(heap, word))
		return;
	const struct mapping *code = heap->object.shape.kind == V8_WRAPPER
	                                     ? layout_find(heap->target->layout, v8_word(heap, word))
	                                     : NULL;
	bool is_nodes = code && text_equal(code->path, heap->target->runtime_path);
	v8_emit(heap, (struct managed_reference){ word, .role = is_nodes ? ROLE_NODES_BLOCK | 1 : 1 });
}

/* A stale word may point into the middle of a block, where a number passes for a size. A chain of valid sizes
 * seldom comes by chance. */
static bool starts_chain(struct v8_heap *heap, const struct mapping *mapping, uint64_t start, uint64_t arena)
{
	for (int i = 0; i < CHAIN_CHUNKS; i++) {
		uint64_t word = v8_word(heap, start + WORD), bytes = word & ~(uint64_t)CHUNK_FLAGS;
		if (bytes < MIN_CHUNK_BYTES || bytes % CHUNK_ALIGNMENT || word & IS_MAPPED ||
		    bytes > mapping->end - start || (i == 1 && !(word & PREVIOUS_IN_USE)) ||
		    (word & IN_THREAD_ARENA) > arena)
			return false;
		if ((start += bytes) == mapping->end)
			return i > 0;
	}
	return true;
}

uint64_t v8_native_bytes(struct v8_heap *heap, uint64_t address)
{
	struct chunk_header header;
	uint64_t start = address - CHUNK_HEADER_BYTES;
	const struct mapping *mapping = layout_find(heap->target->layout, start);
	if (!mapping || !mapping_is_anonymous(mapping) || !v8_read(heap, start, &header, sizeof header))
		return 0;
	uint64_t bytes = chunk_bytes(&header);
	/* A flag that was written over a stale pointer leaves a round address, and the address of a function
	 * may pass for a size. */
	if (bytes > SMALL_PAGE_BYTES &&
	    (address % ROUND_BYTES == 0 || layout_find(heap->target->layout, header.size_and_flags)) &&
	    !(header.size_and_flags & IS_MAPPED))
		return 0;
	if (!(header.size_and_flags & IS_MAPPED))
		return starts_chain(heap, mapping, start, header.size_and_flags & IN_THREAD_ARENA) ? bytes
		                                                                                   : 0;
	return !header.previous_bytes && (start | bytes) % PAGE_BYTES == 0 && bytes <= mapping->end - start
	               ? memory_backed_bytes(heap->target->process, start, bytes)
	               : 0;
}

static uint64_t stated_bytes(struct v8_heap *heap, uint64_t block)
{
	return v8_word(heap, block - WORD) & ~(uint64_t)CHUNK_FLAGS;
}

/* What Node.js allocates for zlib, Brotli and HTTP/2 starts with its own length, and is pointed to after
 * that. */
static uint64_t length_prefixed_block(struct v8_heap *heap, uint64_t pointer)
{
	uint64_t block = (pointer - WORD) & ~(uint64_t)(CHUNK_ALIGNMENT - 1), length = v8_word(heap, block);
	return length >= MIN_CHUNK_BYTES && stated_bytes(heap, block) - length <= PAGE_BYTES ? block : 0;
}

/* A block of the same size is taken for a neighbour in a list, which has a wrapper of its own. The objects of
 * Node.js are large, and have stale words that point anywhere. */
void v8_native_emit_block(struct v8_heap *heap, const struct managed_object *object)
{
	uint64_t words[SCANNED_WORDS], bytes = stated_bytes(heap, object->address);
	size_t count = bytes > WORD ? MIN(bytes / WORD - 1, SCANNED_WORDS) : 0;
	unsigned role = object->role & (ROLE_NATIVE_DEPTH | ROLE_NODES_BLOCK);
	if ((role & ROLE_NATIVE_DEPTH) == MAX_DEPTH || !v8_read(heap, object->address, words, count * WORD))
		return;
	for (size_t i = 0; i < count; i++) {
		if (words[i] % WORD || !layout_find(heap->target->layout, words[i]))
			continue;
		uint64_t block = role & ROLE_NODES_BLOCK ? length_prefixed_block(heap, words[i]) : words[i];
		if (may_be_block(heap, block) && stated_bytes(heap, block) != bytes)
			v8_emit(heap, (struct managed_reference){ block, .role = (uint16_t)(role + 1) });
	}
}
