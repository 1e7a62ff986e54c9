#include "lib/base/buffer.h"

#include "lib/base/alloc.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

void buffer_reserve(struct buffer *buffer, size_t extra)
{
	buffer->data = array_reserve(buffer->data, &buffer->capacity, buffer->length + extra + 1, 1);
	buffer->data[buffer->length] = '\0';
}

void buffer_append(struct buffer *buffer, const void *bytes, size_t length)
{
	buffer_reserve(buffer, length);
	if (length)
		memcpy(buffer->data + buffer->length, bytes, length);
	buffer->length += length;
	buffer->data[buffer->length] = '\0';
}

void buffer_puts(struct buffer *buffer, const char *text)
{
	buffer_append(buffer, text, strlen(text));
}

void buffer_printf(struct buffer *buffer, const char *format, ...)
{
	va_list args, again;
	va_start(args, format);
	va_copy(again, args);
	int length = vsnprintf(NULL, 0, format, args);
	if (length >= 0) {
		buffer_reserve(buffer, (size_t)length);
		vsnprintf(buffer->data + buffer->length, (size_t)length + 1, format, again);
		buffer->length += (size_t)length;
	}
	va_end(again);
	va_end(args);
}

void buffer_clear(struct buffer *buffer)
{
	buffer->length = 0;
	buffer_reserve(buffer, 0);
}

char *buffer_take(struct buffer *buffer)
{
	buffer_reserve(buffer, 0);
	char *text = buffer->data;
	*buffer = (struct buffer){ 0 };
	return text;
}

void buffer_free(struct buffer *buffer)
{
	free(buffer->data);
	*buffer = (struct buffer){ 0 };
}
