#include "collectors/process/proc_usage.h"

#include "collectors/process/proc_pid.h"
#include "lib/base/alloc.h"
#include "lib/base/file.h"
#include "lib/base/keyed.h"

#include <sys/param.h>

/* With more, children's I/O is left with their parent. */
enum { MAX_THREADS_FOR_IO = 1024 };

static const enum process_field io_fields[IO_DIRECTIONS] = { PROCESS_read_bytes, PROCESS_written_bytes };

/* A process with one thread and no reaped child has none of its own: its fields say it all. */
struct process_tally tally_of(const struct process *process)
{
	if (process && process->tally)
		return *process->tally;
	struct process_tally tally = { 0 };
	for (int i = 0; process && i < IO_DIRECTIONS; i++)
		tally.io[i] = tally.own_io[i] = or_zero(process->value[io_fields[i]]);
	return tally;
}

/* Every child has faults. One that was reaped between `io` and `stat` shows in `io` only the next time. */
static bool may_have_inherited(const struct process_tally *tally, int64_t child_faults,
                               const struct proc_usage *usage)
{
	return child_faults != tally->child_faults[1] && usage->io[IO_READ] != UNKNOWN &&
	       (usage->io[IO_READ] != tally->io[IO_READ] || usage->io[IO_WRITTEN] != tally->io[IO_WRITTEN]);
}

static void add_io(int dir_fd, const char *path, int64_t *io)
{
	static const struct key keys[] = { { "read_bytes", IO_READ },
		                           { "write_bytes", IO_WRITTEN },
		                           { NULL, 0 } };
	char text[512];
	if (file_read_head(dir_fd, path, text, sizeof text) > 0)
		keyed_parse(keys, text, io);
}

static void add_wait(int dir_fd, const char *path, int64_t *wait_ns)
{
	char text[96];
	const char *cursor = text;
	file_read_head(dir_fd, path, text, sizeof text);
	scan_number(&cursor);
	int64_t more_ns = scan_number(&cursor);
	if (more_ns >= 0 && or_zero(*wait_ns) < INT64_MAX / 2)
		*wait_ns = or_zero(*wait_ns) + more_ns;
}

struct proc_usage proc_usage_begin(int proc_fd, pid_t pid)
{
	struct proc_usage usage = { { UNKNOWN, UNKNOWN }, { UNKNOWN, UNKNOWN }, UNKNOWN };
	add_io(proc_fd, proc_path(pid, pid, "io").text, usage.io);
	return usage;
}

void proc_usage_finish(int proc_fd, pid_t pid, int64_t threads, int64_t child_faults,
                       const struct process_tally *tally, struct proc_usage *usage)
{
	bool needs_io = threads <= MAX_THREADS_FOR_IO && may_have_inherited(tally, child_faults, usage);
	bool needs_wait = threads <= MAX_THREADS_WAITING;
	if (threads == 1) {
		add_wait(proc_fd, proc_path(pid, pid, "schedstat").text, &usage->wait_ns);
		needs_wait = false;
	}
	if (!needs_io && !needs_wait)
		return;
	SCOPED_DIR *tasks = directory_list(proc_fd, proc_path(pid, pid, "task").text);
	for (struct dirent *entry; tasks && (entry = readdir(tasks));) {
		pid_t thread = proc_entry_pid(entry->d_name);
		if (thread && needs_io)
			add_io(dirfd(tasks), proc_path(thread, thread, "io").text, usage->live_io);
		if (thread && needs_wait)
			add_wait(dirfd(tasks), proc_path(thread, thread, "schedstat").text, &usage->wait_ns);
	}
}

/* The kernel keeps exited threads and reaped children in one sum. While no child is reaped, all that it gains
 * is the process's own. */
static void enter_io(struct process *process, struct process_tally *tally, int64_t child_faults,
                     const struct proc_usage *usage)
{
	bool is_known = usage->io[IO_READ] != UNKNOWN && usage->io[IO_WRITTEN] != UNKNOWN;
	bool is_mixed = may_have_inherited(tally, child_faults, usage);
	int64_t of_children = 0;
	for (int i = 0; is_known && i < IO_DIRECTIONS; i++) {
		int64_t rise = usage->io[i] - tally->io[i];
		if (is_mixed && usage->live_io[i] != UNKNOWN) {
			int64_t gone = MAX(usage->io[i] - usage->live_io[i], tally->gone_io[i]);
			rise -= gone - tally->gone_io[i];
			tally->gone_io[i] = gone;
		}
		tally->own_io[i] = MIN(tally->own_io[i] + MAX(rise, 0), usage->io[i]);
		tally->io[i] = usage->io[i];
		of_children += usage->io[i] - tally->own_io[i];
	}
	for (int i = 0; i < IO_DIRECTIONS; i++)
		process_set(process, io_fields[i], is_known ? tally->own_io[i] : UNKNOWN);
	process_set(process, PROCESS_children_io_bytes, is_known ? of_children : UNKNOWN);
	if (is_known) {
		tally->child_faults[1] = tally->child_faults[0];
		tally->child_faults[0] = child_faults;
	}
}

/* A thread takes its waiting with it when it exits, so only the rises of the sum are counted. */
static void enter_wait(struct process *process, struct process_tally *tally, const struct proc_usage *usage)
{
	if (usage->wait_ns == UNKNOWN) {
		process_set(process, PROCESS_cpu_wait_seconds, UNKNOWN);
		return;
	}
	if (!tally->threads_wait_ns || usage->wait_is_from_taskstats == tally->wait_is_from_taskstats)
		tally->wait_ns += or_zero(difference(usage->wait_ns, tally->threads_wait_ns));
	tally->threads_wait_ns = usage->wait_ns;
	tally->wait_is_from_taskstats = usage->wait_is_from_taskstats;
	process_set(process, PROCESS_cpu_wait_seconds, cpu_time_rounded(tally->wait_ns / 1000));
}

void proc_usage_enter(struct process *process, int64_t child_faults, const struct proc_usage *usage)
{
	struct process_tally tally = tally_of(process);
	enter_io(process, &tally, child_faults, usage);
	enter_wait(process, &tally, usage);
	if (process->tally)
		*process->tally = tally;
	else if (child_faults || process->value[PROCESS_threads] > 1)
		process->tally = xmemdup(&tally, sizeof tally);
}
