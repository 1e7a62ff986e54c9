#include "lib/base/hash.h"

#include <ctype.h>
#include <stdbool.h>

uint64_t hash_bytes(uint64_t hash, const char *bytes, size_t length)
{
	for (size_t i = 0; i < length; i++)
		hash = hash_byte(hash, bytes[i]);
	return hash;
}

uint64_t hash_without_numbers(uint64_t hash, const char *bytes, size_t length)
{
	bool is_hex = false;
	for (size_t i = 0; i < length; i++) {
		unsigned char byte = (unsigned char)bytes[i];
		is_hex = (is_hex && isxdigit(byte)) || (byte == 'x' && i && bytes[i - 1] == '0');
		hash = is_hex || isdigit(byte) ? hash : hash_byte(hash, bytes[i]);
	}
	return hash;
}
