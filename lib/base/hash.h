/* FNV-1a, for telling texts apart. It is no defence against collisions that someone seeks. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#define HASH_START UINT64_C(0xcbf29ce484222325)

static inline uint64_t hash_byte(uint64_t hash, char byte)
{
	return (hash ^ (unsigned char)byte) * UINT64_C(0x100000001b3);
}

uint64_t hash_bytes(uint64_t hash, const char *bytes, size_t length);
/* The same for all texts that differ only in their numbers, decimal or after "0x". */
uint64_t hash_without_numbers(uint64_t hash, const char *bytes, size_t length);
