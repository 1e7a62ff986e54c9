#include "samplers/heaps/v8/strings.h"

#include "lib/base/alloc.h"
#include "samplers/heaps/utf8.h"

#include <string.h>
#include <sys/param.h>

/* Bits of the instance type. */
enum { SEQUENTIAL, CONS, EXTERNAL, SLICED, THIN = 5, REPRESENTATION = 7, IS_ONE_BYTE = 8, IS_UNCACHED = 16 };
enum { STRING_HASH_AND_LENGTH = 8, STRING_FIRST = 16, STRING_SECOND = 24 };
enum {
	MAX_LENGTH = 1 << 29,
	MAX_TEXT_UNITS = 1024,
	MAX_DEPTH = 4096,
	MAX_PIECES = 1 << 20,
	BLOCK_UNITS = 4096
};

static unsigned representation(const struct v8_object *string)
{
	return string->shape.instance_type & REPRESENTATION;
}

static unsigned width(const struct v8_object *string)
{
	return string->shape.instance_type & IS_ONE_BYTE ? 1 : 2;
}

static uint32_t length_of(struct v8_heap *heap, const struct v8_object *string)
{
	uint64_t length = string->shape.kind == V8_STRING
	                          ? v8_field(heap, string->value, STRING_HASH_AND_LENGTH) >> 32
	                          : 0;
	return length < MAX_LENGTH ? (uint32_t)length : 0;
}

uint32_t v8_string_length(struct v8_heap *heap, uint64_t string)
{
	struct v8_object object = v8_object_at(heap, string);
	return length_of(heap, &object);
}

static size_t copy_flat(struct v8_heap *heap, const struct v8_object *string, uint32_t start, uint16_t *out,
                        size_t count)
{
	uint8_t narrow[BLOCK_UNITS];
	void *to = width(string) == 1 ? (void *)narrow : out;
	uint64_t data = representation(string) == SEQUENTIAL ? string->value - 1 + STRING_FIRST
	                : string->shape.instance_type & IS_UNCACHED
	                        ? 0
	                        : v8_field(heap, string->value, STRING_SECOND),
		 address = data + (uint64_t)start * width(string);
	count = MIN(count, BLOCK_UNITS);
	size_t bytes = count * width(string);
	/* The sources of Node.js itself lie in its file. */
	if (!data ||
	    (!v8_read(heap, address, to, bytes) &&
	     (heap->work_left <= 0 ||
	      memory_read_constant(heap->target->process, heap->target->layout, address, to, bytes) < bytes)))
		return 0;
	for (size_t i = 0; to == narrow && i < count; i++)
		out[i] = narrow[i];
	return count;
}

/* Up to the end of the piece in which `start` lies. */
static size_t copy_piece(struct v8_heap *heap, uint64_t value, uint32_t start, uint16_t *out, size_t most)
{
	for (int depth = 0; depth < MAX_DEPTH; depth++) {
		struct v8_object string = v8_object_at(heap, value);
		uint32_t length = length_of(heap, &string);
		if (start >= length)
			return 0;
		most = MIN(most, length - start);
		if (representation(&string) == SEQUENTIAL || representation(&string) == EXTERNAL)
			return copy_flat(heap, &string, start, out, most);
		value = v8_field(heap, string.value, STRING_FIRST);
		if (representation(&string) == SLICED) {
			start += v8_count(v8_field(heap, string.value, STRING_SECOND));
		} else if (representation(&string) == CONS &&
		           start >= (length = v8_string_length(heap, value))) {
			start -= length;
			value = v8_field(heap, string.value, STRING_SECOND);
		}
	}
	return 0;
}

size_t v8_string_units(struct v8_heap *heap, uint64_t string, uint32_t start, uint16_t *out, size_t most)
{
	size_t count = 0;
	for (size_t piece = 1; piece && count < most; count += piece)
		piece = copy_piece(heap, string, start + (uint32_t)count, out + count, most - count);
	return count;
}

size_t v8_string_start(struct v8_heap *heap, uint64_t string, char *out, size_t size)
{
	uint16_t units[MAX_TEXT_UNITS];
	size_t count = v8_string_units(heap, string, 0, units, MIN(size, MAX_TEXT_UNITS)), used = 0;
	for (size_t i = 0; i < count; i++) {
		char bytes[MAX_UTF8_BYTES];
		uint32_t point = units[i];
		/* A surrogate pair. */
		if (point >> 10 == 0x36 && i + 1 < count && units[i + 1] >> 10 == 0x37)
			point = 0x10000 + ((point & 0x3ff) << 10 | (units[++i] & 0x3ff));
		size_t length = utf8_encode(point, bytes);
		if (used + length > size)
			break;
		memcpy(out + used, bytes, length);
		used += length;
	}
	return used;
}

char *v8_string_text(struct v8_heap *heap, uint64_t string)
{
	char text[3 * MAX_TEXT_UNITS];
	size_t length = v8_string_length(heap, string) <= MAX_TEXT_UNITS
	                        ? v8_string_start(heap, string, text, sizeof text)
	                        : 0;
	return length && !memchr(text, 0, length) ? xstrndup(text, length) : NULL;
}

bool v8_string_equals(struct v8_heap *heap, uint64_t string, const char *ascii)
{
	char text[64];
	size_t length = strlen(ascii);
	return v8_field(heap, string, STRING_HASH_AND_LENGTH) >> 32 == length && length <= sizeof text &&
	       v8_string_start(heap, string, text, length) == length && memcmp(text, ascii, length) == 0;
}

static uint64_t flat_bytes(const struct v8_object *string, uint64_t length)
{
	return length ? STRING_FIRST + roundup(length * width(string), WORD) : 0;
}

/* Appending makes a chain with a link for each piece. It is followed along its longer side. */
static uint64_t chain_bytes(struct v8_heap *heap, struct v8_object link, uint64_t *part)
{
	uint64_t bytes = 0, whole = length_of(heap, &link), length = whole;
	for (int pieces = 0; link.shape.kind == V8_STRING && representation(&link) == CONS; pieces++) {
		if (pieces == MAX_PIECES)
			return whole > length ? bytes * whole / (whole - length) : bytes;
		uint64_t first = v8_field(heap, link.value, STRING_FIRST),
			 second = v8_field(heap, link.value, STRING_SECOND),
			 of_first = MIN(v8_string_length(heap, first), length), of_second = length - of_first;
		bytes += link.shape.bytes +
		         (first == second ? 0 : flat_bytes(&link, MIN(of_first, of_second)));
		length = MAX(of_first, of_second);
		struct v8_object next = v8_object_at(heap, of_first >= of_second ? first : second);
		/* A link that a scavenge has moved ends the chain, but the rest is still there. */
		if (next.shape.kind != V8_STRING)
			return bytes + flat_bytes(&link, length);
		link = next;
	}
	*part = link.value;
	return bytes;
}

uint64_t v8_string_bytes(struct v8_heap *heap, const struct v8_object *string, uint64_t *part)
{
	*part = 0;
	switch (representation(string)) {
	case CONS:
		return chain_bytes(heap, *string, part);
	case SLICED:
	case THIN:
		*part = v8_field(heap, string->value, STRING_FIRST);
		return string->shape.bytes;
	default:
		return string->shape.bytes + flat_bytes(string, length_of(heap, string));
	}
}
