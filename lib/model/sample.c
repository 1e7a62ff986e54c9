#include "lib/model/sample.h"

#include "lib/base/alloc.h"
#include "lib/base/text.h"

#include <string.h>

struct process *process_new(int64_t id)
{
	struct process *process = xcalloc(1, sizeof *process);
	process->subject = new_subject(id);
	values_forget(process->value, PROCESS_FIELD_COUNT);
	return process;
}

void process_free(struct process *process)
{
	if (!process)
		return;
	identity_release(process->identity);
	if (process->heap)
		free(process->heap->notes);
	free(process->heap);
	free(process->tally);
	free(process->exit_value);
	free(process);
}

struct process_heap *process_heap(struct process *process)
{
	if (!process->heap)
		process->heap = xcalloc(1, sizeof *process->heap);
	return process->heap;
}

struct cgroup *cgroup_new(int64_t id, const char *path)
{
	struct cgroup *cgroup = xcalloc(1, sizeof *cgroup);
	cgroup->subject = new_subject(id);
	cgroup->path = xstrdup(path);
	values_forget(cgroup->value, CGROUP_FIELD_COUNT);
	return cgroup;
}

void cgroup_release(struct cgroup *cgroup)
{
	if (cgroup)
		free(cgroup->path);
	free(cgroup);
}

static int compare_pid(const void *pid, const void *item)
{
	return *(const pid_t *)pid - (*(struct process *const *)item)->pid;
}

struct process *sample_find_process(const struct sample *sample, pid_t pid)
{
	const struct process_list *list = &sample->processes;
	struct process **found =
		list->count ? bsearch(&pid, list->items, list->count, sizeof(void *), compare_pid) : NULL;
	return found ? *found : NULL;
}

static int compare_path(const void *path, const void *item)
{
	return strcmp(path, (*(struct cgroup *const *)item)->path);
}

struct cgroup *sample_find_cgroup(const struct sample *sample, const char *path)
{
	const struct cgroup_list *list = &sample->cgroups;
	struct cgroup **found =
		path && list->count ? bsearch(path, list->items, list->count, sizeof(void *), compare_path)
				    : NULL;
	return found ? *found : NULL;
}

struct process *sample_find_departed(const struct sample *sample, pid_t pid)
{
	for (size_t i = 0; i < sample->departed_processes.count; i++) {
		struct process *process = sample->departed_processes.items[i];
		if (process->pid == pid && !process->replaced)
			return process;
	}
	return NULL;
}

struct cgroup *sample_find_any_cgroup(const struct sample *sample, const char *path)
{
	struct cgroup *present = sample_find_cgroup(sample, path);
	for (size_t i = 0; !present && path && i < sample->departed_cgroups.count; i++)
		if (strcmp(sample->departed_cgroups.items[i]->path, path) == 0)
			return sample->departed_cgroups.items[i];
	return present;
}

const int64_t *event_exit_values(const struct event *event)
{
	return event->process && event->kind == EVENT_EXIT ? event->process->exit_value : NULL;
}

void oom_kill_free(struct oom_kill *kill)
{
	free(kill->limit_cgroup);
	free(kill->victim_cgroup);
}

struct event *sample_add_event(struct sample *sample, enum event_kind kind, const struct process *process,
                               const char *detail)
{
	struct event *event = ARRAY_PUSH(&sample->events);
	record_init(event_type(), event);
	event->kind = kind;
	event->process = process;
	event->detail = text_copy(detail);
	return event;
}

static void drop_processes(struct process_list *list)
{
	while (list->count)
		process_free(list->items[--list->count]);
}

static void drop_cgroups(struct cgroup_list *list)
{
	while (list->count)
		cgroup_release(list->items[--list->count]);
}

void sample_forget_events(struct sample *sample)
{
	drop_processes(&sample->departed_processes);
	drop_cgroups(&sample->departed_cgroups);
	devices_clear(&sample->departed_devices);
	while (sample->events.count)
		record_clear(event_type(), &sample->events.items[--sample->events.count]);
	while (sample->oom_kills.count)
		oom_kill_free(&sample->oom_kills.items[--sample->oom_kills.count]);
}

static void settle(struct subject *subject)
{
	subject->changed = subject->relabelled = false;
}

void sample_settle(struct sample *sample)
{
	sample_forget_events(sample);
	for (size_t i = 0; i < sample->processes.count; i++)
		settle(&sample->processes.items[i]->subject);
	for (size_t i = 0; i < sample->cgroups.count; i++)
		settle(&sample->cgroups.items[i]->subject);
	for (enum device_kind kind = 0; kind < DEVICE_KIND_COUNT; kind++)
		for (size_t i = 0; i < sample->devices[kind].count; i++)
			settle(&sample->devices[kind].items[i]->subject);
}

void sample_free(struct sample *sample)
{
	drop_processes(&sample->processes);
	drop_cgroups(&sample->cgroups);
	sample_forget_events(sample);
	for (enum device_kind kind = 0; kind < DEVICE_KIND_COUNT; kind++) {
		devices_free(&sample->devices[kind]);
		devices_free(&sample->omitted_devices[kind]);
	}
	devices_free(&sample->departed_devices);
	free(sample->processes.items);
	free(sample->cgroups.items);
	free(sample->departed_processes.items);
	free(sample->departed_cgroups.items);
	free(sample->events.items);
	free(sample->oom_kills.items);
	*sample = (struct sample){ 0 };
}
