#include "collectors/roots.h"

#include "collectors/process/proc_pid.h"
#include "lib/base/alloc.h"
#include "lib/base/file.h"
#include "lib/base/text.h"
#include "lib/base/units.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/magic.h>
#include <mntent.h>
#include <string.h>
#include <sys/vfs.h>
#include <unistd.h>

static bool has_file(int dir_fd, const char *path)
{
	return dir_fd >= 0 && faccessat(dir_fd, path, F_OK, 0) == 0;
}

/* NSpid lists a process's PID in the mount's namespace and in each one below it. */
static bool shows_own_namespace(int proc_fd)
{
	SCOPED_BUFFER status = { 0 };
	SCOPED char *expected = xasprintf("\nNSpid:\t%d\n", getpid());
	return file_read(proc_fd, "self/status", &status, MIB) == 0 && strstr(status.data, expected);
}

/* Only the initial PID namespace has kernel threads, and the first of them is always PID 2. */
static bool shows_initial_namespace(int proc_fd)
{
	struct proc_stat stat;
	return proc_stat_read(proc_fd, 2, &stat) == 0 && stat.is_kernel_thread;
}

static int open_if_it_owns_memory(const char *mount_point)
{
	char controllers[512];
	int fd = directory_open(AT_FDCWD, mount_point);
	if (has_file(fd, "memory.limit_in_bytes") ||
	    (fd >= 0 && file_read_head(fd, "cgroup.controllers", controllers, sizeof controllers) > 0 &&
	     strstr(controllers, "memory")))
		return fd;
	fd_release(&fd);
	return -ENOENT;
}

int roots_open_memory_hierarchy(void)
{
	/* The usual places come first: a container may also have a read-only copy under the host's root. */
	int fd = open_if_it_owns_memory("/sys/fs/cgroup");
	if (fd < 0)
		fd = open_if_it_owns_memory("/sys/fs/cgroup/memory");
	SCOPED_FILE *mounts = fd < 0 ? file_open(AT_FDCWD, "/proc/self/mounts") : NULL;
	struct mntent mount;
	char line[PATH_MAX];
	while (fd < 0 && mounts && getmntent_r(mounts, &mount, line, sizeof line))
		if (text_after(mount.mnt_type, "cgroup"))
			fd = open_if_it_owns_memory(mount.mnt_dir);
	return fd;
}

static void find_cgroups(struct host *host)
{
	bool only_v2 = has_file(host->sys_fd, "fs/cgroup/cgroup.controllers");
	host->unified_cgroup_fd = directory_open(host->sys_fd, only_v2 ? "fs/cgroup" : "fs/cgroup/unified");
	if (text_equal(host->config->sys_root, "/sys"))
		host->memory_cgroup_fd = roots_open_memory_hierarchy();
	if (host->memory_cgroup_fd < 0 && !only_v2)
		host->memory_cgroup_fd = directory_open(host->sys_fd, "fs/cgroup/memory");
	if (host->memory_cgroup_fd < 0 && host->unified_cgroup_fd >= 0)
		host->memory_cgroup_fd = directory_open(host->unified_cgroup_fd, ".");
	host->memory_is_v1 =
		host->memory_cgroup_fd >= 0 && !has_file(host->memory_cgroup_fd, "cgroup.controllers");
}

int roots_open(struct host *host, const struct config *config, struct error *err)
{
	*host = (struct host){
		.config = config,
		.proc_fd = directory_open(AT_FDCWD, config->proc_root),
		.sys_fd = directory_open(AT_FDCWD, config->sys_root),
		.memory_cgroup_fd = -1,
		.unified_cgroup_fd = -1,
		.files = file_cache_new(),
	};
	if (host->proc_fd < 0)
		return error_system(err, host->proc_fd, "opening host.proc_root %s", config->proc_root);
	if (host->sys_fd < 0)
		return error_system(err, host->sys_fd, "opening host.sys_root %s", config->sys_root);
	struct statfs filesystem;
	host->is_procfs = fstatfs(host->proc_fd, &filesystem) == 0 && filesystem.f_type == PROC_SUPER_MAGIC;
	host->has_own_pids = host->is_procfs && shows_own_namespace(host->proc_fd);
	host->has_initial_pids = host->is_procfs && shows_initial_namespace(host->proc_fd);
	find_cgroups(host);
	return 0;
}

void roots_close(struct host *host)
{
	file_cache_free(host->files);
	fd_release(&host->proc_fd);
	fd_release(&host->sys_fd);
	fd_release(&host->memory_cgroup_fd);
	fd_release(&host->unified_cgroup_fd);
}
