#include "collectors/iterator/iterator.h"

#include "lib/base/alloc.h"
#include "lib/base/file.h"
#include "lib/helper/subprocess.h"

#include <errno.h>
#include <inttypes.h>
#include <linux/bpf.h>
#include <string.h>
#include <sys/param.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { LOADER_TIMEOUT_MS = 120000, KERNEL_BUFFER_BYTES = 32 * 1024 };

struct iterator {
	struct subprocess *loader;
	int link_fd;
	struct error obstacle;

	int fd; /* of the run in progress, or a negative errno */
	size_t start, end;
	char bytes[KERNEL_BUFFER_BYTES + sizeof(struct task_record)];
};

static void start_loader(struct iterator *iterator, const struct host *host)
{
	SCOPED char *refresh_ms = xasprintf("%" PRId64, host->config->process_refresh_ms);
	iterator->loader = subprocess_start(&(struct subprocess_options){
		(char *[]){ "memfloor-loader", refresh_ms, NULL }, LOADER_TIMEOUT_MS, .is_helper = true });
	error_set(&iterator->obstacle, 0, "the task iterator is being loaded");
}

struct iterator *iterator_new(const struct host *host)
{
	struct iterator *iterator = xcalloc(1, sizeof *iterator);
	iterator->link_fd = iterator->fd = -1;
	if (host->config->process_bpf == TOGGLE_OFF)
		error_set(&iterator->obstacle, 0, "process.bpf is off");
	else if (host->config->only_under_pid)
		error_set(&iterator->obstacle, 0, "process.only_under is set");
	else if (!host->has_own_pids)
		error_set(&iterator->obstacle, 0, "host.proc_root is not this PID namespace's");
	else
		start_loader(iterator, host);
	return iterator;
}

void iterator_free(struct iterator *iterator)
{
	subprocess_free(iterator->loader);
	fd_release(&iterator->link_fd);
	fd_release(&iterator->fd);
	free(iterator);
}

void iterator_begin(struct iterator *iterator)
{
	union bpf_attr request;
	memset(&request, 0, sizeof request);
	request.iter_create.link_fd = (__u32)iterator->link_fd;
	fd_release(&iterator->fd);
	iterator->fd = (int)syscall(SYS_bpf, BPF_ITER_CREATE, &request, sizeof request);
	iterator->fd = iterator->fd < 0 ? -errno : iterator->fd;
	iterator->start = iterator->end = 0;
}

static bool take_record(struct iterator *iterator, struct task_record *out)
{
	size_t held = iterator->end - iterator->start;
	if (held < TASK_RECORD_HEAD)
		return false;
	memcpy(out, iterator->bytes + iterator->start, TASK_RECORD_HEAD);
	if (out->kind == TASK_FULL && held < sizeof *out)
		return false;
	if (out->kind == TASK_FULL)
		memcpy(out, iterator->bytes + iterator->start, sizeof *out);
	iterator->start += out->kind == TASK_FULL ? sizeof *out : TASK_RECORD_HEAD;
	return true;
}

int iterator_next(struct iterator *iterator, struct task_record *out)
{
	while (!take_record(iterator, out)) {
		if (iterator->fd < 0)
			return iterator->fd;
		iterator->end -= iterator->start;
		memmove(iterator->bytes, iterator->bytes + iterator->start, iterator->end);
		iterator->start = 0;
		ssize_t length = read(iterator->fd, iterator->bytes + iterator->end, KERNEL_BUFFER_BYTES);
		if (length <= 0) {
			int code = length < 0 ? -errno : 0;
			fd_release(&iterator->fd);
			return code;
		}
		iterator->end += (size_t)length;
	}
	return 1;
}

/* As /proc names the bits of a task that has not exited. */
static char state_letter(uint32_t state)
{
	enum { IDLE = 0x402, LOCK_WAIT = 0x1000, FROZEN = 0x8000, REPORTED = 0x7f };
	if ((state & IDLE) == IDLE)
		return 'I';
	if (state & (LOCK_WAIT | FROZEN))
		return 'D';
	return "RSDTtXZP"[state & REPORTED ? 32 - __builtin_clz(state & REPORTED) : 0];
}

static struct proc_usage usage_of(const struct task_record *record)
{
	struct proc_usage usage = { .wait_ns = record->wait_ns < 0 ? UNKNOWN : record->wait_ns };
	for (int i = 0; i < IO_DIRECTIONS; i++) {
		usage.live_io[i] = record->gone_io[i] < 0 ? UNKNOWN : record->live_io[i];
		usage.io[i] = plus_optional(usage.live_io[i], record->gone_io[i]);
	}
	return usage;
}

struct proc_reading iterator_reading(const struct task_record *record)
{
	int64_t page_bytes = getpagesize();
	struct proc_reading reading = {
		.pid = record->pid,
		.wants_usage = true,
		.usage = usage_of(record),
		.stat = { .state = state_letter(record->state),
		          .child_faults = (int64_t)record->child_faults,
		          .is_kernel_thread = record->is_kernel_thread,
		          .ppid = record->ppid,
		          .minor_faults = (int64_t)record->minor_faults,
		          .major_faults = (int64_t)record->major_faults,
		          .threads = record->threads,
		          .start_ticks = (int64_t)record->start_ns / 1000 / ticks_to_microseconds(1),
		          .image = proc_image((int64_t)record->image[0], (int64_t)record->image[1],
		                              (int64_t)record->image[2]) },
		.status.thread = record->pid,
	};
	int64_t *line = reading.status.line;
	values_forget(line, STATUS_LINE_COUNT);
	if (record->is_kernel_thread)
		return reading;
	memcpy(reading.stat.name, record->name, sizeof record->name);
	line[STATUS_UID] = record->uid;
	line[STATUS_DESCRIPTOR_SLOTS] = record->descriptor_slots;
	line[STATUS_VSIZE] = record->mapped_pages * page_bytes;
	line[STATUS_ANON] = MAX(record->pages[PAGES_ANON], 0) * page_bytes;
	line[STATUS_FILE] = MAX(record->pages[PAGES_FILE], 0) * page_bytes;
	line[STATUS_SHMEM] = MAX(record->pages[PAGES_SHARED], 0) * page_bytes;
	line[STATUS_SWAP] = MAX(record->pages[PAGES_SWAP], 0) * page_bytes;
	return reading;
}

/* The program reads private members of the kernel, whose meaning can change, so it is first tried on the
 * agent itself. Some kernels round the sizes in /proc, by an amount that grows with the CPUs. */
static bool agrees_with_proc(struct iterator *iterator, const struct host *host)
{
	struct task_record record = { 0 };
	struct proc_stat stat;
	struct proc_status status;
	pid_t self = getpid();
	for (iterator_begin(iterator); record.pid != self && iterator_next(iterator, &record) > 0;)
		;
	if (record.pid != self || proc_stat_read(host->proc_fd, self, &stat) < 0 ||
	    proc_status_read(host->proc_fd, self, false, &status) < 0)
		return false;
	/* One of its threads exited at that moment. */
	if (record.kind != TASK_FULL)
		return true;
	struct proc_reading reading = iterator_reading(&record);
	int64_t cpus = sysconf(_SC_NPROCESSORS_CONF), rounding = MAX(32, 2 * cpus) * cpus * getpagesize();
	int64_t anon_bytes = status.line[STATUS_ANON];
	return reading.stat.start_ticks == stat.start_ticks && reading.stat.image == stat.image &&
	       strcmp(reading.stat.name, stat.name) == 0 &&
	       reading.status.line[STATUS_UID] == status.line[STATUS_UID] &&
	       llabs(reading.status.line[STATUS_ANON] - anon_bytes) <= anon_bytes / 2 + rounding;
}

static void check_loader(struct iterator *iterator, const struct host *host)
{
	struct subprocess *loader = iterator->loader;
	if (subprocess_check(loader) == SUBPROCESS_RUNNING && loader->received_fd < 0)
		return;
	iterator->link_fd = loader->received_fd;
	loader->received_fd = -1;
	error_set(&iterator->obstacle, 0, "%s",
	          loader->output.length ? loader->output.data
	          : loader->state < 0   ? loader->error.message
	                                : "memfloor-loader gave no answer");
	subprocess_free(loader);
	iterator->loader = NULL;
	if (iterator->link_fd < 0 || agrees_with_proc(iterator, host))
		return;
	fd_release(&iterator->link_fd);
	error_set(&iterator->obstacle, 0, "the task iterator and /proc disagree on this kernel");
}

const char *iterator_obstacle(struct iterator *iterator, const struct host *host)
{
	if (iterator->loader)
		check_loader(iterator, host);
	return iterator->link_fd < 0 ? iterator->obstacle.message : NULL;
}
