/* Finds the cgroups of the hierarchy that owns memory, and keeps the sample's list of them. */
#include "collectors/cgroup_memory.h"
#include "lib/base/alloc.h"
#include "lib/base/clock.h"
#include "lib/base/file.h"
#include "lib/base/keyed.h"
#include "lib/base/text.h"

#include <errno.h>
#include <limits.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
	MAX_CGROUPS = 20000,
	SETTLING_MS = 3000, /* memory.stat lags by up to 2 s */
	SLOW_READ_MS = 20,
	REST_PER_READ = 200, /* so a slow cgroup takes at most 0.5% of a core */
};

struct paths {
	char **items;
	size_t count, capacity;
};

/* The true root is the host, and its v1 memory.stat can take seconds. A container's root is an ordinary
 * cgroup. */
static bool root_is_ordinary(const struct host *host)
{
	if (host->memory_is_v1)
		return faccessat(host->memory_cgroup_fd, "release_agent", F_OK, 0) != 0 &&
		       faccessat(host->memory_cgroup_fd, "memory.limit_in_bytes", F_OK, 0) == 0;
	return faccessat(host->memory_cgroup_fd, "memory.current", F_OK, 0) == 0;
}

static void add_children(const struct host *host, const char *parent, struct paths *paths)
{
	const char *path = *parent ? parent + 1 : ".";
	struct stat info;
	/* Each child links back to its parent. Most cgroups have none, and dozens of files. */
	if (fstatat(host->memory_cgroup_fd, path, &info, 0) == 0 && info.st_nlink == 2)
		return;
	SCOPED_DIR *directory = directory_list(host->memory_cgroup_fd, path);
	for (struct dirent *entry; directory && paths->count < MAX_CGROUPS && (entry = readdir(directory));) {
		bool is_child = entry->d_type == DT_DIR && strcmp(entry->d_name, ".") != 0 &&
		                strcmp(entry->d_name, "..") != 0;
		if (is_child && strlen(parent) + strlen(entry->d_name) < PATH_MAX / 2)
			*ARRAY_PUSH(paths) = xasprintf("%s/%s", parent, entry->d_name);
	}
}

static int compare_paths(const void *a, const void *b)
{
	return strcmp(*(char *const *)a, *(char *const *)b);
}

static struct paths list_cgroups(const struct host *host)
{
	struct paths paths = { 0 };
	add_children(host, "", &paths);
	for (size_t i = 0; i < paths.count; i++)
		add_children(host, paths.items[i], &paths);
	if (root_is_ordinary(host))
		*ARRAY_PUSH(&paths) = xstrdup("/");
	if (paths.count)
		qsort(paths.items, paths.count, sizeof *paths.items, compare_paths);
	return paths;
}

static struct cgroup *find_parent(const struct sample *sample, const char *path)
{
	size_t length = (size_t)(strrchr(path, '/') - path);
	SCOPED char *parent = allocated(strndup(path, length ? length : 1));
	return path[1] ? sample_find_cgroup(sample, parent) : NULL;
}

/* Consumes `paths`. */
static void update_list(struct sample *sample, struct paths *paths)
{
	struct cgroup_list before = sample->cgroups;
	sample->cgroups = (struct cgroup_list){ 0 };
	size_t old = 0;
	for (size_t i = 0; i < paths->count; i++) {
		SCOPED char *path = paths->items[i];
		while (old < before.count && strcmp(before.items[old]->path, path) < 0)
			*ARRAY_PUSH(&sample->departed_cgroups) = before.items[old++];
		bool known = old < before.count && strcmp(before.items[old]->path, path) == 0;
		struct cgroup *cgroup = known ? before.items[old++] : cgroup_new(++sample->last_id, path);
		cgroup->parent = find_parent(sample, path);
		*ARRAY_PUSH(&sample->cgroups) = cgroup;
	}
	while (old < before.count)
		*ARRAY_PUSH(&sample->departed_cgroups) = before.items[old++];
	free(before.items);
	free(paths->items);
}

/* Two files tell whether the other nine can have changed, but for the limits, which the rotation finds. */
static bool is_idle(const struct host *host, struct cgroup *cgroup, int64_t now_ms)
{
	char path[PATH_MAX], text[64];
	int64_t usage_bytes, cpu_before = cgroup->cpu_microseconds,
			     refresh_ms = host->config->process_refresh_ms;
	snprintf(path, sizeof path, ".%s/cpu.stat", cgroup->path);
	if (host->memory_is_v1 || file_read_head(host->memory_cgroup_fd, path, text, sizeof text) < 0)
		return false;
	const char *number = text_after(text, "usage_usec");
	cgroup->cpu_microseconds = number ? scan_number(&number) : -1;
	snprintf(path, sizeof path, ".%s/memory.current", cgroup->path);
	if (cgroup->cpu_microseconds < 0 || cgroup->cpu_microseconds != cpu_before ||
	    (file_read_number(host->memory_cgroup_fd, path, &usage_bytes) == 0 ? usage_bytes : UNKNOWN) !=
	            cgroup->value[CGROUP_usage_bytes]) {
		cgroup->due_clock_ms = now_ms + MIN(SETTLING_MS, refresh_ms);
		return false;
	}
	if (now_ms < cgroup->due_clock_ms)
		return true;
	cgroup->due_clock_ms = now_ms + refresh_ms;
	return false;
}

static int read_unless_resting(const struct host *host, struct cgroup *cgroup, int64_t now_ms)
{
	cgroup->is_idle = now_ms >= cgroup->resume_clock_ms && is_idle(host, cgroup, now_ms);
	if (cgroup->is_idle)
		return 0;
	if (now_ms < cgroup->resume_clock_ms) {
		values_forget(cgroup->value, CGROUP_FIELD_COUNT);
		return -EBUSY;
	}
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
	struct paths paths = list_cgroups(host);
	update_list(sample, &paths);
	int result = 0;
	for (size_t i = 0; i < sample->cgroups.count; i++) {
		struct cgroup *cgroup = sample->cgroups.items[i];
		int code = read_unless_resting(host, cgroup, sample->clock_ms);
		if (code == -EBUSY)
			error_set(err, code, "cgroup %s is slow to read, and is read less often",
			          cgroup->path);
		else if (code < 0)
			error_system(err, code, "reading memory.stat of cgroup %s", cgroup->path);
		if (code < 0)
			result = COLLECTOR_PARTIAL;
	}
	if (sample->cgroups.count >= MAX_CGROUPS)
		return error_set(err, COLLECTOR_PARTIAL, "only the first %d cgroups are read", MAX_CGROUPS);
	return result;
}

static void cgroup_withdraw(struct sample *sample)
{
	update_list(sample, &(struct paths){ 0 });
}

const struct collector cgroup_collector = {
	.name = "cgroup",
	.remedy = "Mount cgroups with the memory controller, or point host.sys_root at the host's /sys.",
	.read = cgroup_read,
	.withdraw = cgroup_withdraw,
};
