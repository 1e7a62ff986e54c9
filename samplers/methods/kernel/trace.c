#include "samplers/methods/kernel/trace.h"

#include "lib/base/alloc.h"
#include "lib/base/embed.h"
#include "samplers/methods/kernel/signatures.h"
#include "samplers/timing.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <sched.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <unistd.h>

#define ALLOCATIONS_BYTES (KMEM_SLOTS * sizeof(struct kmem_allocation))

enum { TRIALS = 7, CALLS_PER_TRIAL = 32, FIRST_SAMPLES_PER_SOURCE = 8, MOST_WATCHED = KMEM_SLOTS / 8 };
enum { SIGNIFICANT_COUNT = 24, MOST_THINNING = 64 };
static const double LEAST_EVENT_S = 15e-9, FIRST_SAMPLE_S = 20e-6;
/* The trial runs with warm caches, and an allocation that passes the filter takes a longer path. */
static const double COLD_FACTOR = 1.5, EVENTS_PER_CHOSEN = 1.5;

EMBED(kmem_image, "samplers/methods/kernel/kmem.bpf.o");

/* The frees come first, so that none of a sampled object is missed. Those by RCU and in bulk fire no
 * tracepoint, so they take kprobes. */
static const struct hook {
	const char *place, *program;
	enum { HOOK_TRACEPOINT, HOOK_OLD_TRACEPOINT, HOOK_FUNCTION } kind;
} hooks[] = {
	{ "kvfree_call_rcu", "on_free_by_rcu", HOOK_FUNCTION },
	{ "kmem_cache_free_bulk", "on_free_in_bulk", HOOK_FUNCTION },
	{ "kfree", "on_free" },
	{ "kmem_cache_free", "on_free" },
	{ "kmalloc", "on_kmalloc" },
	{ "kmem_cache_alloc", "on_cache_alloc" },
	{ "kmalloc_node", "on_kmalloc", HOOK_OLD_TRACEPOINT },
	{ "kmem_cache_alloc_node", "on_cache_alloc", HOOK_OLD_TRACEPOINT },
};

struct kmem_trace {
	struct bpf_object *object;
	struct bpf_link *links[ARRAY_SIZE(hooks)];
	volatile struct kmem_state *state;
	const struct kmem_allocation *allocations;
	bool names_caches, misses_frees;
	double event_s, thinning;
	struct { /* since the thinning was last set */
		uint64_t samples;
		double watched, progress, affordable;
	} since;
	char symbol[KMEM_SYMBOL_SIZE];
};

static void *share(const struct kmem_trace *trace, const char *name, size_t bytes, int protection)
{
	int fd = bpf_object__find_map_fd_by_name(trace->object, name);
	void *memory = mmap(NULL, bytes, protection, MAP_SHARED, fd, 0);
	return memory == MAP_FAILED ? NULL : memory;
}

static int load(struct kmem_trace *trace, const struct kmem_layout *layout)
{
	trace->object =
		bpf_object__open_mem(kmem_image, (uintptr_t)kmem_image_end - (uintptr_t)kmem_image, NULL);
	if (!trace->object)
		return -errno;
	struct bpf_map *constants = bpf_object__find_map_by_name(trace->object, ".rodata");
	int code = constants ? bpf_map__set_initial_value(constants, layout, sizeof *layout) : -ENOENT;
	if (code < 0 || (code = bpf_object__load(trace->object)) < 0)
		return code;
	trace->state = share(trace, "state", sizeof *trace->state, PROT_READ | PROT_WRITE);
	trace->allocations = share(trace, "allocations", ALLOCATIONS_BYTES, PROT_READ);
	return trace->state && trace->allocations ? 0 : -ENOMEM;
}

int kmem_trace_open(struct kmem_trace **out, struct error *err)
{
	*out = NULL;
	libbpf_set_print(NULL);
	struct btf *btf = btf__parse_raw("/sys/kernel/btf/vmlinux");
	if (!btf)
		return error_system(err, -errno, "reading the kernel's types from /sys/kernel/btf/vmlinux");
	struct kmem_layout layout = { .symbol_format = "%pB" };
	bool is_known = signatures_read(btf, &layout);
	btf__free(btf);
	if (!is_known)
		return error_set(err, -ENOTSUP,
		                 "this kernel's kmem tracepoints are missing or of an unknown form");
	struct kmem_trace *trace = xcalloc(1, sizeof *trace);
	trace->names_caches = layout.cache_alloc.cache;
	int code = load(trace, &layout);
	if (code == 0) {
		*out = trace;
		return 0;
	}
	kmem_trace_close(trace);
	if (code == -EPERM)
		return error_set(err, code, "BPF needs root, or CAP_BPF and CAP_PERFMON");
	return error_system(err, code, "loading the BPF program, which needs Linux 5.15");
}

static void detach(struct kmem_trace *trace)
{
	for (size_t i = ARRAY_SIZE(hooks); i-- > 0;) {
		bpf_link__destroy(trace->links[i]);
		trace->links[i] = NULL;
	}
}

void kmem_trace_close(struct kmem_trace *trace)
{
	if (!trace)
		return;
	detach(trace);
	if (trace->state)
		munmap((void *)trace->state, sizeof *trace->state);
	if (trace->allocations)
		munmap((void *)trace->allocations, ALLOCATIONS_BYTES);
	bpf_object__close(trace->object);
	free(trace);
}

bool kmem_trace_names_caches(const struct kmem_trace *trace)
{
	return trace->names_caches;
}

struct trial {
	double seconds, events;
};

/* The quickest of a few runs of a call that allocates and frees. */
static struct trial time_calls(const struct kmem_trace *trace)
{
	struct trial best = { INFINITY, 0 };
	for (int run = 0; run < TRIALS; run++) {
		int cpu = sched_getcpu();
		const volatile __u64 *events = &trace->state->counters[(unsigned)cpu % KMEM_CPU_ROWS].events;
		uint64_t events_before = *events;
		double began_s = monotonic_s();
		for (int i = 0; i < CALLS_PER_TRIAL; i++)
			close(eventfd(0, EFD_CLOEXEC));
		struct trial trial = { monotonic_s() - began_s, (double)(*events - events_before) };
		if (trial.seconds < best.seconds && sched_getcpu() == cpu)
			best = trial;
	}
	return best;
}

int kmem_trace_start(struct kmem_trace *trace, struct error *err)
{
	struct trial bare = time_calls(trace);
	for (size_t i = 0; i < ARRAY_SIZE(hooks); i++) {
		const struct hook *hook = &hooks[i];
		struct bpf_program *program = bpf_object__find_program_by_name(trace->object, hook->program);
		trace->links[i] = hook->kind == HOOK_FUNCTION
		                          ? bpf_program__attach_kprobe(program, false, hook->place)
		                          : bpf_program__attach_raw_tracepoint(program, hook->place);
		int code = trace->links[i] ? 0 : -errno;
		trace->misses_frees |= code < 0 && hook->kind == HOOK_FUNCTION;
		if (code == 0 || hook->kind == HOOK_FUNCTION ||
		    (hook->kind == HOOK_OLD_TRACEPOINT && code == -ENOENT))
			continue;
		detach(trace);
		return error_system(err, code, "attaching to the tracepoint %s", hook->place);
	}
	struct trial traced = time_calls(trace);
	double event_s = (traced.seconds - bare.seconds) / traced.events;
	trace->event_s = COLD_FACTOR * (isfinite(event_s) ? fmax(event_s, LEAST_EVENT_S) : LEAST_EVENT_S);
	trace->thinning = 1.0 / FIRST_SAMPLES_PER_SOURCE;
	return 0;
}

void kmem_trace_want(struct kmem_trace *trace, unsigned size_class)
{
	trace->state->is_wanted[size_class] = true;
}

static struct kmem_counters sum_counters(const struct kmem_trace *trace)
{
	struct kmem_counters sum = { 0 };
	for (size_t i = 0; i < KMEM_CPU_ROWS; i++) {
		const volatile struct kmem_counters *row = &trace->state->counters[i];
		sum.events += row->events;
		sum.chosen += row->chosen;
		sum.samples += row->samples;
		sum.sample_ns += row->sample_ns;
	}
	return sum;
}

/* Keeps the samples affordable, and the survivors coming at the pace that fills their share of the table by
 * the end: a sample whose slot is taken is lost. Sudden changes would give a few samples great weights. */
static void adjust_thinning(struct kmem_trace *trace, uint64_t samples, double progress)
{
	double watched = 0;
	for (size_t i = 0; i < KMEM_SLOTS; i++)
		watched += trace->state->watched[i] != 0;
	double room = fmax(MOST_WATCHED - trace->since.watched, MOST_WATCHED / 4.0) *
	              (progress - trace->since.progress) / fmax(1 - trace->since.progress, 0.25);
	double gain = watched - trace->since.watched;
	double cost_strain = (double)(samples - trace->since.samples) / trace->since.affordable;
	if (room < SIGNIFICANT_COUNT && gain < 2 * SIGNIFICANT_COUNT && cost_strain <= 1)
		return;
	double strain = fmin(fmax(fmax(cost_strain, gain / fmax(room, SIGNIFICANT_COUNT)), 0.7), 4);
	trace->thinning = fmin(fmax(trace->thinning * strain, 1.0 / MOST_WATCHED), MOST_THINNING);
	trace->since.samples = samples;
	trace->since.watched = watched;
	trace->since.progress = progress;
	trace->since.affordable = 0;
}

void kmem_trace_pace(struct kmem_trace *trace, double stacks_s, double progress)
{
	struct kmem_counters sum = sum_counters(trace);
	double sample_s = sum.samples ? (double)sum.sample_ns / 1e9 / (double)sum.samples : FIRST_SAMPLE_S;
	double affordable = fmin(fmax(stacks_s / sample_s, 1), MOST_WATCHED);
	if (trace->state->epoch)
		adjust_thinning(trace, sum.samples, progress);
	trace->since.affordable += affordable;
	trace->state->thinning = (__u32)(trace->thinning * KMEM_THINNING_ONE);
	trace->state->samples_left = (__s32)(4 * affordable) + SIGNIFICANT_COUNT;
	trace->state->epoch++;
}

double kmem_trace_cost_s(const struct kmem_trace *trace)
{
	struct kmem_counters sum = sum_counters(trace);
	return ((double)sum.events + EVENTS_PER_CHOSEN * (double)sum.chosen) * trace->event_s +
	       (double)sum.sample_ns / 1e9;
}

struct kmem_allocations kmem_trace_stop(struct kmem_trace *trace)
{
	struct kmem_allocations survivors = { 0 };
	trace->state->samples_left = 0;
	for (size_t i = 0; i < KMEM_SLOTS; i++) {
		uint64_t address = trace->state->watched[i];
		if (address && trace->allocations[i].address == address)
			*ARRAY_PUSH(&survivors) = trace->allocations[i];
	}
	detach(trace);
	return survivors;
}

bool kmem_trace_saw_all_frees(const struct kmem_trace *trace)
{
	return !trace->misses_frees;
}

const char *kmem_trace_symbol(struct kmem_trace *trace, uint64_t address)
{
	LIBBPF_OPTS(bpf_test_run_opts, run, .ctx_in = &address, .ctx_size_in = sizeof address);
	int fd = bpf_program__fd(bpf_object__find_program_by_name(trace->object, "name_address"));
	/* What has no symbol is printed as its address, which is the kernel's secret. */
	bool is_named = bpf_prog_test_run_opts(fd, &run) == 0 && trace->state->symbol[0] != '0';
	snprintf(trace->symbol, sizeof trace->symbol, "%s",
	         is_named ? (const char *)trace->state->symbol : "");
	return trace->symbol;
}
