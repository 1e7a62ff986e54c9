/* A heap that rises between major collections may only be filling with garbage. Tracing it now and then, as
 * the agent does, tells whether something holds what is added. */
#pragma once

#include "lib/model/sample.h"

/* Start from { 0 }. */
struct heap_trace {
	int64_t first_ms, first_floor_bytes;
	int64_t due_ms;
	char *history;
	bool has_holder, is_garbage;
};

/* Waits for the sampler, if a trace is due. */
void heap_trace_step(struct heap_trace *trace, const struct process *process, int64_t elapsed_ms);
