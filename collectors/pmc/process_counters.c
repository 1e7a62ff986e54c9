#include "collectors/pmc/process_counters.h"

#include "collectors/pmc/pmus.h"
#include "collectors/process/proc_pid.h"
#include "lib/base/alloc.h"
#include "lib/base/clock.h"
#include "lib/base/file.h"
#include "lib/base/text.h"

#include <errno.h>
#include <sys/param.h>
#include <unistd.h>

#define PAGE_FAULTS "page-faults"
#define LEAST_RUNNING_SHARE 0.01
enum { MAX_PROCESS_EVENTS = 6 };

struct thread_event {
	char name[PMC_NAME_SIZE];
	struct perf_event_attr encoded;
	int fds[MAX_COUNTED_THREADS][MAX_CORE_KINDS];
	size_t thread_count, kind_count; /* no threads if it is not counted */
};

struct process_counters {
	struct thread_event events[MAX_PROCESS_EVENTS];
	size_t event_count, thread_count;
	int64_t since_ms; /* 0 before the start */
};

struct thread_list {
	struct busy_thread {
		pid_t id;
		int64_t cpu_ns;
	} * items;
	size_t count, capacity;
};

static void add_event(struct process_counters *counters, const char *name, struct perf_event_attr encoded)
{
	struct thread_event *event = &counters->events[counters->event_count++];
	snprintf(event->name, sizeof event->name, "%s", name);
	event->encoded = encoded;
	/* Threads that start later inherit the counters of the one that starts them. */
	event->encoded.inherit = 1;
	/* Only root may count the kernel's share. */
	event->encoded.exclude_kernel |= geteuid() != 0;
}

static void add_events(struct process_counters *counters, const struct host *host,
                       const struct sample *sample, bool basic)
{
	for (size_t i = 0; i < sample->pmc_count && counters->event_count < MAX_PROCESS_EVENTS; i++) {
		const char *name = sample->pmcs[i].event;
		struct perf_event_attr encoded;
		if (event_is_basic(name) == basic && !text_equal(name, PAGE_FAULTS) &&
		    perf_encode(host, name, &encoded, &(struct error){ 0 }) == 0)
			add_event(counters, name, encoded);
	}
}

struct process_counters *process_counters_new(const struct host *host, const struct sample *sample)
{
	struct process_counters *counters = xcalloc(1, sizeof *counters);
	add_event(counters, PAGE_FAULTS, perf_page_faults());
	add_events(counters, host, sample, true);
	add_events(counters, host, sample, false);
	return counters;
}

static void close_all(int *fds, size_t count)
{
	for (size_t i = 0; i < count; i++)
		fd_release(&fds[i]);
}

static void event_close(struct thread_event *event)
{
	while (event->thread_count)
		close_all(event->fds[--event->thread_count], event->kind_count);
}

void process_counters_free(struct process_counters *counters)
{
	for (size_t i = 0; counters && i < counters->event_count; i++)
		event_close(&counters->events[i]);
	free(counters);
}

static int busiest_first(const void *a, const void *b)
{
	const struct busy_thread *first = a, *second = b;
	if (first->cpu_ns != second->cpu_ns)
		return first->cpu_ns > second->cpu_ns ? -1 : 1;
	return first->id - second->id;
}

/* A runtime starts its helpers first, so the first threads would say little. The main thread is always
 * taken, as it usually starts the others. */
static struct thread_list choose_threads(int proc_fd, pid_t pid)
{
	struct thread_list threads = { 0 };
	SCOPED_DIR *tasks = directory_list(proc_fd, proc_path(pid, pid, "task").text);
	for (struct dirent *entry; tasks && (entry = readdir(tasks));)
		if (proc_entry_pid(entry->d_name))
			*ARRAY_PUSH(&threads) = (struct busy_thread){ proc_entry_pid(entry->d_name) };
	if (threads.count <= MAX_COUNTED_THREADS)
		return threads;
	for (struct busy_thread *thread = threads.items; thread < threads.items + threads.count; thread++) {
		char text[64];
		if (thread->id == pid)
			thread->cpu_ns = INT64_MAX;
		else if (file_read_head(proc_fd, proc_path(pid, thread->id, "schedstat").text, text,
		                        sizeof text) > 0)
			thread->cpu_ns = strtoll(text, NULL, 10);
	}
	qsort(threads.items, threads.count, sizeof *threads.items, busiest_first);
	threads.count = MAX_COUNTED_THREADS;
	return threads;
}

static int open_for_thread(const struct event_variants *variants, pid_t thread, int *fds)
{
	for (size_t kind = 0; kind < variants->count; kind++) {
		int fd = fds[kind] = perf_open(&variants->items[kind], thread, -1);
		if (fd < 0) {
			close_all(fds, kind);
			return fd;
		}
	}
	return 0;
}

/* On every thread that still lives, or else on none, so that any two events can be compared. */
static void event_open(struct thread_event *event, int sys_fd, const struct thread_list *threads)
{
	struct event_variants variants = pmus_event_variants(sys_fd, &event->encoded);
	event->kind_count = variants.count;
	for (size_t i = 0; variants.count && i < threads->count; i++) {
		int code = open_for_thread(&variants, threads->items[i].id, event->fds[event->thread_count]);
		if (code < 0 && code != -ESRCH) {
			event_close(event);
			return;
		}
		event->thread_count += code == 0;
	}
}

static void start(struct process_counters *counters, int proc_fd, int sys_fd, pid_t pid)
{
	struct thread_list threads = choose_threads(proc_fd, pid);
	for (size_t i = 0; i < counters->event_count; i++)
		event_open(&counters->events[i], sys_fd, &threads);
	counters->thread_count = threads.count;
	counters->since_ms = clock_awake_ms();
	free(threads.items);
}

/* Each kind's counter is enabled for all the time that the thread runs, and they share that time. Scaling
 * each by itself would count the thread once for each kind. */
void thread_readings_add(struct perf_reading *sum, const struct perf_reading *readings, size_t count)
{
	uint64_t enabled_ns = 0;
	for (size_t kind = 0; kind < count; kind++) {
		sum->count += readings[kind].count;
		sum->running_ns += readings[kind].running_ns;
		enabled_ns = MAX(enabled_ns, readings[kind].enabled_ns);
	}
	sum->enabled_ns += enabled_ns;
}

int64_t thread_readings_estimate(struct perf_reading sum)
{
	double share = sum.enabled_ns ? (double)sum.running_ns / (double)sum.enabled_ns : 1;
	return share < LEAST_RUNNING_SHARE ? UNKNOWN : llround((double)sum.count / share);
}

static int64_t event_read(const struct thread_event *event)
{
	struct perf_reading sum = { 0 }, readings[MAX_CORE_KINDS];
	for (size_t thread = 0; thread < event->thread_count; thread++) {
		for (size_t kind = 0; kind < event->kind_count; kind++)
			if (!perf_read(event->fds[thread][kind], &readings[kind]))
				return UNKNOWN;
		thread_readings_add(&sum, readings, event->kind_count);
	}
	return event->thread_count ? thread_readings_estimate(sum) : UNKNOWN;
}

void process_counters_report(struct process_counters *counters, int proc_fd, int sys_fd, pid_t pid,
                             struct inspection *report)
{
	bool has_started = counters->since_ms;
	if (!has_started)
		start(counters, proc_fd, sys_fd, pid);
	report->counted_threads = (int64_t)counters->thread_count;
	if (!has_started)
		return;
	report->counted_seconds = (double)MAX(clock_awake_ms() - counters->since_ms, 1) / SECOND_MS;
	struct pmc totals[MAX_PROCESS_EVENTS];
	for (size_t i = 0; i < counters->event_count; i++) {
		const struct thread_event *event = &counters->events[i];
		snprintf(totals[i].event, sizeof totals[i].event, "%s", event->name);
		totals[i].count = event_read(event);
		double rate =
			totals[i].count == UNKNOWN ? NAN : (double)totals[i].count / report->counted_seconds;
		*LIST_ADD(&report->events_per_second, event_rate) =
			(struct event_rate){ xstrdup(event->name), round(10 * rate) / 10 };
	}
	struct efficiency_sums sums = { 0 };
	efficiency_add(&sums, (struct basic_counts){ 0 }, basic_counts_of(totals, counters->event_count));
	report->efficiency = efficiency_of(&sums);
}
