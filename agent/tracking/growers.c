#include "agent/tracking/growers.h"

#include "lib/base/alloc.h"
#include "lib/base/cgroup_file.h"

#include <sys/param.h>

enum {
	PAUSES_PER_MIN_DURATION = 4, /* a longer pause ends the rise that led up to the kill */
	STEPS_PER_MIN_GROWTH = 8,
	LEAST_PARTS_OF_LIMIT = 100,
};

int64_t growers_process_bytes(const struct sample *sample, const struct process *process)
{
	int64_t bytes =
		process->is_brief ? process->value[PROCESS_peak_bytes] : process_private_bytes(process);
	if (process_watch(process) && (bytes == UNKNOWN || process->was_oom_killed))
		bytes = MAX(bytes, process_watch(process)->last_private_bytes);
	for (size_t i = 0; process->was_oom_killed && i < sample->oom_kills.count; i++) {
		const struct oom_kill *kill = &sample->oom_kills.items[i];
		if (kill->process == process && kill->anon_bytes != UNKNOWN)
			return MAX(bytes, kill->anon_bytes + or_zero(process->value[PROCESS_swap_bytes]));
	}
	return bytes;
}

static int64_t longest_pause_ms(const struct tracker *tracker, int64_t min_duration_ms)
{
	return MAX(min_duration_ms / PAUSES_PER_MIN_DURATION, 2 * tracker->sample->interval_ms);
}

/* Follows the floor back from the present for as long as it keeps falling. */
static struct rising_subject trace_rise(const struct tracker *tracker, const struct watch *watch,
                                        const struct judged_series *series)
{
	struct trend_verdict verdict = trend_verdict(&series->trend);
	struct rising_subject grower = {
		.watch = watch,
		.process = watch->process,
		.signal = series->signal,
		.bytes = verdict.latest,
		.since_clock_ms = tracker->sample->clock_ms,
	};
	bool is_process_memory = watch->process && series->signal == SIGNAL_MEMORY;
	if (is_process_memory)
		grower.bytes += (double)(growers_process_bytes(tracker->sample, watch->process) -
		                         watch->last_private_bytes);
	struct floor_point points[FLOOR_MAX_POINTS];
	double step = (double)watch->policy->min_growth_bytes / STEPS_PER_MIN_GROWTH;
	int64_t pause_ms = longest_pause_ms(tracker, watch->policy->min_duration_ms);
	for (size_t i = trend_points(&series->trend, points); i-- > 0;) {
		if (grower.bytes - points[i].value > grower.growth_bytes + step) {
			grower.growth_bytes = grower.bytes - points[i].value;
			grower.since_clock_ms = points[i].time_ms;
		} else if (grower.since_clock_ms - points[i].time_ms > pause_ms) {
			break;
		}
	}
	if (is_process_memory && grower.since_clock_ms - watch->process->born_clock_ms <= pause_ms) {
		grower.growth_bytes = grower.bytes;
		grower.since_clock_ms = watch->process->born_clock_ms;
	}
	if (verdict.state >= STATE_SUSPECT && grower.bytes - verdict.onset_floor > grower.growth_bytes) {
		grower.growth_bytes = grower.bytes - verdict.onset_floor;
		grower.since_clock_ms = verdict.onset_ms;
	}
	return grower;
}

static bool lies_within(const char *path, const char *scope)
{
	return !scope || cgroup_is_within(path ? path : "/", scope);
}

/* Memory that processes or cgroups hold shows in the wider series too, until a verdict says whose it is. */
static bool is_already_listed(const struct growers *growers, const struct watch *watch, enum signal signal)
{
	if (watch->kind == WATCH_PROCESS || watch->incident)
		return false;
	for (size_t i = 0; i < growers->count; i++)
		if (growers->items[i].signal == signal)
			return true;
	return false;
}

static void rank(struct growers *growers, struct rising_subject grower, int64_t least_bytes)
{
	if (grower.growth_bytes < (double)least_bytes)
		return;
	size_t place = growers->count;
	growers->count += growers->count < MAX_GROWERS;
	for (; place > 0 && growers->items[place - 1].growth_bytes < grower.growth_bytes; place--)
		if (place < MAX_GROWERS)
			growers->items[place] = growers->items[place - 1];
	if (place < MAX_GROWERS)
		growers->items[place] = grower;
}

static void consider(struct growers *growers, const struct tracker *tracker, const struct watch *watch,
                     int64_t least_bytes)
{
	struct rising_subject best = { 0 };
	for (int i = 0; watch && i < watch->series_count; i++) {
		const struct judged_series *series = &watch->series[i];
		if (!signal_is_bytes(series->signal) || is_already_listed(growers, watch, series->signal))
			continue;
		struct rising_subject grower = trace_rise(tracker, watch, series);
		best = grower.growth_bytes > best.growth_bytes ? grower : best;
	}
	rank(growers, best, least_bytes);
}

static void consider_process(struct growers *growers, const struct tracker *tracker,
                             const struct process *process, int64_t least_bytes)
{
	const struct watch *watch = process_watch(process);
	int64_t age_ms = tracker->sample->clock_ms - process->born_clock_ms;
	double bytes = (double)or_zero(growers_process_bytes(tracker->sample, process));
	if (watch && watch->series_count)
		consider(growers, tracker, watch, least_bytes);
	else if (age_ms <= longest_pause_ms(tracker, tracker->host->config->min_duration_ms))
		rank(growers,
		     (struct rising_subject){ watch, process, SIGNAL_MEMORY, bytes, bytes,
		                              process->born_clock_ms },
		     least_bytes);
}

struct growers growers_find(const struct tracker *tracker, const struct process *victim, const char *scope,
                            int64_t limit_bytes)
{
	const struct sample *sample = tracker->sample;
	const struct process_list *processes[] = { &sample->processes, &sample->departed_processes };
	const struct cgroup_list *cgroups[] = { &sample->cgroups, &sample->departed_cgroups };
	struct growers growers = { 0 };
	int64_t least_bytes =
		MAX(tracker->host->config->min_growth_bytes, limit_bytes / LEAST_PARTS_OF_LIMIT);
	for (const struct process_list **list = processes; list < processes + ARRAY_SIZE(processes); list++)
		for (size_t i = 0; i < (*list)->count; i++) {
			const struct process *process = (*list)->items[i];
			if (process == victim ||
			    lies_within(process->identity ? process->identity->cgroup : NULL, scope))
				consider_process(&growers, tracker, process, least_bytes);
		}
	for (const struct cgroup_list **list = cgroups; list < cgroups + ARRAY_SIZE(cgroups); list++)
		for (size_t i = 0; i < (*list)->count; i++)
			if (lies_within((*list)->items[i]->path, scope))
				consider(&growers, tracker, cgroup_watch((*list)->items[i]), least_bytes);
	for (size_t i = 0; !scope && i < HOST_POOL_COUNT; i++)
		consider(&growers, tracker, tracker->pools[i], least_bytes);
	return growers;
}
