#include "samplers/heaps/v8/types.h"

#include "lib/base/alloc.h"
#include "lib/base/text.h"
#include "samplers/heaps/v8/calls.h"
#include "samplers/heaps/v8/contexts.h"
#include "samplers/heaps/v8/functions.h"
#include "samplers/heaps/v8/properties.h"
#include "samplers/heaps/v8/scripts.h"
#include "samplers/heaps/v8/strings.h"

enum { MAX_TRANSITIONS = 1100, MAX_BINDINGS = 8, MAX_PROTOTYPE_PROPERTIES = 512, BOUND_TARGET = 24 };

static const char SCOPE_NAME[] = "closure scope";
static const char *const KIND_NAMES[] = {
	[V8_NUMBER] = "number",
	[V8_SYMBOL] = "symbol",
	[V8_STRING] = "string",
	[V8_FIXED_ARRAY] = "internal array",
	[V8_STRUCT] = "internal record",
	[V8_REACTION] = "PromiseReaction",
	[V8_CONTEXT] = SCOPE_NAME,
	[V8_FUNCTION_CONTEXT] = SCOPE_NAME,
	[V8_MODULE_CONTEXT] = SCOPE_NAME,
	[V8_SCRIPT_CONTEXT] = SCOPE_NAME,
	[V8_NATIVE_CONTEXT] = "context",
	[V8_PROXY] = "Proxy",
	[V8_GENERATOR] = "suspended function",
	[V8_EXTERNAL] = "External",
	[V8_WRAPPER] = NULL,
};

static const struct {
	const char *name, *file;
	enum node_class class;
} NODE_CLASSES[] = {
	{ "Module", "node:internal/modules/cjs/loader", NODE_MODULE },
	{ "LoadCache", "node:internal/modules/esm/module_map", NODE_MODULE_MAP },
	{ "ModuleMap", "node:internal/modules/esm/module_map", NODE_MODULE_MAP },
	{ "TimersList", "node:internal/timers", NODE_TIMER_LIST },
	{ "Timeout", "node:internal/timers", NODE_TIMER },
	{ "Server", "node:net", NODE_SERVER },
	{ "Server", "node:_http_server", NODE_SERVER },
	{ "Server", "node:_tls_wrap", NODE_SERVER },
	{ "Server", "node:https", NODE_SERVER },
	{ "Http2Server", "node:internal/http2/core", NODE_SERVER },
	{ "Http2SecureServer", "node:internal/http2/core", NODE_SERVER },
};

static uint32_t intern(struct v8_heap *heap, struct v8_type type)
{
	uint64_t key = hash_word(hash_word(hash_mix((uintptr_t)type.name ^ type.shared), type.callback),
	                         (uint64_t)type.is_closure << 1 | type.is_bound);
	uint32_t *index = hash_table_at(&heap->types.index, key);
	if (*index == NO_INDEX) {
		*index = (uint32_t)heap->types.count;
		*ARRAY_PUSH(&heap->types) = type;
	}
	return *index;
}

uint32_t v8_type_named(struct v8_heap *heap, const char *name)
{
	return intern(heap, (struct v8_type){ name });
}

/* The prototype goes first, as a shape and those that it came from know only the base class. */
static uint64_t constructor_of(struct v8_heap *heap, const struct v8_shape *shape)
{
	struct v8_object prototype = v8_object_at(heap, v8_field(heap, shape->address, MAP_PROTOTYPE));
	if (prototype.shape.kind >= V8_OBJECT &&
	    v8_properties_count(heap, &prototype) < MAX_PROTOTYPE_PROPERTIES) {
		uint64_t shared = v8_function_shared(heap, v8_property(heap, &prototype, "constructor"));
		if (shared)
			return shared;
	}
	uint64_t constructor = shape->address;
	for (int i = 0; i < MAX_TRANSITIONS && v8_kind_of(heap, constructor) == V8_SHAPE; i++)
		constructor = v8_field(heap, constructor, MAP_CONSTRUCTOR);
	return v8_function_shared(heap, constructor);
}

static enum node_class class_of(struct v8_heap *heap, uint64_t shared)
{
	uint64_t name = v8_function_name(heap, shared, false);
	for (size_t i = 0; i < ARRAY_SIZE(NODE_CLASSES); i++)
		if (v8_string_equals(heap, name, NODE_CLASSES[i].name) &&
		    v8_string_equals(heap, v8_field(heap, v8_function_script(heap, shared), SCRIPT_NAME),
		                     NODE_CLASSES[i].file))
			return NODE_CLASSES[i].class;
	return NODE_OTHER;
}

/* Each isolate has an Object and an Array of its own. */
static uint32_t constructed_type(struct v8_heap *heap, uint64_t shared)
{
	SCOPED char *name = v8_function_script(heap, shared)
	                            ? NULL
	                            : v8_string_text(heap, v8_function_name(heap, shared, false));
	uint32_t type = intern(heap, (struct v8_type){ .shared = shared });
	if (!name)
		return type;
	uint32_t *first = hash_table_at(&heap->types.index, hash_text(0, name));
	return *first = *first == NO_INDEX ? type : *first;
}

static void classify(struct v8_heap *heap, struct v8_shape *shape)
{
	if (shape->type != NO_INDEX)
		return;
	uint64_t shared = KIND_NAMES[shape->kind] ? 0 : constructor_of(heap, shape);
	shape->node_class = (uint8_t)class_of(heap, shared);
	shape->type = shared ? constructed_type(heap, shared)
	                     : v8_type_named(heap, text_or(KIND_NAMES[shape->kind], "Object"));
	heap->shapes.items[shape->index] = *shape;
}

enum node_class v8_node_class(struct v8_heap *heap, uint64_t value)
{
	struct v8_object object = v8_object_at(heap, value);
	if (object.shape.kind != V8_OBJECT)
		return NODE_OTHER;
	classify(heap, &object.shape);
	return object.shape.node_class;
}

static uint64_t unbound(struct v8_heap *heap, uint64_t function)
{
	for (int i = 0; i < MAX_BINDINGS && v8_kind_of(heap, function) == V8_BOUND_FUNCTION; i++)
		function = v8_field(heap, function, BOUND_TARGET);
	return function;
}

/* An emitter's `once` wraps a listener in a bound function of its own. */
static uint64_t unwrapped(struct v8_heap *heap, const struct v8_object *closure)
{
	uint64_t listener =
		closure->shape.kind == V8_BOUND_FUNCTION ? v8_property(heap, closure, "listener") : 0;
	return v8_function_shared(heap, unbound(heap, listener)) ? listener : closure->value;
}

static uint32_t closure_type(struct v8_heap *heap, uint64_t value)
{
	size_t known = heap->types.count;
	uint64_t function = unbound(heap, value), shared = v8_function_shared(heap, function);
	uint32_t type = intern(
		heap,
		(struct v8_type){ .shared = shared, .is_closure = true, .is_bound = function != value });
	if (heap->types.count == known)
		return type;
	v8_contexts_meet_function(heap, function);
	if (v8_promise_of(heap, function))
		heap->types.items[type].name = "a promise's resolve or reject";
	return type;
}

uint32_t v8_type_of(struct v8_heap *heap)
{
	struct v8_object *object = &heap->object;
	if (object->shape.kind == V8_FUNCTION || object->shape.kind == V8_BOUND_FUNCTION)
		return closure_type(heap, unwrapped(heap, object));
	classify(heap, &object->shape);
	if (object->shape.node_class != NODE_TIMER)
		return object->shape.type;
	struct v8_type type = heap->types.items[object->shape.type];
	type.callback = v8_function_shared(heap, unbound(heap, v8_property(heap, object, "_onTimeout")));
	return intern(heap, type);
}

static char *name_of(struct v8_heap *heap, uint64_t shared, const char *otherwise)
{
	char *name = v8_string_text(heap, v8_function_name(heap, shared, true));
	return name ? name : xstrdup(otherwise);
}

struct managed_type v8_type_describe(struct v8_heap *heap, uint32_t index)
{
	struct v8_type type = heap->types.items[index];
	if (type.name)
		return (struct managed_type){ xstrdup(type.name), .is_closure = type.is_closure };
	SCOPED char *name =
		name_of(heap, type.shared, type.is_closure ? "an anonymous function" : "anonymous class");
	if (!type.callback)
		return (struct managed_type){ xasprintf("%s%s", type.is_bound ? "bound " : "", name),
			                      v8_function_place(heap, type.shared), type.is_closure };
	SCOPED char *callback = name_of(heap, type.callback, "anonymous");
	char *place = v8_function_place(heap, type.callback);
	return (struct managed_type){
		xasprintf("%s (%s%s%s)", name, callback, place ? ", " : "", text_or(place, "")), place
	};
}
