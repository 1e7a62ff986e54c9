#include "agent/escalation/inspection.h"

#include "agent/escalation/pools.h"
#include "agent/escalation/regions.h"
#include "collectors/process/proc_pid.h"
#include "lib/base/alloc.h"
#include "lib/base/clock.h"
#include "lib/base/file.h"
#include "lib/base/residency.h"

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
	inspection->report->counted_threads = 0;
	if (inspection->counters)
		process_counters_report(inspection->counters, inspection->proc_fd, inspection->sys_fd,
		                        inspection->pid, inspection->report);
	tally_free(&latest);
	fd_release(&inspection->proc_fd);
	fd_release(&inspection->sys_fd);
}

void inspection_stop_counting(struct inspection_job *inspection)
{
	process_counters_free(inspection->counters);
	inspection->counters = NULL;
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

void inspection_count_events(struct inspection_job *inspection, const struct host *host,
                             const struct sample *sample)
{
	inspection->counters = process_counters_new(host, sample);
}
