#include "samplers/heaps/go/values.h"

#include "samplers/heaps/go/buckets.h"

#include <sys/param.h>

static void emit(struct go_heap *heap, uint64_t address, enum go_form form, const struct go_type *type)
{
	go_emit(heap, (struct go_view){ address, .type = go_id(type), .form = (uint8_t)form });
}

void go_emit_slice(struct go_heap *heap, const struct go_type *type, struct go_slice slice)
{
	go_emit(heap, (struct go_view){ slice.items, (uint32_t)MIN(slice.count, slice.capacity),
	                                (uint32_t)MIN(slice.capacity, UINT32_MAX), go_id(type), FORM_SLICE });
}

static void emit_at(struct go_heap *heap, struct go_type *type, uint64_t address, uint64_t name,
                    unsigned depth);

static void emit_pointer(struct go_heap *heap, struct go_type *pointee, uint64_t pointer, uint64_t name,
                         unsigned depth)
{
	/* The outer parts of a list and of a sync.Map are too small to count. */
	if (pointer && pointee && (pointee->kind == GO_LIST || pointee->kind == GO_SYNC_MAP))
		emit_at(heap, pointee, pointer, name, depth + 1);
	else
		emit(heap, pointer, FORM_VALUE, pointee);
}

/* What is shaped like a pointer lies in the interface itself. */
static void emit_dynamic(struct go_heap *heap, struct go_type *type, uint64_t data, uint64_t name,
                         unsigned depth)
{
	if (type && type->has_pointers && type->bytes == GO_WORD)
		emit_at(heap, type, data, name, depth + 1);
	else
		emit_pointer(heap, type, go_word(heap, data), name, depth);
}

static void emit_interface(struct go_heap *heap, bool has_methods, uint64_t address, uint64_t name,
                           unsigned depth)
{
	uint64_t word = go_word(heap, address);
	if (word && !(word & GO_OF_DWARF))
		emit_dynamic(heap,
		             has_methods ? go_type_of_table(&heap->types, word)
		                         : go_type_at(&heap->types, word),
		             address + GO_WORD, name, depth);
}

static void emit_array(struct go_heap *heap, struct go_type *type, uint64_t address, uint64_t name,
                       unsigned depth)
{
	struct go_type *element = go_type_element(&heap->types, type);
	uint64_t end = address + type->bytes;
	for (uint64_t at = address;
	     element && element->has_pointers && at < end && element->bytes <= end - at;) {
		if (go_skip_absent(heap, &at, end)) {
			emit_at(heap, element, at, name, depth + 1);
			at += element->bytes;
		} else {
			at = address + roundup(at - address, element->bytes);
		}
	}
}

/* Before Go 1.24 it is two maps, of which the dirty one has every key, if it is there. */
static void emit_sync_map(struct go_heap *heap, struct go_type *type, uint64_t address)
{
	const struct go_field *dirty = go_type_field(type, "dirty");
	uint64_t map = dirty ? go_word(heap, address + dirty->offset) : 0;
	if (!dirty)
		emit(heap, go_word(heap, address + GO_TRIE_ROOT), FORM_TRIE, type);
	else
		emit(heap, map ? map : go_word(heap, go_word(heap, address + dirty->offset - GO_WORD)),
		     FORM_MAP, type);
}

static void emit_at(struct go_heap *heap, struct go_type *type, uint64_t address, uint64_t name,
                    unsigned depth)
{
	struct go_slice slice;
	heap->next.name = name;
	if (!type->has_pointers || depth > GO_MAX_DEPTH)
		return;
	switch (type->kind) {
	case GO_STRUCT:
		for (const struct go_field *field = type->fields.items;
		     field != type->fields.items + type->fields.count; field++)
			emit_at(heap, field->type, address + field->offset, name + field->offset, depth + 1);
		return;
	case GO_ARRAY:
		emit_array(heap, type, address, name, depth);
		return;
	case GO_SLICE:
		if (go_read(heap, address, &slice, sizeof slice))
			go_emit_slice(heap, type, slice);
		return;
	case GO_INTERFACE:
		emit_interface(heap, type->has_methods, address, name, depth);
		return;
	case GO_SYNC_ENTRY:
		emit_interface(heap, false, go_word(heap, go_word(heap, address)), name, depth);
		return;
	case GO_SYNC_MAP:
		emit_sync_map(heap, type, address);
		return;
	case GO_LIST:
		emit(heap, address, FORM_LIST, type);
		return;
	case GO_POINTER:
		emit_pointer(heap, go_type_element(&heap->types, type), go_word(heap, address), name, depth);
		return;
	case GO_MAP:
	case GO_CHANNEL:
		emit(heap, go_word(heap, address), type->kind == GO_MAP ? FORM_MAP : FORM_CHANNEL, type);
		return;
	case GO_STRING:
		if (go_read(heap, address, &slice, 2 * sizeof slice.items))
			go_emit_slice(heap, type, (struct go_slice){ slice.items, slice.count, slice.count });
		return;
	default:
		emit(heap, go_word(heap, address), FORM_VALUE, NULL);
	}
}

void go_emit_value(struct go_heap *heap, struct go_type *type, uint64_t address)
{
	uint64_t name = heap->next.name;
	emit_at(heap, type, address, name, 0);
	heap->next.name = name;
}

void go_emit_any(struct go_heap *heap, uint64_t address)
{
	emit_interface(heap, false, address, heap->next.name, 0);
}

/* Descriptors and tables of methods lie between the code and the data. */
static struct go_type *dynamic_type(struct go_heap *heap, uint64_t word)
{
	if (word < heap->image.code.end || word >= heap->image.plain_data.start)
		return NULL;
	struct go_type *type = go_type_at(&heap->types, word);
	return type ? type : go_type_of_table(&heap->types, word);
}

bool go_is_list(struct go_heap *heap, uint64_t address)
{
	struct go_element root, first;
	return go_read(heap, address, &root, sizeof root) && root.next && root.previous && !root.list &&
	       go_read(heap, root.next, &first, sizeof first) && first.previous == address &&
	       first.list == address;
}

uint64_t go_emit_untyped(struct go_heap *heap, const struct go_source *source, uint64_t address)
{
	const uint64_t map = address - GO_MAP_POINTER, next = address + GO_WORD;
	struct go_slice slice = { go_word(heap, address) };
	if (!slice.items)
		return next;
	struct go_type *type =
		address > source->bounds.start ? dynamic_type(heap, go_word(heap, address - GO_WORD)) : NULL;
	if (type && !source->is_conservative) {
		emit_dynamic(heap, type, address, heap->next.name, 0);
		return next;
	}
	if (!source->is_array && address + GO_LIST_BYTES <= source->bounds.end && go_is_list(heap, address)) {
		emit(heap, address, FORM_LIST, NULL);
		return address + GO_LIST_BYTES;
	}
	/* A map that does not escape has its header in a frame. */
	if (!source->is_array && map >= source->bounds.start && map + GO_MAP_BYTES <= source->bounds.end &&
	    go_is_large_map(heap, map)) {
		emit(heap, map, FORM_MAP, NULL);
		return map + GO_MAP_BYTES;
	}
	bool is_slice = address + sizeof slice <= source->bounds.end &&
	                go_read(heap, address, &slice, sizeof slice) && slice.count <= slice.capacity &&
	                slice.capacity && slice.capacity < UINT32_MAX;
	go_emit(heap, (struct go_view){ slice.items, is_slice ? (uint32_t)slice.count : 0,
	                                is_slice ? (uint32_t)slice.capacity : 0,
	                                .form = is_slice ? FORM_SLICE : FORM_VALUE,
	                                .is_conservative = source->is_conservative });
	return next;
}
