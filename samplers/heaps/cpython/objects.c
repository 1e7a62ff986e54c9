#include "samplers/heaps/cpython/objects.h"

#include "lib/base/alloc.h"
#include "samplers/heaps/cpython/code.h"
#include "samplers/heaps/cpython/collections.h"
#include "samplers/heaps/cpython/exit_callbacks.h"
#include "samplers/heaps/cpython/frames.h"
#include "samplers/heaps/cpython/labels.h"
#include "samplers/heaps/cpython/roots.h"

#include <sys/param.h>

enum {
	BLOCK_ALIGNMENT = 16,
	USUAL_STACK_SLOTS = 8,
	MAX_ATTRIBUTES = 256, /* a namespace with more is used as a map */
	MAX_UNKNOWN_ITEMS = 1 << 16,
	CONTEXT_VARIABLE_NAME = 16,
	MAX_CONTEXT_SLOTS = 64,
};

static uint64_t block_bytes(struct python *python, const struct python_class *class, uint64_t object)
{
	struct python_string string;
	uint64_t count = python_item_count(python, class, object);
	switch (class->kind) {
	case KIND_STRING:
		if (!python_string(python, object, &string))
			return 0;
		return (string.length + 1) * string.width +
		       (string.is_compact ? string.data - object : class->basic_bytes);
	case KIND_FRAME:
	case KIND_GENERATOR:
		count = code_variable_count(python, frame_code(python, frame_of(python, class, object)));
		return class->basic_bytes + python->layout->frame.locals * (class->kind == KIND_GENERATOR) +
		       (count + USUAL_STACK_SLOTS) * WORD;
	case KIND_INT:
	case KIND_BYTES:
	case KIND_TUPLE:
		return class->basic_bytes + count * class->item_bytes;
	default:
		return class->basic_bytes + (count <= MAX_UNKNOWN_ITEMS ? count * class->item_bytes : 0);
	}
}

/* That of a function which a template or a class factory has compiled for itself. */
static uint64_t own_code_bytes(struct python *python, const struct python_class *class, uint64_t object)
{
	uint64_t code = class->kind == KIND_FUNCTION
	                        ? python_word(python, object + python->layout->function.code)
	                        : 0;
	const struct python_class *of_code = python_class_of(python, code);
	return of_code && of_code->kind == KIND_CODE && python_int(python, code) == 1
	               ? block_bytes(python, of_code, code)
	               : 0;
}

static uint64_t object_bytes(struct python *python, const struct python_class *class, uint64_t object)
{
	uint64_t own = block_bytes(python, class, object);
	struct dict_table names = class->kind == KIND_TYPE
	                                  ? dict_table_of(python, python_word(python, object + TP_DICT))
	                                  : dict_attributes_of(python, class, object);
	return roundup(class->header_bytes + python_backed_bytes(python, object, own), BLOCK_ALIGNMENT) +
	       names.bytes + collection_bytes(python, class, object) + own_code_bytes(python, class, object);
}

bool python_inspect(struct python_heap *heap, struct managed_object *object)
{
	struct python *python = &heap->python;
	if (object->role == ROLE_EXIT_CALLBACKS) {
		*object = (struct managed_object){ object->address, object->role, label_of(heap, NULL, 0),
			                           .bytes = exit_callbacks_bytes(python, object->address),
			                           .is_collection = true };
		return true;
	}
	const struct python_class *class = python_class_of(python, object->address);
	if (!class || class->kind == KIND_DESCRIPTOR ||
	    (class->kind == KIND_TYPE && !(python_word(python, object->address + TP_FLAGS) & TYPE_ON_HEAP)))
		return false;
	object->type = label_of(heap, class, object->address);
	object->bytes = object_bytes(python, class, object->address);
	object->is_collection = class->kind >= KIND_TUPLE;
	bool may_link = class->kind == KIND_OBJECT || class->kind == KIND_EXCEPTION ||
	                (class->kind == KIND_FUNCTION && heap->labels.items[object->type].code);
	object->shape = may_link ? object->type + 1 : 0;
	return true;
}

struct attributes {
	struct sink *sink;
	size_t count;
};

static bool put_attribute(void *context, uint64_t key, uint64_t value)
{
	struct attributes *attributes = context;
	if (attributes->count++ < MAX_ATTRIBUTES)
		sink_name(attributes->sink, REFERENCE_FIELD, value, handle_make(NAME_ATTRIBUTE, key, 0));
	else
		sink_entry(attributes->sink, key, value);
	return true;
}

static void put_attributes(struct sink *sink, struct dict_table table)
{
	dict_visit(sink->python, &table, put_attribute, &(struct attributes){ sink });
}

static bool put_namespace(void *sink, uint64_t key, uint64_t value)
{
	sink_put(sink, (struct managed_reference){ value, .role = ROLE_NAMESPACE });
	return true;
}

static void put_fields(struct sink *sink, const struct python_class *class, uint64_t object)
{
	struct python *python = sink->python;
	for (const struct python_field *field = class->fields.items;
	     field != class->fields.items + class->fields.count; field++) {
		uint64_t value = python_word(python, object + field->offset);
		if (!field->is_guess) {
			/* Whatever an event loop is about to call is mostly held by something that lasts. */
			sink_put(sink, (struct managed_reference){ value, field->name,
			                                           .kind = field->name ? REFERENCE_FIELD
			                                                               : REFERENCE_HIDDEN,
			                                           .is_last_resort = class->callback });
		} else if (class->kind == KIND_THREAD_LOCAL) {
			/* One of its dicts holds the attributes of each thread. */
			struct dict_table threads = dict_table_of(python, value);
			dict_visit(python, &threads, put_namespace, sink);
		} else if (python_class_of(python, value)) {
			/* A type that the collector does not traverse is likelier to have borrowed it. */
			sink_put(sink, (struct managed_reference){
					       value, .is_last_resort = !(class->flags & TYPE_HAS_GC) });
		}
	}
}

/* Pairs of a context variable and its value, or of nothing and another node. */
static void put_context_node(struct sink *sink, const struct python_class *class, uint64_t node)
{
	struct python *python = sink->python;
	uint64_t count = MIN(python_item_count(python, class, node), MAX_CONTEXT_SLOTS);
	for (uint64_t i = 0; i + 1 < count; i += 2) {
		uint64_t place = node + class->basic_bytes + i * WORD, variable = python_word(python, place);
		uint64_t value = python_word(python, place + WORD);
		if (!variable) {
			sink_name(sink, REFERENCE_HIDDEN, value, 0);
			continue;
		}
		bool is_anchor = heap_may_anchor(sink->heap, variable);
		uint64_t name = python_word(python, variable + CONTEXT_VARIABLE_NAME);
		sink_name(sink, REFERENCE_HIDDEN, variable, 0);
		sink_put(sink, (struct managed_reference){
				       value, handle_make(NAME_ATTRIBUTE, name, is_anchor),
				       .kind = is_anchor ? REFERENCE_ANCHOR : REFERENCE_VARIABLE,
				       .is_last_resort = true });
	}
}

static void put_exception(struct sink *sink, uint64_t exception)
{
	static const char *const NAMES[] = { "__traceback__", "__context__", "__cause__" };
	for (size_t i = 0; i < ARRAY_SIZE(NAMES); i++)
		sink_name(sink, REFERENCE_FIELD,
		          python_word(sink->python, exception + sink->python->layout->traceback + i * WORD),
		          handle_of_text(NAMES[i]));
}

static void put_class(struct sink *sink, uint64_t class, const char *name)
{
	sink_put(sink, (struct managed_reference){ class, handle_of_text(name), .kind = REFERENCE_FIELD,
	                                           .is_last_resort = true });
}

static void put_content(struct sink *sink, const struct python_class *class, uint64_t object)
{
	struct python *python = sink->python;
	switch (class->kind) {
	case KIND_TYPE:
		put_attributes(sink, dict_table_of(python, python_word(python, object + TP_DICT)));
		put_class(sink, python_word(python, object + TP_BASE), "__base__");
		break;
	case KIND_MODULE:
		put_namespace(sink, 0, python_word(python, object + MODULE_DICT));
		break;
	case KIND_FUNCTION:
		function_references(sink, object);
		break;
	case KIND_GENERATOR:
		generator_references(sink, class, object);
		break;
	case KIND_FRAME:
		frame_object_references(sink, class, object);
		break;
	case KIND_EXCEPTION:
		put_exception(sink, object);
		break;
	case KIND_CONTEXT_NODE:
		put_context_node(sink, class, object);
		break;
	default:
		collection_entries(sink, class, object);
	}
}

void python_references(struct sink *sink, const struct managed_object *object)
{
	struct python *python = sink->python;
	const struct python_class *class = python_class_of(python, object->address);
	if (object->role == ROLE_EXIT_CALLBACKS) {
		exit_callbacks_entries(sink, object->address);
	} else if (object->role == ROLE_MODULE) {
		module_entries(sink, object->address);
	} else if (class && object->role == ROLE_NAMESPACE && class->kind == KIND_DICT) {
		put_attributes(sink, dict_table_of(python, object->address));
	} else if (class) {
		put_attributes(sink, dict_attributes_of(python, class, object->address));
		put_fields(sink, class, object->address);
		put_content(sink, class, object->address);
		if (class->flags & TYPE_ON_HEAP)
			put_class(sink, class->address, "__class__");
	}
}
