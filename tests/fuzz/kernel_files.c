/* The files of /proc, /sys and cgroups. The input is a small tree: each file follows a line "== PATH". */
#include "agent/escalation/pools.h"
#include "agent/escalation/regions.h"
#include "agent/escalation/rlimits.h"
#include "collectors/collection.h"
#include "collectors/devices/mounts.h"
#include "collectors/naming/naming.h"
#include "collectors/naming/program.h"
#include "collectors/process/proc_pid.h"
#include "collectors/process/proc_usage.h"
#include "lib/base/residency.h"
#include "lib/base/text.h"
#include "lib/base/units.h"
#include "lib/gauges/jvm_file.h"
#include "samplers/target/pressure.h"
#include "samplers/target/regions.h"
#include "tests/fuzz/fuzz.h"

#include <fcntl.h>
#include <sys/stat.h>

enum { PID = 7 };

/* Only these are ever written. The last marks the hierarchy as v2. */
static const char *const paths[] = {
	"proc/meminfo",
	"proc/vmstat",
	"proc/zoneinfo",
	"proc/net/sockstat",
	"proc/spl/kstat/zfs/abdstats",
	"proc/stat",
	"proc/diskstats",
	"proc/net/dev",
	"proc/net/snmp",
	"proc/7/mountinfo",
	"proc/7/io",
	"proc/7/schedstat",
	"proc/loadavg",
	"proc/pressure/cpu",
	"proc/pressure/memory",
	"proc/slabinfo",
	"proc/vmallocinfo",
	"proc/sysvipc/shm",
	"proc/sys/kernel/pid_max",
	"proc/7/stat",
	"proc/7/status",
	"proc/7/cgroup",
	"proc/7/cmdline",
	"proc/7/limits",
	"proc/7/maps",
	"proc/7/smaps",
	"sys/fs/cgroup/memory/a/memory.stat",
	"sys/fs/cgroup/memory/a/memory.oom_control",
	"sys/fs/cgroup/memory/a/memory.kmem.usage_in_bytes",
	"sys/fs/cgroup/memory/a/memory.limit_in_bytes",
	"sys/fs/cgroup/memory/a/memory.memsw.limit_in_bytes",
	"sys/fs/cgroup/a/memory.stat",
	"sys/fs/cgroup/a/memory.events",
	"sys/fs/cgroup/a/memory.current",
	"sys/fs/cgroup/a/memory.max",
	"sys/fs/cgroup/a/memory.pressure",
	"sys/fs/cgroup/a/cpu.stat",
	"sys/fs/cgroup/a/io.stat",
	"sys/fs/cgroup/a/pids.max",
	"sys/fs/cgroup/a/pids.current",
	"sys/fs/cgroup/cgroup.controllers",
};

static char *root;
static int root_fd;
static struct config config;

static void make_directories(const char *path)
{
	for (const char *slash = path; (slash = strchr(slash + 1, '/'));) {
		SCOPED char *directory = xstrndup(path, (size_t)(slash - path));
		mkdirat(root_fd, directory, 0700);
	}
}

static void set(const char *key, const char *value)
{
	if (config_set(&config, key, value, &(struct error){ 0 }) < 0)
		abort();
}

int LLVMFuzzerInitialize(int *argc, char ***argv) // NOLINT(readability-non-const-parameter)
{
	root = xasprintf("%s/tree-XXXXXX", getenv("TMPDIR") ? getenv("TMPDIR") : "/tmp");
	root_fd = directory_open(AT_FDCWD, allocated(mkdtemp(root)));
	for (size_t i = 0; i < ARRAY_SIZE(paths); i++)
		make_directories(paths[i]);
	config_init(&config, collector_names);
	SCOPED char *proc = xasprintf("%s/proc", root);
	SCOPED char *sys = xasprintf("%s/sys", root);
	set("host.proc_root", proc);
	set("host.sys_root", sys);
	/* The others use threads or the real kernel, so their parsers are called directly. */
	for (size_t i = 0; collector_names[i]; i++)
		if (!strstr("host cgroup_load psi disk interface tcp", collector_names[i]))
			config.collectors[i] = TOGGLE_OFF;
	return 0;
}

static void write_file(const char *path, const uint8_t *data, size_t size)
{
	SCOPED char *heading = xasprintf("== %s\n", path);
	const uint8_t *start = memmem(data, size, heading, strlen(heading)), *end = data + size;
	if (!start) {
		unlinkat(root_fd, path, 0);
		return;
	}
	start += strlen(heading);
	const uint8_t *next = memmem(start, (size_t)(end - start), "== ", 3);
	SCOPED_FD fd = openat(root_fd, path, O_WRONLY | O_CREAT | O_TRUNC, 0600);
	file_write_all(fd, start, (size_t)((next ? next : end) - start));
}

static void read_names(int process_fd)
{
	SCOPED_BUFFER text = { 0 };
	if (file_read(process_fd, "cgroup", &text, MIB) == 0) {
		free(naming_memory_cgroup(text.data));
		free(naming_unit(text.data));
	}
	if (file_read(process_fd, "cmdline", &text, MIB) == 0) {
		struct identity identity = { 0 };
		struct invocation invocation = { NULL,        path_base(text.data), text.data,
			                         text.length, process_fd,           "" };
		free(program_name(&invocation, &identity));
		assert(identity.heap_limit_bytes >= 0);
	}
}

static void read_usage(int proc_fd, int process_fd)
{
	struct process *process = process_new(1);
	struct process_tally tally = tally_of(process);
	struct proc_usage usage = proc_usage_begin(proc_fd, PID);
	proc_usage_finish(proc_fd, PID, 1, 1, &tally, &usage);
	proc_usage_enter(process, 1, &usage);
	process_free(process);
	SCOPED_BUFFER mounts = { 0 };
	if (file_read(process_fd, "mountinfo", &mounts, MIB) == 0 && mounts.length)
		free(mounts_parse(mounts.data).items);
}

static void inspect(const struct host *host, int process_fd)
{
	struct size_tally tally = { 0 };
	struct residency residency;
	if (residency_measure(host->proc_fd, process_fd, &residency) == 0)
		regions_tally(&residency.smaps, false, &tally);
	rlimits_read(host->proc_fd, host->sys_fd, PID, (struct task_counts){ 1, 2 });
	pools_read_slab(host->proc_fd, host->sys_fd, &tally);
	pools_read_vmalloc(host->proc_fd, &tally);
	pools_read_shared(host->proc_fd, &tally);
	struct region_growth_list growth = tally_growth(&(struct size_tally){ 0 }, &tally);
	records_free(&growth);
	tally_free(&tally);
}

static void read_as_the_sampler(int process_fd)
{
	struct target_process target = { .process_fd = process_fd, .thread_fd = process_fd };
	struct target_layout layout = { 0 };
	layout_read(&target, &layout);
	layout_free(&layout);
	regions_measure(&target, &(struct region_sizes){ 0 });
	pressure_check(root_fd, process_fd, &(struct error){ 0 });
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	for (size_t i = 0; i < ARRAY_SIZE(paths); i++)
		write_file(paths[i], data, size);
	struct collection collection;
	if (collection_open(&collection, &config, &(struct error){ 0 }) < 0)
		abort();
	collection_read(&collection, 1, 1);
	const struct host *host = &collection.host;
	SCOPED_FD process_fd = directory_open(root_fd, "proc/7");
	proc_stat_read(host->proc_fd, PID, &(struct proc_stat){ 0 });
	proc_status_read(host->proc_fd, PID, false, &(struct proc_status){ 0 });
	jvm_file_find(process_fd, &(struct jvm_file){ 0 });
	read_names(process_fd);
	read_usage(host->proc_fd, process_fd);
	inspect(host, process_fd);
	read_as_the_sampler(process_fd);
	collection_close(&collection);
	return 0;
}
