#include "samplers/heaps/v8/properties.h"

#include "samplers/heaps/v8/moves.h"
#include "samplers/heaps/v8/strings.h"

enum { DESCRIPTORS = 24, IS_IN_DESCRIPTOR = 1 << 5, FIELD_SHIFT = 19, FIELD_MASK = 1023 };
enum { CELL_NAME = 8, CELL_VALUE = 24 };

/* A free entry has undefined, which lies with the hole among the constants. */
bool v8_is_key(struct v8_heap *heap, uint64_t key)
{
	if ((key ^ heap->the_hole) >= V8_CHUNK_BYTES)
		return true;
	enum v8_kind kind = v8_kind_of(heap, key);
	return kind != V8_ODDBALL && kind != V8_HOLE;
}

static void visit_described(struct v8_heap *heap, const struct v8_object *object, v8_property_visitor *visit,
                            void *context)
{
	const struct v8_shape *shape = &object->shape;
	struct v8_records records;
	uint64_t outside = 0, inside = (uint64_t)(shape->bytes - shape->header_bytes) / WORD;
	v8_records_start(&records, v8_field(heap, shape->address, MAP_DESCRIPTORS), DESCRIPTORS,
	                 shape->descriptors, 3);
	for (const uint64_t *descriptor; (descriptor = v8_records_next(heap, &records));) {
		uint64_t details = descriptor[1] >> 32, index = details >> FIELD_SHIFT & FIELD_MASK, value;
		if (details & IS_IN_DESCRIPTOR) {
			value = descriptor[2];
		} else if (index < inside) {
			value = v8_field(heap, object->value, shape->header_bytes + index * WORD);
		} else {
			outside =
				outside ? outside : v8_backing_store(heap, object->value, OBJECT_PROPERTIES);
			value = index - inside < (v8_length(heap, outside) & FIELD_MASK)
			                ? v8_slot(heap, outside, index - inside)
			                : 0;
		}
		if (!visit(heap, descriptor[0], value, context))
			return;
	}
}

/* The global object's dictionary has a cell for each property. */
static void visit_dictionary(struct v8_heap *heap, const struct v8_object *object, v8_property_visitor *visit,
                             void *context)
{
	struct v8_records records;
	bool has_cells = object->shape.kind == V8_GLOBAL;
	v8_records_of_table(heap, &records, v8_backing_store(heap, object->value, OBJECT_PROPERTIES),
	                    has_cells ? 1 : 3);
	for (const uint64_t *entry; (entry = v8_records_next(heap, &records));)
		if (v8_is_key(heap, entry[0]) &&
		    !visit(heap, has_cells ? v8_field(heap, entry[0], CELL_NAME) : entry[0],
		           has_cells ? v8_field(heap, entry[0], CELL_VALUE) : entry[1], context))
			return;
}

void v8_properties_visit(struct v8_heap *heap, const struct v8_object *object, v8_property_visitor *visit,
                         void *context)
{
	if (object->shape.kind < V8_OBJECT)
		return;
	if (object->shape.is_dictionary)
		visit_dictionary(heap, object, visit, context);
	else
		visit_described(heap, object, visit, context);
}

struct lookup {
	const char *name;
	uint64_t value;
};

static bool look_up(struct v8_heap *heap, uint64_t key, uint64_t value, void *context)
{
	struct lookup *lookup = context;
	if (!v8_string_equals(heap, key, lookup->name))
		return true;
	lookup->value = value;
	return false;
}

uint64_t v8_property(struct v8_heap *heap, const struct v8_object *object, const char *name)
{
	struct lookup lookup = { name };
	v8_properties_visit(heap, object, look_up, &lookup);
	return lookup.value;
}

static bool look_up_symbol(struct v8_heap *heap, uint64_t key, uint64_t value, void *context)
{
	return v8_kind_of(heap, key) != V8_SYMBOL ||
	       look_up(heap, v8_field(heap, key, SYMBOL_DESCRIPTION), value, context);
}

uint64_t v8_symbol_property(struct v8_heap *heap, const struct v8_object *object, const char *description)
{
	struct lookup lookup = { description };
	v8_properties_visit(heap, object, look_up_symbol, &lookup);
	return lookup.value;
}

uint32_t v8_properties_count(struct v8_heap *heap, const struct v8_object *object)
{
	return object->shape.is_dictionary
	               ? v8_count(v8_slot(heap, v8_backing_store(heap, object->value, OBJECT_PROPERTIES), 0))
	               : object->shape.descriptors;
}

uint64_t v8_properties_bytes(struct v8_heap *heap, const struct v8_object *object)
{
	uint64_t length = v8_length(heap, v8_backing_store(heap, object->value, OBJECT_PROPERTIES));
	length &= object->shape.is_dictionary ? UINT32_MAX : FIELD_MASK;
	return length ? ARRAY_SLOTS + length * WORD : 0;
}
