#include "cli/screen/scene.h"

#include "cli/screen/figure.h"
#include "lib/base/alloc.h"
#include "lib/base/clock.h"
#include "lib/store/replay.h"

#include <math.h>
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
	for (enum device_kind kind = 0; kind < DEVICE_KIND_COUNT; kind++)
		for (size_t i = 0; i < sample->devices[kind].count; i++)
			*ARRAY_PUSH(&copy->devices[kind]) = device_copy(sample->devices[kind].items[i]);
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
	free(scene->listed.items);
	*scene = (struct scene){ 0 };
	values_forget(scene->now.host, HOST_FIELD_COUNT);
	values_forget(scene->before.host, HOST_FIELD_COUNT);
}

bool scene_is_brief(const struct process *process)
{
	return process->value[PROCESS_peak_bytes] != UNKNOWN;
}

static void list_processes(struct scene *scene)
{
	for (size_t i = 0; i < scene->now.processes.count; i++)
		*ARRAY_PUSH(&scene->listed) = scene->now.processes.items[i];
	for (size_t i = 0; i < scene->before.processes.count; i++) {
		struct process *process = scene->before.processes.items[i];
		if (!scene_is_brief(process) && !scene_counterpart(&scene->now, process))
			*ARRAY_PUSH(&scene->listed) = process;
	}
}

bool scene_load(struct scene *scene, const struct store *store, const struct catalog *catalog, size_t index)
{
	scene_free(scene);
	const struct catalog_entry *entry = &catalog->items[index];
	bool has_before = index && !catalog_is_overdue(entry - 1, entry->time_ms);
	struct replay_filter all = { WHOLE_RECORDING, .host = true, .processes = true, .cgroups = true,
		                     .events = true };
	memset(all.devices, true, sizeof all.devices);
	struct replay *replay = replay_open(store, &all);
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
	list_processes(scene);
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

double scene_device_figure(const struct scene *scene, const struct device *device, enum device_field field)
{
	const struct device *before = devices_find(&scene->before.devices[device->kind], device->name);
	return figure_of(&device_fields.items[field], device->value[field],
	                 before ? before->value[field] : UNKNOWN, scene->seconds);
}

double scene_device_load(const struct scene *scene, const struct device *device)
{
	if (device->kind == DEVICE_DISK)
		return scene_device_figure(scene, device, DEVICE_busy_seconds);
	if (device->kind == DEVICE_FILESYSTEM)
		return fmax(filesystem_fullness(device), filesystem_inode_share(device));
	return scene_device_figure(scene, device, DEVICE_received_bytes) +
	       scene_device_figure(scene, device, DEVICE_sent_bytes);
}

/* A counter as the kernel reported it at the exit. */
static int64_t final_value(const struct scene *scene, const struct process *process,
                           const struct field *field)
{
	const struct process *departed = sample_find_departed(&scene->now, process->pid);
	for (size_t i = 0; departed && departed->exit_value &&
	                   departed->start_ticks == process->start_ticks && i < EXIT_FIELD_COUNT;
	     i++)
		if (strcmp(exit_fields.items[i].id, field->id) == 0)
			return departed->exit_value[i];
	return UNKNOWN;
}

double scene_process_figure(const struct scene *scene, const struct process *process, enum process_field id)
{
	const struct field *field = &process_fields.items[id];
	if (field->kind == KIND_GAUGE)
		return figure_of(field, process->value[id], UNKNOWN, 0);
	const struct process *before =
		scene_is_brief(process) ? NULL : scene_counterpart(&scene->before, process);
	if (before == process)
		return figure_of(field, final_value(scene, process, field), process->value[id],
		                 scene->seconds);
	/* A process that started in the interval counted from nothing. */
	int64_t unseen = process->started_ms >= scene->before.time_ms ? 0 : UNKNOWN;
	return figure_of(field, process->value[id], before ? before->value[id] : unseen, scene->seconds);
}

double scene_process_io(const struct scene *scene, const struct process *process)
{
	return scene_process_figure(scene, process, PROCESS_read_bytes) +
	       scene_process_figure(scene, process, PROCESS_written_bytes);
}
