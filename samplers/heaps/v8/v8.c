/* The heaps of Node.js, as objects that are followed from their roots. */
#include "samplers/heaps/v8/v8.h"

#include "lib/base/alloc.h"
#include "samplers/heaps/v8/handles.h"
#include "samplers/heaps/v8/isolates.h"
#include "samplers/heaps/v8/moves.h"
#include "samplers/heaps/v8/names.h"
#include "samplers/heaps/v8/objects.h"
#include "samplers/heaps/v8/strings.h"
#include "samplers/heaps/v8/types.h"

struct v8 {
	struct v8_heap heap; /* first, as the model's functions take it */
	struct v8_layout layout;
};

static void *v8_open(const struct heap_target *target, const struct spans *others)
{
	return heap_open_managed(target, RUNTIME_NODE, sizeof(struct v8));
}

static void v8_close(void *heap)
{
	v8_heap_free(heap);
	free(heap);
}

static int begin(void *state, struct page_cache *cache, struct error *why)
{
	struct v8_heap *heap = state;
	struct v8_layout *own = &((struct v8 *)state)->layout;
	struct v8_heap fresh = { heap->target, heap->layout ? heap->layout : own, cache };
	int code = heap->layout ? 0 : v8_layout_read(own, heap->target, why);
	if (code < 0)
		return code;
	v8_heap_free(heap);
	*heap = fresh;
	return v8_isolates_find(heap, why);
}

static void roots(void *state, managed_visitor *visit, void *context)
{
	struct v8_heap *heap = state;
	heap->visit = visit;
	heap->context = context;
	v8_emit_roots(heap);
}

static bool inspect(void *heap, struct managed_object *object)
{
	return v8_inspect(heap, object);
}

static void references(void *state, const struct managed_object *object, managed_visitor *visit,
                       void *context)
{
	struct v8_heap *heap = state;
	heap->visit = visit;
	heap->context = context;
	v8_emit_references(heap, object);
}

static int end(void *heap, struct error *why)
{
	return v8_check_moves(heap, why);
}

static struct managed_type describe(void *heap, uint32_t type)
{
	return v8_type_describe(heap, type);
}

static struct managed_name name(void *heap, uint64_t handle)
{
	return v8_name(heap, handle);
}

static size_t text(void *heap, const struct managed_object *object, char *out, size_t size)
{
	return v8_string_start(heap, object->address, out, size);
}

static uint64_t resident_bytes(void *state)
{
	const struct v8_heap *heap = state;
	return heap->resident_bytes;
}

static const struct object_model model = {
	.keeps_garbage = true,
	.begin = begin,
	.roots = roots,
	.inspect = inspect,
	.references = references,
	.end = end,
	.describe = describe,
	.name = name,
	.text = text,
	.resident_bytes = resident_bytes,
};

const struct heap_walker v8_walker = { .name = "v8", .model = &model, .open = v8_open, .close = v8_close };
