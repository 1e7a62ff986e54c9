#include "samplers/heaps/heaps.h"

#include "lib/base/alloc.h"
#include "lib/base/text.h"

#include <sys/param.h>

/* In the order in which they claim memory. A runtime that counts references must come first. */
#define WALKERS(X) \
	X(cpython) \
	X(v8) \
	X(hotspot) \
	X(go) \
	X(glibc) \
	X(jemalloc) \
	X(conservative)

#define AS_EXTERN(name) extern const struct heap_walker name##_walker;
#define AS_ADDRESS(name) &name##_walker,
WALKERS(AS_EXTERN)
static const struct heap_walker *const walkers[] = { WALKERS(AS_ADDRESS) };
_Static_assert(ARRAY_SIZE(walkers) <= MAX_HEAPS, "a process may have a heap of every kind");

enum { SLICE_BYTES = 4 << 20, SPAN_COST_BYTES = 16 << 10 };

static void refresh_heap(struct heaps *heaps, unsigned index)
{
	if (!heaps->items[index].walker->refresh)
		return;
	size_t first = heaps->spans.count;
	heaps->knows_free_blocks &=
		heaps->items[index].walker->refresh(heaps->items[index].state, &heaps->spans);
	for (size_t i = first; i < heaps->spans.count; i++)
		heaps->spans.items[i].heap = index;
	spans_sort(&heaps->spans);
}

void heaps_open(struct heaps *heaps, struct heap_target target)
{
	*heaps = (struct heaps){ target, .knows_free_blocks = true, .scratch = { target.process } };
	for (size_t i = 0; i < ARRAY_SIZE(walkers); i++) {
		void *state = walkers[i]->open(&heaps->target, &heaps->spans);
		if (!state)
			continue;
		heaps->items[heaps->count] = (struct heap){ walkers[i], state };
		refresh_heap(heaps, (unsigned)heaps->count++);
	}
}

void heaps_refresh(struct heaps *heaps)
{
	heaps->spans.count = 0;
	heaps->knows_free_blocks = true;
	for (unsigned i = 0; i < heaps->count; i++)
		refresh_heap(heaps, i);
}

bool heaps_prepare(struct heaps *heaps)
{
	for (const struct heap *heap = heaps->items; heap < heaps->items + heaps->count; heap++)
		if (heap->walker->prepare && !heap->walker->prepare(heap->state))
			return false;
	return true;
}

void heaps_objects(struct heaps *heaps, struct cursor *cursor, object_visitor *visit, void *context)
{
	const struct heap *heap = &heaps->items[cursor->span->heap];
	heap->walker->objects(heap->state, cursor, visit, context);
}

bool heaps_walk(struct heaps *heaps, struct heaps_walk *walk, object_visitor *visit, void *context)
{
	struct cursor *cursor = &walk->cursor;
	for (uint64_t done = 0; walk->span < heaps->spans.count && done < SLICE_BYTES;
	     done += SPAN_COST_BYTES) {
		const struct span *span = &heaps->spans.items[walk->span];
		if (cursor->span != span)
			*cursor = (struct cursor){ span, span->start, .skipped_bytes = cursor->skipped_bytes,
				                   .interest = cursor->interest };
		uint64_t from = cursor->address;
		cursor->end = MIN(span->end, from + SLICE_BYTES);
		if (span->kind != SPAN_METADATA) {
			heaps_objects(heaps, cursor, visit, context);
			done += cursor->end - from;
			walk->passed_bytes += MIN(cursor->address, span->end) - from;
		}
		walk->span += span->kind == SPAN_METADATA || cursor->address >= span->end;
	}
	return walk->span == heaps->spans.count;
}

const struct span *heaps_find(const struct heaps *heaps, uint64_t address, struct page_cache *cache,
                              struct heap_object *out)
{
	const struct span *span = address % sizeof address ? NULL : spans_find_grown(&heaps->spans, address);
	if (!span)
		return NULL;
	struct span grown = *span;
	grown.end += span->kind == SPAN_OBJECTS ? MAX_SPAN_GROWTH_BYTES : 0;
	const struct heap *heap = &heaps->items[span->heap];
	return heap->walker->find(heap->state, &grown, address, cache, out) ? span : NULL;
}

const struct heap *heaps_counted(const struct heaps *heaps)
{
	return heaps->count && heaps->items[0].walker->identify ? heaps->items : NULL;
}

bool heaps_identify(const struct heaps *heaps, const struct heap_object *block, struct counted_object *out)
{
	const struct heap *heap = heaps_counted(heaps);
	return heap && heap->walker->identify(heap->state, block, out);
}

const char *heaps_type_name(const struct heaps *heaps, unsigned heap, const struct heap_object *object)
{
	struct counted_object counted;
	return heaps_identify(heaps, object, &counted)
	               ? counted.type
	               : heaps->items[heap].walker->type_name(&heaps->target, object);
}

struct strong_visit {
	const struct heaps *heaps;
	const struct heap_object *block;
	reference_visitor *visit;
	void *context;
	struct counted_object object;
	bool is_read;
};

/* Few blocks point to anything of interest, so only those are identified. */
static void visit_if_strong(void *context, uint64_t offset, uint64_t address)
{
	struct strong_visit *strong = context;
	uint64_t word = offset / sizeof address;
	if (!strong->is_read)
		heaps_identify(strong->heaps, strong->block, &strong->object);
	strong->is_read = true;
	if (word >= 64 || !(strong->object.weak_words >> word & 1))
		strong->visit(strong->context, offset, address);
}

void heaps_references(struct heaps *heaps, unsigned heap, const struct heap_object *object,
                      const struct address_filter *filter, reference_visitor *visit, void *context)
{
	const struct heap_walker *walker = heaps->items[heap].walker;
	if (heaps_counted(heaps))
		walker->references(object, filter, &heaps->scratch, visit_if_strong,
		                   &(struct strong_visit){ heaps, object, visit, context });
	else
		walker->references(object, filter, &heaps->scratch, visit, context);
}

static uint64_t heap_bytes(const struct heaps *heaps, unsigned index)
{
	uint64_t bytes = 0;
	for (size_t i = 0; i < heaps->spans.count; i++) {
		const struct span *span = &heaps->spans.items[i];
		bytes += span->heap == index && span->kind != SPAN_METADATA ? span->end - span->start : 0;
	}
	return bytes;
}

uint64_t heaps_bytes(const struct heaps *heaps, bool with_conservative)
{
	uint64_t bytes = 0;
	for (unsigned i = 0; i < heaps->count; i++)
		if (with_conservative || !heaps->items[i].walker->is_conservative)
			bytes += heap_bytes(heaps, i);
	return bytes;
}

bool heaps_has_objects_of(const struct heaps *heaps, const char *walker)
{
	for (unsigned i = 0; i < heaps->count; i++)
		if (text_equal(heaps->items[i].walker->name, walker))
			return heap_bytes(heaps, i) > 0;
	return false;
}

const struct heap *heaps_managed(const struct heaps *heaps)
{
	for (const struct heap *heap = heaps->items; heap < heaps->items + heaps->count; heap++)
		if (heap->walker->model)
			return heap;
	return NULL;
}

const struct heap_walker *heaps_main_walker(const struct heaps *heaps)
{
	const struct heap_walker *walker = NULL;
	uint64_t most = 0;
	for (unsigned i = 0; i < heaps->count; i++) {
		uint64_t bytes = heap_bytes(heaps, i);
		walker = bytes > most ? heaps->items[i].walker : walker;
		most = MAX(most, bytes);
	}
	return walker;
}

void heaps_close(struct heaps *heaps)
{
	for (size_t i = 0; i < heaps->count; i++)
		heaps->items[i].walker->close(heaps->items[i].state);
	free(heaps->spans.items);
	window_free(&heaps->scratch);
	*heaps = (struct heaps){ 0 };
}
