#include "samplers/methods/kernel/kernel.h"

#include "lib/base/alloc.h"
#include "lib/base/file.h"
#include "lib/base/keyed.h"
#include "lib/base/text.h"
#include "lib/render/diagnosis_text.h"
#include "samplers/core/report.h"
#include "samplers/methods/kernel/evidence.h"
#include "samplers/timing.h"

#include <fcntl.h>

enum { MOST_READINGS = 40, MOST_TRACED_GROUPS = 24 };
static const double EPOCH_S = 0.25, FIRST_EPOCH_S = 0.05, IDLE_S = 1;
/* Of the budget. Reading slabinfo walks the partial slabs of every cache. */
static const double READING_SHARE = 0.12, STACKS_SHARE = 0.3;
/* The governor reserves this much for reading symbols, which is given back: the kernel names its own. */
static const double SYMBOLS_SHARE = 0.15;
/* Of the window. A cache that shows growth only later leaves too short a trace. */
static const double LAST_CHOICE = 0.5;
static const double LONGEST_ADVISED_S = 3600;

struct kernel_run {
	const struct session_request *request;
	struct kernel_evidence evidence;
	struct governor governor;
	struct error no_trace; /* why there is none, or why it was cut short */
	double origin_s, reading_due_s;
	double busy_origin_s, busy_s; /* the host's CPU time, which is what the budget is a share of */
	size_t readings, traced_groups;
};

static double host_busy_s(int proc_fd)
{
	static const bool is_busy[] = { true, true, true, false, false, true, true };
	char text[256];
	const char *cursor =
		file_read_head(proc_fd, "stat", text, sizeof text) > 0 ? text_after(text, "cpu ") : NULL;
	double busy_s = 0;
	for (size_t i = 0; cursor && i < ARRAY_SIZE(is_busy); i++)
		busy_s += is_busy[i] * (double)or_zero(ticks_to_microseconds(scan_number(&cursor))) / 1e6;
	return busy_s;
}

static bool is_tracing(const struct kernel_run *run)
{
	return run->evidence.traced_from_s > 0 && run->evidence.traced_until_s <= 0;
}

static double account(struct kernel_run *run)
{
	struct governor *governor = &run->governor;
	if (run->evidence.traced_from_s > 0)
		governor_charge(governor, kmem_trace_cost_s(run->evidence.trace) - governor->imposed_s);
	governor_update(governor, monotonic_s() - run->origin_s, clock_seconds(CLOCK_PROCESS_CPUTIME_ID),
	                run->busy_s - run->busy_origin_s);
	return governor->elapsed_s;
}

static int read_caches(struct kernel_run *run, struct error *err)
{
	double began_s = clock_thread_cpu_s(), now_s = monotonic_s();
	int code = caches_read(&run->evidence.caches, now_s, err);
	run->busy_s = host_busy_s(run->evidence.caches.proc_fd);
	/* The first one also asks which caches are reclaimable. */
	double cost_s = run->readings++ ? clock_thread_cpu_s() - began_s : 0;
	double step_s = fmax(run->request->duration_s / MOST_READINGS,
	                     cost_s / (READING_SHARE * run->request->budget));
	run->reading_due_s = now_s - run->origin_s + step_s * random_between(0.8, 1.2);
	run->governor.reserved_s =
		cost_s * fmax(1, (run->request->duration_s - run->reading_due_s) / step_s) -
		SYMBOLS_SHARE * run->request->budget * run->request->duration_s;
	return code;
}

static struct cache_group *largest_untraced_gain(const struct caches *caches)
{
	struct cache_group *best = NULL;
	for (struct cache_group *group = caches->items; group < caches->items + caches->count; group++)
		if (group->traced_from_s <= 0 &&
		    cache_group_gain(group) > (best ? cache_group_gain(best) : 0))
			best = group;
	return best;
}

static void start_tracing(struct kernel_run *run)
{
	struct kernel_evidence *evidence = &run->evidence;
	if (governor_remaining_s(&run->governor) <= 0)
		error_set(&run->no_trace, 0, "the budget was too small for a trace");
	else if (kmem_trace_start(evidence->trace, &run->no_trace) == 0)
		evidence->traced_from_s = monotonic_s();
}

/* Each reading adds a few, so that early noise does not take all the places. */
static void choose_caches(struct kernel_run *run)
{
	struct kernel_evidence *evidence = &run->evidence;
	for (int added = 0; added < 3 && run->traced_groups < MOST_TRACED_GROUPS; added++) {
		struct cache_group *group = largest_untraced_gain(&evidence->caches);
		if (group && evidence->traced_from_s <= 0 && !run->no_trace.message[0])
			start_tracing(run);
		if (!group || !is_tracing(run))
			return;
		kmem_trace_want(evidence->trace, group->object_bytes
		                                         ? kmem_size_class((__u64)group->object_bytes)
		                                         : KMEM_LARGE);
		group->traced_from_s = monotonic_s();
		run->traced_groups++;
	}
}

static void stop_tracing(struct kernel_run *run)
{
	run->evidence.traced_until_s = monotonic_s();
	run->evidence.survivors = kmem_trace_stop(run->evidence.trace);
}

/* Gives the time until it must look again. */
static double govern_trace(struct kernel_run *run, double now_s)
{
	const struct governor *governor = &run->governor;
	double traced_s = monotonic_s() - run->evidence.traced_from_s;
	double epoch_s = fmin(EPOCH_S, fmax(traced_s, FIRST_EPOCH_S));
	if (governor_remaining_s(governor) <= governor->imposed_s * epoch_s / fmax(traced_s, epoch_s)) {
		stop_tracing(run);
		error_set(&run->no_trace, 0, "the budget lasted for a trace of only %s",
		          seconds_format(traced_s).text);
		return IDLE_S;
	}
	double left_s = fmax(run->request->duration_s - now_s, EPOCH_S);
	double stacks_share =
		fmin(STACKS_SHARE * governor_rate(governor), governor_remaining_s(governor) / left_s / 3);
	kmem_trace_pace(run->evidence.trace, stacks_share * EPOCH_S, traced_s / (traced_s + left_s));
	return epoch_s;
}

static int watch(struct kernel_run *run, struct error *err)
{
	const struct session_request *request = run->request;
	int code = 0;
	for (double now_s, told_s = -IDLE_S;
	     code == 0 && (now_s = account(run)) < request->duration_s && !*request->interrupted;) {
		if (now_s >= run->reading_due_s) {
			code = read_caches(run, err);
			if (now_s < LAST_CHOICE * request->duration_s)
				choose_caches(run);
		}
		if (now_s >= told_s + IDLE_S)
			request->report_progress((told_s = now_s) / request->duration_s,
			                         request->duration_s - now_s);
		double wait_s = is_tracing(run) ? govern_trace(run, now_s) : IDLE_S;
		pause_for(
			fmax(0, fmin(wait_s, fmin(run->reading_due_s, request->duration_s) - account(run))));
	}
	if (code == 0)
		code = read_caches(run, err);
	if (is_tracing(run))
		stop_tracing(run);
	return code;
}

static char *summarise(const struct kernel_run *run, const struct diagnosis *diagnosis)
{
	struct unit_text span = duration_format(llround(diagnosis->duration_seconds) * SECOND_MS);
	if (diagnosis->findings.count)
		return xstrdup(diagnosis->findings.items[0]->summary);
	if (run->readings < RISE_MIN_POINTS)
		return xstrdup("The sample was too short to tell");
	if (run->request->cgroup)
		return xasprintf(
			"No slab allocations of this cgroup's processes accounted for its growth in %s; "
			"pipe and socket buffers and page tables are not traced",
			span.text);
	if (run->request->is_known_leak)
		return xasprintf("It is not clear yet which slab cache grows, after %s", span.text);
	return xasprintf("No unreclaimable slab cache grew steadily in %s", span.text);
}

/* A longer trace sees more of the innocent objects freed. */
static void advise(const struct kernel_run *run, struct diagnosis *diagnosis)
{
	const struct finding *finding = diagnosis_first_finding(diagnosis);
	const struct kernel_evidence *evidence = &run->evidence;
	bool lacks_stack = finding && !finding->stack.count;
	const char *why = run->no_trace.message[0]
	                          ? run->no_trace.message
	                          : "no call site's surviving objects account for the growth";
	if (run->request->probes && (lacks_stack || !evidence->trace ||
	                             (run->request->cgroup && !finding && run->no_trace.message[0])))
		report_add_missing(&diagnosis->missing, "allocation stacks", why);
	if (evidence->traced_from_s > 0 && !kmem_trace_saw_all_frees(evidence->trace))
		report_add_missing(&diagnosis->missing, "frees by RCU or in bulk",
		                   "kprobes could not be attached");
	bool lacks_process = finding && !finding->process && evidence->hides_process;
	if (!(lacks_stack || lacks_process) || !evidence->trace ||
	    4 * run->request->duration_s > LONGEST_ADVISED_S)
		return;
	diagnosis->next_duration_seconds = ceil(4 * run->request->duration_s);
	diagnosis->next_command =
		xasprintf("sudo memfloor sample --kernel --duration %.0fs", diagnosis->next_duration_seconds);
	diagnosis->next_purpose = xstrdup("For a longer trace, run");
	diagnosis->next_cost = xstrdup(diagnosis_sample_cost);
}

static struct diagnosis *conclude(struct kernel_run *run)
{
	const struct session_request *request = run->request;
	struct kernel_evidence *evidence = &run->evidence;
	struct diagnosis *diagnosis = RECORD_NEW(diagnosis);
	diagnosis->name = xstrdup("kernel");
	diagnosis->time_ms = clock_wall_ms();
	diagnosis->mode = request->probes ? MODE_PROBES : MODE_PASSIVE;
	diagnosis->ended = *request->interrupted ? ENDING_INTERRUPTED : ENDING_COMPLETE;
	diagnosis->findings = kernel_findings(evidence, request->cgroup, request->known_bytes_per_second);
	diagnosis->duration_seconds = round_to_millisecond(account(run));
	diagnosis->summary = summarise(run, diagnosis);
	advise(run, diagnosis);
	diagnosis->cost = report_governed_cost(&run->governor);
	diagnosis->cost->bursts = evidence->traced_from_s > 0;
	diagnosis->cost->probed_seconds =
		round_to_millisecond(evidence->traced_until_s - evidence->traced_from_s);
	return diagnosis;
}

int kernel_sample(const struct session_request *request, struct diagnosis **out, double *cpu_s,
                  struct error *err)
{
	SCOPED_FD proc_fd = directory_open(AT_FDCWD, "/proc");
	SCOPED_FD sys_fd = directory_open(AT_FDCWD, "/sys");
	struct kernel_run run = {
		.request = request,
		.evidence.caches = { proc_fd, sys_fd, .are_named = true },
		.governor = { .budget = request->budget, .duration_s = request->duration_s },
		.origin_s = monotonic_s(),
	};
	struct kernel_evidence *evidence = &run.evidence;
	run.busy_s = run.busy_origin_s = host_busy_s(proc_fd);
	if (!request->probes)
		error_set(&run.no_trace, 0, "probes were not allowed");
	else if (kmem_trace_open(&evidence->trace, &run.no_trace) == 0)
		evidence->caches.are_named = kmem_trace_names_caches(evidence->trace);
	int code = watch(&run, err);
	*out = code == 0 ? conclude(&run) : NULL;
	*cpu_s = run.governor.sampler_s + run.governor.imposed_s;
	kmem_trace_close(evidence->trace);
	caches_free(&evidence->caches);
	free(evidence->survivors.items);
	return code;
}
