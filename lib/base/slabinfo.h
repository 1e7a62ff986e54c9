/* /proc/slabinfo, which only root can read. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct slab_cache {
	const char *name;
	int64_t object_bytes;
	int64_t used_bytes, held_bytes; /* by the objects in use; by its pages */
};

/* Gives a negative errno if it cannot be opened. */
int slabinfo_read(int proc_fd, void (*take)(void *context, const struct slab_cache *), void *context);
bool slab_is_reclaimable(int sys_fd, const char *cache);
