/* One line of /proc/PID/maps, which is also the line that heads each mapping in smaps. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct mapping {
	uint64_t start, end, offset, inode;
	bool readable, writable, executable, shared;
	bool deleted;     /* the file was unlinked or replaced; `path` lacks the kernel's suffix */
	const char *path; /* "" if anonymous, or a name such as "[heap]" */
};

/* False, with the line untouched, if it describes no mapping. Otherwise `out->path` points into the line,
 * which is cut at the end of the path. */
bool mapping_parse(char *line, struct mapping *out);

/* The kernel lists a mapping again if it has grown between two reads of the file. The later line holds. */
static inline bool mapping_repeats(const struct mapping *mapping, const struct mapping *previous)
{
	return mapping->start < previous->end;
}
