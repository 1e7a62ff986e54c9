/* Runtimes keep strings as code points or as UTF-16, and names are reported in UTF-8. */
#pragma once

#include <stddef.h>
#include <stdint.h>

enum { MAX_UTF8_BYTES = 4 };

/* Returns the number of bytes written. */
static inline size_t utf8_encode(uint32_t code_point, char out[MAX_UTF8_BYTES])
{
	static const uint8_t LEADS[MAX_UTF8_BYTES] = { 0, 0xc0, 0xe0, 0xf0 };
	size_t last = (size_t)(code_point >= 0x80) + (code_point >= 0x800) + (code_point >= 0x10000);
	for (size_t i = last; i; i--, code_point >>= 6)
		out[i] = (char)(0x80 | (code_point & 0x3f));
	out[0] = (char)(LEADS[last] | code_point);
	return last + 1;
}
