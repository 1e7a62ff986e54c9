#include "samplers/heaps/go/objects.h"

#include "lib/base/alloc.h"
#include "lib/base/text.h"
#include "samplers/heaps/go/buckets.h"
#include "samplers/heaps/go/collections.h"
#include "samplers/heaps/go/functions.h"
#include "samplers/heaps/go/globals.h"
#include "samplers/heaps/go/goroutines.h"
#include "samplers/heaps/go/maps.h"
#include "samplers/heaps/go/spans.h"
#include "samplers/heaps/go/timers.h"
#include "samplers/heaps/go/values.h"
#include "samplers/heaps/go/views.h"

#include <sys/param.h>

enum { MIN_ARRAY_BYTES = 1024, MAX_SMALL_BYTES = 32 << 10, SMOOTH_BYTES = 64 << 10, LINK_BYTES = 16 };

static struct go_type *named(struct go_heap *heap, struct go_type *type, const char *otherwise)
{
	return type ? type : go_type_make(&heap->types, GO_PLAIN, otherwise, NULL, 0);
}

static struct go_type *named_after(struct go_heap *heap, const char *prefix, struct go_type *element)
{
	SCOPED char *name = xasprintf("%s%s", prefix, element->name);
	struct go_type *type = named(heap, NULL, name);
	if (type)
		type->element = element;
	return type;
}

static struct go_type *sized(struct go_heap *heap, uint64_t bytes)
{
	return bytes > MAX_SMALL_BYTES ? named(heap, NULL, "buffer")
	                               : go_type_make(&heap->types, GO_SIZED, "", &bytes, 1);
}

static uint64_t usable_bytes(const struct go_block *block)
{
	return block->usable.end - block->usable.start;
}

/* Whether the slice covers its block, whose elements it then counts. It may instead be of an array within a
 * struct, or have been cut short. */
static bool spans_block(struct go_object *object)
{
	const struct go_block *block = &object->block;
	uint64_t before = object->view.address - block->usable.start,
		 after = block->usable.end - object->view.address,
		 capacity = object->view.capacity * object->stride;
	if (!object->stride || object->view.address < block->usable.start || before % object->stride ||
	    capacity > after || (block->has_pointers && object->stride % GO_WORD))
		return false;
	object->first = block->usable.start;
	object->count = before / object->stride + object->view.length;
	return before ? after - capacity <= block->bytes / 4 : !capacity || capacity >= block->bytes / 2;
}

/* A large one counts by its length, so that it grows evenly as it is appended to. */
static struct go_type *inspect_slice(struct go_heap *heap, struct go_object *object,
                                     struct managed_object *out)
{
	const struct go_block *block = &object->block;
	struct go_type *type = object->type, *element = go_type_element(&heap->types, type);
	if (!element && !type && (element = go_block_type(heap, block)))
		type = named_after(heap, "[]", element);
	object->type = element;
	object->stride = element ? element->bytes
	                 : type  ? 1
	                         : (block->usable.end - object->view.address) / MAX(object->view.capacity, 1);
	/* The room that is left over can only make the elements seem larger. */
	if (!type && block->has_pointers)
		object->stride -= object->stride % GO_WORD;
	if (!spans_block(object) || (element && element->has_pointers != block->has_pointers)) {
		object->stride = 0;
		object->type = NULL;
		return block->has_pointers ? NULL : type;
	}
	uint64_t used = object->count * object->stride;
	out->bytes = block->bytes >= SMOOTH_BYTES && used >= block->bytes * 2 / 5 ? used : block->bytes;
	out->is_collection = block->has_pointers || (type && object->stride > 1);
	return type ? type : block->has_pointers ? named(heap, NULL, "slice") : sized(heap, block->bytes);
}

static struct go_type *inspect_as_array(struct go_heap *heap, struct go_object *object,
                                        struct go_type *element, struct managed_object *out)
{
	object->type = element;
	object->first = object->block.usable.start;
	object->stride = element ? element->bytes : GO_WORD;
	object->count = 0;
	out->is_collection = true;
	return element ? named_after(heap, "[]", element) : named(heap, NULL, "slice");
}

static enum go_form form_by_shape(struct go_heap *heap, const struct go_block *block, uint64_t mask)
{
	if (go_is_map(heap, block, mask))
		return FORM_MAP;
	if (go_is_trie(heap, block, mask))
		return FORM_TRIE;
	if (block->bytes == GO_LIST_BYTES && go_is_list(heap, block->address))
		return FORM_LIST;
	return go_channel_element(heap, block) ? FORM_CHANNEL : FORM_VALUE;
}

/* Without a type, any pointer that two small numbers follow passes for a slice. So its block must be nothing
 * else, and the pointers of its elements must repeat. */
static bool may_be_slice(struct go_heap *heap, const struct go_object *object)
{
	const struct go_block *block = &object->block;
	uint64_t mask = go_block_mask(heap, block),
		 words = usable_bytes(block) / GO_WORD / MAX(object->view.capacity, 1);
	bool repeats = !mask || object->view.address != block->usable.start || object->view.capacity < 2 ||
	               words > 32 || !((mask ^ mask >> words) & ((UINT64_C(1) << words) - 1));
	return repeats && form_by_shape(heap, block, mask) == FORM_VALUE &&
	       !go_is_list_element(heap, block, mask);
}

/* Gives NULL if it is a collection, and then sets its form. */
static struct go_type *inspect_untyped(struct go_heap *heap, struct go_object *object,
                                       struct managed_object *out)
{
	const struct go_block *block = &object->block;
	uint64_t mask = go_block_mask(heap, block), code = go_word(heap, block->usable.start);
	object->type = NULL;
	object->view.address = block->address;
	object->view.form = form_by_shape(heap, block, mask);
	if (object->view.form != FORM_VALUE)
		return NULL;
	if (go_range_holds(heap->image.code, code) && go_function_entry(&heap->image, code) == code) {
		object->code = code;
		return go_type_make(&heap->types, GO_CLOSURE, "", &code, 1);
	}
	if (block->has_pointers && block->bytes >= MIN_ARRAY_BYTES)
		return inspect_as_array(heap, object, NULL, out);
	if (go_is_list_element(heap, block, mask)) {
		object->first = block->address + LINK_BYTES;
		return named(heap, NULL, "list.Element");
	}
	out->shape = mask ? (uint32_t)hash_word(block->bytes, mask) | UINT32_C(1) << 31 : 0;
	return sized(heap, block->bytes);
}

/* A pointer's type may be that of a part only, or be wrong after a cast or a race. */
static struct go_type *inspect_value(struct go_heap *heap, struct go_object *object,
                                     struct managed_object *out)
{
	const struct go_block *block = &object->block;
	struct go_type *header = go_block_type(heap, block), *type = object->type;
	if (header && usable_bytes(block) / header->bytes > 1)
		return inspect_as_array(heap, object, header, out);
	bool fits = type && object->view.address == block->usable.start && type->bytes <= block->bytes &&
	            type->has_pointers == block->has_pointers &&
	            (type->bytes >= block->bytes / 2 || block->bytes <= LINK_BYTES);
	if (!header && !fits)
		return inspect_untyped(heap, object, out);
	object->type = type = header ? header : type;
	object->view.address = block->usable.start;
	object->first = header ? block->usable.end : block->usable.start + type->bytes;
	out->shape = type->kind == GO_STRUCT && type->has_pointers ? type->id : 0;
	return type;
}

/* In the data of the program, or in a frame. */
static struct go_type *inspect_outside(struct go_heap *heap, struct go_object *object,
                                       struct managed_object *out)
{
	struct go_type *type = object->type;
	if (object->view.form == FORM_SLICE && type) {
		object->type = go_type_element(&heap->types, type);
		object->stride = object->type ? object->type->bytes : 0;
		object->first = object->view.address;
		object->count = MIN(object->view.length, MAX_SMALL_BYTES);
		object->block.usable =
			(struct go_range){ object->first, object->first + object->count * object->stride };
		out->is_collection = true;
		return object->stride && object->type->has_pointers ? type : NULL;
	}
	object->type = type && type->has_pointers ? type : NULL;
	object->view.form = FORM_VALUE;
	return type ? object->type : named(heap, NULL, "static data");
}

static struct go_type *inspect_block(struct go_heap *heap, struct go_object *object,
                                     struct managed_object *out)
{
	struct go_type *type = NULL;
	if (!go_block_at(heap, out->address, &object->block)) {
		object->block = (struct go_block){ 0 };
		return inspect_outside(heap, object, out);
	}
	if (go_is_of_scheduler(heap, &object->block))
		return NULL;
	out->bytes = object->block.bytes;
	object->first = object->block.usable.start;
	if (object->view.form == FORM_SLICE && (object->type || may_be_slice(heap, object)))
		type = inspect_slice(heap, object, out);
	if (type || object->view.form == FORM_TRIE || object->view.form == FORM_CHANNEL)
		return type;
	object->type = object->view.form == FORM_VALUE ? object->type : NULL;
	object->view.form = FORM_VALUE;
	return inspect_value(heap, object, out);
}

static struct go_type *inspect_collection(struct go_heap *heap, struct go_object *object,
                                          struct managed_object *out)
{
	uint64_t address = object->view.address;
	struct go_type *element;
	out->is_collection = true;
	switch (object->view.form) {
	case FORM_MAP:
		out->bytes = go_map_bytes(heap, address);
		return named(heap, object->type, "map");
	case FORM_TRIE:
		out->bytes = go_trie_bytes(heap, address);
		return named(heap, object->type, "sync.Map");
	case FORM_LIST:
		out->bytes = go_list_bytes(heap, address);
		return named(heap, object->type, "list.List");
	case FORM_CHANNEL:
		if (!object->block.address || !(element = go_channel_element(heap, &object->block)))
			return NULL;
		out->bytes = go_channel_bytes(heap, &object->block);
		return object->type ? object->type : named_after(heap, "chan ", element);
	case FORM_GOROUTINES:
		return go_statement_type(heap, address);
	case FORM_DEFERRED:
		out->bytes = go_walk_deferred(heap, address, false);
		return named(heap, NULL, "defer in a loop");
	case FORM_TIMERS:
		return named(heap, NULL, "never stopped");
	default:
		return NULL;
	}
}

bool go_inspect(struct go_heap *heap, struct managed_object *out)
{
	struct go_object *object = &heap->object;
	struct go_view view = go_view_of(heap, out->address);
	struct go_type *type = NULL;
	*object = (struct go_object){ view, .type = go_type_by_id(&heap->types, view.type) };
	if (view.form == FORM_GOROUTINE)
		type = go_inspect_goroutine(heap, view.address, out);
	else if (view.form == FORM_TIMER)
		type = go_inspect_timer(heap, view.address, out);
	else if (view.form != FORM_MAP && view.form < FORM_LIST)
		type = inspect_block(heap, object, out);
	type = type ? type : inspect_collection(heap, object, out);
	out->shape = out->is_collection ? 0 : out->shape;
	out->is_searchable = out->is_collection && object->view.form <= FORM_LIST;
	out->type = go_id(type);
	return type;
}

/* What lies beyond a slice's length is held too, and counts as entries where it has pointers. */
static void emit_elements(struct go_heap *heap, const struct go_object *object)
{
	const uint64_t end = object->block.usable.end, stride = object->stride;
	const struct go_source source = { object->block.usable, .is_array = true };
	for (uint64_t at = object->first; at < end;) {
		at = object->type ? at : go_block_next_pointer(heap, &object->block, at, end);
		uint64_t index = (at - object->first) / stride;
		if (at == end || (object->type && stride > end - at))
			break;
		if (!go_skip_absent(heap, &at, end)) {
			at = object->first + roundup(at - object->first, stride);
			continue;
		}
		go_start_entry(heap, index < object->count ? index : MAX(heap->entries, object->count));
		if (object->type) {
			go_emit_value(heap, object->type, at);
			at += stride;
		} else {
			at = go_emit_untyped(heap, &source, at);
		}
	}
	go_end_entries(heap, object->count);
}

static void emit_fields(struct go_heap *heap, const struct go_object *object)
{
	struct go_type *type = object->type;
	const struct go_block *block = &object->block;
	const struct go_source source = { block->usable };
	if (type) {
		bool has_steps = !type->is_opaque && (type->kind == GO_STRUCT || type->kind == GO_ARRAY);
		heap->next =
			(struct managed_reference){ .name = go_name(NAME_FIELD, type->id, 0),
			                            .kind = has_steps ? REFERENCE_FIELD : REFERENCE_HIDDEN };
		go_emit_value(heap, type, object->view.address);
	} else if (!block->address) {
		go_emit_static_object(heap, object->view.address);
	}
	uint64_t at = block->usable.start, end = object->first < block->usable.end ? block->usable.end : 0;
	while (at < end && (at = go_block_next_pointer(heap, block, at, end)) < end) {
		heap->next =
			(struct managed_reference){ .name = go_name(NAME_OFFSET, 0, at - block->usable.start),
			                            .kind = REFERENCE_FIELD };
		if (object->code)
			heap->next =
				(struct managed_reference){ .name = go_name(NAME_CAPTURED,
				                                            at - block->usable.start,
				                                            object->code - heap->image.text),
				                            .kind = REFERENCE_VARIABLE };
		at = at < object->first ? at + GO_WORD : go_emit_untyped(heap, &source, at);
	}
}

void go_emit_references(struct go_heap *heap)
{
	const struct go_object object = heap->object;
	switch (object.view.form) {
	case FORM_MAP:
		go_emit_map(heap, object.view.address, object.type);
		return;
	case FORM_TRIE:
		go_emit_trie(heap, object.view.address);
		return;
	case FORM_LIST:
		go_emit_list(heap, object.view.address);
		return;
	case FORM_CHANNEL:
		go_emit_channel(heap, &object.block);
		return;
	case FORM_GOROUTINES:
		go_emit_goroutines(heap, object.view.address);
		return;
	case FORM_GOROUTINE:
		go_emit_stack(heap, object.view.address, object.view.length);
		return;
	case FORM_DEFERRED:
		go_walk_deferred(heap, object.view.address, true);
		return;
	case FORM_TIMERS:
		go_emit_timers(heap);
		return;
	case FORM_TIMER:
		go_emit_timer(heap, object.view.address);
		return;
	default:
		if (!object.stride)
			emit_fields(heap, &object);
		else if (object.block.has_pointers || !object.block.address)
			emit_elements(heap, &object);
		else if (object.type && object.stride > 1)
			go_count_entries(heap, object.count);
	}
}
