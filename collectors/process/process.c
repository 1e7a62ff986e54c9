/* Every process's memory, faults, CPU time and I/O. A process's files are dear, so they are read only for
 * what the task iterator cannot tell; without the iterator, when its CPU clock has moved, and for sleepers in
 * rotation. */
#include "collectors/iterator/iterator.h"
#include "collectors/process/intake.h"
#include "collectors/process/pid_scope.h"
#include "collectors/process/resident_lag.h"
#include "collectors/process/taskstats.h"
#include "lib/base/alloc.h"
#include "lib/base/clock.h"
#include "lib/base/prefetch.h"

#include <limits.h>
#include <string.h>

/* A host that is short of memory takes it from sleepers, so then the rotation is this much faster. */
enum { HASTE_UNDER_RECLAIM = 6 };
/* The iterator visits every thread. Reading one process's files costs as much as this many visits. */
enum { VISITS_PER_READING = 35, VISITS_PER_THREAD_READING = 5, VISITS_PER_CLOCK = 2, VISITS_PER_RECORD = 2 };
_Static_assert((int)ITERATOR_MAX_THREADS == MAX_THREADS_WAITING, "both ways must give the same waiting");

struct sweeper {
	struct pid_scope scope;
	struct proc_reader *reader;
	struct iterator *iterator;
	struct taskstats_socket *taskstats; /* NULL where it cannot be had */
	int64_t visits, iterator_saving; /* what the iterator would have cost and saved in the last sweep */
	struct process_list spare;       /* the list that is not the sample's, kept for its memory */
	int64_t pages_reclaimed, resident_lag_bytes;
	int64_t last_clock_ms;
	bool has_swept;
};

/* Processes whose files are about to be read together. */
struct batch {
	struct proc_reading readings[MAX_READINGS];
	size_t places[MAX_READINGS]; /* in the new list, which holds what is known of each, or NULL */
	int64_t cpu_clocks_ns[MAX_READINGS];
	size_t count;
};

struct sweep {
	const struct host *host;
	struct sample *sample;
	struct proc_reader *reader;
	struct taskstats_socket *taskstats;
	struct process_list before, now;
	size_t passed; /* of `before` */
	struct batch batch;
	int64_t visits, iterator_saving;
	struct intake intake;
	int64_t rotation_ms, since_ms;
};

/* Each process has its own phase in the rotation, which spreads the sleepers over the samples. */
static bool has_turn(const struct sweep *sweep, const struct process *process)
{
	int64_t phase_ms = (int64_t)((uint64_t)process->pid * 2654435761U % (uint64_t)sweep->rotation_ms);
	return (sweep->sample->clock_ms + phase_ms) % sweep->rotation_ms < sweep->since_ms;
}

static bool has_run(const struct process *known, int64_t cpu_clock_ns)
{
	return !known || cpu_clock_ns == UNKNOWN || cpu_clock_ns != known->cpu_clock_ns;
}

static void ask_for_wait(struct sweep *sweep, struct proc_reading *reading)
{
	if (!sweep->taskstats || reading->code < 0 || !reading->wants_usage ||
	    reading->stat.threads <= MAX_THREADS_WAITING)
		return;
	int64_t wait_ns = taskstats_wait_ns(sweep->taskstats, reading->pid);
	reading->usage.wait_ns = wait_ns < 0 ? UNKNOWN : wait_ns;
	reading->usage.wait_is_from_taskstats = true;
}

static void read_batch(struct sweep *sweep)
{
	struct batch *batch = &sweep->batch;
	struct process **list = sweep->now.items;
	proc_reader_read(sweep->reader, batch->readings, batch->count);
	for (size_t i = 0; i < batch->count; i++) {
		ask_for_wait(sweep, &batch->readings[i]);
		list[batch->places[i]] = intake_reading(&sweep->intake, &batch->readings[i],
		                                        list[batch->places[i]], batch->cpu_clocks_ns[i]);
	}
	batch->count = 0;
}

static void remove_gaps(struct process_list *list)
{
	size_t kept = 0;
	for (size_t i = 0; i < list->count; i++)
		if (list->items[i])
			list->items[kept++] = list->items[i];
	list->count = kept;
}

/* Of TASK_FULL. A new program is always left to /proc, which waits for its exec to finish. */
static bool take_values(struct process *known, const struct task_record *record)
{
	struct proc_reading reading = iterator_reading(record);
	if (reading.stat.start_ticks != known->start_ticks || reading.stat.image != known->image)
		return false;
	if (known->is_kernel_thread)
		memcpy(reading.stat.name, known->name, sizeof known->name);
	known->cpu_clock_ns = (int64_t)record->cpu_ns;
	intake_values(known, &reading);
	return true;
}

/* Gives whether that is all that the process needs. Only /proc has the full name of a kernel thread. */
static bool take_record(struct sweep *sweep, struct process *known, const struct task_record *record)
{
	if (!known || !record || record->kind == TASK_PARTIAL)
		return false;
	known->ran = has_run(known, (int64_t)record->cpu_ns);
	if (known->is_kernel_thread && has_turn(sweep, known))
		return false;
	return record->kind == TASK_UNCHANGED ? !known->ran : take_values(known, record);
}

static void check_clock(struct sweep *sweep, pid_t pid, struct process *known)
{
	struct batch *batch = &sweep->batch;
	/* Before the files, so that whatever the process does meanwhile moves the clock again. */
	int64_t cpu_clock_ns = pid_cpu_clock_ns(sweep->host, pid);
	if (known)
		known->ran = has_run(known, cpu_clock_ns);
	if (known && !known->ran && !has_turn(sweep, known))
		return;
	batch->readings[batch->count] = (struct proc_reading){ pid, !known || known->ran, tally_of(known) };
	batch->places[batch->count] = sweep->now.count - 1;
	batch->cpu_clocks_ns[batch->count++] = cpu_clock_ns;
}

/* 0 after the last. */
static pid_t next_known_pid(const struct sweep *sweep)
{
	return sweep->passed < sweep->before.count ? sweep->before.items[sweep->passed]->pid : 0;
}

/* In the order of PIDs. `record` may be NULL. */
static void visit(struct sweep *sweep, pid_t pid, const struct task_record *record)
{
	if (sweep->passed + PREFETCH_AHEAD < sweep->before.count)
		prefetch(sweep->before.items[sweep->passed + PREFETCH_AHEAD], sizeof(struct process));
	struct process *known = next_known_pid(sweep) == pid ? sweep->before.items[sweep->passed++] : NULL;
	*ARRAY_PUSH(&sweep->now) = known;
	if (!take_record(sweep, known, record))
		check_clock(sweep, pid, known);
	if (known) {
		known->ran |= known->ran_early;
		known->ran_early = false;
		int64_t threads = or_zero(known->value[PROCESS_threads]);
		sweep->visits += threads + (known->ran ? VISITS_PER_RECORD : 0);
		sweep->iterator_saving += VISITS_PER_CLOCK - threads +
		                          (known->ran && threads <= ITERATOR_MAX_THREADS
		                                   ? VISITS_PER_READING + threads * VISITS_PER_THREAD_READING
		                                   : 0);
	}
	if (sweep->batch.count == MAX_READINGS)
		read_batch(sweep);
}

/* Gives the PID up to which all were visited. One that the iterator does not meet is asked once more. */
static pid_t visit_iterated(struct sweep *sweep, struct iterator *iterator)
{
	struct task_record record;
	pid_t reached = 0;
	int code;
	for (iterator_begin(iterator);
	     (code = iterator_next(iterator, &record)) > 0 && sweep->now.count < MAX_PROCESSES;) {
		if (record.pid <= reached)
			continue;
		while (next_known_pid(sweep) && next_known_pid(sweep) < record.pid)
			visit(sweep, next_known_pid(sweep), NULL);
		visit(sweep, reached = record.pid, &record);
	}
	while (code == 0 && next_known_pid(sweep))
		visit(sweep, next_known_pid(sweep), NULL);
	return code == 0 ? INT_MAX : reached;
}

static void visit_listed(struct sweep *sweep, const struct pid_list *list, pid_t after)
{
	for (size_t i = 0; i < list->count; i++) {
		if (list->items[i] <= after)
			continue;
		while (next_known_pid(sweep) && next_known_pid(sweep) < list->items[i])
			intake_departure(sweep->sample, sweep->before.items[sweep->passed++]);
		visit(sweep, list->items[i], NULL);
	}
	while (next_known_pid(sweep))
		intake_departure(sweep->sample, sweep->before.items[sweep->passed++]);
}

static const char *why_not_iterate(struct sweeper *sweeper, const struct host *host)
{
	const char *obstacle = iterator_obstacle(sweeper->iterator, host);
	if (obstacle || sweeper->scope.is_denied || sweeper->scope.is_truncated)
		return obstacle ? obstacle : "not all processes can be read";
	if (sweeper->iterator_saving < 0 && host->config->process_bpf == TOGGLE_AUTO)
		return "that is cheaper with so many threads";
	return NULL;
}

static void visit_all(struct sweeper *sweeper, struct sweep *sweep)
{
	struct sample *sample = sweep->sample;
	sweep->before = sample->processes;
	sweep->now = sweeper->spare;
	sweep->now.count = 0;
	sample->resident_lag_bytes = sweeper->resident_lag_bytes;
	sample->why_not_bpf = why_not_iterate(sweeper, sweep->host);
	pid_t reached = sample->why_not_bpf ? 0 : visit_iterated(sweep, sweeper->iterator);
	if (reached < INT_MAX) {
		sample->why_not_bpf = sample->why_not_bpf ? sample->why_not_bpf : "the task iterator failed";
		pid_scope_list(&sweeper->scope, sweep->host, sample);
		visit_listed(sweep, &sweeper->scope.inside, reached);
	}
	read_batch(sweep);
	remove_gaps(&sweep->now);
	sample->processes = sweep->now;
	sweeper->spare = sweep->before;
	sweeper->visits = sweep->visits;
	sweeper->iterator_saving = sweep->iterator_saving;
}

static int process_read(const struct host *host, void *state, struct sample *sample, struct error *err)
{
	struct sweeper *sweeper = state;
	int64_t reclaimed = or_zero(sample->host[HOST_pages_scanned_direct]) +
	                    or_zero(sample->host[HOST_pages_swapped_out]);
	struct sweep sweep = {
		.host = host,
		.sample = sample,
		.reader = sweeper->reader,
		.taskstats = sweeper->taskstats,
		.intake = { host, sample, .reports_starts = sweeper->has_swept || sample->processes.count },
		.rotation_ms = 1 + host->config->process_refresh_ms /
		                           (reclaimed != sweeper->pages_reclaimed ? HASTE_UNDER_RECLAIM : 1),
		.since_ms = sweeper->has_swept ? sample->clock_ms - sweeper->last_clock_ms : INT64_MAX,
	};
	int64_t began_ms = clock_awake_ms();
	visit_all(sweeper, &sweep);
	sweeper->pages_reclaimed = reclaimed;
	sweeper->last_clock_ms = sample->clock_ms;
	sweeper->has_swept = true;

	const struct pid_scope *scope = &sweeper->scope;
	sample->hidden_by = host->config->only_under_pid ? "process.only_under hides the other processes"
	                                                 : scope->hidden_by;
	if (scope->is_denied)
		return error_set(err, COLLECTOR_PARTIAL, "%s", scope->hidden_by);
	if (scope->is_truncated)
		return error_set(err, COLLECTOR_PARTIAL, "only the first %d processes are read",
		                 MAX_PROCESSES);
	pid_t blocked = proc_reader_blocked(sweeper->reader, began_ms);
	if (blocked)
		return error_set(err, COLLECTOR_PARTIAL, "reading PID %d is blocked in the kernel", blocked);
	if (sweep.intake.failure == 0)
		return 0;
	error_system(err, sweep.intake.failure, "reading some processes");
	return COLLECTOR_PARTIAL;
}

/* The iterator tells of a change only once, so those of all processes are taken. */
static void take_changes(struct iterator *iterator, const struct sample *sample)
{
	struct task_record record;
	for (iterator_begin(iterator); iterator_next(iterator, &record) > 0;) {
		struct process *known =
			record.kind == TASK_FULL ? sample_find_process(sample, record.pid) : NULL;
		if (!known)
			continue;
		known->ran_early |= has_run(known, (int64_t)record.cpu_ns);
		take_values(known, &record);
	}
}

static bool iterating_is_cheaper(const struct sweeper *sweeper, const struct sample *sample)
{
	int64_t busy = 0;
	for (size_t i = 0; i < sample->processes.count; i++) {
		const struct process *process = sample->processes.items[i];
		busy += process->suspect && process->ran &&
		        process->value[PROCESS_threads] <= ITERATOR_MAX_THREADS;
	}
	return !sample->why_not_bpf && busy * VISITS_PER_READING > sweeper->visits;
}

static void read_again(struct proc_reader *reader, const struct sample *sample, struct batch *batch)
{
	proc_reader_read(reader, batch->readings, batch->count);
	for (size_t i = 0; i < batch->count; i++) {
		struct process *process = sample->processes.items[batch->places[i]];
		if (batch->readings[i].code == 0 && intake_is_same_program(process, &batch->readings[i].stat))
			intake_values(process, &batch->readings[i]);
	}
	batch->count = 0;
}

/* Arrivals and departures are left to the next sample. */
static void process_read_suspects(const struct host *host, void *state, struct sample *sample)
{
	struct sweeper *sweeper = state;
	struct batch batch;
	batch.count = 0;
	bool iterates = iterating_is_cheaper(sweeper, sample);
	for (size_t i = 0; i < sample->processes.count; i++) {
		struct process *process = sample->processes.items[i];
		if (!process->suspect ||
		    (iterates && process->value[PROCESS_threads] <= ITERATOR_MAX_THREADS) ||
		    !has_run(process, pid_cpu_clock_ns(host, process->pid)))
			continue;
		batch.readings[batch.count] = (struct proc_reading){ .pid = process->pid };
		batch.places[batch.count++] = i;
		if (batch.count == MAX_READINGS)
			read_again(sweeper->reader, sample, &batch);
	}
	read_again(sweeper->reader, sample, &batch);
	if (iterates)
		take_changes(sweeper->iterator, sample);
}

static void process_withdraw(struct sample *sample)
{
	for (size_t i = 0; i < sample->processes.count; i++)
		sample->processes.items[i]->subject.is_withdrawn = true;
	while (sample->processes.count)
		*ARRAY_PUSH(&sample->departed_processes) = sample->processes.items[--sample->processes.count];
	sample->hidden_by = sample->why_not_bpf = "no process is read";
}

static void process_close(void *state)
{
	struct sweeper *sweeper = state;
	pid_scope_close(&sweeper->scope);
	proc_reader_free(sweeper->reader);
	iterator_free(sweeper->iterator);
	taskstats_close(sweeper->taskstats);
	free(sweeper->spare.items);
	free(sweeper);
}

static int process_open(const struct host *host, void **state, struct error *err)
{
	struct sweeper *sweeper = xcalloc(1, sizeof *sweeper);
	sweeper->reader = proc_reader_new(host->proc_fd);
	sweeper->resident_lag_bytes = resident_lag_measure();
	sweeper->iterator = iterator_new(host);
	if (host->has_own_pids)
		taskstats_open(NULL, &sweeper->taskstats, &(struct error){ 0 });
	int code = pid_scope_open(&sweeper->scope, host, err);
	if (code < 0)
		process_close(sweeper);
	else
		*state = sweeper;
	return code;
}

const struct collector process_collector = {
	.name = "process",
	.remedy = "Run as root, or in the group that /proc's gid= mount option names.",
	.open = process_open,
	.read = process_read,
	.read_suspects = process_read_suspects,
	.withdraw = process_withdraw,
	.close = process_close,
};
