/* Growing bytes. Start from { 0 }; after any append, `data` is followed by a NUL. */
#pragma once

#include "lib/base/error.h"

#include <stddef.h>

struct buffer {
	char *data;
	size_t length, capacity;
};

/* Makes room for `extra` more bytes and the NUL. */
void buffer_reserve(struct buffer *buffer, size_t extra);
void buffer_append(struct buffer *buffer, const void *bytes, size_t length);
void buffer_puts(struct buffer *buffer, const char *text);
PRINTF_LIKE(2) void buffer_printf(struct buffer *buffer, const char *format, ...);
/* Empties the buffer and keeps its memory. */
void buffer_clear(struct buffer *buffer);
/* Hands the text to the caller, never NULL, and leaves the buffer at { 0 }. */
char *buffer_take(struct buffer *buffer);
void buffer_free(struct buffer *buffer);

#define SCOPED_BUFFER __attribute__((cleanup(buffer_free))) struct buffer
