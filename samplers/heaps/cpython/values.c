#include "samplers/heaps/cpython/values.h"

#include "samplers/heaps/utf8.h"

#include <sys/param.h>

enum { STRING_STATE = 32, MAX_CHARACTERS = 1024 };
enum { STATIC_COUNT = 1 << 29 }; /* 3.11 does not mark the names in its own C code as interned */
enum { INTERNED = 3, WIDTH_SHIFT = 2, WIDTH_MASK = 7, COMPACT = 1 << 5, ASCII = 1 << 6 };

uint64_t python_tuple_length(struct python *python, uint64_t tuple)
{
	return python_is(python, tuple, KIND_TUPLE) ? python_word(python, tuple + OB_SIZE) : 0;
}

uint64_t python_tuple_item(struct python *python, uint64_t tuple, uint64_t index)
{
	return index < python_tuple_length(python, tuple)
	               ? python_word(python, tuple + python->layout->tuple_items + index * WORD)
	               : 0;
}

bool python_string(struct python *python, uint64_t address, struct python_string *out)
{
	const struct python_layout *layout = python->layout;
	uint64_t head[STRING_STATE / WORD + 1];
	const struct python_class *class =
		python_may_point(address) && python_read_static(python, address, head, sizeof head)
			? python_class_at(python, head[OB_TYPE / WORD])
			: NULL;
	if (!class || class->kind != KIND_STRING)
		return false;
	uint64_t state = head[STRING_STATE / WORD];
	*out = (struct python_string){
		.data = !(state & COMPACT) ? python_word(python, address + layout->compact_data)
		        : state & ASCII    ? address + layout->ascii_data
		                           : address + layout->compact_data,
		.length = head[OB_SIZE / WORD],
		.width = state >> WIDTH_SHIFT & WIDTH_MASK,
		.is_interned = state & INTERNED || (uint32_t)head[0] >= STATIC_COUNT,
		.is_compact = state & COMPACT,
	};
	return out->width == 1 || out->width == 2 || out->width == 4;
}

size_t python_text(struct python *python, uint64_t address, char *out, size_t size)
{
	struct python_string string;
	uint8_t data[MAX_CHARACTERS * sizeof(uint32_t)];
	size_t length = 0, count = 0;
	if (python_string(python, address, &string))
		count = MIN(MIN(string.length, size), MAX_CHARACTERS);
	if (count && !python_read_static(python, string.data, data, count * string.width))
		count = 0;
	for (size_t i = 0; i < count && length + MAX_UTF8_BYTES < size; i++) {
		uint32_t character = 0;
		memcpy(&character, data + i * string.width, string.width);
		length += utf8_encode(character, out + length);
	}
	out[length] = '\0';
	return length;
}

bool python_text_is(struct python *python, uint64_t address, const char *text)
{
	struct python_string string;
	char own[MAX_NAME_BYTES];
	size_t length = strlen(text);
	return python_string(python, address, &string) && string.length <= length &&
	       python_text(python, address, own, sizeof own) == length && !memcmp(own, text, length);
}
