#include "tests/unit/made_host.h"

#include "agent/tracking/checkpoint.h"
#include "lib/base/alloc.h"
#include "lib/render/record_json.h"
#include "tests/unit/unit.h"

enum { INTERVAL_MS = 10000 };
#define RAM_BYTES (16 * GIB)

int made_host_open(void **state)
{
	struct made_host *made = *state = xcalloc(1, sizeof *made);
	config_init(&made->config, collector_names);
	made->host = (struct host){ .config = &made->config, .proc_fd = -1, .sys_fd = -1 };
	made->sample =
		(struct sample){ .time_ms = 1800000000000, .clock_ms = DAY_MS, .interval_ms = INTERVAL_MS };
	made->sample.host[HOST_mem_total_bytes] = RAM_BYTES;
	tracker_init(&made->tracker, &made->host, &made->sample, "epoch");
	return 0;
}

int made_host_close(void **state)
{
	struct made_host *made = *state;
	made_run(made, INTERVAL_MS, STILL);
	tracker_free(&made->tracker);
	sample_free(&made->sample);
	config_free(&made->config);
	record_release(made->last_kill);
	free(made);
	return 0;
}

struct cgroup *made_cgroup(struct made_host *made, const char *path, struct cgroup *parent)
{
	struct cgroup *cgroup = cgroup_new((int64_t)made->sample.cgroups.count, path);
	cgroup->parent = parent;
	return *ARRAY_PUSH(&made->sample.cgroups) = cgroup;
}

struct process *made_process(struct made_host *made, const char *program, const struct cgroup *cgroup,
                             int64_t bytes)
{
	struct process *process = process_new(++made->last_pid);
	process->pid = process->live_thread = made->last_pid;
	process->uid = 1000;
	process->born_clock_ms = made->sample.clock_ms;
	snprintf(process->name, sizeof process->name, "%s", program);
	process->identity = identity_copy(&(struct identity){ .user = "app",
	                                                      .service = program,
	                                                      .program = program,
	                                                      .cgroup = cgroup ? cgroup->path : "/" });
	process->value[PROCESS_anon_bytes] = bytes;
	process->value[PROCESS_swap_bytes] = process->value[PROCESS_shmem_bytes] = 0;
	process->value[PROCESS_vsize_bytes] = 4 * GIB;
	process->value[PROCESS_threads] = 1;
	return *ARRAY_PUSH(&made->sample.processes) = process;
}

void made_exit(struct made_host *made, struct process *process)
{
	struct process_list *list = &made->sample.processes;
	size_t kept = 0;
	for (size_t i = 0; i < list->count; i++)
		if (list->items[i] != process)
			list->items[kept++] = list->items[i];
	list->count = kept;
	*ARRAY_PUSH(&made->sample.departed_processes) = process;
}

static void charge(struct cgroup *cgroup, enum cgroup_field field, int64_t bytes)
{
	for (; cgroup; cgroup = cgroup->parent)
		cgroup->value[field] += bytes;
}

/* As the kernel would. */
static void add_up(struct made_host *made)
{
	static const enum cgroup_field sums[] = { CGROUP_anon_bytes, CGROUP_swap_bytes, CGROUP_shmem_bytes,
		                                  CGROUP_kernel_bytes, CGROUP_usage_bytes };
	struct sample *sample = &made->sample;
	for (size_t i = 0; i < sample->cgroups.count; i++)
		for (size_t sum = 0; sum < ARRAY_SIZE(sums); sum++) {
			sample->cgroups.items[i]->value[sums[sum]] = 0;
			charge(sample->cgroups.items[i], sums[sum], made->extra[i][sums[sum]]);
		}
	sample->host[HOST_mem_available_bytes] =
		sample->host[HOST_mem_total_bytes] - sample->host[HOST_shmem_bytes];
	for (size_t i = 0; i < sample->processes.count; i++) {
		const struct process *process = sample->processes.items[i];
		struct cgroup *cgroup = sample_find_cgroup(sample, process->identity->cgroup);
		int64_t anon_bytes = or_zero(process->value[PROCESS_anon_bytes]);
		charge(cgroup, CGROUP_anon_bytes, anon_bytes);
		charge(cgroup, CGROUP_swap_bytes, process->value[PROCESS_swap_bytes]);
		sample->host[HOST_mem_available_bytes] -= anon_bytes;
	}
}

void made_run(struct made_host *made, int64_t duration_ms, const struct ramp *ramps)
{
	struct sample *sample = &made->sample;
	for (int64_t done_ms = 0; done_ms < duration_ms; done_ms += sample->interval_ms) {
		sample->seq++;
		sample->time_ms += sample->interval_ms;
		sample->clock_ms += sample->interval_ms;
		for (const struct ramp *ramp = ramps; ramp->value; ramp++)
			*ramp->value += ramp->per_hour * (done_ms + sample->interval_ms) / HOUR_MS -
			                ramp->per_hour * done_ms / HOUR_MS;
		add_up(made);
		oom_counters_infer(&made->oom_counters, sample);
		for (size_t i = 0; i < sample->cgroups.count; i++)
			memcpy(sample->cgroups.items[i]->previous, sample->cgroups.items[i]->value,
			       sizeof sample->cgroups.items[i]->value);
		tracker_update(&made->tracker);
		if (made->after_update)
			made->after_update(made);
		made->incidents_seen = (int)made->tracker.incidents.last_id;
		for (size_t i = 0; i < made->tracker.incidents.count; i++) {
			const struct tracked_incident *incident = made->tracker.incidents.items[i];
			if (incident->is_unsaved && incident->record->post_mortem) {
				record_replace(&made->last_kill, record_retain(incident->record));
			}
			if (incident->is_unsaved && incident->record->confirmed_ms == sample->time_ms)
				made->leaks_seen++;
		}
		SCOPED_BUFFER rows = { 0 };
		checkpoint_changes(&made->tracker, &rows);
		sample_settle(sample);
	}
}

const struct incident *made_only_incident(const struct made_host *made)
{
	SCOPED struct tracked_incident **open = incidents_ranked(&made->tracker.incidents);
	for (size_t i = 0; open[0] && open[1] && open[i]; i++)
		record_print_json(stderr, open[i]->record);
	assert_true(open[0] && !open[1]);
	return open[0] ? open[0]->record : NULL;
}
