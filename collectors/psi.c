/* Pressure stall information, for the host and for every cgroup. */
#include "collectors/collector.h"
#include "lib/base/alloc.h"
#include "lib/base/keyed.h"
#include "lib/base/text.h"

#include <errno.h>
#include <string.h>

/* In the order of PRESSURE_FIELDS, which has a `some` and a `full` for each. */
static const struct {
	const char *of_host, *of_cgroup;
} resources[] = { { "pressure/cpu", "cpu.pressure" },
	          { "pressure/memory", "memory.pressure" },
	          { "pressure/io", "io.pressure" } };

/* A missing `full` line is normal: cpu has had one only since Linux 5.13. */
static int read_totals(const struct host *host, int root_fd, const char *directory, const char *name,
                       int64_t *some_and_full)
{
	const char *text;
	int code = file_cache_read(host->files, root_fd, directory, name, &text);
	if (code < 0)
		return code;
	for (const char *line = text; *line; line = next_line(line)) {
		bool is_full = text_after(line, "full ");
		const char *total = strstr(line, " total=");
		if (!total || total >= next_line(line) || !(is_full || text_after(line, "some ")))
			continue;
		int64_t microseconds = number_labelled(total, "=");
		if (microseconds >= 0)
			some_and_full[is_full] = microseconds;
	}
	return some_and_full[0] == UNKNOWN ? -EBADMSG : 0;
}

static void read_cgroup(const struct host *host, struct cgroup *cgroup)
{
	int64_t *values = &cgroup->value[CGROUP_psi_cpu_some_seconds];
	values_forget(values, 2 * ARRAY_SIZE(resources));
	/* On a hybrid host a v1 memory cgroup need not have a v2 twin. */
	for (size_t i = 0; i < ARRAY_SIZE(resources); i++)
		read_totals(host, host->unified_cgroup_fd, cgroup->path + 1, resources[i].of_cgroup,
		            &values[2 * i]);
}

static int explain(const struct host *host, int code, const char *path, struct error *err)
{
	if (code == -EOPNOTSUPP)
		return error_set(err, code, "the kernel was booted with PSI off (%s/%s)",
		                 host->config->proc_root, path);
	return error_system(err, code, "reading %s/%s", host->config->proc_root, path);
}

static int psi_read(const struct host *host, void *state, struct sample *sample, struct error *err)
{
	size_t failures = 0;
	int first_failure = 0;
	for (size_t i = 0; i < ARRAY_SIZE(resources); i++) {
		const char *path = resources[i].of_host;
		int code = read_totals(host, host->proc_fd, "", path,
		                       &sample->host[HOST_psi_cpu_some_seconds + 2 * i]);
		if (code < 0 && failures++ == 0)
			first_failure = explain(host, code, path, err);
	}
	if (failures == ARRAY_SIZE(resources))
		return first_failure;
	for (size_t i = 0; host->unified_cgroup_fd >= 0 && i < sample->cgroups.count; i++)
		if (!sample->cgroups.items[i]->is_idle)
			read_cgroup(host, sample->cgroups.items[i]);
	return failures ? COLLECTOR_PARTIAL : 0;
}

const struct collector psi_collector = {
	.name = "psi",
	.remedy = "Use Linux 4.20 or later, built with CONFIG_PSI, and boot it with psi=1.",
	.is_only_context = true,
	.read = psi_read,
};
