/* How full the local file systems are. Even a local one can hang, so a worker calls statfs(). */
#include "collectors/collector.h"
#include "collectors/devices/device_table.h"
#include "collectors/devices/mounts.h"
#include "lib/base/alloc.h"
#include "lib/base/clock.h"
#include "lib/base/file.h"
#include "lib/base/text.h"
#include "lib/base/units.h"
#include "lib/base/worker.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <sys/vfs.h>
#include <unistd.h>

enum {
	/* The answer usually takes microseconds, and should be of the same moment as the host's memory. A
	 * later one goes into the next sample. */
	WAIT_MS = 20,
	STUCK_MS = 5000,
};

/* Calls statfs() on every mount. The same job is submitted again for each sample. */
struct mount_scan {
	struct job job;
	int root_fd, mountinfo_fd;
	bool has_mounts;
	int failure;
	struct buffer text;
	struct mount_list mounts;
	struct statfs *answers; /* one for each mount; f_type is 0 if it gave none */
};

struct filesystems {
	struct worker *worker;
	struct mount_scan *scan; /* NULL while the worker has it */
	int64_t asked_ms;
};

/* O_PATH triggers no automount. */
static int locate(const struct mount_scan *scan, const struct mount *mount)
{
	return openat(scan->root_fd, mount->point[1] ? mount->point + 1 : ".",
	              O_PATH | O_NOFOLLOW | O_CLOEXEC);
}

/* Its path may lead to something that was mounted over it. */
static bool is_visible(const struct mount_scan *scan, const struct mount *mount)
{
	struct statx info;
	SCOPED_FD fd = locate(scan, mount);
	if (fd < 0 || statx(fd, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, STATX_MNT_ID, &info) != 0)
		return false;
	/* Before Linux 5.8 only the device tells, and each btrfs subvolume has its own. */
	if (info.stx_mask & STATX_MNT_ID)
		return info.stx_mnt_id == (unsigned)mount->id;
	return makedev(info.stx_dev_major, info.stx_dev_minor) == mount->device ||
	       text_equal(mount->type, "btrfs");
}

static int read_mounts(struct mount_scan *scan)
{
	struct mount_list *mounts = &scan->mounts;
	lseek(scan->mountinfo_fd, 0, SEEK_SET);
	int code = file_read_all(scan->mountinfo_fd, &scan->text, 32 * MIB);
	free(mounts->items);
	*mounts = mounts_parse(code == 0 && scan->text.length ? scan->text.data : NULL);
	size_t kept = 0;
	/* One mount for each file system. */
	for (size_t i = 0; i < mounts->count && kept < MAX_FOLLOWED_DEVICES; i++)
		if ((!kept || mounts->items[kept - 1].device != mounts->items[i].device) &&
		    is_visible(scan, &mounts->items[i]))
			mounts->items[kept++] = mounts->items[i];
	mounts->count = kept;
	scan->answers = xreallocarray(scan->answers, kept + 1, sizeof *scan->answers);
	return code;
}

static void scan_run(struct job *job)
{
	struct mount_scan *scan = (struct mount_scan *)job;
	bool has_changed = poll(&(struct pollfd){ scan->mountinfo_fd, POLLPRI }, 1, 0) > 0;
	if (has_changed || !scan->has_mounts)
		scan->failure = read_mounts(scan);
	scan->has_mounts = true;
	for (size_t i = 0; i < scan->mounts.count; i++) {
		SCOPED_FD fd = locate(scan, &scan->mounts.items[i]);
		if (fd < 0 || fstatfs(fd, &scan->answers[i]) != 0)
			scan->answers[i].f_type = 0;
	}
}

static void scan_release(struct job *job)
{
	struct mount_scan *scan = (struct mount_scan *)job;
	fd_release(&scan->root_fd);
	fd_release(&scan->mountinfo_fd);
	buffer_free(&scan->text);
	free(scan->mounts.items);
	free(scan->answers);
	free(scan);
}

static int64_t product(uint64_t count, int64_t unit)
{
	int64_t result;
	if (__builtin_mul_overflow(count, unit, &result) || result < 0 || result > INT64_MAX / 16)
		return UNKNOWN;
	return result;
}

/* A tmpfs without a size, and btrfs for its inodes, give 0 for what they do not count. */
static void note(struct device_table *table, const struct mount *mount, const struct statfs *answer)
{
	int64_t values[DEVICE_FIELD_COUNT];
	values_forget(values, DEVICE_FIELD_COUNT);
	if (answer->f_blocks) {
		values[DEVICE_size_bytes] = product(answer->f_blocks, answer->f_frsize);
		values[DEVICE_used_bytes] = product(answer->f_blocks - answer->f_bfree, answer->f_frsize);
		values[DEVICE_available_bytes] = product(answer->f_bavail, answer->f_frsize);
	}
	if (answer->f_files) {
		values[DEVICE_inodes] = product(answer->f_files, 1);
		values[DEVICE_used_inodes] = product(answer->f_files - answer->f_ffree, 1);
	}
	struct device *filesystem = device_table_note(table, mount->point, values);
	if (!filesystem)
		return;
	device_table_describe(table, filesystem, mount->type, mount->source);
	filesystem->is_virtual = text_equal(mount->type, "tmpfs");
}

static int filesystem_read(const struct host *host, void *state, struct sample *sample, struct error *err)
{
	struct filesystems *filesystems = state;
	struct device_table table = { sample, DEVICE_FILESYSTEM };
	struct mount_scan *scan = filesystems->scan;
	if (scan) {
		worker_submit(filesystems->worker, &scan->job);
		filesystems->asked_ms = clock_awake_ms();
		worker_wait(filesystems->worker, WAIT_MS);
	}
	scan = filesystems->scan = (struct mount_scan *)worker_take(filesystems->worker);
	if (!scan && clock_awake_ms() - filesystems->asked_ms < STUCK_MS)
		return 0;
	for (size_t i = 0; scan && i < scan->mounts.count; i++)
		if (scan->answers[i].f_type)
			note(&table, &scan->mounts.items[i], &scan->answers[i]);
	device_table_finish(&table);
	if (!scan)
		return error_set(err, COLLECTOR_PARTIAL, "a file system does not answer");
	return scan->failure ? error_system(err, scan->failure, "reading the table of mounts") : 0;
}

static int open_mounts_of(const struct host *host, const char *process, struct mount_scan *scan)
{
	SCOPED_FD process_fd = directory_open(host->proc_fd, process);
	if (process_fd < 0)
		return process_fd;
	fd_release(&scan->root_fd);
	scan->root_fd = openat(process_fd, "root", O_PATH | O_CLOEXEC);
	if (scan->root_fd >= 0)
		scan->mountinfo_fd = openat(process_fd, "mountinfo", O_RDONLY | O_CLOEXEC);
	return scan->mountinfo_fd < 0 ? -errno : 0;
}

static int filesystem_open(const struct host *host, void **state, struct error *err)
{
	struct mount_scan *scan = xcalloc(1, sizeof *scan);
	*scan = (struct mount_scan){ { scan_run, scan_release }, .root_fd = -1, .mountinfo_fd = -1 };
	/* From a container or a sandbox, the host's mounts are those of its first process. */
	int code = host->has_initial_pids || !host->has_own_pids ? open_mounts_of(host, "1", scan) : -ENOENT;
	if (code < 0)
		code = open_mounts_of(host, "self", scan);
	if (code < 0) {
		scan_release(&scan->job);
		return error_system(err, code, "opening %s/self/mountinfo", host->config->proc_root);
	}
	struct filesystems *filesystems = *state = xcalloc(1, sizeof *filesystems);
	*filesystems = (struct filesystems){ worker_new("filesystem", STUCK_MS), scan };
	return 0;
}

static void filesystem_close(void *state)
{
	struct filesystems *filesystems = state;
	worker_free(filesystems->worker);
	if (filesystems->scan)
		scan_release(&filesystems->scan->job);
	free(filesystems);
}

static void filesystem_withdraw(struct sample *sample)
{
	device_table_clear(sample, DEVICE_FILESYSTEM);
}

const struct collector filesystem_collector = {
	.name = "filesystem",
	.remedy = "Look for the mount on which df hangs. The others are recorded again once it answers.",
	.is_only_context = true,
	.open = filesystem_open,
	.read = filesystem_read,
	.withdraw = filesystem_withdraw,
	.close = filesystem_close,
};
