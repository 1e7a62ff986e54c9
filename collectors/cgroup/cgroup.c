/* The memory of every cgroup. One that is idle or slow to read is read less often. */
#include "collectors/cgroup/cgroup_kernel.h"
#include "collectors/cgroup/cgroup_memory.h"
#include "collectors/cgroup/cgroup_tree.h"
#include "lib/base/clock.h"
#include "lib/base/keyed.h"

#include <errno.h>
#include <sys/param.h>

enum {
	SETTLING_MS = 3000, /* memory.stat lags by up to 2 s */
	SLOW_READ_MS = 20,
	REST_PER_READ = 200, /* so a slow cgroup takes at most 0.5% of a core */
};

/* Negative if the kernel does not say. */
static int64_t read_cpu_microseconds(const struct host *host, const struct cgroup *cgroup)
{
	const char *text;
	file_cache_read(host->files, host->memory_cgroup_fd, cgroup->path + 1, "cpu.stat", &text);
	return number_labelled(text, "usage_usec");
}

static bool usage_has_changed(const struct host *host, const struct cgroup *cgroup)
{
	int64_t bytes =
		file_cache_number(host->files, host->memory_cgroup_fd, cgroup->path + 1, "memory.current");
	return (bytes < 0 ? UNKNOWN : bytes) != cgroup->value[CGROUP_usage_bytes];
}

/* Sets `is_idle`, on v2. Two files tell whether the other nine can have changed, but for the limits, which
 * the rotation finds. */
static void note_activity(const struct host *host, struct cgroup *cgroup, int64_t now_ms)
{
	int64_t cpu_microseconds = read_cpu_microseconds(host, cgroup),
		refresh_ms = host->config->process_refresh_ms;
	bool has_stirred = cpu_microseconds < 0 || cpu_microseconds != cgroup->cpu_microseconds ||
	                   usage_has_changed(host, cgroup);
	cgroup->cpu_microseconds = cpu_microseconds;
	cgroup->is_idle = !has_stirred && now_ms < cgroup->due_clock_ms;
	if (!cgroup->is_idle)
		cgroup->due_clock_ms = now_ms + (has_stirred ? MIN(SETTLING_MS, refresh_ms) : refresh_ms);
}

/* -EBUSY while it rests after slow reads. */
static int read_if_due(const struct host *host, struct cgroup *cgroup, int64_t now_ms)
{
	if (now_ms < cgroup->resume_clock_ms) {
		values_forget(cgroup->value, CGROUP_FIELD_COUNT);
		return -EBUSY;
	}
	if (!host->memory_is_v1)
		note_activity(host, cgroup, now_ms);
	if (cgroup->is_idle)
		return 0;
	/* CPU time, so that being preempted does not make a cgroup look slow. */
	double began_s = clock_thread_cpu_s();
	int code = cgroup_memory_read(host, cgroup);
	int64_t took_ms = (int64_t)((clock_thread_cpu_s() - began_s) * SECOND_MS);
	/* Once can be a hypervisor taking the CPU away. */
	if (took_ms >= SLOW_READ_MS && cgroup->was_slow)
		cgroup->resume_clock_ms = now_ms + took_ms * REST_PER_READ;
	cgroup->was_slow = took_ms >= SLOW_READ_MS;
	return code;
}

static int cgroup_read(const struct host *host, void *state, struct sample *sample, struct error *err)
{
	if (host->memory_cgroup_fd < 0)
		return error_set(err, -ENOENT, "no cgroup hierarchy under %s/fs/cgroup",
		                 host->config->sys_root);
	cgroup_tree_update(host, sample);
	int result = 0;
	for (size_t i = 0; i < sample->cgroups.count; i++) {
		struct cgroup *cgroup = sample->cgroups.items[i];
		int code = read_if_due(host, cgroup, sample->clock_ms);
		if (code == -EBUSY)
			error_set(err, code, "cgroup %s is slow to read, and is read less often",
			          cgroup->path);
		else if (code < 0)
			error_system(err, code, "reading memory.stat of cgroup %s", cgroup->path);
		if (code < 0)
			result = COLLECTOR_PARTIAL;
	}
	if (host->memory_is_v1)
		cgroup_kernel_estimate(sample);
	if (sample->cgroups.count >= MAX_CGROUPS)
		return error_set(err, COLLECTOR_PARTIAL, "only the first %d cgroups are read", MAX_CGROUPS);
	return result;
}

const struct collector cgroup_collector = {
	.name = "cgroup",
	.remedy = "Mount cgroups with the memory controller, or point host.sys_root at the host's /sys.",
	.read = cgroup_read,
	.withdraw = cgroup_tree_clear,
};
