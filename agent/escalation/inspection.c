#include "agent/escalation/inspection.h"

#include "agent/escalation/pools.h"
#include "agent/escalation/regions.h"
#include "collectors/process/proc_pid.h"
#include "lib/base/alloc.h"
#include "lib/base/clock.h"
#include "lib/base/file.h"
#include "lib/base/residency.h"
#include "lib/base/text.h"

#include <math.h>
#include <unistd.h>

/* Threads that start later inherit the counters of the one that starts them. */
static void start_counting(struct inspection_job *inspection)
{
	SCOPED_DIR *threads =
		directory_list(inspection->proc_fd, proc_path(inspection->pid, inspection->pid, "task").text);
	for (struct dirent *entry;
	     threads && inspection->counted_threads < MAX_COUNTED_THREADS && (entry = readdir(threads));) {
		pid_t thread = proc_entry_pid(entry->d_name);
		inspection->counted_threads += thread > 0;
		for (int i = 0; thread && i < inspection->event_count; i++) {
			struct inspected_event *event = &inspection->events[i];
			event->counter_count += perf_counter_open(&event->counters[event->counter_count],
			                                          &event->encoded, thread, -1) == 0;
		}
	}
	inspection->counting_since_ms = clock_awake_ms();
}

/* Events a second since counting began, or unknown where they could not be counted. */
static struct event_rate_list event_rates(struct inspection_job *inspection)
{
	struct event_rate_list rates = { 0 };
	if (inspection->event_count && !inspection->counting_since_ms) {
		start_counting(inspection);
		return rates;
	}
	double seconds = (double)(clock_awake_ms() - inspection->counting_since_ms) / SECOND_MS;
	for (int i = 0; i < inspection->event_count; i++) {
		struct inspected_event *event = &inspection->events[i];
		double total = event->counter_count ? 0 : NAN;
		for (int thread = 0; thread < event->counter_count; thread++) {
			perf_counter_update(&event->counters[thread]);
			total += (double)event->counters[thread].total;
		}
		*LIST_ADD(&rates, event_rate) =
			(struct event_rate){ xstrdup(event->name), round(10 * total / seconds) / 10 };
	}
	return rates;
}

static void read_process(struct inspection_job *inspection, struct size_tally *tally)
{
	inspection->rlimits =
		rlimits_read(inspection->proc_fd, inspection->sys_fd, inspection->pid, inspection->tasks);
	SCOPED_FD thread_fd =
		directory_open(inspection->proc_fd, proc_path(inspection->pid, inspection->thread, ".").text);
	struct residency residency;
	if (residency_measure(inspection->proc_fd, thread_fd, &residency) < 0)
		return;
	regions_tally(&residency.smaps, inspection->is_go, tally);
	inspection->lazy = lazy_reading_of(&residency);
	struct inspection *report = inspection->report;
	report->estimated = residency.is_estimate;
	if (!residency.knows_flags)
		return;
	report->huge_page_bytes = smaps_total(&residency.smaps, SMAPS_HUGE_PAGES);
	report->lazy_free_at_most_bytes = smaps_total(&residency.smaps, SMAPS_LAZY_FREE);
	if (residency_knows_lazy_free(&residency))
		report->lazy_free_bytes = report->lazy_free_at_most_bytes;
}

static void read_tally(struct inspection_job *inspection, struct size_tally *tally)
{
	if (inspection->pid)
		read_process(inspection, tally);
	else if (inspection->signal == SIGNAL_SLAB || inspection->signal == SIGNAL_KERNEL)
		pools_read_slab(inspection->proc_fd, inspection->sys_fd, tally);
	else if (inspection->signal == SIGNAL_VMALLOC)
		pools_read_vmalloc(inspection->proc_fd, tally);
	else if (inspection->signal == SIGNAL_SHARED)
		pools_read_shared(inspection->proc_fd, tally);
}

static void inspect(struct job *job)
{
	struct inspection_job *inspection = (struct inspection_job *)job;
	struct size_tally latest = { 0 };
	record_replace(&inspection->report, RECORD_NEW(inspection));
	read_tally(inspection, inspection->first.count ? &latest : &inspection->first);
	if (!latest.count)
		inspection->first_ms = clock_awake_ms();
	inspection->report->growing = tally_growth(&inspection->first, &latest);
	inspection->report->seconds = (double)(clock_awake_ms() - inspection->first_ms) / SECOND_MS;
	inspection->report->events_per_second = event_rates(inspection);
	inspection->report->counted_threads = inspection->counted_threads;
	tally_free(&latest);
	fd_release(&inspection->proc_fd);
	fd_release(&inspection->sys_fd);
}

void inspection_stop_counting(struct inspection_job *inspection)
{
	for (int i = 0; i < inspection->event_count; i++)
		for (int thread = 0; thread < inspection->events[i].counter_count; thread++)
			fd_release(&inspection->events[i].counters[thread].fd);
	free(inspection->events);
	inspection->events = NULL;
	inspection->counting_since_ms = inspection->event_count = inspection->counted_threads = 0;
}

static void release(struct job *job)
{
	struct inspection_job *inspection = (struct inspection_job *)job;
	inspection_stop_counting(inspection);
	fd_release(&inspection->proc_fd);
	fd_release(&inspection->sys_fd);
	tally_free(&inspection->first);
	record_release(inspection->report);
	free(inspection);
}

struct inspection_job *inspection_new(pid_t pid, enum signal signal)
{
	struct inspection_job *inspection = xcalloc(1, sizeof *inspection);
	*inspection = (struct inspection_job){
		.job = { .run = inspect, .release = release },
		.proc_fd = -1,
		.sys_fd = -1,
		.pid = pid,
		.signal = signal,
		.rlimits = NO_RLIMITS,
	};
	return inspection;
}

void inspection_submit(struct inspection_job *inspection, const struct host *host, struct worker *worker)
{
	inspection->proc_fd = directory_open(host->proc_fd, ".");
	inspection->sys_fd = directory_open(host->sys_fd, ".");
	worker_submit(worker, &inspection->job);
}

static void add_event(struct inspection_job *inspection, const char *name, struct perf_event_attr encoded)
{
	struct inspected_event *event = &inspection->events[inspection->event_count];
	event->encoded = encoded;
	snprintf(event->name, sizeof event->name, "%s", name);
	event->encoded.inherit = 1;
	/* Only root may count the kernel's share. */
	event->encoded.exclude_kernel = geteuid() != 0;
	inspection->event_count++;
}

void inspection_count_events(struct inspection_job *inspection, const struct host *host,
                             const struct sample *sample)
{
	inspection->events = xcalloc(MAX_INSPECTED_EVENTS, sizeof *inspection->events);
	add_event(inspection, "page-faults", perf_page_faults());
	for (size_t i = 0; i < sample->pmc_count && inspection->event_count < MAX_INSPECTED_EVENTS; i++) {
		const char *name = sample->pmcs[i].event;
		struct perf_event_attr encoded;
		if (!text_equal(name, "page-faults") &&
		    perf_encode(host, name, &encoded, &(struct error){ 0 }) == 0)
			add_event(inspection, name, encoded);
	}
}
