#include "cli/screen/scene.h"

#include "cli/screen/figure.h"
#include "lib/base/alloc.h"
#include "lib/base/clock.h"
#include "lib/store/replay.h"

#include <string.h>

static struct process *copy_process(const struct process *process)
{
	struct process *copy = xmemdup(process, sizeof *process);
	copy->identity = process->identity ? identity_copy(process->identity) : NULL;
	if (process->exit_value)
		copy->exit_value = xmemdup(process->exit_value, EXIT_FIELD_COUNT * sizeof *copy->exit_value);
	return copy;
}

static void copy_sample(struct sample *copy, const struct sample *sample)
{
	*copy = (struct sample){ sample->seq, sample->time_ms, sample->clock_ms, sample->interval_ms,
		                 .pmc_count = sample->pmc_count };
	memcpy(copy->host, sample->host, sizeof copy->host);
	memcpy(copy->pmcs, sample->pmcs, sizeof copy->pmcs);
	for (size_t i = 0; i < sample->processes.count; i++)
		*ARRAY_PUSH(&copy->processes) = copy_process(sample->processes.items[i]);
	for (size_t i = 0; i < sample->cgroups.count; i++) {
		const struct cgroup *cgroup = sample->cgroups.items[i];
		struct cgroup *own = *ARRAY_PUSH(&copy->cgroups) =
			cgroup_new(cgroup->subject.id, cgroup->path);
		memcpy(own->value, cgroup->value, sizeof own->value);
	}
	for (size_t i = 0; i < sample->events.count; i++) {
		const struct event *event = &sample->events.items[i];
		struct process *process = event->process ? copy_process(event->process) : NULL;
		if (process)
			*ARRAY_PUSH(&copy->departed_processes) = process;
		sample_add_event(copy, event->kind, process, event->detail);
	}
}

void scene_free(struct scene *scene)
{
	sample_free(&scene->now);
	sample_free(&scene->before);
	*scene = (struct scene){ 0 };
	values_forget(scene->now.host, HOST_FIELD_COUNT);
	values_forget(scene->before.host, HOST_FIELD_COUNT);
}

bool scene_load(struct scene *scene, const struct store *store, const struct catalog *catalog, size_t index)
{
	scene_free(scene);
	const struct catalog_entry *entry = &catalog->items[index];
	bool has_before = index && !catalog_is_overdue(entry - 1, entry->time_ms);
	struct replay *replay =
		replay_open(store, &(struct replay_filter){ WHOLE_RECORDING, .host = true, .processes = true,
	                                                    .cgroups = true, .events = true });
	replay_skip_to(replay, has_before ? entry[-1].seq : entry->seq);
	const struct sample *sample = replay_next(replay);
	if (sample && sample->seq < entry->seq) {
		copy_sample(&scene->before, sample);
		sample = replay_next(replay);
	}
	bool is_found = sample && sample->seq == entry->seq;
	if (is_found)
		copy_sample(&scene->now, sample);
	else
		scene_free(scene);
	replay_close(replay);
	if (scene->before.seq)
		scene->seconds = (double)(scene->now.clock_ms - scene->before.clock_ms) / SECOND_MS;
	scene->now.time_ms = entry->time_ms;
	return is_found;
}

const struct process *scene_counterpart(const struct sample *sample, const struct process *process)
{
	const struct process *other = sample_find_process(sample, process->pid);
	return other && other->start_ticks == process->start_ticks ? other : NULL;
}

double scene_host_figure(const struct scene *scene, enum host_field field)
{
	return figure_of(&host_fields.items[field], scene->now.host[field], scene->before.host[field],
	                 scene->seconds);
}
