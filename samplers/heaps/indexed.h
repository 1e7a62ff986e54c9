/* An array of items, with a hash table from a key to an item's position. Start from { 0 }. */
#pragma once

#include "samplers/hash_table.h"

#include <stdlib.h>

#define INDEXED(type) \
	struct { \
		type *items; \
		size_t count, capacity; \
		struct hash_table index; \
	}

#define INDEXED_FREE(table) (free((table).items), hash_table_free(&(table).index))
