#include "collectors/process/proc_pid.h"

#include "lib/base/file.h"
#include "lib/base/keyed.h"
#include "lib/base/units.h"

#include <ctype.h>
#include <errno.h>
#include <limits.h>
#include <string.h>

/* Numbered as in proc(5). */
enum {
	STAT_STATE = 3,
	STAT_PPID = 4,
	STAT_FLAGS = 9,
	STAT_MINOR_FAULTS = 10,
	STAT_CHILD_FAULTS = 11,
	STAT_MAJOR_FAULTS = 12,
	STAT_USER_TICKS = 14,
	STAT_SYSTEM_TICKS = 15,
	STAT_THREADS = 20,
	STAT_START_TICKS = 22,
	STAT_CODE_START = 26,
	STAT_CODE_END = 27,
	STAT_STACK_START = 28,
	STAT_FIELD_COUNT
};

enum { FLAG_KERNEL_THREAD = 0x200000 };

struct proc_path proc_path(pid_t pid, pid_t thread, const char *file)
{
	struct proc_path path;
	if (thread == pid)
		snprintf(path.text, sizeof path.text, "%d/%s", pid, file);
	else
		snprintf(path.text, sizeof path.text, "%d/task/%d/%s", pid, thread, file);
	return path;
}

pid_t proc_entry_pid(const char *name)
{
	int64_t number = scan_number(&name);
	return number <= 0 || number > INT_MAX || *name ? 0 : (pid_t)number;
}

uint64_t proc_image(int64_t code_start, int64_t code_end, int64_t stack_start)
{
	const uint64_t prime = 0x100000001b3;
	if (stack_start <= 0)
		return 0;
	return ((uint64_t)code_start * prime + (uint64_t)code_end) * prime + (uint64_t)stack_start;
}

static int parse_stat(const char *text, struct proc_stat *out)
{
	/* The name may hold anything, parentheses too. */
	const char *open = strchr(text, '('), *close = strrchr(text, ')');
	if (!open || !close || close < open || close[1] != ' ' || !close[2])
		return -EBADMSG;
	int64_t fields[STAT_FIELD_COUNT];
	const char *cursor = close + 3;
	for (int i = STAT_PPID; i < STAT_FIELD_COUNT; i++) {
		int64_t number = scan_number(&cursor);
		fields[i] = number < 0 ? UNKNOWN : number;
		cursor = strchrnul(cursor, ' ');
	}
	if (fields[STAT_START_TICKS] == UNKNOWN)
		return -EBADMSG;
	bool has_ticks = fields[STAT_USER_TICKS] != UNKNOWN && fields[STAT_SYSTEM_TICKS] != UNKNOWN;
	*out = (struct proc_stat){
		.state = isalpha((unsigned char)close[2]) ? close[2] : '\0',
		.is_zombie = close[2] == 'Z' || close[2] == 'X',
		.is_kernel_thread = or_zero(fields[STAT_FLAGS]) & FLAG_KERNEL_THREAD,
		.ppid = (pid_t)or_zero(fields[STAT_PPID]),
		.minor_faults = fields[STAT_MINOR_FAULTS],
		.child_faults = or_zero(fields[STAT_CHILD_FAULTS]),
		.major_faults = fields[STAT_MAJOR_FAULTS],
		.cpu_microseconds = ticks_to_microseconds(
			has_ticks ? fields[STAT_USER_TICKS] + fields[STAT_SYSTEM_TICKS] : -1),
		.threads = fields[STAT_THREADS],
		.start_ticks = fields[STAT_START_TICKS],
		.image = proc_image(fields[STAT_CODE_START], fields[STAT_CODE_END], fields[STAT_STACK_START]),
	};
	size_t length = (size_t)(close - open - 1);
	memcpy(out->name, open + 1, length < sizeof out->name ? length : sizeof out->name - 1);
	return 0;
}

int proc_stat_read(int proc_fd, pid_t pid, struct proc_stat *out)
{
	char text[1024];
	ssize_t length = file_read_head(proc_fd, proc_path(pid, pid, "stat").text, text, sizeof text);
	return length < 0 ? (int)length : parse_stat(text, out);
}

static int read_thread_status(int proc_fd, pid_t pid, pid_t thread, struct proc_status *out)
{
	static const struct key keys[] = {
		{ "Uid", STATUS_UID },      { "FDSize", STATUS_DESCRIPTOR_SLOTS },
		{ "VmSize", STATUS_VSIZE }, { "RssAnon", STATUS_ANON },
		{ "RssFile", STATUS_FILE }, { "RssShmem", STATUS_SHMEM },
		{ "VmSwap", STATUS_SWAP },  { NULL, 0 },
	};
	struct proc_path path = proc_path(pid, thread, "status");
	char head[4096];
	ssize_t length = file_read_head(proc_fd, path.text, head, sizeof head);
	/* A user in many groups pushes the memory lines further down. */
	SCOPED_BUFFER whole = { 0 };
	if (length == sizeof head - 1)
		length = file_read(proc_fd, path.text, &whole, MIB);
	if (length < 0)
		return (int)length;
	out->thread = thread;
	values_forget(out->line, STATUS_LINE_COUNT);
	keyed_parse(keys, whole.data ? whole.data : head, out->line);
	return 0;
}

int proc_status_read(int proc_fd, pid_t pid, bool main_thread_exited, struct proc_status *out)
{
	if (!main_thread_exited)
		return read_thread_status(proc_fd, pid, pid, out);
	SCOPED_DIR *threads = directory_list(proc_fd, proc_path(pid, pid, "task").text);
	for (struct dirent *entry; threads && (entry = readdir(threads));) {
		pid_t thread = proc_entry_pid(entry->d_name);
		if (thread && thread != pid && read_thread_status(proc_fd, pid, thread, out) == 0 &&
		    out->line[STATUS_ANON] != UNKNOWN)
			return 0;
	}
	return read_thread_status(proc_fd, pid, pid, out);
}
