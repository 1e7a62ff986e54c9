/* One line of /proc/PID/maps, which is also the line that heads each mapping in smaps. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define ARENA_HEAP_BYTES (UINT64_C(64) << 20) /* the size and alignment of a heap in a glibc thread arena */

struct mapping {
	uint64_t start, end, offset, inode;
	bool readable, writable, executable, shared;
	bool deleted;     /* the file was unlinked or replaced; `path` lacks the kernel's suffix */
	const char *path; /* "" if anonymous, or a name such as "[heap]" */
};

enum mapping_kind {
	MAPPING_HEAP,  /* that of brk() */
	MAPPING_ARENA, /* of glibc, for further threads */
	MAPPING_ANONYMOUS,
	MAPPING_STACK,
	MAPPING_SHARED,
	MAPPING_FILE,     /* private */
	MAPPING_RESERVED, /* address space that cannot be used yet, or a guard */
	MAPPING_KIND_COUNT
};

/* False, with the line untouched, if it describes no mapping. Otherwise `out->path` points into the line,
 * which is cut at the end of the path. */
bool mapping_parse(char *line, struct mapping *out);
/* Arenas and the stacks of threads have no name, and are known by their neighbours. Either may be NULL.
 * guard_pages.h finds the stacks whose guard is no neighbour. */
enum mapping_kind mapping_classify(const struct mapping *mapping, const struct mapping *below,
                                   const struct mapping *above);

static inline bool mapping_is_anonymous(const struct mapping *mapping)
{
	return !mapping->inode && !mapping->shared;
}

/* The kernel lists a mapping again if it has grown between two reads of the file. The later line holds. */
static inline bool mapping_repeats(const struct mapping *mapping, const struct mapping *previous)
{
	return mapping->start < previous->end;
}
