/* The addresses to which words point, and the objects that can be inferred from them. Nothing points to a
 * lost or a free block, so an object must not reach to the next such address: its holder would be blamed for
 * its neighbours. These allocators keep blocks of one size together, and the step between them is what bounds
 * an object. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum { GRANULE_BYTES = 16 };

struct starts {
	const uint64_t *bits; /* one for each granule */
	uint64_t origin, end;
	uint64_t page, step_bytes; /* cached: the last page that was measured, and the size of its blocks */
};

/* At or after the address, or else the end. */
uint64_t starts_next(const struct starts *starts, uint64_t address);
/* Of an object at the address, if the next starts `gap` bytes after it. */
uint64_t starts_object_bytes(struct starts *starts, uint64_t address, uint64_t gap);
