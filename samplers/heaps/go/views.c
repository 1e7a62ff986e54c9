#include "samplers/heaps/go/views.h"

#include "lib/base/alloc.h"
#include "samplers/heaps/go/globals.h"
#include "samplers/heaps/go/spans.h"

enum { MAX_VIEWS = 1 << 20 };

/* The address by which the trace knows it, or 0. */
static uint64_t identify(struct go_heap *heap, const struct go_view *view)
{
	struct go_block block;
	bool is_block = view->form == FORM_LIST && go_block_at(heap, view->address, &block) &&
	                block.bytes == GO_LIST_BYTES;
	if (view->form >= FORM_LIST)
		return view->address | !is_block;
	if (view->form == FORM_MAP)
		return view->address;
	if (go_block_at(heap, view->address, &block))
		return view->is_conservative && !go_block_is_allocated(heap, &block) ? 0 : block.address;
	return go_is_static_object(heap, view->address) || (view->type && go_is_in_stack(heap, view->address))
	               ? view->address
	               : 0;
}

static unsigned specificity(const struct go_view *view)
{
	return 4U * (view->form != FORM_VALUE && view->type) + 2U * (view->type != 0) +
	       (view->form != FORM_VALUE);
}

void go_resolve(struct go_heap *heap, struct managed_reference *reference)
{
	struct go_view view = go_view_in(reference);
	reference->address = identify(heap, &view);
	if (!reference->address || !specificity(&view) || heap->views.count == MAX_VIEWS)
		return;
	uint32_t *index = hash_table_at(&heap->views.index, reference->address);
	if (*index == NO_INDEX) {
		*index = (uint32_t)heap->views.count;
		*ARRAY_PUSH(&heap->views) = view;
	}
	struct go_view *kept = &heap->views.items[*index];
	if (specificity(&view) > specificity(kept) ||
	    (specificity(&view) == specificity(kept) &&
	     (view.length > kept->length || (!view.length && view.address < kept->address))))
		*kept = view;
}

struct go_view go_view_of(const struct go_heap *heap, uint64_t address)
{
	uint32_t index = hash_table_get(&heap->views.index, address);
	return index == NO_INDEX ? (struct go_view){ address } : heap->views.items[index];
}
