/* The sizes of the slab caches over time. */
#pragma once

#include "lib/base/error.h"
#include "samplers/judge/rise.h"
#include "samplers/methods/kernel/abi.h"

#include <stdint.h>

/* Caches that a tracepoint cannot tell apart count as one: kmalloc's of one size, and before Linux 6.0 all of
 * one size. */
struct cache_group {
	int64_t object_bytes; /* 0 for kmalloc's large blocks */
	bool is_kmalloc;
	struct readings bytes;
	double traced_from_s; /* 0 unless it is traced */
	struct {
		struct cache_member {
			char *name;
			int64_t first_bytes, last_bytes;
		} * items;
		size_t count, capacity;
	} members;
};

/* Start from { 0 }, and set the first three. */
struct caches {
	int proc_fd, sys_fd;
	bool are_named; /* by the tracepoint of kmem_cache_alloc */
	struct cache_group *items;
	size_t count, capacity;
	struct {
		struct cache_place {
			char *name;
			size_t group, member; /* the first is SIZE_MAX for a reclaimable cache */
		} * items;
		size_t count, capacity, next;
	} known;
};

/* Adds a reading to each group of unreclaimable caches. */
int caches_read(struct caches *caches, double now_s, struct error *err);
void caches_free(struct caches *caches);

/* NULL if it is of none. */
const struct cache_group *caches_group_of(const struct caches *caches,
                                          const struct kmem_allocation *allocation);
/* Since the first reading. */
double cache_group_gain(const struct cache_group *group);
/* Of the member that has gained most. NULL for kmalloc's large blocks. */
const char *cache_group_name(const struct cache_group *group);
