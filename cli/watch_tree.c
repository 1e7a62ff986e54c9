#include "cli/watch_tree.h"

#include "collectors/process/proc_pid.h"
#include "lib/base/alloc.h"
#include "lib/base/clock.h"
#include "lib/base/file.h"
#include "lib/base/residency.h"
#include "lib/base/text.h"

#include <errno.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <unistd.h>

enum {
	MOST_POINTS = 4096,
	FDS_IN_USE = 2, /* that a process at its limit may still open and close */
	COUNTS_PER_MIN_GROWTH = 8,
	/* The pause after a count of lazily freed memory, in multiples of its CPU time. A short run pauses
	   less, as it takes several counts to tell such memory from a leak. */
	PAUSE_PER_COUNT = 100,
	LEAST_PAUSE_PER_COUNT = 10,
	COUNTS_PER_RUN = 10,
};

static bool is_needed(const char *collector)
{
	return text_equal(collector, "process") || text_equal(collector, "identity") ||
	       text_equal(collector, "descriptors") || text_equal(collector, "jvm");
}

int tree_open(struct tree *tree, struct config *config, struct error *err)
{
	*tree = (struct tree){ .config = config, .total.name = xstrdup("all processes") };
	for (size_t i = 0; config->collector_names[i]; i++)
		if (!is_needed(config->collector_names[i]))
			config->collectors[i] = TOGGLE_OFF;
	config->only_under_pid = getpid();
	int code = config_set(config, "host.proc_root", "/proc", err);
	if (code == 0)
		code = config_set(config, "collectors.process", "on", err);
	if (code == 0)
		code = collection_open(&tree->collection, config, err);
	if (code == 0 && !tree->collection.host.has_own_pids)
		return error_set(err, -ENOENT, "/proc does not show this PID namespace; mount one that does");
	return code;
}

static void member_free(struct tree_member *member)
{
	for (enum signal signal = 0; signal < SIGNAL_COUNT; signal++)
		series_free(&member->series[signal]);
	series_free(&member->allocation);
	series_free(&member->with_heap);
	free(member->trace.history);
}

static void members_release(struct tree_members *members)
{
	for (size_t i = 0; i < members->count; i++)
		member_free(&members->items[i]);
	free(members->items);
}

void tree_close(struct tree *tree)
{
	collection_close(&tree->collection);
	members_release(&tree->living);
	members_release(&tree->ended);
	series_free(&tree->total);
}

/* Keeps the lowest point of each of half as many equal spans, which leaves the floor as it was. */
static void thin_out(struct series *series)
{
	int64_t first_ms = series->items[0].time_ms;
	int64_t span_ms = series_span_ms(series) / (MOST_POINTS / 2) + 1;
	size_t kept = 1;
	for (size_t i = 1; i < series->count; i++) {
		struct point point = series->items[i], *last = &series->items[kept - 1];
		if ((point.time_ms - first_ms) / span_ms != (last->time_ms - first_ms) / span_ms)
			series->items[kept++] = point;
		else if (point.value < last->value)
			*last = point;
	}
	series->count = kept;
}

static void add_point(struct series *series, int64_t time_ms, int64_t value)
{
	if (value == UNKNOWN)
		return;
	if (series->count == MOST_POINTS)
		thin_out(series);
	*ARRAY_PUSH(series) = (struct point){ time_ms, (double)value };
}

static void describe(const struct tree *tree, const struct process *process, struct tree_member *member)
{
	const struct identity *identity = process->identity ? process->identity : &(struct identity){ 0 };
	bool runs_script = identity->program && identity->executable &&
	                   !text_equal(identity->program, path_base(identity->executable));
	SCOPED char *name =
		xasprintf("%s[%d]", runs_script ? identity->program : process->name, process->pid);
	for (enum signal signal = 0; signal < SIGNAL_COUNT; signal++) {
		struct series *series = &member->series[signal];
		free(series->name);
		series->name = signal == SIGNAL_MEMORY ? xstrdup(name)
		                                       : xasprintf("%s %s", name, signal_names[signal]);
		series->pid = process->pid;
		series->quantity = signal_is_bytes(signal) ? QUANTITY_BYTES : QUANTITY_ITEMS;
	}
	member->is_jvm = identity->runtime == RUNTIME_JVM;
	struct rule_subject subject = rule_subject_of_process(process->name, process->uid, identity);
	member->policy = rules_resolve(tree->config, &subject);
}

/* Every command of a long build passes through here, so short lives must not pile up. */
static void forget_short_lives(struct tree_members *ended, int64_t shortest_life_ms)
{
	size_t kept = 0;
	for (size_t i = 0; i < ended->count; i++)
		if (series_span_ms(&ended->items[i].series[SIGNAL_MEMORY]) >= shortest_life_ms)
			ended->items[kept++] = ended->items[i];
		else
			member_free(&ended->items[i]);
	ended->count = kept;
}

/* Takes the process's member from the sorted list `before`, ending those that it passes. */
static struct tree_member take_member(struct tree *tree, const struct process *process, size_t *next)
{
	const struct tree_members *before = &tree->living;
	for (; *next < before->count && before->items[*next].pid <= process->pid; ++*next) {
		if (before->items[*next].process_id == process->subject.id)
			return before->items[(*next)++];
		*ARRAY_PUSH(&tree->ended) = before->items[*next];
	}
	tree->seen++;
	return (struct tree_member){ .pid = process->pid, .process_id = process->subject.id };
}

static void read_lazy_free(int proc_fd, struct tree_member *member, struct process *process)
{
	SCOPED_FD thread_fd =
		directory_open(proc_fd, proc_path(process->pid, process->live_thread, ".").text);
	struct residency residency;
	if (residency_measure(proc_fd, thread_fd, &residency) < 0)
		return;
	member->was_estimated = residency.is_estimate;
	lazy_doubt_update(&member->lazy_doubt, lazy_reading_of(&residency), member->policy.min_growth_bytes);
	int64_t at_most = residency.knows_flags ? smaps_total(&residency.smaps, SMAPS_LAZY_FREE) : UNKNOWN;
	int64_t counted = residency_knows_lazy_free(&residency) ? at_most : UNKNOWN;
	process_set(process, PROCESS_lazy_free_bytes, process_lazy_free(process->value, counted, at_most));
}

/* Counting is slow, so a process that frees little lazily is counted only when it has grown, after a pause.
 */
static bool is_count_due(const struct tree_member *member, const struct process *process, int64_t bytes,
                         int64_t elapsed_ms)
{
	int64_t step = member->policy.min_growth_bytes / COUNTS_PER_MIN_GROWTH;
	bool pause_is_over = elapsed_ms >= member->recount_ms;
	if (process->value[PROCESS_lazy_free_bytes] <= step)
		return bytes > member->counted_bytes + step && pause_is_over;
	bool may_have_changed = process->ran || bytes != member->counted_bytes;
	return may_have_changed && (pause_is_over || !member->was_estimated);
}

static void count_lazy_free(const struct tree *tree, struct tree_member *member, struct process *process,
                            int64_t elapsed_ms)
{
	int64_t bytes = or_zero(process_private_bytes(process));
	bool is_due = is_count_due(member, process, bytes, elapsed_ms);
	member->counted_bytes = MIN(member->counted_bytes, bytes);
	if (!is_due || member->policy.ignore)
		return;
	double before_s = clock_thread_cpu_s();
	read_lazy_free(tree->collection.host.proc_fd, member, process);
	member->counted_bytes = bytes;
	int64_t cost_ms = seconds_to_ms(clock_thread_cpu_s() - before_s);
	int64_t pause_ms = MAX(LEAST_PAUSE_PER_COUNT * cost_ms, elapsed_ms / COUNTS_PER_RUN);
	member->recount_ms = elapsed_ms + MIN(pause_ms, PAUSE_PER_COUNT * cost_ms);
}

static bool is_out_of_fds(const struct process *process)
{
	struct rlimit files;
	int64_t open = process->value[PROCESS_fds];
	return open != UNKNOWN && prlimit(process->pid, RLIMIT_NOFILE, NULL, &files) == 0 &&
	       (rlim_t)open + FDS_IN_USE >= files.rlim_cur;
}

static void measure_with_heap(struct tree_member *member, const struct process *process, int64_t elapsed_ms)
{
	/* Until the heap was found, the memory series included it. */
	const struct series *memory = &member->series[SIGNAL_MEMORY];
	if (!member->with_heap.count)
		for (size_t i = 0; i < memory->count; i++)
			*ARRAY_PUSH(&member->with_heap) = memory->items[i];
	add_point(&member->with_heap, elapsed_ms, process_memory(process->value, MEMORY_HELD));
}

/* Gives the bytes that count toward the total. A Java or Go heap's size says little: it fills up with
 * garbage. */
static int64_t measure(struct tree_member *member, const struct process *process, int64_t elapsed_ms)
{
	bool sees_heap = process->value[PROCESS_heap_resident_bytes] != UNKNOWN;
	/* Losing sight of the heap is no growth. */
	if (process_private_bytes(process) == UNKNOWN || (member->heap_was_seen && !sees_heap))
		return 0;
	member->heap_was_seen = sees_heap;
	member->heap_presumed_bytes = process_heap_facts(process)->presumed_bytes;
	if (process_heap_facts(process)->runtime == RUNTIME_GO)
		measure_with_heap(member, process, elapsed_ms);
	for (enum signal signal = 0; signal < SIGNAL_COUNT; signal++)
		add_point(&member->series[signal], elapsed_ms, process_signal(process, signal));
	if (!is_out_of_fds(process))
		member->out_of_fds_ms = 0;
	else if (!member->out_of_fds_ms)
		member->out_of_fds_ms = elapsed_ms;
	if (process_heap_facts(process)->allocated_bytes > 0)
		add_point(&member->allocation, elapsed_ms, process_heap_facts(process)->allocated_bytes);
	else if (process->value[PROCESS_heap_floor_bytes] != UNKNOWN)
		member->allocation.count = 0;
	return or_zero(process_signal(process, SIGNAL_MEMORY));
}

void tree_sample(struct tree *tree, int64_t elapsed_ms, int64_t shortest_life_ms)
{
	struct sample *sample = &tree->collection.sample;
	struct tree_members living = { 0 };
	size_t next = 0;
	int64_t total_bytes = 0;
	collection_read(&tree->collection, clock_wall_ms(), elapsed_ms);
	for (size_t i = 0; i < sample->processes.count; i++) {
		struct process *process = sample->processes.items[i];
		if (process->pid == tree->config->only_under_pid)
			continue;
		struct tree_member *member = ARRAY_PUSH(&living);
		*member = take_member(tree, process, &next);
		if (!member->series[SIGNAL_MEMORY].name || process->subject.relabelled)
			describe(tree, process, member);
		/* So that its descriptors are counted however few they are. */
		process->suspect = !member->policy.ignore;
		count_lazy_free(tree, member, process, elapsed_ms);
		int64_t bytes = measure(member, process, elapsed_ms);
		if (!member->policy.ignore && member->policy.escalation != ESCALATION_OFF)
			heap_trace_step(&member->trace, process, elapsed_ms);
		total_bytes += member->policy.ignore || member->policy.expected_bytes ? 0 : bytes;
	}
	while (next < tree->living.count)
		*ARRAY_PUSH(&tree->ended) = tree->living.items[next++];
	free(tree->living.items);
	tree->living = living;
	tree->most_at_once = MAX(tree->most_at_once, living.count);
	if (living.count)
		add_point(&tree->total, elapsed_ms, total_bytes);
	forget_short_lives(&tree->ended, shortest_life_ms);
	sample_settle(sample);
}

const struct process_list *tree_list(struct tree *tree, int64_t elapsed_ms)
{
	collection_read(&tree->collection, clock_wall_ms(), elapsed_ms);
	sample_settle(&tree->collection.sample);
	return &tree->collection.sample.processes;
}
