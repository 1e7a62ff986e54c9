/* Which of the objects that survive in a growing cache are its growth. Others survive too, as long as older
 * ones are freed in their place, and a trace cannot see whose those were. So a stack or a process is named
 * only for growth that all the other survivors cannot account for. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct survivor {
	double age_share;             /* when it was allocated: 0 at the start of the trace, 1 at its end */
	double object_bytes, objects; /* the second is how many it stands for */
	const uint64_t *frames;       /* from the call site outwards */
	size_t frame_count;
	const char *process; /* NULL in an interrupt, where the running process is a bystander */
	const char *cgroup;  /* or NULL */
	int64_t pid;         /* 0 if it is not known */
};

struct culprit {
	const uint64_t *frames; /* as far as its survivors have them in common */
	size_t frame_count;
	const char *process, *cgroup; /* each NULL unless one stands out */
	int64_t pid;                  /* 0 unless one does */
	double bytes_per_second, object_bytes;
	size_t samples;
	bool has_processes; /* its objects were allocated for some, and not all in interrupts */
};

struct culprits {
	struct culprit *items;
	size_t count, capacity;
};

/* `growth` is the cache's, in bytes a second. It reorders the survivors. The caller frees the items. */
struct culprits culprits_find(struct survivor *survivors, size_t count, double span_s, double growth);
