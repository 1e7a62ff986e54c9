/* The walker of jemalloc 5. A block in a thread's cache looks in use; the search tells those apart. */
#include "lib/base/alloc.h"
#include "lib/base/text.h"
#include "samplers/heaps/jemalloc/extents.h"
#include "samplers/heaps/native.h"

#include <sys/param.h>

struct jemalloc {
	struct extent_tree tree;
	struct window window;
	struct page_cache cache;
	uint64_t referrer; /* the next word of interest in the window */
};

static void jemalloc_close(void *state)
{
	struct jemalloc *heap = state;
	window_free(&heap->window);
	page_cache_free(&heap->cache);
	free(heap);
}

/* A static program that was stripped shows no allocator. */
static void *jemalloc_open(const struct heap_target *target, const struct spans *others)
{
	if (target->allocator ? !text_equal(target->allocator, "jemalloc")
	                      : target->runtime != RUNTIME_NATIVE)
		return NULL;
	struct jemalloc *heap = xcalloc(1, sizeof *heap);
	*heap = (struct jemalloc){ .window = { target->process }, .cache = { target->process } };
	if (extents_open(&heap->tree, target, &heap->window))
		return heap;
	jemalloc_close(heap);
	return NULL;
}

static bool jemalloc_refresh(void *state, struct spans *spans)
{
	struct jemalloc *heap = state;
	extents_list(&heap->tree, &heap->window, spans);
	return true;
}

/* The block that starts at an address, but for its content. */
static bool block_at(const struct extent *extent, uint64_t address, struct heap_object *out)
{
	*out = (struct heap_object){ address,
		                     extent->region_bytes ? extent->region_bytes : extent->end - address };
	if (!extent->region_bytes)
		return address == extent->first_address;
	uint64_t region = (address - extent->start) / out->bytes;
	return address == extent->start + region * out->bytes && out->bytes <= extent->end - address &&
	       !filter_bit(extent->free_regions, region);
}

static void visit_slab(struct jemalloc *heap, const struct extent *slab, struct cursor *cursor,
                       object_visitor *visit, void *context)
{
	struct heap_object object = { .bytes = slab->region_bytes };
	uint64_t region = howmany(cursor->address - slab->start, object.bytes);
	for (object.address = slab->start + region * object.bytes;
	     object.address < cursor->end && object.address + object.bytes <= slab->end;
	     object.address += object.bytes) {
		if (filter_bit(slab->free_regions, region++))
			continue;
		object.words = window_at(&heap->window, object.address, object.bytes,
		                         cursor->end - object.address + object.bytes);
		if (cursor->interest && object.words) {
			if (heap->referrer <= object.address)
				heap->referrer = interest_next_referrer(cursor->interest, &heap->window,
				                                        object.address);
			if (heap->referrer >= object.address + object.bytes &&
			    !interest_wants(cursor->interest, object.address, object.bytes))
				continue;
		}
		const uint64_t *first = window_peek(&heap->window, object.address, sizeof *first);
		object.first_word = first ? *first : 0;
		visit(context, &object);
	}
	cursor->address = MIN(slab->end, cursor->end);
}

static void jemalloc_objects(void *state, struct cursor *cursor, object_visitor *visit, void *context)
{
	struct jemalloc *heap = state;
	struct extent extent;
	struct heap_object object;
	heap->window.length = heap->referrer = 0;
	page_cache_clear(&heap->cache);
	while (cursor->address < cursor->end) {
		if (!extents_find(&heap->tree, &heap->cache, cursor->address, &extent)) {
			cursor->address += heap->tree.page_bytes - cursor->address % heap->tree.page_bytes;
		} else if (extent.region_bytes) {
			visit_slab(heap, &extent, cursor, visit, context);
		} else if (extent.first_address >= cursor->end) {
			cursor->address = cursor->end;
		} else {
			if (extent.first_address >= cursor->address &&
			    block_at(&extent, extent.first_address, &object)) {
				memory_read(heap->window.target, object.address, &object.first_word,
				            sizeof object.first_word);
				visit(context, &object);
			}
			cursor->address = extent.end;
		}
	}
}

static bool jemalloc_find(void *state, const struct span *span, uint64_t address, struct page_cache *cache,
                          struct heap_object *out)
{
	const struct jemalloc *heap = state;
	struct extent extent;
	if (!extents_find(&heap->tree, cache, address, &extent) || !block_at(&extent, address, out))
		return false;
	page_cache_read(cache, address, &out->first_word, sizeof out->first_word);
	return true;
}

const struct heap_walker jemalloc_walker = {
	.name = "jemalloc",
	.free_memory_remedy =
		"Start the program with MALLOC_CONF=background_thread:true,dirty_decay_ms:1000 so that "
		"free pages decay sooner. A page that keeps one block in use stays.",
	.open = jemalloc_open,
	.refresh = jemalloc_refresh,
	.objects = jemalloc_objects,
	.find = jemalloc_find,
	.references = native_references,
	.type_name = native_type_name,
	.close = jemalloc_close,
};
