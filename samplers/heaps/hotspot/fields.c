#include "samplers/heaps/hotspot/fields.h"

#include "lib/base/alloc.h"
#include "lib/base/text.h"

enum { ACCESS_STATIC = 8, ARRAY_HEADER_BYTES = 4, OFFSET_TAG_BITS = 2 };
/* UNSIGNED5: no byte is 0, and one of the last 64 values says that another byte follows. */
enum { LOW_VALUES = 191, HIGH_BITS = 6, MAX_NUMBER_BYTES = 5 };

struct field_cursor {
	struct hotspot_heap *heap;
	const struct hotspot_class *class;
	uint64_t position, constants, left;
	struct {
		uint32_t name, signature, offset, access;
	} field;
};

static uint32_t next_number(struct field_cursor *cursor)
{
	uint32_t sum = 0;
	for (unsigned i = 0; i < MAX_NUMBER_BYTES; i++) {
		uint32_t digit = (uint32_t)hotspot_native(cursor->heap, cursor->position++, 1) - 1;
		sum += digit << HIGH_BITS * i;
		if (digit < LOW_VALUES)
			break;
	}
	return sum;
}

static void open_class(struct field_cursor *cursor, const struct hotspot_class *class)
{
	struct hotspot_heap *heap = cursor->heap;
	const struct hotspot_entries *at = &heap->layout->at;
	cursor->class = class;
	cursor->constants = hotspot_native(heap, class->address + at->class_constants, WORD);
	cursor->position = hotspot_native(heap, class->address + at->class_fields, WORD) + ARRAY_HEADER_BYTES;
	if (at->class_field_count) {
		cursor->left = hotspot_native(heap, class->address + at->class_field_count, 2);
		return;
	}
	cursor->left = (uint16_t)next_number(cursor);
	next_number(cursor); /* how many the JVM has added after them */
}

/* Up to JDK 20. */
static void read_from_table(struct field_cursor *cursor)
{
	uint16_t slots[6] = { 0 };
	hotspot_read_native(cursor->heap, cursor->position, slots, sizeof slots);
	cursor->position += sizeof slots;
	cursor->field.access = slots[0];
	cursor->field.name = slots[1];
	cursor->field.signature = slots[2];
	cursor->field.offset = (slots[4] | (uint32_t)slots[5] << 16) >> OFFSET_TAG_BITS;
}

static void read_from_stream(struct field_cursor *cursor)
{
	const struct hotspot_entries *at = &cursor->heap->layout->at;
	const uint64_t optional[] = { at->field_has_value, at->field_is_generic, at->field_is_contended };
	cursor->field.name = next_number(cursor);
	cursor->field.signature = next_number(cursor);
	cursor->field.offset = next_number(cursor);
	cursor->field.access = next_number(cursor);
	uint32_t flags = next_number(cursor);
	for (size_t i = 0; i < ARRAY_SIZE(optional); i++)
		if (flags >> optional[i] % 32 & 1)
			next_number(cursor);
}

static bool next_field(struct field_cursor *cursor, bool is_static)
{
	while (cursor->heap->work_left > 0) {
		if (!cursor->left && (is_static || !cursor->class->super))
			return false;
		if (!cursor->left) {
			open_class(cursor, cursor->class->super);
			continue;
		}
		cursor->left--;
		if (cursor->heap->layout->at.class_field_count)
			read_from_table(cursor);
		else
			read_from_stream(cursor);
		if (!(cursor->field.access & ACCESS_STATIC) == !is_static)
			return true;
	}
	return false;
}

struct hotspot_field hotspot_field_named(struct hotspot_heap *heap, const struct hotspot_class *class,
                                         const char *names, bool is_static)
{
	struct field_cursor cursor = { heap };
	for (open_class(&cursor, class); next_field(&cursor, is_static);) {
		struct symbol name = hotspot_constant(heap, cursor.constants, cursor.field.name);
		if (*name.text && text_lists(names, '|', '\0', name.text))
			return (struct hotspot_field){
				cursor.field.offset,
				hotspot_constant(heap, cursor.constants, cursor.field.signature).text[0]
			};
	}
	return (struct hotspot_field){ 0 };
}

struct symbol hotspot_field_name(struct hotspot_heap *heap, const struct hotspot_class *class,
                                 uint32_t offset, bool is_static)
{
	struct field_cursor cursor = { heap };
	for (open_class(&cursor, class); next_field(&cursor, is_static);)
		if (cursor.field.offset == offset)
			return hotspot_constant(heap, cursor.constants, cursor.field.name);
	return (struct symbol){ "" };
}
