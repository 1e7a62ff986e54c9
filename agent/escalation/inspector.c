#include "agent/escalation/inspector.h"

#include "agent/escalation/inspection.h"
#include "agent/tracking/measure.h"
#include "lib/base/alloc.h"

#include <sys/param.h>

enum {
	PATIENCE_MS = 2000,
	MAX_INSPECTED = 256,
	MAX_WITH_COUNTERS = 4,
	ROUNDS_PER_MIN_DURATION = 10,
	/* smaps holds the target's memory-map lock for about 17 ms per GiB. This keeps that under 0.1% of the
	   time. */
	REST_MS_PER_GIB = 20000,
};
#define MAX_SMAPS_BYTES (4 * GIB)

struct scrutiny {
	struct watch *watch;
	int64_t process_id;      /* 0 for a cgroup or the host */
	struct inspection *idle; /* NULL while the worker has it */
	int64_t ticket, sent_ms;
	int64_t private_bytes; /* when it was sent */
	bool has_counters, has_looked;
	struct rlimits rlimits;
	json_t *report;
};

struct inspector {
	struct worker *worker;
	struct scrutiny *items[MAX_INSPECTED];
	size_t count;
	int64_t last_ticket;
	int with_counters;
};

struct inspector *inspector_new(void)
{
	struct inspector *inspector = xcalloc(1, sizeof *inspector);
	inspector->worker = worker_new("inspector", PATIENCE_MS);
	return inspector;
}

void inspector_forget(struct inspector *inspector, struct watch *watch)
{
	struct scrutiny *scrutiny = watch->scrutiny;
	if (!scrutiny)
		return;
	for (size_t i = 0; i < inspector->count; i++)
		if (inspector->items[i] == scrutiny)
			inspector->items[i] = inspector->items[--inspector->count];
	if (scrutiny->idle)
		scrutiny->idle->job.release(&scrutiny->idle->job);
	inspector->with_counters -= scrutiny->has_counters;
	json_decref(scrutiny->report);
	free(scrutiny);
	watch->scrutiny = NULL;
}

void inspector_free(struct inspector *inspector)
{
	while (inspector->count)
		inspector_forget(inspector, inspector->items[0]->watch);
	worker_free(inspector->worker);
	free(inspector);
}

static struct scrutiny *find(const struct inspector *inspector, int64_t ticket)
{
	for (size_t i = 0; i < inspector->count; i++)
		if (inspector->items[i]->ticket == ticket)
			return inspector->items[i];
	return NULL;
}

void inspector_collect(struct tracker *tracker)
{
	for (struct job *job; (job = worker_take(tracker->inspector->worker));) {
		struct inspection *inspection = (struct inspection *)job;
		struct scrutiny *scrutiny = find(tracker->inspector, inspection->ticket);
		if (!scrutiny) {
			job->release(job);
			continue;
		}
		scrutiny->idle = inspection;
		scrutiny->has_looked = true;
		scrutiny->rlimits = inspection->rlimits;
		json_decref(scrutiny->report);
		scrutiny->report = json_incref(inspection->report);
		if (scrutiny->watch->kind == WATCH_PROCESS && inspection->totals.lazy_free_bytes != UNKNOWN)
			measure_lazy_free(tracker, scrutiny->watch, inspection->totals.lazy_free_bytes);
	}
}

static int64_t resident_bytes(const struct process *process)
{
	return or_zero(process_private_bytes(process)) + or_zero(process->value[PROCESS_file_bytes]) +
	       or_zero(process->value[PROCESS_shmem_bytes]);
}

static struct task_counts count_tasks(const struct sample *sample, const struct process *process)
{
	struct task_counts tasks = { or_zero(process->value[PROCESS_threads]), process->uid ? 0 : UNKNOWN };
	for (size_t i = 0; process->uid && i < sample->processes.count; i++)
		if (sample->processes.items[i]->uid == process->uid)
			tasks.of_user += or_zero(sample->processes.items[i]->value[PROCESS_threads]);
	return tasks;
}

static void send_round(struct tracker *tracker, struct scrutiny *scrutiny)
{
	struct inspection *inspection = scrutiny->idle;
	const struct process *process = scrutiny->watch->process;
	if (process) {
		bool by_size = resident_bytes(process) > MAX_SMAPS_BYTES;
		if (by_size != inspection->by_size)
			tally_free(&inspection->first);
		inspection->by_size = by_size;
		inspection->thread = process->live_thread;
		inspection->tasks = count_tasks(tracker->sample, process);
		scrutiny->private_bytes = process_private_bytes(process);
	}
	scrutiny->idle = NULL;
	scrutiny->sent_ms = tracker->sample->clock_ms;
	worker_submit(tracker->inspector->worker, &inspection->job);
}

static int64_t process_id_of(const struct watch *watch)
{
	return watch->process ? watch->process->subject.id : 0;
}

static void begin(struct tracker *tracker, struct watch *watch)
{
	struct inspector *inspector = tracker->inspector;
	const struct host *host = tracker->host;
	struct scrutiny *scrutiny = inspector->items[inspector->count++] = watch->scrutiny =
		xcalloc(1, sizeof *scrutiny);
	*scrutiny = (struct scrutiny){
		.watch = watch,
		.process_id = process_id_of(watch),
		.idle = inspection_new(host, watch->process ? watch->process->pid : 0,
		                       watch->incident ? watch->incident->signal : SIGNAL_MEMORY),
		.ticket = ++inspector->last_ticket,
		.rlimits = NO_RLIMITS,
	};
	scrutiny->idle->ticket = scrutiny->ticket;
	scrutiny->has_counters = watch->process && watch->policy.escalation != ESCALATION_OFF &&
	                         host->has_own_pids && config_collector(host->config, "pmc") != TOGGLE_OFF &&
	                         inspector->with_counters < MAX_WITH_COUNTERS;
	if (scrutiny->has_counters)
		inspection_count_events(scrutiny->idle, host, tracker->sample);
	inspector->with_counters += scrutiny->has_counters;
	send_round(tracker, scrutiny);
}

/* Without an incident, only a figure for lazily freed memory needs keeping up, as the process's size moves.
 */
static bool holds_lazy_memory(const struct watch *watch)
{
	return watch->kind == WATCH_PROCESS && !watch->policy.ignore &&
	       watch->process->value[PROCESS_lazy_free_bytes] >= watch->policy.min_growth_bytes / 4;
}

static bool is_due(const struct scrutiny *scrutiny, int64_t now_ms)
{
	const struct watch *watch = scrutiny->watch;
	int64_t rest_ms = watch->policy.min_duration_ms / ROUNDS_PER_MIN_DURATION;
	if (watch->process)
		rest_ms = MAX(rest_ms,
		              MIN(resident_bytes(watch->process), MAX_SMAPS_BYTES) * REST_MS_PER_GIB / GIB);
	bool has_moved = watch->wants_inspection || watch->last_private_bytes != scrutiny->private_bytes;
	return has_moved && now_ms - scrutiny->sent_ms >= rest_ms;
}

void inspector_dispatch(struct tracker *tracker)
{
	struct inspector *inspector = tracker->inspector;
	int64_t now_ms = tracker->sample->clock_ms;
	for (size_t i = inspector->count; i-- > 0;) {
		struct scrutiny *scrutiny = inspector->items[i];
		struct watch *watch = scrutiny->watch;
		scrutiny->has_looked |= now_ms - scrutiny->sent_ms > PATIENCE_MS;
		if (scrutiny->process_id != process_id_of(watch) ||
		    !(watch->wants_inspection || holds_lazy_memory(watch)))
			inspector_forget(inspector, watch);
		else if (scrutiny->idle && is_due(scrutiny, now_ms))
			send_round(tracker, scrutiny);
	}
	for (size_t i = 0; i < tracker->rising.count; i++) {
		struct watch *watch = tracker->rising.items[i];
		if (!watch->wants_inspection || watch->scrutiny ||
		    (watch->kind == WATCH_LIVES && !watch->process))
			continue;
		if (inspector->count < MAX_INSPECTED)
			begin(tracker, watch);
		else
			watch->goes_uninspected = true;
	}
}

bool inspector_has_looked(const struct watch *watch)
{
	return watch->goes_uninspected || (watch->scrutiny && watch->scrutiny->has_looked);
}

struct rlimits inspector_rlimits(const struct watch *watch)
{
	return watch->scrutiny ? watch->scrutiny->rlimits : NO_RLIMITS;
}

json_t *inspector_report(const struct watch *watch)
{
	return watch->scrutiny ? watch->scrutiny->report : NULL;
}
