/* What a sample of the kernel has gathered, and the findings that follow from it. */
#pragma once

#include "lib/model/diagnosis.h"
#include "samplers/methods/kernel/caches.h"
#include "samplers/methods/kernel/trace.h"

struct kernel_evidence {
	struct caches caches;
	struct kmem_trace *trace; /* NULL if there can be none */
	struct kmem_allocations survivors;
	double traced_from_s, traced_until_s; /* on the monotonic clock; 0 until then */
	/* Set with the findings: several processes share a stack, and none could be singled out. */
	bool hides_process;
};

/* The largest first. With a `cgroup`, only what processes in it or below it allocate. `known_rate` is the
 * incident's, in bytes a second, or 0. */
struct finding_list kernel_findings(struct kernel_evidence *evidence, const char *cgroup, double known_rate);
