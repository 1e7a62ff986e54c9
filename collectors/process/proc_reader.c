#include "collectors/process/proc_reader.h"

#include "lib/base/alloc.h"
#include "lib/base/clock.h"
#include "lib/base/file.h"
#include "lib/base/thread.h"

#include <errno.h>
#include <fcntl.h>

enum { PATIENCE_MS = 400, MAX_BLOCKED = 256 };

/* One thread and what it works on. Whichever of the thread and the reader lets go last frees it. */
struct lane {
	pthread_mutex_t lock;
	pthread_cond_t changed;
	int proc_fd, holders;
	struct proc_reading readings[MAX_READINGS];
	size_t count, done;
	bool is_reading, is_dismissed;
	int64_t dismissed_ms;
};

struct proc_reader {
	int proc_fd;
	struct lane *current;
	struct lane *blocked[MAX_BLOCKED];
	size_t blocked_count;
};

static void read_files(int proc_fd, struct proc_reading *reading)
{
	struct proc_stat *stat = &reading->stat;
	if (reading->wants_usage)
		reading->usage = proc_usage_begin(proc_fd, reading->pid);
	int code = proc_stat_read(proc_fd, reading->pid, stat);
	if (code == 0 && stat->is_zombie && stat->threads <= 1)
		code = -ESRCH;
	reading->status.thread = reading->pid;
	values_forget(reading->status.line, STATUS_LINE_COUNT);
	if (code == 0 && !stat->is_kernel_thread)
		code = proc_status_read(proc_fd, reading->pid, stat->is_zombie, &reading->status);
	if (code == 0 && reading->wants_usage)
		proc_usage_finish(proc_fd, reading->pid, stat->threads, stat->child_faults, &reading->tally,
		                  &reading->usage);
	reading->code = code == -ENOENT ? -ESRCH : code;
}

/* Call with the lock held. */
static void let_go(struct lane *lane)
{
	bool is_last = --lane->holders == 0;
	lane->is_dismissed = true;
	pthread_cond_signal(&lane->changed);
	pthread_mutex_unlock(&lane->lock);
	if (!is_last)
		return;
	fd_release(&lane->proc_fd);
	free(lane);
}

static void *work(void *argument)
{
	struct lane *lane = argument;
	pthread_mutex_lock(&lane->lock);
	while (!lane->is_dismissed) {
		if (lane->done == lane->count) {
			pthread_cond_signal(&lane->changed);
			pthread_cond_wait(&lane->changed, &lane->lock);
			continue;
		}
		struct proc_reading reading = lane->readings[lane->done];
		lane->is_reading = true;
		pthread_mutex_unlock(&lane->lock);
		read_files(lane->proc_fd, &reading);
		pthread_mutex_lock(&lane->lock);
		lane->is_reading = false;
		lane->readings[lane->done++] = reading;
	}
	let_go(lane);
	return NULL;
}

/* NULL if no thread can be had. */
static struct lane *lane_start(int proc_fd)
{
	struct lane *lane = xcalloc(1, sizeof *lane);
	pthread_mutex_init(&lane->lock, NULL);
	condition_init(&lane->changed);
	lane->proc_fd = fcntl(proc_fd, F_DUPFD_CLOEXEC, 0);
	lane->holders = 2;
	pthread_t thread;
	if (lane->proc_fd >= 0 && thread_start(&thread, "proc", work, lane) == 0) {
		pthread_detach(thread);
		return lane;
	}
	fd_release(&lane->proc_fd);
	free(lane);
	return NULL;
}

static void lane_release(struct lane *lane)
{
	pthread_mutex_lock(&lane->lock);
	let_go(lane);
}

/* Gives the number that were read. If that is not all, the next one is blocked and the lane is dismissed. */
static size_t lane_read(struct lane *lane, struct proc_reading *const *wanted, size_t count)
{
	HOLD(&lane->lock);
	for (size_t i = 0; i < count; i++)
		lane->readings[i] = *wanted[i];
	lane->count = count;
	lane->done = 0;
	pthread_cond_signal(&lane->changed);
	while (lane->done < count && !lane->is_dismissed) {
		size_t before = lane->done;
		int64_t until_ms = clock_awake_ms() + PATIENCE_MS;
		bool was_woken = condition_wait_until(&lane->changed, &lane->lock, until_ms);
		lane->is_dismissed = !was_woken && lane->is_reading && lane->done == before;
		lane->dismissed_ms = until_ms;
	}
	for (size_t i = 0; i < count && i < lane->done; i++)
		*wanted[i] = lane->readings[i];
	return lane->done;
}

/* 0 once its read has returned. */
static pid_t blocked_pid(struct lane *lane)
{
	HOLD(&lane->lock);
	return lane->is_reading ? lane->readings[lane->done].pid : 0;
}

static void release_returned(struct proc_reader *reader)
{
	for (size_t i = reader->blocked_count; i-- > 0;)
		if (!blocked_pid(reader->blocked[i])) {
			lane_release(reader->blocked[i]);
			reader->blocked[i] = reader->blocked[--reader->blocked_count];
		}
}

static bool is_blocked(struct proc_reader *reader, pid_t pid)
{
	for (size_t i = 0; i < reader->blocked_count; i++)
		if (blocked_pid(reader->blocked[i]) == pid)
			return true;
	return false;
}

void proc_reader_read(struct proc_reader *reader, struct proc_reading *readings, size_t count)
{
	struct proc_reading *wanted[MAX_READINGS];
	size_t total = 0;
	release_returned(reader);
	for (size_t i = 0; i < count; i++) {
		readings[i].code = -EBUSY;
		if (!is_blocked(reader, readings[i].pid))
			wanted[total++] = &readings[i];
	}
	for (size_t next = 0; next < total && reader->blocked_count < MAX_BLOCKED; next++) {
		if (!reader->current)
			reader->current = lane_start(reader->proc_fd);
		/* A host that has run out of threads is worth the risk. */
		if (!reader->current) {
			read_files(reader->proc_fd, wanted[next]);
			continue;
		}
		next += lane_read(reader->current, wanted + next, total - next);
		if (next < total) {
			reader->blocked[reader->blocked_count++] = reader->current;
			reader->current = NULL;
		}
	}
}

pid_t proc_reader_blocked(struct proc_reader *reader, int64_t since_ms)
{
	release_returned(reader);
	for (size_t i = 0; i < reader->blocked_count; i++)
		if (reader->blocked[i]->dismissed_ms < since_ms)
			return blocked_pid(reader->blocked[i]);
	return 0;
}

struct proc_reader *proc_reader_new(int proc_fd)
{
	struct proc_reader *reader = xcalloc(1, sizeof *reader);
	reader->proc_fd = proc_fd;
	return reader;
}

void proc_reader_free(struct proc_reader *reader)
{
	if (!reader)
		return;
	if (reader->current)
		lane_release(reader->current);
	while (reader->blocked_count)
		lane_release(reader->blocked[--reader->blocked_count]);
	free(reader);
}
