#include "agent/tracking/measure.h"

#include "agent/tracking/checkpoint.h"
#include "collectors/process/resident_lag.h"
#include "lib/base/alloc.h"
#include "lib/base/prefetch.h"

#include <math.h>
#include <sys/param.h>

/* A process has started up after this share of min_duration. */
enum { START_UP_SHARE = 4 };

static void note_pressure(struct watch *watch, int64_t some_total, int64_t full_total, int64_t now_ms)
{
	struct pressure *pressure = &watch->group->pressure;
	int64_t some = difference(some_total, pressure->last_some);
	int64_t full = difference(full_total, pressure->last_full);
	double elapsed_ms = (double)(now_ms - pressure->last_ms);
	if (pressure->last_ms && elapsed_ms > 0) {
		double weight = 1 - exp(-elapsed_ms / MINUTE_MS), to_percent = 0.1 / elapsed_ms;
		pressure->some += weight * (fmin(100, (double)or_zero(some) * to_percent) - pressure->some);
		pressure->full += weight * (fmin(100, (double)or_zero(full) * to_percent) - pressure->full);
	}
	pressure->last_some = some_total;
	pressure->last_full = full_total;
	pressure->last_ms = now_ms;
}

void measure_pressure(struct tracker *tracker)
{
	const struct sample *sample = tracker->sample;
	note_pressure(tracker->whole_host, sample->host[HOST_psi_memory_some_seconds],
	              sample->host[HOST_psi_memory_full_seconds], sample->clock_ms);
	for (size_t i = 0; i < sample->cgroups.count; i++) {
		const struct cgroup *cgroup = sample->cgroups.items[i];
		if (cgroup_watch(cgroup))
			note_pressure(cgroup_watch(cgroup), cgroup->value[CGROUP_psi_memory_some_seconds],
			              cgroup->value[CGROUP_psi_memory_full_seconds], sample->clock_ms);
	}
}

static struct judged_series *begin_series(struct tracker *tracker, struct watch *watch, enum signal signal)
{
	int64_t now_ms = tracker->sample->clock_ms;
	struct judged_series *series = watch_add_series(watch, signal);
	if (!checkpoint_restore(tracker, watch, series))
		trend_init(&series->trend, now_ms,
		           watch->kind == WATCH_PROCESS ? now_ms - watch->process->born_clock_ms : 0);
	return series;
}

/* Most processes have a few threads and no shared memory, and need no series for them. */
static bool is_too_small(const struct watch *watch, enum signal signal, int64_t value)
{
	return signal != SIGNAL_MEMORY && watch->kind == WATCH_PROCESS &&
	       (double)value < watch_min_growth(watch, signal) / 4;
}

static inline void feed(struct tracker *tracker, struct watch *watch, enum signal signal, int64_t value)
{
	if (value == UNKNOWN || watch->policy->ignore)
		return;
	struct judged_series *series = watch_find_series(watch, signal);
	if (!series && is_too_small(watch, signal, value))
		return;
	series = series ? series : begin_series(tracker, watch, signal);
	struct trend_options options = watch_options(watch, signal);
	trend_add(&series->trend, &options, family_baseline(watch->family, signal), tracker->sample->clock_ms,
	          (double)MAX(value, 0));
}

static void note_floor(struct floors **floors, const struct watch *watch, int64_t now_ms, int64_t bytes)
{
	if (bytes <= 0)
		return;
	if (!*floors) {
		*floors = xcalloc(1, sizeof **floors);
		struct trend_options options = watch_options(watch, SIGNAL_HEAP);
		floors_init(*floors, now_ms, trend_window_ms(&options));
	}
	floors_add(*floors, now_ms, (float)bytes);
}

/* Accepts NULL. */
static double rise_of(const struct judged_series *series)
{
	struct trend_verdict verdict = series ? trend_verdict(&series->trend) : (struct trend_verdict){ 0 };
	return verdict.latest - verdict.onset_floor;
}

static void note_heap(struct watch *watch, int64_t now_ms)
{
	struct process *process = watch->process;
	if (!process->heap && !watch->heap)
		return;
	if (!watch->heap)
		watch->heap = xcalloc(1, sizeof *watch->heap);
	struct watched_heap *heap = watch->heap;
	const struct heap_facts *facts = process_heap_facts(process);
	note_floor(&heap->old_generation, watch, now_ms, facts->old_bytes);
	note_floor(&heap->allocation, watch, now_ms, facts->allocated_bytes);
	/* Once ZGC's own figure has been found, the floor has no garbage in it. */
	if (!facts->allocated_bytes && process->value[PROCESS_heap_floor_bytes] != UNKNOWN) {
		free(heap->allocation);
		heap->allocation = NULL;
	}
	if (facts->runtime)
		heap->last = (struct last_heap){
			.used_bytes = MAX(facts->old_bytes, process->value[PROCESS_heap_floor_bytes]),
			.limit_bytes = or_zero(process->value[PROCESS_heap_limit_bytes]),
			.runtime = facts->runtime,
			.is_minor_part = facts->runtime == RUNTIME_GO &&
			                 process->value[PROCESS_heap_resident_bytes] <
			                         process_signal(process, SIGNAL_MEMORY),
		};
	process->heap_is_presumed =
		facts->presumed_bytes &&
		heap_rise_is_presumed(facts->presumed_bytes, rise_of(watch_find_series(watch, SIGNAL_HEAP)));
}

/* Touching more of a segment that it mapped at the start, as a database worker does, is no leak of a process.
 * Mapping ever more is. */
static int64_t newly_mapped_bytes(const struct watch *watch)
{
	const int64_t *value = watch->process->value;
	if (value[PROCESS_shmem_bytes] == UNKNOWN || value[PROCESS_vsize_bytes] == UNKNOWN ||
	    process_heap_facts(watch->process)->runtime == RUNTIME_JVM)
		return UNKNOWN;
	return MIN(value[PROCESS_shmem_bytes] - watch->origin.shared_bytes,
	           value[PROCESS_vsize_bytes] - watch->origin.vsize_bytes);
}

static void forget_history(struct judged_series *series, int64_t now_ms, int64_t age_ms)
{
	trend_free(&series->trend);
	trend_init(&series->trend, now_ms, age_ms);
	series->was_confirmed = false;
}

/* Takes the last inspection's reading of the memory that a process has freed with MADV_FREE. */
static void note_lazy_free(const struct tracker *tracker, struct watch *watch)
{
	const struct inspection *report = watch->inspected->report;
	int64_t bytes = report ? process_lazy_free(watch->process->value, report->lazy_free_bytes,
	                                           report->lazy_free_at_most_bytes)
	                       : UNKNOWN;
	if (bytes == UNKNOWN)
		return;
	struct judged_series *series = watch_find_series(watch, SIGNAL_MEMORY);
	bool is_first = watch->process->value[PROCESS_lazy_free_bytes] == UNKNOWN;
	process_set(watch->process, PROCESS_lazy_free_bytes, bytes);
	if (!is_first || !series)
		return;
	/* The history so far counted this memory as used. If that is most of the rise, the history is void.
	 */
	watch->origin.lazy_offset_bytes = bytes;
	if (bytes > 0 && (double)bytes >= rise_of(series) / 2) {
		int64_t now_ms = tracker->sample->clock_ms;
		watch->origin.lazy_offset_bytes = 0;
		forget_history(series, now_ms, now_ms - watch->process->born_clock_ms);
	}
}

void measure_process(struct tracker *tracker, struct watch *watch)
{
	const struct process *process = watch->process;
	int64_t private_bytes = process_private_bytes(process);
	/* What a dying process gives back is no recovery. */
	if (private_bytes == UNKNOWN || process->was_oom_killed)
		return;
	int64_t age_ms = tracker->sample->clock_ms - process->born_clock_ms;
	if (watch->origin.private_bytes == UNKNOWN)
		checkpoint_restore_origin(tracker, watch);
	if (watch->origin.private_bytes == UNKNOWN &&
	    age_ms >= watch->policy->min_duration_ms / START_UP_SHARE) {
		watch->origin.private_bytes = private_bytes;
		watch->origin.shared_bytes = or_zero(process->value[PROCESS_shmem_bytes]);
		watch->origin.vsize_bytes = or_zero(process->value[PROCESS_vsize_bytes]);
	}
	watch->last_private_bytes = private_bytes;
	if (resident_size_lags(tracker->sample, process))
		watch->lagged_ms = tracker->sample->clock_ms;
	note_lazy_free(tracker, watch);
#pragma GCC unroll 16
	for (enum signal signal = 0; signal < SIGNAL_COUNT; signal++)
		feed(tracker, watch, signal,
		     plus_optional(process_signal(process, signal),
		                   signal == SIGNAL_MEMORY ? watch->origin.lazy_offset_bytes : 0));
	note_heap(watch, tracker->sample->clock_ms);
	if (watch->origin.private_bytes != UNKNOWN)
		feed(tracker, watch, SIGNAL_SHARED, newly_mapped_bytes(watch));
}

static void list_if_rising(struct tracker *tracker, struct watch *watch, enum state state)
{
	if (state >= STATE_SUSPECT || watch->incident || watch->wants_inspection)
		*ARRAY_PUSH(&tracker->rising) = watch;
}

/* A sum of counters would fall whenever a process exits, so what each has gained is added instead. */
static void add_values(struct family *family, struct watch *watch)
{
	int64_t *counted = watch->counted;
#define AS_KIND(id, kind, ...) KIND_##kind,
	static const enum field_kind kinds[] = { PROCESS_FIELDS(AS_KIND) };
#pragma GCC unroll 32
	for (size_t i = 0; i < PROCESS_FIELD_COUNT; i++) {
		int64_t value = watch->process->value[i];
		if (kinds[i] == KIND_COUNTER) {
			if (value != UNKNOWN)
				family->totals[i] =
					or_zero(family->totals[i]) + or_zero(difference(value, *counted));
			*counted = value == UNKNOWN ? *counted : value;
			counted++;
		} else {
			int64_t sum = family->processes ? family->totals[i] : UNKNOWN;
			family->totals[i] = value == UNKNOWN ? sum : or_zero(sum) + value;
		}
	}
}

static void add_to_family(struct family *family, struct process *process)
{
	add_values(family, process_watch(process));
	family->processes++;
	if (!family->largest || process_private_bytes(process) > process_private_bytes(family->largest))
		family->largest = process;
	family->largest_mapping_bytes =
		MAX(family->largest_mapping_bytes, process->value[PROCESS_shmem_bytes]);
}

/* A process owns its growth once that is enough to judge. Its size at start-up stays with the cgroup, so that
 * processes which pile up, or many that each grow a little, show there. */
static void add_to_cgroup(struct owned *owned, const struct watch *watch)
{
	int64_t growth = watch->origin.private_bytes == UNKNOWN
	                         ? 0
	                         : watch->last_private_bytes - watch->origin.private_bytes;
	owned->processes++;
	if (watch->policy->ignore)
		owned->memory_bytes += watch->last_private_bytes;
	else if (llabs(growth) >= watch->policy->min_growth_bytes)
		owned->memory_bytes += growth;
	owned->largest_mapping_bytes =
		MAX(owned->largest_mapping_bytes, watch->process->value[PROCESS_shmem_bytes]);
}

PREFETCHER prefetch_watches(const struct process_list *list, size_t now)
{
	if (now + PREFETCH_AHEAD >= list->count)
		return;
	const struct watch *watch = process_watch(list->items[now + PREFETCH_AHEAD]);
	prefetch(list->items[now + PREFETCH_AHEAD], sizeof(struct process));
	if (watch)
		prefetch(watch, sizeof *watch);
}

static void measure_processes(struct tracker *tracker)
{
	tracker->processes.judged = tracker->processes.warming = tracker->processes.ignored = 0;
	for (size_t i = 0; i < tracker->sample->processes.count; i++) {
		prefetch_watches(&tracker->sample->processes, i);
		struct process *process = tracker->sample->processes.items[i];
		struct watch *watch = process_watch(process);
		if (!watch) {
			tracker->processes.warming += !process->is_kernel_thread;
			continue;
		}
		measure_process(tracker, watch);
		add_to_family(watch->family, process);
		if (watch->cgroup)
			add_to_cgroup(&cgroup_watch(watch->cgroup)->group->owned, watch);
		enum state state = watch_state(watch);
		list_if_rising(tracker, watch, state);
		if (watch->policy->ignore)
			tracker->processes.ignored++;
		else if (state == STATE_WARMING)
			tracker->processes.warming++;
		else
			tracker->processes.judged++;
	}
}

/* Unlike difference(), it may be negative. */
static int64_t subtract(int64_t value, int64_t owned)
{
	return value == UNKNOWN ? UNKNOWN : value - owned;
}

static void measure_cgroup(struct tracker *tracker, const struct cgroup *cgroup)
{
	struct watch *watch = cgroup_watch(cgroup);
	const struct owned *owned = &watch->group->owned;
	const int64_t *value = cgroup->value;
	int64_t memory = cgroup_memory(cgroup->value);
	if (cgroup->parent) {
		struct owned *above = &cgroup_watch(cgroup->parent)->group->owned;
		above->memory_bytes += or_zero(memory);
		above->shared_bytes += or_zero(value[CGROUP_shmem_bytes]);
		above->kernel_bytes += or_zero(value[CGROUP_kernel_bytes]);
	}
	/* When most of its processes end together, the service was restarted. That fall is no recovery. */
	struct judged_series *series = watch_find_series(watch, SIGNAL_MEMORY);
	if (series && watch->group->departures > owned->processes + 1)
		forget_history(series, tracker->sample->clock_ms, 0);
	watch->group->departures = 0;
	if (!tracker->host->config->only_under_pid) {
		/* With processes out of sight, there is no telling whose growth this is, or whether it is
		 * excused. */
		if (!tracker->sample->hidden_by)
			feed(tracker, watch, SIGNAL_MEMORY, subtract(memory, owned->memory_bytes));
		feed(tracker, watch, SIGNAL_SHARED,
		     subtract(value[CGROUP_shmem_bytes], owned->shared_bytes + owned->largest_mapping_bytes));
		feed(tracker, watch, SIGNAL_KERNEL,
		     subtract(value[CGROUP_kernel_bytes], owned->kernel_bytes));
	}
	list_if_rising(tracker, watch, watch_state(watch));
}

/* Shared memory that processes have mapped is theirs, and so is that of a cgroup whose growth a rule excuses.
 */
static int64_t host_owned_shared_bytes(const struct tracker *tracker)
{
	int64_t bytes = 0;
	for (size_t i = 0; i < tracker->families.count; i++)
		bytes += tracker->families.items[i]->largest_mapping_bytes;
	for (size_t i = 0; i < tracker->sample->cgroups.count; i++) {
		const struct cgroup *cgroup = tracker->sample->cgroups.items[i];
		const struct watch *watch = cgroup_watch(cgroup);
		int64_t own = or_zero(cgroup->value[CGROUP_shmem_bytes]) - watch->group->owned.shared_bytes -
		              watch->group->owned.largest_mapping_bytes;
		bytes += MAX(0, watch->policy->ignore ? own : MIN(own, watch->policy->expected_bytes));
	}
	return bytes;
}

static int64_t pool_bytes(const struct tracker *tracker, enum signal pool)
{
	const int64_t *host = tracker->sample->host;
	switch (pool) {
	case SIGNAL_SLAB:
		return host[HOST_slab_unreclaimable_bytes];
	case SIGNAL_VMALLOC:
		return host[HOST_vmalloc_bytes];
	case SIGNAL_SHARED:
		return subtract(host[HOST_shmem_bytes], host_owned_shared_bytes(tracker));
	default:
		return host[HOST_unaccounted_bytes];
	}
}

void measure_all(struct tracker *tracker)
{
	const struct sample *sample = tracker->sample;
	tracker->rising.count = 0;
	tracker->whole_host->group->owned = (struct owned){ 0 };
	for (size_t i = 0; i < sample->cgroups.count; i++)
		cgroup_watch(sample->cgroups.items[i])->group->owned = (struct owned){ 0 };
	for (size_t i = 0; i < tracker->families.count; i++) {
		struct family *family = tracker->families.items[i];
		family->urgency = (struct urgency){ 0 };
		family->largest = NULL;
		family->largest_mapping_bytes = family->processes = 0;
	}
	measure_processes(tracker);
	/* Children before their parents. */
	for (size_t i = sample->cgroups.count; i-- > 0;)
		measure_cgroup(tracker, sample->cgroups.items[i]);
	for (size_t i = 0; i < HOST_POOL_COUNT; i++) {
		struct watch *watch = tracker->pools[i];
		watch->group->ram_bytes = or_zero(sample->host[HOST_mem_total_bytes]);
		if (!tracker->host->config->only_under_pid)
			feed(tracker, watch, watch->group->pool, pool_bytes(tracker, watch->group->pool));
		list_if_rising(tracker, watch, watch_state(watch));
	}
}
