#include "samplers/heaps/cpython/model.h"

#include "samplers/heaps/cpython/interpreter.h"
#include "samplers/heaps/cpython/labels.h"
#include "samplers/heaps/cpython/names.h"
#include "samplers/heaps/cpython/objects.h"
#include "samplers/heaps/cpython/roots.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/param.h>

enum { BYTES_DATA = 32 };

static struct python_heap *heap_of(void *state)
{
	return &((struct cpython *)state)->heap;
}

void python_heap_clear(struct python_heap *heap)
{
	python_forget_classes(&heap->python);
	free(heap->modules.items);
	INDEXED_FREE(heap->labels);
	free(heap->codes.items);
	hash_table_free(&heap->codes.by_address);
	hash_table_free(&heap->codes.names);
	hash_table_free(&heap->anchors);
	*heap = (struct python_heap){ { heap->python.target, heap->python.layout }, heap->runtime };
}

static int begin(void *state, struct page_cache *cache, struct error *why)
{
	struct cpython *cpython = state;
	if (cpython->code < 0) {
		*why = cpython->why;
		return cpython->code;
	}
	python_heap_clear(&cpython->heap);
	cpython->heap.python.cache = cache;
	return interpreters_open(&cpython->heap, why);
}

static void roots(void *state, managed_visitor *visit, void *context)
{
	python_roots(&(struct sink){ heap_of(state), &heap_of(state)->python, visit, context });
}

static bool inspect(void *state, struct managed_object *object)
{
	return python_inspect(heap_of(state), object);
}

static void references(void *state, const struct managed_object *object, managed_visitor *visit,
                       void *context)
{
	python_references(&(struct sink){ heap_of(state), &heap_of(state)->python, visit, context }, object);
}

static int end(void *state, struct error *why)
{
	return python_spend(&heap_of(state)->python, 0)
	               ? 0
	               : error_set(why, -E2BIG,
	                           "its collections are too large to read, or changed while they were read");
}

static struct managed_type describe(void *state, uint32_t type)
{
	return label_describe(heap_of(state), type);
}

static struct managed_name name(void *state, uint64_t handle)
{
	return handle_describe(heap_of(state), handle);
}

static size_t text(void *state, const struct managed_object *object, char *out, size_t size)
{
	struct python *python = &heap_of(state)->python;
	if (!python_is(python, object->address, KIND_BYTES))
		return python_text(python, object->address, out, size);
	size_t length = MIN(python_word(python, object->address + OB_SIZE), size);
	return page_cache_read(python->cache, object->address + BYTES_DATA, out, length) ? length : 0;
}

const struct object_model cpython_model = {
	.begin = begin,
	.roots = roots,
	.inspect = inspect,
	.references = references,
	.end = end,
	.describe = describe,
	.name = name,
	.text = text,
};
