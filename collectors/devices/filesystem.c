/* How full the local file systems are. Even a local one can hang, so a worker asks them. */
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

/* The one job, which goes to and fro. */
struct survey {
	struct job job;
	int root_fd, table_fd;
	bool has_table;
	int failure;
	struct buffer text;
	struct mount_list mounts;
	struct statfs *answers; /* one for each mount; f_type is 0 if it gave none */
};

struct surveyor {
	struct worker *worker;
	struct survey *survey; /* NULL while the worker has it */
	int64_t asked_ms;
};

/* O_PATH triggers no automount. */
static int locate(const struct survey *survey, const struct mount *mount)
{
	return openat(survey->root_fd, mount->point[1] ? mount->point + 1 : ".",
	              O_PATH | O_NOFOLLOW | O_CLOEXEC);
}

/* Its path may lead to something that was mounted over it. */
static bool is_in_sight(const struct survey *survey, const struct mount *mount)
{
	struct statx info;
	SCOPED_FD fd = locate(survey, mount);
	if (fd < 0 || statx(fd, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, STATX_MNT_ID, &info) != 0)
		return false;
	/* Before Linux 5.8 only the device tells, and each btrfs subvolume has its own. */
	if (info.stx_mask & STATX_MNT_ID)
		return info.stx_mnt_id == (unsigned)mount->id;
	return makedev(info.stx_dev_major, info.stx_dev_minor) == mount->device ||
	       text_equal(mount->type, "btrfs");
}

static int read_table(struct survey *survey)
{
	struct mount_list *mounts = &survey->mounts;
	lseek(survey->table_fd, 0, SEEK_SET);
	int code = file_read_all(survey->table_fd, &survey->text, 32 * MIB);
	free(mounts->items);
	*mounts = mounts_parse(code == 0 && survey->text.length ? survey->text.data : NULL);
	size_t kept = 0;
	for (size_t i = 0; i < mounts->count && kept < MAX_FOLLOWED_DEVICES; i++)
		if ((!kept || mounts->items[kept - 1].device != mounts->items[i].device) &&
		    is_in_sight(survey, &mounts->items[i]))
			mounts->items[kept++] = mounts->items[i];
	mounts->count = kept;
	survey->answers = xreallocarray(survey->answers, kept + 1, sizeof *survey->answers);
	return code;
}

static void survey_run(struct job *job)
{
	struct survey *survey = (struct survey *)job;
	bool has_changed = poll(&(struct pollfd){ survey->table_fd, POLLPRI }, 1, 0) > 0;
	if (has_changed || !survey->has_table)
		survey->failure = read_table(survey);
	survey->has_table = true;
	for (size_t i = 0; i < survey->mounts.count; i++) {
		SCOPED_FD fd = locate(survey, &survey->mounts.items[i]);
		if (fd < 0 || fstatfs(fd, &survey->answers[i]) != 0)
			survey->answers[i].f_type = 0;
	}
}

static void survey_release(struct job *job)
{
	struct survey *survey = (struct survey *)job;
	fd_release(&survey->root_fd);
	fd_release(&survey->table_fd);
	buffer_free(&survey->text);
	free(survey->mounts.items);
	free(survey->answers);
	free(survey);
}

static int64_t product(uint64_t count, int64_t unit)
{
	int64_t result;
	return __builtin_mul_overflow(count, unit, &result) || result < 0 || result > INT64_MAX / 16 ? UNKNOWN
	                                                                                             : result;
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
	struct surveyor *surveyor = state;
	struct device_table table = { sample, DEVICE_FILESYSTEM };
	struct survey *survey = surveyor->survey;
	if (survey) {
		worker_submit(surveyor->worker, &survey->job);
		surveyor->asked_ms = clock_awake_ms();
		worker_wait(surveyor->worker, WAIT_MS);
	}
	survey = surveyor->survey = (struct survey *)worker_take(surveyor->worker);
	if (!survey && clock_awake_ms() - surveyor->asked_ms < STUCK_MS)
		return 0;
	for (size_t i = 0; survey && i < survey->mounts.count; i++)
		if (survey->answers[i].f_type)
			note(&table, &survey->mounts.items[i], &survey->answers[i]);
	device_table_finish(&table);
	if (!survey)
		return error_set(err, COLLECTOR_PARTIAL, "a file system does not answer");
	return survey->failure ? error_system(err, survey->failure, "reading the table of mounts") : 0;
}

static int open_view(const struct host *host, const char *process, struct survey *survey)
{
	SCOPED_FD process_fd = directory_open(host->proc_fd, process);
	if (process_fd < 0)
		return process_fd;
	fd_release(&survey->root_fd);
	survey->root_fd = openat(process_fd, "root", O_PATH | O_CLOEXEC);
	if (survey->root_fd >= 0)
		survey->table_fd = openat(process_fd, "mountinfo", O_RDONLY | O_CLOEXEC);
	return survey->table_fd < 0 ? -errno : 0;
}

static int filesystem_open(const struct host *host, void **state, struct error *err)
{
	struct survey *survey = xcalloc(1, sizeof *survey);
	*survey = (struct survey){ { survey_run, survey_release }, .root_fd = -1, .table_fd = -1 };
	/* From a container or a sandbox, the host's mounts are those of its first process. */
	int code = host->has_initial_pids || !host->has_own_pids ? open_view(host, "1", survey) : -ENOENT;
	if (code < 0)
		code = open_view(host, "self", survey);
	if (code < 0) {
		survey_release(&survey->job);
		return error_system(err, code, "opening %s/self/mountinfo", host->config->proc_root);
	}
	struct surveyor *surveyor = *state = xcalloc(1, sizeof *surveyor);
	*surveyor = (struct surveyor){ worker_new("filesystem", STUCK_MS), survey };
	return 0;
}

static void filesystem_close(void *state)
{
	struct surveyor *surveyor = state;
	worker_free(surveyor->worker);
	if (surveyor->survey)
		survey_release(&surveyor->survey->job);
	free(surveyor);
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
