#include "samplers/heaps/cpython/blocks.h"

#include "samplers/heaps/cpython/pools.h"
#include "samplers/heaps/native.h"
#include "samplers/heaps/spans.h"

#include <stdlib.h>
#include <sys/param.h>

enum {
	MAX_HEADER_BYTES = MANAGED_HEAD_BYTES + GC_HEAD_BYTES,
	START_BYTES = MAX_HEADER_BYTES + OBJECT_HEAD_BYTES
};
enum { CACHE_PAGES = 256 };

void blocks_open(struct python_blocks *blocks, const struct heap_target *target,
                 const struct python_layout *layout)
{
	*blocks = (struct python_blocks){ { target, layout, &blocks->cache },
		                          { target->process, CACHE_PAGES },
		                          { target->process } };
}

static const struct spans *unsearched(const struct python_blocks *blocks)
{
	static const struct spans none;
	return blocks->python.target->unsearched ? blocks->python.target->unsearched : &none;
}

void blocks_refresh(struct python_blocks *blocks, struct spans *spans)
{
	python_forget_classes(&blocks->python);
	page_cache_clear(&blocks->cache);
	blocks->arenas.count = 0;
	pools_find(blocks->python.target, blocks->python.layout, &blocks->arenas);
	for (size_t i = 0; i < blocks->arenas.count; i++)
		spans_add_between(spans, blocks->arenas.items[i].start, blocks->arenas.items[i].end,
		                  unsearched(blocks));
}

/* A type object is too large for a pool, which spares reading most of what only looks like one. */
static const struct python_class *class_at_head(struct python_blocks *blocks, const uint64_t head[2])
{
	if (!python_may_be_count(head[0]) || !python_may_point(head[1]))
		return NULL;
	uint32_t known = hash_table_get(&blocks->python.classes.by_address, head[1]);
	if (known != NO_INDEX)
		return blocks->python.classes.items[known];
	return spans_find(&blocks->arenas, head[1]) ? NULL : python_class_at(&blocks->python, head[1]);
}

/* Of the object that has a block to itself, after a header of the size that its type calls for. */
static const struct python_class *class_in_block(struct python_blocks *blocks, const uint64_t *words,
                                                 uint64_t bytes)
{
	for (uint32_t offset = 0; offset <= MAX_HEADER_BYTES && offset + OBJECT_HEAD_BYTES <= bytes;
	     offset += GC_HEAD_BYTES) {
		const struct python_class *class = class_at_head(blocks, words + offset / WORD);
		if (class && class->header_bytes == offset)
			return class;
	}
	return NULL;
}

static struct heap_object object_in_block(struct python_blocks *blocks, uint64_t address,
                                          const uint64_t *words, uint32_t bytes)
{
	const struct python_class *class = class_in_block(blocks, words, bytes);
	uint32_t header = class ? class->header_bytes : 0;
	return (struct heap_object){ address + header, bytes, header, words[header / WORD],
		                     words + header / WORD };
}

static bool is_of_interest(const struct interest *interest, uint64_t address, const uint64_t *words,
                           uint32_t bytes)
{
	unsigned found = !interest;
	for (uint32_t offset = 0; !found && offset <= MAX_HEADER_BYTES; offset += GC_HEAD_BYTES)
		found = interest_wants(interest, address + offset, bytes);
	if (found || !interest->wants_referrers)
		return found;
	for (size_t i = 0; i < bytes / WORD; i++)
		found |= filter_may_hold(interest->filter, words[i]);
	return found;
}

static void walk_pool(struct python_blocks *blocks, const struct pymalloc_pool *pool,
                      const struct cursor *cursor, object_visitor *visit, void *context)
{
	for (uint32_t offset = POOL_HEADER_BYTES; offset + pool->block_bytes <= pool->end;
	     offset += pool->block_bytes) {
		uint64_t address = pool->address + offset;
		const uint64_t *words = (const void *)(pool->bytes + offset);
		if (address < cursor->address || address >= cursor->end ||
		    filter_bit(pool->free_blocks, offset / POOL_BLOCK_STEP) ||
		    !is_of_interest(cursor->interest, address, words, pool->block_bytes))
			continue;
		struct heap_object object = object_in_block(blocks, address, words, pool->block_bytes);
		visit(context, &object);
	}
}

void blocks_walk(struct python_blocks *blocks, struct cursor *cursor, object_visitor *visit, void *context)
{
	const struct python_layout *layout = blocks->python.layout;
	struct pymalloc_pool pool;
	blocks->window.length = 0;
	for (uint64_t address = cursor->address - cursor->address % layout->pool_bytes; address < cursor->end;
	     address += layout->pool_bytes) {
		if (pool_read(layout, &blocks->window, address,
		              roundup(cursor->end, layout->pool_bytes) - address, &pool))
			walk_pool(blocks, &pool, cursor, visit, context);
		else if (!window_peek(&blocks->window, address, POOL_HEADER_BYTES) &&
		         address >= cursor->address &&
		         memory_backed_bytes(blocks->window.target, address, SMALL_PAGE_BYTES))
			cursor->skipped_bytes += layout->pool_bytes;
	}
	cursor->address = cursor->end;
}

/* A free block starts with the address of another in its pool, or with 0. The list tells for sure. */
static bool is_free(const struct python_layout *layout, struct page_cache *cache, uint64_t pool,
                    uint64_t first, uint64_t block, uint64_t link)
{
	if (link && link - pool >= layout->pool_bytes)
		return false;
	for (size_t left = layout->pool_bytes / POOL_BLOCK_STEP; left && first - pool < layout->pool_bytes;
	     left--)
		if (first == block || !page_cache_read(cache, first, &first, sizeof first))
			return true;
	return false;
}

bool blocks_find(struct python_blocks *blocks, uint64_t address, struct page_cache *cache,
                 struct heap_object *out)
{
	const struct python_layout *layout = blocks->python.layout;
	uint64_t offset = address % layout->pool_bytes, pool = address - offset, words[START_BYTES / WORD];
	struct pool_header header;
	uint32_t bytes =
		page_cache_read(cache, pool, &header, sizeof header) ? pool_block_bytes(layout, &header) : 0;
	if (!bytes || !header.used || offset < POOL_HEADER_BYTES || offset >= header.unused_offset ||
	    spans_find(unsearched(blocks), address))
		return false;
	uint64_t block = address - (offset - POOL_HEADER_BYTES) % bytes;
	if (!page_cache_read(cache, block, words, MIN(bytes, sizeof words)) ||
	    is_free(layout, cache, pool, header.free_block, block, words[0]))
		return false;
	*out = object_in_block(blocks, block, words, bytes);
	out->words = NULL;
	return out->address == address;
}

/* A bit for each word of the block that keeps nothing alive: the collector's links, and a weak reference's
 * pointers. */
static uint64_t weak_words(const struct python_class *class, uint32_t offset)
{
	uint64_t links = offset ? UINT64_C(3) << (offset - GC_HEAD_BYTES) / WORD : 0;
	/* Its target, and its neighbours among the weak references to that. */
	uint64_t of_weak_reference = 1 << 2 | 1 << 5 | 1 << 6;
	if (class->kind == KIND_WEAK_REFERENCE)
		return links | of_weak_reference << offset / WORD;
	return links;
}

bool blocks_identify(struct python_blocks *blocks, const struct heap_object *block,
                     struct counted_object *out)
{
	uint64_t copy[START_BYTES / WORD], bytes = MIN(object_usable_bytes(block), sizeof copy);
	bool is_in_pool = block->bytes <= MAX_POOL_BLOCK_BYTES && spans_find(&blocks->arenas, block->address);
	if (bytes < OBJECT_HEAD_BYTES ||
	    (!is_in_pool && block->bytes <= MAX_POOL_BLOCK_BYTES && blocks->arenas.count) ||
	    (!block->words && memory_read(blocks->window.target, block->address, copy, bytes) != bytes))
		return false;
	const uint64_t *words = block->words ? block->words : copy;
	const struct python_class *class =
		is_in_pool ? class_at_head(blocks, words) : class_in_block(blocks, words, bytes);
	if (!class || (is_in_pool && class->header_bytes != block->overhead))
		return false;
	uint32_t offset = is_in_pool ? 0 : class->header_bytes;
	*out = (struct counted_object){
		.type = class->name,
		.address = block->address + offset,
		.start = block->address + offset - class->header_bytes,
		.references = (uint32_t)words[offset / WORD],
		.weak_words = weak_words(class, offset),
		.is_collected = class->flags & TYPE_HAS_GC,
		.is_of_class = !class->is_written_in_c && class->kind < KIND_TUPLE,
		.counts_all = !class->has_foreign_part,
		.has_chained_tables = class->kind == KIND_DEQUE,
	};
	return true;
}

/* An instance may have the pointer to its attributes before the collector's links. */
void blocks_references(const struct heap_object *object, const struct address_filter *filter,
                       struct window *scratch, reference_visitor *visit, void *context)
{
	if (object->overhead == MAX_HEADER_BYTES)
		native_references(
			&(struct heap_object){
				object->address - MAX_HEADER_BYTES, MANAGED_HEAD_BYTES,
				.words = object->words ? object->words - MAX_HEADER_BYTES / WORD : NULL },
			filter, scratch, visit, context);
	native_references(object, filter, scratch, visit, context);
}

void blocks_close(struct python_blocks *blocks)
{
	python_forget_classes(&blocks->python);
	page_cache_free(&blocks->cache);
	window_free(&blocks->window);
	free(blocks->arenas.items);
}
