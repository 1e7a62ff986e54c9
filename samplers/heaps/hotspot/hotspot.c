/* The heap of a HotSpot JVM under G1, Parallel or Serial, as objects that are followed from their roots. */
#include "samplers/heaps/hotspot/hotspot.h"

#include "lib/base/alloc.h"
#include "samplers/heaps/hotspot/loaders.h"
#include "samplers/heaps/hotspot/names.h"
#include "samplers/heaps/hotspot/objects.h"
#include "samplers/heaps/hotspot/threads.h"

#include <errno.h>
#include <sys/param.h>

struct hotspot {
	struct hotspot_heap heap; /* first, as the model's functions take it */
	struct hotspot_layout layout;
};

static void *hotspot_open(const struct heap_target *target, const struct spans *others)
{
	return heap_open_managed(target, RUNTIME_JVM, sizeof(struct hotspot));
}

static void hotspot_close(void *heap)
{
	hotspot_heap_free(heap);
	free(heap);
}

static int begin(void *state, struct page_cache *cache, struct error *why)
{
	struct hotspot_heap *heap = state;
	struct hotspot_layout *own = &((struct hotspot *)state)->layout;
	struct hotspot_heap fresh = { heap->target, heap->layout ? heap->layout : own, cache };
	int code = heap->layout ? 0 : hotspot_layout_read(own, heap->target, why);
	if (code < 0)
		return code;
	hotspot_heap_free(heap);
	*heap = fresh;
	if ((code = hotspot_moves_begin(heap, why)) < 0 || (code = hotspot_loaders_read(heap, why)) < 0)
		return code;
	hotspot_threads_read(heap);
	return 0;
}

static void roots(void *state, managed_visitor *visit, void *context)
{
	struct hotspot_heap *heap = state;
	heap->visit = visit;
	heap->context = context;
	hotspot_emit_roots(heap);
}

static bool inspect(void *heap, struct managed_object *object)
{
	return hotspot_inspect(heap, object);
}

static void references(void *state, const struct managed_object *object, managed_visitor *visit,
                       void *context)
{
	struct hotspot_heap *heap = state;
	heap->visit = visit;
	heap->context = context;
	hotspot_emit_references(heap, object);
}

static int end(void *state, struct error *why)
{
	struct hotspot_heap *heap = state;
	int code = hotspot_moves_end(heap, why);
	if (code == 0 && heap->unknown_class)
		return error_set(why, -ENOTSUP, "the fields of this version of %s are not known",
		                 heap->unknown_class);
	return code;
}

static struct managed_type describe(void *state, uint32_t type)
{
	const struct hotspot_heap *heap = state;
	struct managed_type described = heap->types.items[type];
	described.name = xstrdup(described.name);
	return described;
}

static struct managed_name name(void *heap, uint64_t handle)
{
	return hotspot_name_text(heap, handle);
}

static size_t text(void *heap, const struct managed_object *object, char *out, size_t size)
{
	return hotspot_string(heap, hotspot_object(heap, object->address), out, size);
}

/* Most of what is reserved for the heap may not be committed. */
static uint64_t resident_bytes(void *state)
{
	const struct hotspot_heap *heap = state;
	const struct target_layout *mappings = heap->target->layout;
	uint64_t start = heap->layout->heap_start, end = start + heap->layout->heap_bytes, bytes = 0;
	for (const struct mapping *mapping = mappings->items; mapping != mappings->items + mappings->count;
	     mapping++)
		if (mapping->writable && mapping->start < end && mapping->end > start)
			bytes += memory_backed_bytes(heap->target->process, MAX(mapping->start, start),
			                             MIN(mapping->end, end) - MAX(mapping->start, start));
	return bytes;
}

static const struct native_owners *native_owners(void *state, size_t *count)
{
	const struct hotspot_heap *heap = state;
	*count = heap->owners.count;
	return heap->owners.items;
}

static size_t records(void *state)
{
	const struct hotspot_heap *heap = state;
	return heap->moving.count;
}

static void forget(void *heap, size_t count)
{
	hotspot_forget_ids(heap, count);
}

static bool may_search(void *heap)
{
	return hotspot_may_search(heap);
}

static const struct object_model model = {
	.keeps_garbage = true,
	.fills_its_heap = true,
	.has_singletons = true,
	.begin = begin,
	.roots = roots,
	.inspect = inspect,
	.references = references,
	.end = end,
	.describe = describe,
	.name = name,
	.text = text,
	.resident_bytes = resident_bytes,
	.native_owners = native_owners,
	.records = records,
	.forget = forget,
	.may_search = may_search,
};

const struct heap_walker hotspot_walker = {
	.name = "hotspot", .model = &model, .open = hotspot_open, .close = hotspot_close
};
