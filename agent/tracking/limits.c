#include "agent/tracking/limits.h"

#include "detectors/past.h"
#include "lib/base/alloc.h"

#include <math.h>
#include <sys/param.h>

/* V8 gives up when collections stop freeing much of a heap that is this full. A JVM holds out longer. */
#define FULL_HEAP 0.8
enum { FEWEST_POINTS = 4, SAMPLES_BEHIND = 2 };

struct limits {
	struct subject_limit *items;
	size_t count, capacity;
	double own_rate; /* 0 when only the headroom is wanted */
	int64_t onset_ms;
	bool is_counted; /* the rate is part of the sums in struct owned */
};

static struct subject_limit *add(struct limits *limits, enum limit_kind kind, int64_t size, int64_t used)
{
	if (size == UNKNOWN || used == UNKNOWN)
		return NULL;
	struct subject_limit *limit = ARRAY_PUSH(limits);
	*limit = (struct subject_limit){ kind, NULL, (double)size, fmax(0, (double)(size - used)), 1, true };
	return limit;
}

/* The other confirmed leaks under this limit use it up too. */
static void share(const struct limits *limits, struct subject_limit *limit, const struct owned *owned)
{
	double total = owned->leak_bytes_per_hour + (limits->is_counted ? 0 : limits->own_rate);
	limit->is_shared = true;
	if (limits->own_rate > 0)
		limit->units_per_unit = fmax(1, total / limits->own_rate);
}

static int64_t free_swap_bytes(const struct sample *sample)
{
	return or_zero(difference(sample->host[HOST_swap_total_bytes], sample->host[HOST_swap_used_bytes]));
}

static void add_cgroup(struct limits *limits, const struct cgroup *cgroup, enum limit_kind kind,
                       enum cgroup_field size, int64_t used)
{
	struct subject_limit *limit = add(limits, kind, cgroup->value[size], used);
	if (!limit)
		return;
	limit->name = cgroup->path;
	limit->kills = size == CGROUP_limit_bytes;
	share(limits, limit, &cgroup_watch(cgroup)->group->owned);
}

/* Page cache can be reclaimed, so it is left out. Swap stretches a limit for as far as the cgroup may use it.
 */
static void add_cgroups(struct limits *limits, const struct sample *sample, const struct cgroup *cgroup)
{
	int64_t swap_room = free_swap_bytes(sample);
	for (; cgroup; cgroup = cgroup->parent) {
		const int64_t *value = cgroup->value;
		if (value[CGROUP_anon_bytes] == UNKNOWN)
			continue;
		if (value[CGROUP_swap_limit_bytes] != UNKNOWN)
			swap_room = MIN(swap_room, MAX(0, value[CGROUP_swap_limit_bytes] -
			                                          or_zero(value[CGROUP_swap_bytes])));
		int64_t used = value[CGROUP_anon_bytes] + or_zero(value[CGROUP_shmem_bytes]) +
		               or_zero(value[CGROUP_kernel_bytes]) - swap_room;
		add_cgroup(limits, cgroup, LIMIT_CGROUP_HIGH, CGROUP_high_bytes, used);
		add_cgroup(limits, cgroup, LIMIT_CGROUP, CGROUP_limit_bytes, used);
	}
}

static void add_physical(struct limits *limits, const struct tracker *tracker, const struct watch *watch)
{
	const int64_t *host = tracker->sample->host;
	add_cgroups(limits, tracker->sample, watch->cgroup);
	if (host[HOST_mem_available_bytes] == UNKNOWN || host[HOST_mem_total_bytes] == UNKNOWN)
		return;
	int64_t size = host[HOST_mem_total_bytes] + or_zero(host[HOST_swap_total_bytes]);
	int64_t room = host[HOST_mem_available_bytes] + free_swap_bytes(tracker->sample);
	struct subject_limit *limit = add(limits, LIMIT_HOST, size, size - room);
	if (limit)
		share(limits, limit, &tracker->whole_host->group->owned);
}

/* Address space can grow faster than the memory that is touched. */
static void add_address_space(struct limits *limits, const struct watch *watch, int64_t size)
{
	int64_t vsize = watch->process->value[PROCESS_vsize_bytes];
	struct subject_limit *limit = add(limits, LIMIT_ADDRESS_SPACE, size, vsize);
	if (!limit || watch->kind != WATCH_PROCESS || watch->origin.private_bytes == UNKNOWN)
		return;
	int64_t growth = watch->last_private_bytes - watch->origin.private_bytes;
	if (growth >= watch->policy->min_growth_bytes)
		limit->units_per_unit = fmax(1, (double)(vsize - watch->origin.vsize_bytes) / (double)growth);
}

/* V8 gives the old generation half of the RAM or of its own cgroup's limit, from 256 MiB up to 2 GiB, or to 4
 * GiB where that memory is 15 GiB or more. */
static int64_t default_node_heap_bytes(const struct sample *sample, const struct cgroup *cgroup)
{
	int64_t memory = sample->host[HOST_mem_total_bytes];
	if (memory == UNKNOWN)
		return 0;
	if (cgroup && cgroup->value[CGROUP_limit_bytes] != UNKNOWN)
		memory = MIN(memory, cgroup->value[CGROUP_limit_bytes]);
	return MAX(256 * MIB, MIN(memory / 2, memory >= 15 * GIB ? 4 * GIB : 2 * GIB));
}

static double least_of(const struct floor_point *points, size_t count)
{
	double least = INFINITY;
	for (size_t i = 0; i < count; i++)
		least = fmin(least, points[i].value);
	return least;
}

/* The cap is on the old generation alone, and garbage can be collected. So the limit goes by that
 * generation's own floor, from the first quarter of the rise to the last. Buffers and native memory never
 * reach it. */
static void add_node_heap(struct limits *limits, const struct process *process, int64_t now_ms)
{
	const struct watch *watch = process_watch(process);
	const struct floors *floors = watch ? watch_heap(watch)->old_generation : NULL;
	struct past past;
	past.count = floors ? floors_points(floors, past.points) : 0;
	size_t first = 0;
	while (first < past.count && past.points[first].time_ms < limits->onset_ms)
		first++;
	size_t quarter = (past.count - first) / FEWEST_POINTS;
	double used = (double)process_heap_facts(process)->old_bytes, share = 1;
	if (quarter && limits->own_rate > 0) {
		const struct floor_point *early = &past.points[first],
					 *late = &past.points[past.count - quarter];
		double per_ms = (least_of(late, quarter) - least_of(early, quarter)) /
		                (double)(late->time_ms - early->time_ms);
		used = fmin(used, least_of(late, quarter) + per_ms * (double)(now_ms - late->time_ms));
		share = per_ms * HOUR_MS / limits->own_rate;
	}
	struct subject_limit *limit =
		share > 0 ? add(limits, LIMIT_HEAP, process->value[PROCESS_heap_limit_bytes], (int64_t)used)
			  : NULL;
	if (limit)
		limit->units_per_unit = share;
}

/* Seen from outside, all of its memory has to be taken for heap. A process that has outgrown the cap
 * is growing elsewhere. */
static void add_unseen_heap(struct limits *limits, const struct sample *sample, const struct watch *watch)
{
	const struct process *process = watch->process;
	int64_t cap = process_heap_facts(process)->runtime == RUNTIME_NODE
	                      ? process->value[PROCESS_heap_limit_bytes]
	                      : process->identity->heap_limit_bytes;
	if (!cap && process->identity->runtime == RUNTIME_NODE)
		cap = default_node_heap_bytes(sample, watch->cgroup);
	int64_t used = process_private_bytes(process);
	if (cap > 0 && used < cap + cap / 4 + 64 * MIB)
		add(limits, LIMIT_HEAP, cap, used);
}

/* Go keeps room for garbage in proportion to what is live. Under a GOMEMLIMIT that is low enough, it gives
 * that room up instead. */
static void allow_for_go(struct limits *limits, const struct process *process)
{
	int64_t spare = or_zero(difference(process->value[PROCESS_heap_resident_bytes],
	                                   process->value[PROCESS_heap_floor_bytes]));
	for (struct subject_limit *limit = limits->items; limit < limits->items + limits->count; limit++)
		if (process_heap_facts(process)->soft_limit_bytes &&
		    (double)process_heap_facts(process)->soft_limit_bytes <= limit->size)
			limit->headroom += (double)spare;
		else
			limit->units_per_unit += process_heap_facts(process)->growth - 1;
}

static void gather(struct limits *limits, const struct tracker *tracker, const struct watch *watch,
                   enum signal signal)
{
	const struct process *process = watch->process;
	struct rlimits rlimits = watch->inspected->rlimits;
	/* A heap that is already resident takes no more of the host as it fills. */
	bool takes_memory =
		signal_is_bytes(signal) &&
		(signal != SIGNAL_HEAP || !process || process_heap_facts(process)->runtime == RUNTIME_GO ||
	         process->value[PROCESS_heap_resident_bytes] < process->value[PROCESS_heap_limit_bytes]);
	if (takes_memory)
		add_physical(limits, tracker, watch);
	if (!process)
		return;
	if (signal == SIGNAL_HEAP && process_heap_facts(process)->runtime == RUNTIME_GO)
		allow_for_go(limits, process);
	if (signal == SIGNAL_HEAP)
		add(limits, LIMIT_HEAP, process->value[PROCESS_heap_limit_bytes],
		    process->value[PROCESS_heap_floor_bytes]);
	if (signal == SIGNAL_MEMORY && process_heap_facts(process)->old_bytes)
		add_node_heap(limits, process, tracker->sample->clock_ms);
	else if (signal == SIGNAL_MEMORY && process->value[PROCESS_heap_resident_bytes] == UNKNOWN)
		add_unseen_heap(limits, tracker->sample, watch);
	if (signal == SIGNAL_MEMORY || signal == SIGNAL_SHARED)
		add_address_space(limits, watch, rlimits.address_space_bytes);
	if (signal == SIGNAL_DESCRIPTORS)
		add(limits, LIMIT_OPEN_FILES, rlimits.open_files, process->value[PROCESS_fds]);
	if (signal == SIGNAL_THREADS && rlimits.tasks != UNKNOWN)
		add(limits, LIMIT_TASKS, rlimits.tasks,
		    rlimits.other_tasks + or_zero(process->value[PROCESS_threads]));
}

struct limit_forecast limits_forecast(const struct tracker *tracker, const struct watch *watch,
                                      enum signal signal, const struct trend_verdict *verdict)
{
	struct limits limits = { .own_rate = verdict->rate_per_hour,
		                 .onset_ms = verdict->onset_ms,
		                 .is_counted = verdict->state == STATE_LEAKING };
	gather(&limits, tracker, watch, signal);
	const struct watch *strained = watch->cgroup ? cgroup_watch(watch->cgroup) : tracker->whole_host;
	struct forecast_input input = { .headroom = INFINITY };
	if (signal_is_bytes(signal)) {
		input.pressure_some =
			fmax(strained->group->pressure.some, tracker->whole_host->group->pressure.some);
		input.pressure_full =
			fmax(strained->group->pressure.full, tracker->whole_host->group->pressure.full);
	}
	struct limit_forecast forecast = { .nearest.kind = LIMIT_NONE,
		                           .time = forecast_make(verdict, &input) };
	for (size_t i = 0; i < limits.count; i++) {
		input.headroom = limits.items[i].headroom / limits.items[i].units_per_unit;
		input.limit_kills = limits.items[i].kills;
		struct forecast time = forecast_make(verdict, &input);
		enum severity severity = MAX(time.severity, forecast.time.severity);
		if (time.seconds_to_limit < forecast.time.seconds_to_limit)
			forecast = (struct limit_forecast){ limits.items[i], time };
		forecast.time.severity = severity;
	}
	free(limits.items);
	return forecast;
}

double limits_share_used(const struct tracker *tracker, const struct watch *watch, enum signal signal)
{
	struct limits limits = { 0 };
	gather(&limits, tracker, watch, signal);
	double most = 0;
	for (size_t i = 0; i < limits.count; i++) {
		const struct subject_limit *limit = &limits.items[i];
		/* What the host or a cgroup shows by now no longer includes the process. */
		double held = (double)watch->last_private_bytes;
		double used = (limit->is_shared ? held : limit->size - limit->headroom) / limit->size;
		most = fmax(most, limit->kills ? used : 0);
	}
	free(limits.items);
	return most;
}

bool limits_heap_is_full(const struct tracker *tracker, const struct watch *watch, double bytes_per_hour)
{
	const struct last_heap *heap = &watch_heap(watch)->last;
	double unseen =
		fmax(bytes_per_hour, 0) * (double)(SAMPLES_BEHIND * tracker->sample->interval_ms) / HOUR_MS;
	return heap->limit_bytes && heap->used_bytes &&
	       (double)heap->used_bytes + unseen >= FULL_HEAP * (double)heap->limit_bytes;
}
