#include "samplers/heaps/hotspot/values.h"

#include <sys/param.h>

enum { MAX_COUNTERS = 1024, MAX_STRING_LETTERS = 256 };

uint64_t hotspot_field_id(struct hotspot_heap *heap, struct hotspot_object object, unsigned field)
{
	const struct hotspot_field *at = object.class ? &object.class->fields[field] : NULL;
	return at && (at->type == 'L' || at->type == '[') ? hotspot_load(heap, object.id, at->offset) : 0;
}

struct hotspot_object hotspot_field_object(struct hotspot_heap *heap, struct hotspot_object object,
                                           unsigned field)
{
	return hotspot_object(heap, hotspot_field_id(heap, object, field));
}

uint64_t hotspot_element_id(struct hotspot_heap *heap, struct hotspot_object array, uint64_t index)
{
	return array.class && array.class->has_objects && index < array.length
	               ? hotspot_load(heap, array.id, array.class->bytes + index * array.class->element_bytes)
	               : 0;
}

static int64_t read_number(struct hotspot_heap *heap, struct hotspot_object object,
                           struct hotspot_field field)
{
	uint64_t value = 0;
	size_t bytes = field.type == 'J' ? 8 : field.type == 'I' ? 4 : field.type == 'B';
	if (!bytes || !hotspot_read(heap, object.id, field.offset, &value, bytes))
		return 0;
	return bytes == 4 ? (int32_t)value : (int64_t)value;
}

static uint64_t read_counter(struct hotspot_heap *heap, struct hotspot_object counter)
{
	return hotspot_is(counter, KNOWN_NUMBER)
	               ? (uint64_t)read_number(heap, counter, counter.class->fields[NUMBER_VALUE])
	               : 0;
}

int64_t hotspot_field_number(struct hotspot_heap *heap, struct hotspot_object object, unsigned field)
{
	struct hotspot_object other = hotspot_field_object(heap, object, field);
	if (!other.class)
		return object.class ? read_number(heap, object, object.class->fields[field]) : 0;
	uint64_t sum = read_counter(heap, other);
	for (uint32_t i = 0; i < MIN(other.length, MAX_COUNTERS); i++)
		sum += read_counter(heap, hotspot_object(heap, hotspot_element_id(heap, other, i)));
	return (int64_t)sum;
}

uint64_t hotspot_own_bytes(struct hotspot_object object)
{
	if (!object.class)
		return 0;
	return roundup(object.class->bytes + (uint64_t)object.length * object.class->element_bytes, WORD);
}

size_t hotspot_string(struct hotspot_heap *heap, struct hotspot_object string, char *out, size_t size)
{
	uint8_t bytes[2 * MAX_STRING_LETTERS];
	if (!hotspot_is(string, KNOWN_TEXT) || string.class->fields[TEXT_COUNT].offset)
		return 0;
	struct hotspot_object value = hotspot_field_object(heap, string, TEXT_ARRAY);
	unsigned is_wide = hotspot_field_number(heap, string, TEXT_CODER) != 0;
	size_t count = MIN(MIN(size, MAX_STRING_LETTERS), value.length >> is_wide);
	if (!count || !value.class ||
	    !hotspot_read(heap, value.id, value.class->bytes, bytes, count << is_wide))
		return 0;
	for (size_t i = 0; i < count; i++)
		out[i] = (char)(bytes[i << is_wide] > 127 || (is_wide && bytes[2 * i + 1])
		                        ? '?'
		                        : bytes[i << is_wide]);
	return count;
}
