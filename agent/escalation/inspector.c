#include "agent/escalation/inspector.h"

#include "agent/escalation/inspection.h"
#include "lib/base/alloc.h"

#include <sys/param.h>

enum {
	TIMEOUT_MS = 2000,
	/* The most rounds that are under way at once, and that are repeated within one period. */
	MAX_ROUNDS = 256,
	UNTHROTTLED_SUBJECTS = MAX_ROUNDS / 2, /* with more subjects than rounds, the others share the rest */
	MAX_WITH_COUNTERS = 4,
	ROUNDS_PER_MIN_DURATION = 10,
	/* Measuring the mappings takes about 20 ms for each GiB, and no more for a larger process than for
	   one of 1 GiB. This keeps that near 0.1% of a core. */
	REST_MS_PER_GIB = 20000,
};
/* Of escalation.budget, for the rounds of all subjects together. */
#define BUDGET_SHARE 0.125

struct inspected_subject {
	struct watch *watch;
	int64_t process_id;          /* 0 for a cgroup or the host */
	struct inspection_job *idle; /* NULL while the worker has it */
	struct urgency urgency;
	int64_t id;
	int64_t sent_ms;       /* before the first round, when it began to wait for that */
	int64_t private_bytes; /* when it was sent */
	double cpu_s;          /* of its last round */
	bool has_counters, was_sent;
	struct inspection_result result;
};

struct inspector {
	struct worker *worker;
	struct inspected_subject **items;
	size_t count, capacity;
	int64_t last_id;
	int under_way, with_counters;
};

struct inspector *inspector_new(void)
{
	struct inspector *inspector = xcalloc(1, sizeof *inspector);
	inspector->worker = worker_new("inspector", TIMEOUT_MS);
	return inspector;
}

void inspector_forget(struct inspector *inspector, struct watch *watch)
{
	if (watch->inspected == &not_inspected)
		return;
	size_t i = 0;
	while (inspector->items[i]->watch != watch)
		i++;
	struct inspected_subject *subject = inspector->items[i];
	inspector->items[i] = inspector->items[--inspector->count];
	if (subject->idle)
		subject->idle->job.release(&subject->idle->job);
	inspector->with_counters -= subject->has_counters;
	record_release(subject->result.report);
	free(subject);
	watch->inspected = &not_inspected;
}

void inspector_free(struct inspector *inspector)
{
	while (inspector->count)
		inspector_forget(inspector, inspector->items[0]->watch);
	worker_free(inspector->worker);
	free(inspector->items);
	free(inspector);
}

static struct inspected_subject *find(const struct inspector *inspector, int64_t id)
{
	for (size_t i = 0; i < inspector->count; i++)
		if (inspector->items[i]->id == id)
			return inspector->items[i];
	return NULL;
}

void inspector_collect(struct tracker *tracker)
{
	for (struct job *job; (job = worker_take(tracker->inspector->worker));) {
		struct inspection_job *inspection = (struct inspection_job *)job;
		tracker->inspector->under_way--;
		struct inspected_subject *subject = find(tracker->inspector, inspection->subject_id);
		if (!subject) {
			job->release(job);
			continue;
		}
		subject->idle = inspection;
		subject->cpu_s = job->cpu_s;
		subject->result.is_ready = true;
		subject->result.rlimits = inspection->rlimits;
		lazy_doubt_update(&subject->result.lazy_doubt, inspection->lazy,
		                  subject->watch->policy->min_growth_bytes);
		record_replace(&subject->result.report, record_retain(inspection->report));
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

static void send_round(struct tracker *tracker, struct inspected_subject *subject)
{
	struct inspection_job *inspection = subject->idle;
	const struct process *process = subject->watch->process;
	if (process) {
		inspection->thread = process->live_thread;
		inspection->tasks = count_tasks(tracker->sample, process);
		subject->private_bytes = process_private_bytes(process);
	}
	subject->idle = NULL;
	subject->sent_ms = tracker->sample->clock_ms;
	subject->was_sent = true;
	tracker->inspector->under_way++;
	inspection_submit(inspection, tracker->host, tracker->inspector->worker);
}

static int64_t process_id_of(const struct watch *watch)
{
	return watch->process ? watch->process->subject.id : 0;
}

static void begin(struct tracker *tracker, struct watch *watch)
{
	struct inspector *inspector = tracker->inspector;
	struct inspected_subject *subject = *ARRAY_PUSH(inspector) = xcalloc(1, sizeof *subject);
	*subject = (struct inspected_subject){
		.watch = watch,
		.process_id = process_id_of(watch),
		.idle = inspection_new(watch->process ? watch->process->pid : 0,
		                       watch->incident ? watch->incident->signal : SIGNAL_MEMORY),
		.id = ++inspector->last_id,
		.sent_ms = tracker->sample->clock_ms,
		.result = not_inspected,
	};
	subject->idle->subject_id = subject->id;
	subject->idle->is_go = watch->process && process_heap_facts(watch->process)->runtime == RUNTIME_GO;
	watch->inspected = &subject->result;
}

static int most_urgent_first(const void *a, const void *b)
{
	const struct inspected_subject *first = *(struct inspected_subject *const *)a,
				       *second = *(struct inspected_subject *const *)b;
	int order = urgency_compare(first->urgency, second->urgency);
	return order ? order : first->id < second->id ? -1 : 1;
}

/* Only a more severe incident takes counters away, because moving them resets their counts. */
static void free_counters_for(struct inspector *inspector, const struct inspected_subject *waiting)
{
	size_t last = inspector->count - 1;
	while (!inspector->items[last]->has_counters)
		last--;
	struct inspected_subject *holder = inspector->items[last];
	if (!holder->idle || holder->urgency.severity >= waiting->urgency.severity)
		return;
	inspection_stop_counting(holder->idle);
	holder->has_counters = false;
	inspector->with_counters--;
}

static void assign_counters(struct tracker *tracker)
{
	struct inspector *inspector = tracker->inspector;
	if (!tracker->host->has_own_pids || config_collector(tracker->host->config, "pmc") == TOGGLE_OFF)
		return;
	for (size_t i = 0; i < inspector->count; i++) {
		struct inspected_subject *subject = inspector->items[i];
		const struct watch *watch = subject->watch;
		if (subject->has_counters || !subject->idle || !watch->process ||
		    watch->policy->escalation == ESCALATION_OFF)
			continue;
		if (inspector->with_counters == MAX_WITH_COUNTERS)
			free_counters_for(inspector, subject);
		if (inspector->with_counters == MAX_WITH_COUNTERS)
			return;
		inspection_count_events(subject->idle, tracker->host, tracker->sample);
		subject->has_counters = true;
		inspector->with_counters++;
	}
}

/* A process without an incident is still inspected if it has much MADV_FREE memory, to keep that figure
 * current.
 */
static bool holds_lazy_memory(const struct watch *watch)
{
	return watch->kind == WATCH_PROCESS && !watch->policy->ignore &&
	       watch->process->value[PROCESS_lazy_free_bytes] >= watch->policy->min_growth_bytes / 4;
}

static int64_t period_ms(const struct watch *watch)
{
	return watch->policy->min_duration_ms / ROUNDS_PER_MIN_DURATION;
}

size_t inspector_count_slowed(const struct inspector *inspector)
{
	return inspector->count > MAX_ROUNDS ? inspector->count - UNTHROTTLED_SUBJECTS : 0;
}

/* How long the budget takes to pay for one round of each subject. */
static int64_t affordable_period_ms(const struct tracker *tracker)
{
	double cpu_s = 0;
	for (size_t i = 0; i < tracker->inspector->count; i++)
		cpu_s += tracker->inspector->items[i]->cpu_s;
	return (int64_t)(cpu_s / (BUDGET_SHARE * tracker->host->config->escalation_budget) * SECOND_MS);
}

static bool is_due(const struct tracker *tracker, size_t rank, int64_t affordable_ms)
{
	const struct inspected_subject *subject = tracker->inspector->items[rank];
	const struct watch *watch = subject->watch;
	int64_t rest_ms = period_ms(watch), slowed = (int64_t)inspector_count_slowed(tracker->inspector);
	if (slowed && rank >= UNTHROTTLED_SUBJECTS)
		rest_ms = MAX(rest_ms, tracker->sample->interval_ms) * slowed /
		          (MAX_ROUNDS - UNTHROTTLED_SUBJECTS);
	if (watch->process)
		rest_ms = MAX(rest_ms, MIN(resident_bytes(watch->process), GIB) * REST_MS_PER_GIB / GIB);
	bool has_moved = watch->wants_inspection || watch->last_private_bytes != subject->private_bytes;
	return subject->idle && has_moved &&
	       tracker->sample->clock_ms - subject->sent_ms >= MAX(rest_ms, affordable_ms);
}

static void follow_watches(struct tracker *tracker)
{
	struct inspector *inspector = tracker->inspector;
	for (size_t i = inspector->count; i-- > 0;) {
		struct watch *watch = inspector->items[i]->watch;
		if (inspector->items[i]->process_id != process_id_of(watch) ||
		    !(watch->wants_inspection || holds_lazy_memory(watch)))
			inspector_forget(inspector, watch);
	}
	for (size_t i = 0; i < tracker->rising.count; i++) {
		struct watch *watch = tracker->rising.items[i];
		if (watch->wants_inspection && watch->inspected == &not_inspected &&
		    (watch->kind != WATCH_LIVES || watch->process))
			begin(tracker, watch);
	}
}

void inspector_dispatch(struct tracker *tracker)
{
	struct inspector *inspector = tracker->inspector;
	follow_watches(tracker);
	if (!inspector->count)
		return;
	for (size_t i = 0; i < inspector->count; i++) {
		struct inspected_subject *subject = inspector->items[i];
		subject->urgency = tracked_urgency(watch_incident(subject->watch));
		/* A verdict must not wait for ever on a blocked read, its own or one ahead of it in the
		 * queue. */
		int64_t timeout_ms = TIMEOUT_MS + (subject->was_sent ? 0 : period_ms(subject->watch));
		subject->result.is_ready |= tracker->sample->clock_ms - subject->sent_ms > timeout_ms;
	}
	qsort(inspector->items, inspector->count, sizeof(struct inspected_subject *), most_urgent_first);
	assign_counters(tracker);
	/* First rounds go ahead of all others: until its limits are read, nobody knows how urgent it is. */
	for (size_t i = 0; i < inspector->count && inspector->under_way < MAX_ROUNDS; i++)
		if (!inspector->items[i]->was_sent)
			send_round(tracker, inspector->items[i]);
	int64_t affordable_ms = affordable_period_ms(tracker);
	for (size_t i = 0; i < inspector->count && inspector->under_way < MAX_ROUNDS; i++)
		if (is_due(tracker, i, affordable_ms))
			send_round(tracker, inspector->items[i]);
}
