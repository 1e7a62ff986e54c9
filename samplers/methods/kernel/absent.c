/* Takes the place of the trace in a build without BPF. */
#include "samplers/methods/kernel/trace.h"

#include <errno.h>

int kmem_trace_open(struct kmem_trace **out, struct error *err)
{
	*out = NULL;
	return error_set(err, -ENOTSUP, "memfloor was built without BPF");
}

void kmem_trace_close(struct kmem_trace *trace)
{
}

bool kmem_trace_names_caches(const struct kmem_trace *trace)
{
	return false;
}

int kmem_trace_start(struct kmem_trace *trace, struct error *err)
{
	return -ENOTSUP;
}

void kmem_trace_want(struct kmem_trace *trace, unsigned size_class)
{
}

void kmem_trace_pace(struct kmem_trace *trace, double stacks_s, double progress)
{
}

double kmem_trace_cost_s(const struct kmem_trace *trace)
{
	return 0;
}

struct kmem_allocations kmem_trace_stop(struct kmem_trace *trace)
{
	return (struct kmem_allocations){ 0 };
}

bool kmem_trace_saw_all_frees(const struct kmem_trace *trace)
{
	return false;
}

const char *kmem_trace_symbol(struct kmem_trace *trace, uint64_t address)
{
	return "";
}
