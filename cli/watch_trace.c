#include "cli/watch_trace.h"

#include "cli/sampler_run.h"
#include "lib/base/clock.h"
#include "lib/base/text.h"

#include <sys/param.h>

/* The run's length is not known, so traces thin out as it goes on. */
enum { TRACES_PER_DOUBLING = 6, PAUSE_PER_TRACE = 4, LIMIT_MS = 10000 };
#define SMALLEST_RISE_BYTES MIB

/* Gives the CPU time that it took, or a negative errno. */
static double run_sampler(struct heap_trace *trace, const struct helper_request *request)
{
	SCOPED_RECORD struct diagnosis *diagnosis = NULL;
	struct helper *helper;
	struct error err;
	int code = sampler_run_quietly(request, &helper, &diagnosis, &err);
	double cpu_s = code < 0 ? code : helper_cpu_s(helper);
	if (diagnosis) {
		const struct finding *finding = diagnosis_first_finding(diagnosis);
		trace->has_holder = finding && finding->area == AREA_HEAP && finding->cause == CAUSE_RETAINED;
		trace->is_garbage = finding && finding->cause == CAUSE_GARBAGE;
		text_replace(&trace->history, helper_history(helper));
	}
	helper_free(helper);
	return cpu_s;
}

void heap_trace_step(struct heap_trace *trace, const struct process *process, int64_t elapsed_ms)
{
	int64_t floor = process->value[PROCESS_heap_floor_bytes];
	if (floor == UNKNOWN)
		return;
	if (!trace->first_ms || floor < trace->first_floor_bytes) {
		trace->first_ms = elapsed_ms;
		trace->first_floor_bytes = floor;
	}
	double rise = (double)(floor - trace->first_floor_bytes);
	if (elapsed_ms < trace->due_ms || elapsed_ms == trace->first_ms || rise < SMALLEST_RISE_BYTES ||
	    !heap_rise_is_presumed(process_heap_facts(process)->presumed_bytes, rise))
		return;
	struct helper_request request = {
		.pid = process->pid,
		.start_ticks = process->start_ticks,
		.limit_ms = LIMIT_MS,
		.bytes_per_hour = rise * HOUR_MS / (double)(elapsed_ms - trace->first_ms),
		.is_known_leak = true,
		.history = trace->history,
		.budget = 1,
	};
	double cpu_s = run_sampler(trace, &request);
	int64_t pause_ms = MAX(elapsed_ms / TRACES_PER_DOUBLING, seconds_to_ms(PAUSE_PER_TRACE * cpu_s));
	/* After a failure, wait until the run is twice as long. */
	trace->due_ms = elapsed_ms + (cpu_s < 0 ? elapsed_ms : pause_ms);
}
