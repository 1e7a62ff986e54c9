#include "samplers/target/target.h"

#include "lib/base/alloc.h"
#include "lib/base/file.h"
#include "lib/base/guard_pages.h"
#include "lib/base/keyed.h"
#include "lib/base/text.h"
#include "lib/base/units.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { STAT_MINOR_FAULTS = 10, STAT_START_TICKS = 22 };
enum { EFFECTIVE_ID = 1, MAX_NAMESPACE_DEPTH = 32 };
#define MAX_STATUS_BYTES MIB
#define MAX_MAPS_BYTES (64 * MIB)

/* Fields are numbered as in proc(5). Gives -1 if the process is gone. */
static int64_t stat_field(int process_fd, int field)
{
	char text[2048];
	file_read_head(process_fd, "stat", text, sizeof text);
	const char *cursor = strrchr(text, ')');
	for (int i = 2; cursor && i < field; i++)
		cursor = strchr(cursor + 1, ' ');
	return cursor ? strtoll(cursor, NULL, 10) : -1;
}

/* `key` is as "\nThreads:". Gives "" if there is no such line. */
static const char *status_value(const struct buffer *status, const char *key)
{
	const char *line = strstr(status->data, key);
	return line ? line + strlen(key) + strspn(line + strlen(key), " \t") : "";
}

static double status_number(const struct buffer *status, const char *key)
{
	return strtod(status_value(status, key), NULL);
}

/* Fails for a thread that has no memory: a zombie, or one of the kernel's. */
static bool read_status(int thread_fd, struct buffer *status)
{
	return file_read(thread_fd, "status", status, MAX_STATUS_BYTES) == 0 &&
	       *status_value(status, "\nRssAnon:");
}

DIR *target_list_threads(const struct target_process *target)
{
	return directory_list(target->process_fd, "task");
}

pid_t target_next_thread(DIR *threads)
{
	for (const struct dirent *entry; threads && (entry = readdir(threads));)
		if (entry->d_name[0] != '.')
			return (pid_t)strtol(entry->d_name, NULL, 10);
	return 0;
}

ssize_t target_read_thread_file(const struct target_process *target, pid_t thread, const char *name,
                                char *out, size_t size)
{
	SCOPED char *path = xasprintf("task/%d/%s", thread, name);
	return file_read_head(target->process_fd, path, out, size);
}

static bool adopt_live_thread(struct target_process *target, struct buffer *status)
{
	SCOPED_DIR *threads = target_list_threads(target);
	for (pid_t thread; (thread = target_next_thread(threads));) {
		/* Unlike task/TID, /proc/TID has map_files. */
		SCOPED char *path = xasprintf("/proc/%d", thread);
		int fd = directory_open(AT_FDCWD, path);
		if (fd >= 0 && read_status(fd, status)) {
			fd_release(&target->thread_fd);
			target->thread_fd = fd;
			target->thread = thread;
			return true;
		}
		fd_release(&fd);
	}
	return false;
}

int target_open(struct target_process *target, pid_t pid, int64_t start_ticks, struct error *err)
{
	SCOPED_BUFFER status = { 0 };
	SCOPED char *path = xasprintf("/proc/%d", pid);
	*target = (struct target_process){ .pid = pid, .thread_fd = -1, .pagemap_fd = -1, .memory_fd = -1 };
	target->process_fd = directory_open(AT_FDCWD, path);
	if (target->process_fd < 0)
		return error_set(err, -ESRCH, "there is no process %d", pid);
	if (start_ticks && stat_field(target->process_fd, STAT_START_TICKS) != start_ticks)
		return error_set(err, -ESRCH, "process %d has exited, and another has its number", pid);
	if (!adopt_live_thread(target, &status))
		return error_set(err, -ESRCH, "process %d has exited or belongs to the kernel", pid);
	pid_t leader = (pid_t)status_number(&status, "\nTgid:");
	if (leader != pid)
		return error_set(err, -EINVAL, "%d is a thread of process %d; sample that", pid, leader);
	if (clock_getcpuclockid(pid, &target->cpu_clock) != 0)
		return error_set(err, -ESRCH, "process %d is not in this PID namespace", pid);
	ssize_t length = file_read_head(target->process_fd, "comm", target->name, sizeof target->name);
	if (length > 0)
		target->name[length - 1] = '\0';
	int fd = openat(target->thread_fd, "pagemap", O_RDONLY | O_CLOEXEC);
	target->pagemap_fd = fd < 0 ? -errno : fd;
	target->memory_fd = openat(target->thread_fd, "mem", O_RDONLY | O_CLOEXEC);
	return 0;
}

void target_close(struct target_process *target)
{
	fd_release(&target->process_fd);
	fd_release(&target->thread_fd);
	fd_release(&target->pagemap_fd);
	fd_release(&target->memory_fd);
}

/* An open pagemap stays with the old address space, and reads as empty after exec. */
bool target_has_new_program(const struct target_process *target)
{
	uint64_t entry;
	return target->pagemap_fd >= 0 && pread(target->pagemap_fd, &entry, sizeof entry, 0) == 0;
}

/* Of the numbers on a line, that at `index`, or the last if there are fewer. */
static int64_t status_column(const struct buffer *status, const char *key, int index)
{
	const char *cursor = status_value(status, key);
	int64_t number = -1;
	for (int i = 0; i <= index && *cursor && *cursor != '\n'; i++)
		number = scan_number(&cursor);
	return number;
}

int target_identify(const struct target_process *target, struct target_identity *out)
{
	SCOPED_BUFFER status = { 0 };
	if (!read_status(target->thread_fd, &status))
		return -ESRCH;
	char state = *status_value(&status, "\nState:");
	*out = (struct target_identity){
		.user = (uid_t)status_column(&status, "\nUid:", EFFECTIVE_ID),
		.group = (gid_t)status_column(&status, "\nGid:", EFFECTIVE_ID),
		.inner_pid = (pid_t)status_column(&status, "\nNStgid:", MAX_NAMESPACE_DEPTH),
		.caught_signals = strtoull(status_value(&status, "\nSigCgt:"), NULL, 16),
		.is_stopped = state == 'T' || state == 't',
	};
	return 0;
}

int target_status(struct target_process *target, struct target_status *out)
{
	SCOPED_BUFFER status = { 0 };
	if (!read_status(target->thread_fd, &status) && !adopt_live_thread(target, &status))
		return -ESRCH;
	if (target_has_new_program(target))
		return -ESRCH;
	*out = (struct target_status){
		.private_bytes =
			(status_number(&status, "\nRssAnon:") + status_number(&status, "\nVmSwap:")) * KIB,
		.swapped_bytes = status_number(&status, "\nVmSwap:") * KIB,
		.shared_bytes = status_number(&status, "\nRssShmem:") * KIB,
		.file_bytes = status_number(&status, "\nRssFile:") * KIB,
		.faults = (double)stat_field(target->process_fd, STAT_MINOR_FAULTS),
		.threads = (int)status_number(&status, "\nThreads:"),
		.shadow_stack = text_after(status_value(&status, "\nx86_Thread_features:"), "shstk"),
	};
	return 0;
}

static void add_mapping(void *context, const struct mapping *mapping)
{
	struct target_layout *layout = context;
	while (layout->count && mapping_repeats(mapping, &layout->items[layout->count - 1])) {
		struct mapping *last = &layout->items[layout->count - 1];
		if (last->start < mapping->start)
			last->end = mapping->start;
		else
			layout->count--;
	}
	*ARRAY_PUSH(layout) = *mapping;
}

int layout_read(const struct target_process *target, struct target_layout *layout)
{
	/* Enough for 100,000 stacks of one size, or 2,000 of 8 MiB that each differ from the next. */
	int64_t budget_pages = 4 << 20;
	struct target_layout fresh = { 0 };
	int code = file_read(target->thread_fd, "maps", &fresh.text, MAX_MAPS_BYTES);
	char *rest = code == 0 && fresh.text.length ? fresh.text.data : NULL;
	for (char *line; (line = strsep(&rest, "\n"));) {
		struct mapping mapping;
		if (mapping_parse(line, &mapping))
			mapping_split_at_guards(target->pagemap_fd, &mapping, &budget_pages, add_mapping,
			                        &fresh);
	}
	if (!fresh.count) {
		layout_free(&fresh);
		return code < 0 ? code : -ESRCH;
	}
	layout_free(layout);
	*layout = fresh;
	return 0;
}

static int compare_address(const void *key, const void *item)
{
	uint64_t address = *(const uint64_t *)key;
	const struct mapping *mapping = item;
	return address < mapping->start ? -1 : address >= mapping->end;
}

const struct mapping *layout_find(const struct target_layout *layout, uint64_t address)
{
	if (!layout->count)
		return NULL;
	return bsearch(&address, layout->items, layout->count, sizeof *layout->items, compare_address);
}

void layout_free(struct target_layout *layout)
{
	free(layout->items);
	buffer_free(&layout->text);
	*layout = (struct target_layout){ 0 };
}

/* The target chooses its paths, so nothing is opened before it is known to be the mapped, regular file. */
static int open_if_same(const struct target_process *target, const char *path, const struct mapping *mapping,
                        bool check_inode)
{
	struct stat file;
	SCOPED_FD handle = openat(target->thread_fd, path, O_PATH | O_CLOEXEC);
	if (handle < 0 || fstat(handle, &file) < 0 || !S_ISREG(file.st_mode) ||
	    (check_inode && file.st_ino != mapping->inode))
		return -1;
	return file_open_located(handle);
}

int target_open_mapped(const struct target_process *target, const struct mapping *mapping)
{
	SCOPED char *exact = xasprintf("map_files/%" PRIx64 "-%" PRIx64, mapping->start, mapping->end);
	SCOPED char *by_name = xasprintf("root%s", mapping->path);
	int fd = open_if_same(target, exact, mapping, false); /* needs CAP_SYS_ADMIN */
	if (fd < 0)
		fd = open_if_same(target, by_name, mapping, true);
	if (fd < 0)
		fd = open_if_same(target, "exe", mapping, true);
	return fd < 0 ? -ENOENT : fd;
}
