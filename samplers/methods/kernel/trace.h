/* One unbroken trace of the kernel's allocations and frees. A pause would miss frees, so there is none. */
#pragma once

#include "lib/base/error.h"
#include "samplers/methods/kernel/abi.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct kmem_allocations {
	struct kmem_allocation *items;
	size_t count, capacity;
};

struct kmem_trace;

/* Loads the programs, which cost the kernel nothing yet. */
int kmem_trace_open(struct kmem_trace **out, struct error *err);
/* Accepts NULL. */
void kmem_trace_close(struct kmem_trace *trace);

/* Whether the tracepoint of kmem_cache_alloc names its cache. */
bool kmem_trace_names_caches(const struct kmem_trace *trace);

/* Attaches them, and measures what an event costs. */
int kmem_trace_start(struct kmem_trace *trace, struct error *err);
/* From kmem_size_class(), or KMEM_LARGE. */
void kmem_trace_want(struct kmem_trace *trace, unsigned size_class);
/* Begins an epoch, in which stacks may take that much CPU time. `progress` runs from 0 to 1. */
void kmem_trace_pace(struct kmem_trace *trace, double stacks_s, double progress);
/* The CPU time that tracing has taken from the host so far. */
double kmem_trace_cost_s(const struct kmem_trace *trace);
/* Detaches, and gives the sampled objects that are still allocated. The caller frees the items. */
struct kmem_allocations kmem_trace_stop(struct kmem_trace *trace);

/* Whether it saw the frees that fire no tracepoint. */
bool kmem_trace_saw_all_frees(const struct kmem_trace *trace);
/* For a return address, such as "load_msg+0x38/0x1d0 [module]". It holds until the next call. */
const char *kmem_trace_symbol(struct kmem_trace *trace, uint64_t address);
