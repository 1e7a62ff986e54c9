#include "samplers/heaps/v8/anchors.h"

#include "lib/base/alloc.h"

enum { MAX_ANCHORS = 1 << 18 };

bool v8_is_first(struct v8_heap *heap, enum v8_anchor_kind kind, uint64_t key)
{
	uint32_t *seen =
		hash_table_at(&heap->instances, hash_word(hash_word(hash_mix(heap->isolate), kind), key));
	bool is_first = *seen == NO_INDEX;
	*seen = 0;
	return is_first;
}

static bool is_better(const struct v8_anchor *anchor, const struct v8_anchor *other)
{
	return anchor->kind != other->kind ? anchor->kind > other->kind
	                                   : anchor->file_hash > other->file_hash;
}

/* An object has one record, so a better name still counts once the trace has passed it. */
void v8_emit_anchor(struct v8_heap *heap, struct v8_anchor anchor)
{
	if (!v8_is_object(anchor.value))
		return;
	uint32_t index = hash_table_get(&heap->anchors.index, anchor.value);
	if (index == NO_INDEX && heap->anchors.count == MAX_ANCHORS) {
		v8_emit_hidden(heap, anchor.value);
		return;
	}
	anchor.is_in_worker = heap->isolates.items[heap->isolate].is_worker;
	if (index == NO_INDEX) {
		index = *hash_table_at(&heap->anchors.index, anchor.value) = (uint32_t)heap->anchors.count;
		*ARRAY_PUSH(&heap->anchors) = anchor;
	} else {
		struct v8_anchor *known = &heap->anchors.items[index];
		if (anchor.kind == ANCHOR_OF_NODE && known->kind == ANCHOR_OF_NODE &&
		    anchor.file_hash != known->file_hash)
			known->is_common = true;
		anchor.is_common = known->is_common;
		if (is_better(&anchor, known))
			*known = anchor;
	}
	v8_emit(heap, (struct managed_reference){ anchor.value, ((uint64_t)index + 1) * WORD,
	                                          .kind = REFERENCE_ANCHOR,
	                                          .is_last_resort = anchor.kind <= ANCHOR_EXPORTS });
}
