#include "cli/screen/sparklines.h"

#include "lib/base/alloc.h"
#include "lib/store/replay.h"

#include <math.h>
#include <sys/param.h>

enum { PAST_POINTS = SPARKLINE_POINTS - 1, PID_BITS = 22 };

struct memory_entry {
	uint64_t key; /* 0 if it is free */
	double bytes;
};

uint64_t subject_key_of_process(const struct process *process)
{
	return (uint64_t)process->start_ticks << PID_BITS | (uint64_t)process->pid;
}

/* FNV-1a. */
uint64_t subject_key_of_name(const char *name, bool is_cgroup)
{
	uint64_t hash = UINT64_C(0xcbf29ce484222325) + is_cgroup;
	while (*name)
		hash = (hash ^ (unsigned char)*name++) * UINT64_C(0x100000001b3);
	return hash;
}

/* Its entry, or the free one where it belongs. The table is never full. */
static struct memory_entry *entry_for(const struct memory_table *table, uint64_t key)
{
	size_t at = (key * UINT64_C(0x9e3779b97f4a7c15) >> 32) % table->size;
	while (table->entries[at].key && table->entries[at].key != key)
		at = (at + 1) % table->size;
	return &table->entries[at];
}

static void add(struct memory_table *table, uint64_t key, int64_t bytes)
{
	if (bytes == UNKNOWN)
		return;
	struct memory_entry *entry = entry_for(table, key);
	entry->key = key;
	entry->bytes += (double)bytes;
}

static struct memory_table table_of(const struct sample *sample)
{
	size_t size = 3 * (sample->processes.count + sample->cgroups.count) + 1;
	struct memory_table table = { sample->seq, xcalloc(size, sizeof(struct memory_entry)), size };
	for (size_t i = 0; i < sample->processes.count; i++) {
		const struct process *process = sample->processes.items[i];
		add(&table, subject_key_of_process(process), process_private_bytes(process));
		if (process->identity)
			add(&table, subject_key_of_name(process->identity->service, false),
			    process_private_bytes(process));
	}
	for (size_t i = 0; i < sample->cgroups.count; i++) {
		const struct cgroup *cgroup = sample->cgroups.items[i];
		int64_t bytes = cgroup_memory(cgroup->value);
		if (bytes != UNKNOWN)
			add(&table, subject_key_of_name(cgroup->path, true), bytes);
	}
	return table;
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

static struct memory_table take(struct sparklines *old, int64_t seq)
{
	struct memory_table taken = { seq };
	for (struct memory_table *table = old->tables; table < old->tables + SPARKLINE_POINTS; table++)
		if (table->seq == seq) {
			taken = *table;
			*table = (struct memory_table){ 0 };
		}
	return taken;
}

void sparklines_move(struct sparklines *sparklines, const struct catalog *catalog, size_t index,
                     int64_t span_ms, const struct sample *now)
{
	const struct catalog_entry *chosen[PAST_POINTS] = { 0 };
	choose(catalog, index, MAX(span_ms / PAST_POINTS, MAX(catalog->items[index].interval_ms, 1)), chosen);
	struct sparklines old = *sparklines;
	*sparklines = (struct sparklines){ .tables[PAST_POINTS] = table_of(now), .is_complete = true };
	for (size_t i = 0; i < PAST_POINTS; i++) {
		if (!chosen[i])
			continue;
		sparklines->span_ms = MAX(sparklines->span_ms, now->time_ms - chosen[i]->time_ms);
		sparklines->tables[i] = take(&old, chosen[i]->seq);
		sparklines->is_complete &= sparklines->tables[i].entries != NULL;
	}
	sparklines_free(&old);
}

void sparklines_complete(struct sparklines *sparklines, const struct store *store)
{
	struct replay *replay =
		replay_open(store, &(struct replay_filter){ WHOLE_RECORDING, .processes = true,
	                                                    .cgroups = true, .only_memory = true });
	for (struct memory_table *table = sparklines->tables; table < sparklines->tables + PAST_POINTS;
	     table++) {
		if (!table->seq || table->entries)
			continue;
		replay_skip_to(replay, table->seq);
		const struct sample *sample = replay_next(replay);
		if (sample && sample->seq == table->seq)
			*table = table_of(sample);
	}
	replay_close(replay);
	sparklines->is_complete = true;
}

void sparklines_free(struct sparklines *sparklines)
{
	for (size_t i = 0; i < SPARKLINE_POINTS; i++)
		free(sparklines->tables[i].entries);
	*sparklines = (struct sparklines){ 0 };
}

void sparklines_get(const struct sparklines *sparklines, uint64_t key, double points[SPARKLINE_POINTS])
{
	for (size_t i = 0; i < SPARKLINE_POINTS; i++) {
		const struct memory_table *table = &sparklines->tables[i];
		const struct memory_entry *entry = table->entries ? entry_for(table, key) : NULL;
		points[i] = entry && entry->key ? entry->bytes : NAN;
	}
}
