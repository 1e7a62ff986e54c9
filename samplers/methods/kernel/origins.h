/* Where a sampled allocation came from: its frames, and the process and cgroup behind it. */
#pragma once

#include "lib/model/diagnosis.h"
#include "samplers/hash_table.h"
#include "samplers/methods/kernel/culprits.h"
#include "samplers/methods/kernel/trace.h"

/* Start from { 0 }, and set the first three. */
struct origins {
	struct kmem_trace *trace;
	int proc_fd, sys_fd;
	/* Each gives an index into `texts`. A process's name is followed there by its cgroup. */
	struct hash_table symbols, names, cgroups_of_ids;
	struct hash_table contexts; /* whether a stack is a process's own */
	struct text_list texts;
	bool has_listed_cgroups;
};

/* Sets all but the age. It points into the allocation and into the origins. */
struct survivor origins_describe(struct origins *origins, const struct kmem_allocation *allocation);
/* Gives the first frame that is no general-purpose allocator in `own_frame`. */
struct stack_frame_list origins_stack(struct origins *origins, const struct culprit *culprit,
                                      size_t *own_frame);
void origins_free(struct origins *origins);
