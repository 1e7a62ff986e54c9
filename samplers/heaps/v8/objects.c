#include "samplers/heaps/v8/objects.h"

#include "samplers/heaps/v8/anchors.h"
#include "samplers/heaps/v8/calls.h"
#include "samplers/heaps/v8/collections.h"
#include "samplers/heaps/v8/contexts.h"
#include "samplers/heaps/v8/handles.h"
#include "samplers/heaps/v8/moves.h"
#include "samplers/heaps/v8/native.h"
#include "samplers/heaps/v8/properties.h"
#include "samplers/heaps/v8/scripts.h"
#include "samplers/heaps/v8/strings.h"
#include "samplers/heaps/v8/types.h"
#include "samplers/heaps/v8/weak_maps.h"

#include <sys/param.h>

/* With more properties it is used as a map. A function or the global object may well have hundreds. */
enum { MAX_FIELDS = 64, MAX_MEMBERS = 1024, MAX_HIDDEN_SLOTS = 1024, MAX_MODULES = 1 << 15 };
enum { BACKING_STORE_BYTES = 160 }; /* V8's records of an ArrayBuffer's memory, in malloc */
#define MAX_BUFFER_BYTES (UINT64_C(1) << 36)

enum property_use { AS_FIELDS, AS_ENTRIES, AS_MODULES, AS_GLOBALS };

static bool check_module(struct v8_heap *heap, uint64_t key, uint64_t value, void *is_module)
{
	*(bool *)is_module = v8_node_class(heap, value) == NODE_MODULE;
	return false;
}

static enum property_use property_use(struct v8_heap *heap)
{
	const struct v8_object *object = &heap->object;
	bool is_module = false;
	uint32_t count = object->shape.is_dictionary ? v8_properties_count(heap, object) : 0;
	if (count <= (object->shape.kind == V8_OBJECT ? MAX_FIELDS : MAX_MEMBERS))
		return AS_FIELDS;
	if (count <= MAX_MODULES)
		v8_properties_visit(heap, object, check_module, &is_module);
	return is_module ? AS_MODULES : AS_ENTRIES;
}

static uint64_t size_of(struct v8_heap *heap)
{
	const struct v8_object *object = &heap->object;
	enum v8_kind kind = object->shape.kind;
	if (kind == V8_STRING)
		return v8_string_bytes(heap, object, &heap->string_part);
	if (kind == V8_FIXED_ARRAY || (kind >= V8_CONTEXT && kind <= V8_NATIVE_CONTEXT))
		return ARRAY_SLOTS + (uint64_t)v8_length(heap, object->value) * WORD;
	if (kind < V8_OBJECT)
		return object->shape.bytes;
	uint64_t buffer =
		kind == V8_ARRAY_BUFFER ? v8_field(heap, object->value, heap->layout->buffer_length) : 0;
	return object->shape.bytes + v8_properties_bytes(heap, object) + v8_collection_bytes(heap) +
	       (buffer && buffer < MAX_BUFFER_BYTES ? buffer + BACKING_STORE_BYTES : 0);
}

bool v8_inspect(struct v8_heap *heap, struct managed_object *object)
{
	if (object->role & (ROLE_HANDLES | ROLE_NATIVE_DEPTH)) {
		heap->object = (struct v8_object){ 0 };
		heap->role = (uint16_t)(heap->epoch << ROLE_EPOCH_SHIFT);
		object->is_collection = object->role & ROLE_HANDLES;
		object->type = v8_type_named(heap, object->is_collection ? "handles" : "native memory");
		object->bytes = object->is_collection ? WORD : v8_native_bytes(heap, object->address);
		return object->bytes;
	}
	if (!v8_locate(heap, object->address, object->role) || heap->object.shape.kind < V8_NUMBER)
		return false;
	const struct v8_shape *shape = &heap->object.shape;
	object->type = v8_type_of(heap);
	object->bytes = size_of(heap);
	object->is_collection = shape->kind == V8_ARRAY || shape->kind == V8_MAP || shape->kind == V8_SET ||
	                        shape->node_class == NODE_TIMER_LIST ||
	                        (shape->kind >= V8_OBJECT && property_use(heap) == AS_ENTRIES);
	/* Closures share one shape, and a chain of them is of one function. */
	object->shape = shape->kind == V8_FUNCTION ? ~object->type
	                : (shape->kind == V8_OBJECT || shape->kind == V8_PROMISE) && !shape->node_class
	                        ? shape->index + 1
	                        : 0;
	return true;
}

struct emission {
	enum property_use use;
	uint32_t entry;
	uint64_t exports;
};

static bool is_timer_link(struct v8_heap *heap, uint64_t key)
{
	enum node_class class = heap->object.shape.node_class;
	return (class == NODE_TIMER || class == NODE_TIMER_LIST) &&
	       (v8_string_equals(heap, key, "_idlePrev") || v8_string_equals(heap, key, "_idleNext"));
}

static bool emit_top_context(struct v8_heap *heap, uint64_t key, uint64_t value, void *left)
{
	v8_emit_hidden(heap, v8_contexts_meet_function(heap, value));
	return --*(int *)left > 0;
}

/* Returns a module's exports if they became an anchor, or else 0. The variables behind the exported functions
 * are better names, and go first. */
static uint64_t emit_exports(struct v8_heap *heap)
{
	int left = MAX_FIELDS;
	uint64_t file = v8_property(heap, &heap->object, "filename");
	struct v8_object exports = v8_object_at(heap, v8_property(heap, &heap->object, "exports"));
	uint64_t hash = v8_file_hash(heap, file);
	if (!hash || !v8_is_first(heap, ANCHOR_EXPORTS, hash))
		return 0;
	emit_top_context(heap, 0, exports.value, &left);
	v8_properties_visit(heap, &exports, emit_top_context, &left);
	v8_emit_anchor(heap, (struct v8_anchor){ 0, file, exports.value, ANCHOR_EXPORTS, (uint32_t)hash });
	return exports.value;
}

static bool emit_property(struct v8_heap *heap, uint64_t key, uint64_t value, void *context)
{
	struct emission *emission = context;
	if (emission->use == AS_ENTRIES) {
		v8_emit_entry(heap, value, emission->entry);
		v8_emit_entry(heap, key, emission->entry++);
	} else if (emission->use == AS_MODULES) {
		v8_emit_module(heap, value, emission->entry++);
	} else if (emission->use == AS_GLOBALS) {
		v8_emit_anchor(heap, (struct v8_anchor){ key, 0, value, ANCHOR_GLOBAL });
	} else if (v8_is_object(value) && !is_timer_link(heap, key) && value != emission->exports) {
		v8_emit(heap, (struct managed_reference){ value, v8_is_object(key) ? key : 0,
		                                          .kind = REFERENCE_FIELD });
	}
	return true;
}

static void emit_words(struct v8_heap *heap, unsigned offset, unsigned end)
{
	for (; offset < end; offset += WORD) {
		uint64_t word = v8_field(heap, heap->object.value, offset);
		enum v8_kind kind = heap->object.shape.kind;
		if (kind >= V8_EXTERNAL && !v8_is_object(word))
			v8_native_emit(heap, word);
		else if (kind != V8_REACTION || v8_kind_of(heap, word) != V8_REACTION)
			v8_emit_hidden(heap, word);
	}
}

static void emit_slots(struct v8_heap *heap)
{
	struct v8_records records;
	uint32_t length = v8_length(heap, heap->object.value), entry = 0;
	v8_records_start(&records, heap->object.value, ARRAY_SLOTS, length, 1);
	for (const uint64_t *slot; (slot = v8_records_next(heap, &records));) {
		if (length > MAX_HIDDEN_SLOTS)
			v8_emit_entry(heap, *slot, entry++);
		else
			v8_emit_hidden(heap, *slot);
	}
}

/* What lies between the elements and the properties within it. */
static void emit_header(struct v8_heap *heap, uint32_t *entry)
{
	switch (heap->object.shape.kind) {
	case V8_OPAQUE:
	case V8_ARRAY:
	case V8_ARRAY_BUFFER:
		return;
	case V8_MAP:
	case V8_SET:
		v8_emit_table(heap, entry);
		return;
	case V8_WEAK_MAP:
		v8_weak_map_emit(heap);
		return;
	case V8_FUNCTION:
		v8_function_emit(heap);
		return;
	case V8_GENERATOR:
		v8_generator_emit(heap);
		return;
	case V8_PROMISE:
		v8_emit_reactions(heap, entry);
		return;
	case V8_VIEW:
		v8_emit_hidden(heap, v8_field(heap, heap->object.value, heap->layout->version.view_buffer));
		return;
	default:
		emit_words(heap, OBJECT_HEADER, heap->object.shape.header_bytes);
	}
}

static void emit_object(struct v8_heap *heap)
{
	const struct v8_object *object = &heap->object;
	struct emission emission = { property_use(heap) };
	if (object->shape.kind == V8_GLOBAL && emission.use == AS_FIELDS &&
	    v8_is_first(heap, ANCHOR_GLOBAL, 0))
		emission.use = AS_GLOBALS;
	if (object->shape.node_class == NODE_MODULE)
		emission.exports = emit_exports(heap);
	emit_header(heap, &emission.entry);
	v8_emit_elements(heap, &emission.entry);
	v8_properties_visit(heap, object, emit_property, &emission);
	if (object->shape.node_class == NODE_TIMER_LIST)
		v8_emit_timers(heap, &emission.entry);
	v8_weak_values_emit(heap);
	v8_emit_hidden(heap, v8_field(heap, object->shape.address, MAP_PROTOTYPE));
}

void v8_emit_references(struct v8_heap *heap, const struct managed_object *object)
{
	enum v8_kind kind = heap->object.shape.kind;
	if (object->role & ROLE_HANDLES)
		v8_emit_handles(heap, object->address);
	else if (object->role & ROLE_NATIVE_DEPTH)
		v8_native_emit_block(heap, object);
	else if (kind == V8_STRING)
		v8_emit_hidden(heap, heap->string_part);
	else if (kind == V8_FIXED_ARRAY)
		emit_slots(heap);
	else if (kind == V8_STRUCT || kind == V8_REACTION || kind == V8_PROXY)
		emit_words(heap, kind == V8_PROXY ? OBJECT_ELEMENTS : WORD, heap->object.shape.bytes);
	else if (kind >= V8_CONTEXT && kind <= V8_NATIVE_CONTEXT)
		v8_context_emit(heap);
	else if (kind >= V8_OBJECT)
		emit_object(heap);
}
