#include "samplers/heaps/v8/collections.h"

#include "samplers/heaps/v8/calls.h"
#include "samplers/heaps/v8/moves.h"
#include "samplers/heaps/v8/properties.h"
#include "samplers/heaps/v8/stacks.h"

#include <sys/param.h>

enum { TABLE_COUNT, TABLE_DELETED, TABLE_BUCKET_COUNT, TABLE_BUCKETS, MAX_REHASHES = 16 };
enum { EAGER_TIMERS = 4 };

static uint64_t array_bytes(struct v8_heap *heap, uint64_t array)
{
	uint64_t length = v8_length(heap, array);
	return length ? ARRAY_SLOTS + length * WORD : 0;
}

static uint64_t elements_of(struct v8_heap *heap)
{
	return heap->object.shape.kind == V8_VIEW
	               ? 0
	               : v8_backing_store(heap, heap->object.value, OBJECT_ELEMENTS);
}

/* One that has been replaced points to its successor. */
static uint64_t table_of(struct v8_heap *heap)
{
	enum v8_kind kind = heap->object.shape.kind;
	uint64_t table = kind == V8_MAP || kind == V8_SET
	                         ? v8_backing_store(heap, heap->object.value, OBJECT_HEADER)
	                         : 0;
	for (int i = 0; i < MAX_REHASHES && v8_is_object(v8_slot(heap, table, TABLE_COUNT)); i++)
		table = v8_backing_store(heap, table, ARRAY_SLOTS);
	return table;
}

uint64_t v8_collection_bytes(struct v8_heap *heap)
{
	return array_bytes(heap, elements_of(heap)) + array_bytes(heap, table_of(heap));
}

void v8_emit_elements(struct v8_heap *heap, uint32_t *entry)
{
	struct v8_records records;
	uint64_t elements = elements_of(heap);
	uint32_t length = v8_length(heap, elements);
	if (!length)
		return;
	if (heap->object.shape.has_sparse_elements) {
		v8_records_of_table(heap, &records, elements, 3);
		for (const uint64_t *record; (record = v8_records_next(heap, &records));)
			if (v8_is_key(heap, record[0]))
				v8_emit_entry(heap, record[1], (*entry)++);
		return;
	}
	if (heap->object.shape.kind == V8_ARRAY)
		length = MIN(length, v8_count(v8_field(heap, heap->object.value, OBJECT_HEADER)));
	enum v8_kind kind = v8_kind_of(heap, elements);
	if (kind == V8_DOUBLE_ARRAY && length) {
		/* Numbers are only counted, which the last entry does. */
		*entry += length;
		v8_emit_entry(heap, 0, *entry - 1);
	}
	v8_records_start(&records, elements, ARRAY_SLOTS, kind == V8_FIXED_ARRAY ? length : 0, 1);
	for (const uint64_t *element; (element = v8_records_next(heap, &records));)
		if (*element != heap->the_hole)
			v8_emit_entry(heap, *element, (*entry)++);
}

void v8_emit_module(struct v8_heap *heap, uint64_t value, uint32_t entry)
{
	v8_emit_entry(heap, 0, entry);
	v8_emit(heap, (struct managed_reference){ value, .kind = REFERENCE_FIELD });
}

/* Entries lie in the order of their insertion, after the buckets. Each ends with a link within its bucket. */
void v8_emit_table(struct v8_heap *heap, uint32_t *entry)
{
	struct v8_records records;
	uint64_t table = table_of(heap), size = heap->object.shape.kind == V8_MAP ? 3 : 2,
		 first = TABLE_BUCKETS + (uint64_t)v8_count(v8_slot(heap, table, TABLE_BUCKET_COUNT)),
		 used = (uint64_t)v8_count(v8_slot(heap, table, TABLE_COUNT)) +
	                v8_count(v8_slot(heap, table, TABLE_DELETED));
	bool is_whole = first + used * size <= v8_length(heap, table);
	v8_records_start(&records, table, ARRAY_SLOTS + first * WORD, is_whole ? used : 0, size);
	for (const uint64_t *record; (record = v8_records_next(heap, &records));) {
		if (v8_is_hole(heap, record[0]))
			continue;
		for (size_t i = size - 1; i--;) {
			if (heap->object.shape.node_class == NODE_MODULE_MAP)
				v8_emit_module(heap, record[i], *entry);
			else
				v8_emit_entry(heap, record[i], *entry);
		}
		++*entry;
	}
}

/* Brent's test for a cycle, which a torn list may have. */
static bool is_cycle(uint64_t *mark, uint64_t value, uint32_t count)
{
	if (value == *mark)
		return true;
	*mark = powerof2(count) ? value : *mark;
	return false;
}

static struct v8_object next_reaction(struct v8_heap *heap, const struct v8_object *reaction)
{
	for (unsigned offset = WORD; offset < reaction->shape.bytes; offset += WORD) {
		struct v8_object next = v8_object_at(heap, v8_field(heap, reaction->value, offset));
		if (next.shape.kind == V8_REACTION)
			return next;
	}
	return (struct v8_object){ 0 };
}

void v8_emit_reactions(struct v8_heap *heap, uint32_t *entry)
{
	uint64_t mark = 0;
	struct v8_object reaction = v8_object_at(heap, v8_field(heap, heap->object.value, OBJECT_HEADER));
	if (reaction.shape.kind != V8_REACTION)
		v8_emit_hidden(heap, reaction.value);
	for (; reaction.shape.kind == V8_REACTION && !is_cycle(&mark, reaction.value, *entry);
	     reaction = next_reaction(heap, &reaction))
		v8_emit_entry(heap, reaction.value, (*entry)++);
}

/* A short timer fires before the trace reaches it, so what its callback leads to is reported at once. */
static void emit_callback_scope(struct v8_heap *heap, uint64_t callback)
{
	v8_emit_module_of(heap, callback);
	v8_emit_waiting_calls(heap, v8_promise_of(heap, callback));
}

/* The list is a ring through its head, with the oldest before that. */
void v8_emit_timers(struct v8_heap *heap, uint32_t *entry)
{
	uint64_t mark = 0;
	/* One that is running has left the list. */
	v8_emit_stack(heap);
	for (struct v8_object timer = heap->object;;) {
		timer = v8_object_at(heap, v8_property(heap, &timer, "_idlePrev"));
		if (timer.shape.kind != V8_OBJECT || timer.shape.address == heap->object.shape.address ||
		    is_cycle(&mark, timer.value, *entry))
			return;
		if (*entry < EAGER_TIMERS)
			emit_callback_scope(heap, v8_property(heap, &timer, "_onTimeout"));
		/* The timer of a request in flight may be the shortest way to what a variable holds. */
		v8_emit(heap, (struct managed_reference){ timer.value, .entry = (*entry)++,
		                                          .kind = REFERENCE_ENTRY, .is_last_resort = true });
	}
}
