#include "cli/screen/trails.h"

#include "lib/base/alloc.h"
#include "lib/store/replay.h"

#include <math.h>
#include <sys/param.h>

enum { PAST_POINTS = TRAIL_POINTS - 1, PID_BITS = 22 };

struct trail_entry {
	uint64_t key;
	int64_t bytes;
};

uint64_t trail_key_of_process(const struct process *process)
{
	return (uint64_t)process->start_ticks << PID_BITS | (uint64_t)process->pid;
}

/* FNV-1a. */
uint64_t trail_key_of_name(const char *name, bool is_cgroup)
{
	uint64_t hash = UINT64_C(0xcbf29ce484222325) + is_cgroup;
	while (*name)
		hash = (hash ^ (unsigned char)*name++) * UINT64_C(0x100000001b3);
	return hash;
}

static int compare_keys(const void *a, const void *b)
{
	uint64_t first = ((const struct trail_entry *)a)->key, second = ((const struct trail_entry *)b)->key;
	return (first > second) - (first < second);
}

static void add(struct glimpse *glimpse, uint64_t key, int64_t bytes)
{
	if (bytes != UNKNOWN)
		*ARRAY_PUSH(glimpse) = (struct trail_entry){ key, bytes };
}

static struct glimpse glimpse_of(const struct sample *sample)
{
	struct glimpse glimpse = { .seq = sample->seq };
	for (size_t i = 0; i < sample->processes.count; i++) {
		const struct process *process = sample->processes.items[i];
		add(&glimpse, trail_key_of_process(process), process_private_bytes(process));
		if (process->identity)
			add(&glimpse, trail_key_of_name(process->identity->service, false),
			    process_private_bytes(process));
	}
	for (size_t i = 0; i < sample->cgroups.count; i++) {
		const struct cgroup *cgroup = sample->cgroups.items[i];
		if (cgroup->value[CGROUP_anon_bytes] != UNKNOWN)
			add(&glimpse, trail_key_of_name(cgroup->path, true),
			    cgroup->value[CGROUP_anon_bytes] + or_zero(cgroup->value[CGROUP_swap_bytes]));
	}
	if (!glimpse.count)
		return glimpse;
	qsort(glimpse.items, glimpse.count, sizeof *glimpse.items, compare_keys);
	size_t last = 0;
	for (size_t i = 1; i < glimpse.count; i++)
		if (glimpse.items[i].key == glimpse.items[last].key)
			glimpse.items[last].bytes += glimpse.items[i].bytes;
		else
			glimpse.items[++last] = glimpse.items[i];
	glimpse.count = last + 1;
	return glimpse;
}

/* The points lie on a fixed grid, so that most of them stay when the present moves. Each takes the nearest
 * sample, or if there is one about as near a keyframe, which is far cheaper to read. */
static void choose(const struct catalog *catalog, size_t index, int64_t step_ms,
                   const struct catalog_entry *chosen[PAST_POINTS])
{
	int64_t first_ms =
		((catalog->items[index].time_ms - step_ms / 2) / step_ms - (PAST_POINTS - 1)) * step_ms;
	int64_t least_cost[PAST_POINTS];
	while (index-- > 0 && catalog->items[index].time_ms >= first_ms - step_ms / 2) {
		const struct catalog_entry *entry = &catalog->items[index];
		int64_t point = (entry->time_ms - first_ms + step_ms / 2) / step_ms;
		int64_t cost = llabs(entry->time_ms - first_ms - point * step_ms) +
		               (entry->is_keyframe ? 0 : step_ms);
		if (point < PAST_POINTS && (!chosen[point] || cost < least_cost[point])) {
			chosen[point] = entry;
			least_cost[point] = cost;
		}
	}
}

static bool reuse(struct trails *old, int64_t seq, struct glimpse *out)
{
	for (struct glimpse *glimpse = old->glimpses; glimpse < old->glimpses + TRAIL_POINTS; glimpse++)
		if (glimpse->seq == seq) {
			*out = *glimpse;
			*glimpse = (struct glimpse){ 0 };
			return true;
		}
	return false;
}

void trails_update(struct trails *trails, const struct store *store, const struct catalog *catalog,
                   size_t index, int64_t span_ms, const struct sample *now)
{
	const struct catalog_entry *chosen[PAST_POINTS] = { 0 };
	choose(catalog, index, MAX(span_ms / PAST_POINTS, MAX(catalog->items[index].interval_ms, 1)), chosen);
	struct trails old = *trails;
	*trails = (struct trails){ .glimpses[PAST_POINTS] = glimpse_of(now) };
	struct replay *replay = replay_open(
		store, &(struct replay_filter){ WHOLE_RECORDING, .processes = true, .cgroups = true });
	for (size_t i = 0; i < PAST_POINTS; i++) {
		if (!chosen[i])
			continue;
		trails->span_ms = MAX(trails->span_ms, now->time_ms - chosen[i]->time_ms);
		if (reuse(&old, chosen[i]->seq, &trails->glimpses[i]))
			continue;
		replay_skip_to(replay, chosen[i]->seq);
		const struct sample *sample = replay_next(replay);
		if (sample && sample->seq == chosen[i]->seq)
			trails->glimpses[i] = glimpse_of(sample);
	}
	replay_close(replay);
	trails_free(&old);
}

void trails_free(struct trails *trails)
{
	for (size_t i = 0; i < TRAIL_POINTS; i++)
		free(trails->glimpses[i].items);
	*trails = (struct trails){ 0 };
}

void trails_get(const struct trails *trails, uint64_t key, double points[TRAIL_POINTS])
{
	for (size_t i = 0; i < TRAIL_POINTS; i++) {
		const struct glimpse *glimpse = &trails->glimpses[i];
		const struct trail_entry *entry =
			glimpse->count ? bsearch(&(struct trail_entry){ key }, glimpse->items, glimpse->count,
		                                 sizeof *entry, compare_keys)
				       : NULL;
		points[i] = entry ? (double)entry->bytes : NAN;
	}
}
