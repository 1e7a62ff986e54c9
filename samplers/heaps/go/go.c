/* The heap of a Go program, as objects that are followed from its globals, its goroutines and its timers. */
#include "samplers/heaps/go/go.h"

#include "lib/base/alloc.h"
#include "samplers/heaps/go/globals.h"
#include "samplers/heaps/go/goroutines.h"
#include "samplers/heaps/go/names.h"
#include "samplers/heaps/go/objects.h"
#include "samplers/heaps/go/pacer.h"
#include "samplers/heaps/go/spans.h"
#include "samplers/heaps/go/timers.h"
#include "samplers/heaps/go/views.h"

#include <errno.h>
#include <sys/param.h>

enum { MAX_STEPS = 1 << 30 };

struct go_walk {
	struct go_heap heap; /* first, as the model's functions take it */
	const struct heap_target *target;
	uint64_t most_steps;
	struct go_pacer pacer; /* all 0 if it was not found */
	bool is_checked;
};

void *go_open_with_limit(const struct heap_target *target, uint64_t most_steps)
{
	struct go_walk *walk = xcalloc(1, sizeof *walk);
	*walk = (struct go_walk){ .target = target, .most_steps = most_steps };
	return walk;
}

static void *go_open(const struct heap_target *target, const struct spans *others)
{
	return target->runtime == RUNTIME_GO && target->runtime_path ? go_open_with_limit(target, MAX_STEPS)
	                                                             : NULL;
}

static void forget_trace(struct go_heap *heap)
{
	heap->views.count = heap->goroutines.count = heap->timers.count = 0;
	hash_table_free(&heap->views.index);
	hash_table_free(&heap->goroutines.index);
	hash_table_free(&heap->of_runtime);
}

static void go_close(void *state)
{
	struct go_heap *heap = state;
	forget_trace(heap);
	free(heap->views.items);
	free(heap->goroutines.items);
	free(heap->timers.items);
	INDEXED_FREE(heap->variables);
	INDEXED_FREE(heap->calls);
	names_free(&heap->symbols);
	go_types_free(&heap->types);
	go_dwarf_close(&heap->dwarf);
	go_image_close(&heap->image);
	free(heap);
}

static int check(struct go_walk *walk, struct error *why)
{
	struct go_heap *heap = &walk->heap;
	const struct heap_target *target = walk->target;
	if (!heap->image.constants) {
		const struct module *module = modules_find_path(target->modules, target->runtime_path);
		int code = go_image_open(&heap->image, target->process, target->layout, module, why);
		if (code < 0)
			return code;
	}
	unsigned minor = heap->image.version.minor;
	if (heap->image.version.span.bitmap == GO_BITMAP_UNKNOWN)
		return error_set(why, -ENOTSUP, "the objects of this build of Go 1.%u are not read", minor);
	heap->symbols.modules = target->modules;
	uint64_t first = go_goroutines_find(heap);
	const char *part = !first                        ? "goroutines"
	                   : !go_spans_find(heap, first) ? "spans"
	                   : !go_globals_find(heap)      ? "globals"
	                                                 : NULL;
	if (part)
		return error_set(why, -EAGAIN, "its %s are in swap, or not laid out as in Go 1.%u", part,
		                 minor);
	if (go_pacer_locate(&heap->image, &walk->pacer, &(struct error){ 0 }) < 0)
		walk->pacer = (struct go_pacer){ 0 };
	go_dwarf_open(&heap->dwarf, &heap->image);
	heap->types = (struct go_types){ &heap->image, &heap->dwarf };
	walk->is_checked = true;
	return 0;
}

static int begin(void *state, struct page_cache *cache, struct error *why)
{
	struct go_walk *walk = state;
	walk->heap.cache = cache;
	walk->heap.steps_left = walk->most_steps;
	forget_trace(&walk->heap);
	return walk->is_checked ? 0 : check(walk, why);
}

static void roots(void *state, managed_visitor *visit, void *context)
{
	struct go_heap *heap = state;
	heap->visit = visit;
	heap->context = context;
	go_emit_globals(heap);
	go_emit_goroutine_roots(heap);
	go_emit_timer_root(heap);
}

static void resolve(void *heap, struct managed_reference *reference)
{
	go_resolve(heap, reference);
}

static bool inspect(void *heap, struct managed_object *object)
{
	return go_inspect(heap, object);
}

static void references(void *state, const struct managed_object *object, managed_visitor *visit,
                       void *context)
{
	struct go_heap *heap = state;
	heap->visit = visit;
	heap->context = context;
	heap->entries = 0;
	heap->wants_all = object->is_searched;
	go_emit_references(heap);
}

static int end(void *state, struct error *why)
{
	const struct go_heap *heap = state;
	return heap->steps_left ? 0 : error_set(why, -E2BIG, "its collections are too large to read");
}

static struct managed_type describe(void *heap, uint32_t type)
{
	return go_describe(heap, type);
}

static struct managed_name name(void *heap, uint64_t handle)
{
	return go_name_text(heap, handle);
}

static size_t text(void *state, const struct managed_object *object, char *out, size_t size)
{
	struct go_heap *heap = state;
	struct go_view view = go_view_of(heap, object->address);
	const struct go_type *type = go_type_by_id(&heap->types, view.type);
	size_t length =
		type && type->kind == GO_STRING && view.form == FORM_SLICE ? MIN(view.length, size) : 0;
	return go_read(heap, view.address, out, length) ? length : 0;
}

static uint64_t resident_bytes(void *state)
{
	struct go_walk *walk = state;
	return go_word(state, walk->pacer.heap_in_use) + go_word(state, walk->pacer.heap_free) +
	       go_word(state, walk->pacer.stack_bytes);
}

static uint64_t marked_bytes(void *state)
{
	struct go_walk *walk = state;
	return go_word(state, walk->pacer.heap_marked);
}

static const char *missing_names(void *state)
{
	const struct go_heap *heap = state;
	if (!heap->has_symbols)
		return "it was stripped, as by -ldflags=-s, so a global is known by its address and the "
		       "functions that use it, and most objects by their size";
	if (heap->dwarf.is_too_large)
		return "its DWARF is too large to read, so many objects are known by their size";
	return heap->dwarf.dwarf
	               ? NULL
	               : "it has no DWARF, as with -ldflags=-w, so many objects are known by their size";
}

static size_t records(void *state)
{
	const struct go_heap *heap = state;
	return heap->views.count;
}

static void forget(void *state, size_t count)
{
	struct go_heap *heap = state;
	if (count == heap->views.count)
		return;
	heap->views.count = count;
	hash_table_keep_below(&heap->views.index, (uint32_t)count);
}

static bool may_search(void *state)
{
	const struct go_walk *walk = state;
	return walk->heap.steps_left > walk->most_steps / 2;
}

static const struct object_model model = {
	.keeps_garbage = true,
	.begin = begin,
	.roots = roots,
	.resolve = resolve,
	.inspect = inspect,
	.references = references,
	.end = end,
	.describe = describe,
	.name = name,
	.text = text,
	.resident_bytes = resident_bytes,
	.marked_bytes = marked_bytes,
	.missing_names = missing_names,
	.records = records,
	.forget = forget,
	.may_search = may_search,
};

const struct heap_walker go_walker = { .name = "go", .model = &model, .open = go_open, .close = go_close };
