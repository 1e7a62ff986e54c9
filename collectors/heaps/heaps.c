/* The heaps of HotSpot, Go and Node.js, from the figures that they keep. Reading those can block, so a worker
 * does it and the answer lands in the next sample. */
#include "collectors/heaps/locator.h"
#include "collectors/heaps/notes.h"
#include "collectors/process/proc_pid.h"
#include "lib/base/alloc.h"
#include "lib/base/clock.h"
#include "lib/base/file.h"
#include "lib/base/worker.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

enum {
	FEWEST_JVM_THREADS = 8,
	FEWEST_GO_THREADS = 3,
	SEARCH_BACK_OFF = 3, /* a search that found nothing is repeated after this many times the age */
	MOST_LOCATE_TRIES = 10,
	QUIET_SAMPLES = 6, /* between readings of Go or Node.js while its size stands still */
};

#define STUCK_MS (5 * SECOND_MS)
/* A read that blocks costs a thread, so it is not soon tried again. */
#define BLOCKED_RETRY_MS (10 * MINUTE_MS)
/* A younger JVM may not have made its file yet. */
#define START_UP_MS (3 * SECOND_MS)
/* Pre-touching a large heap takes minutes. */
#define LONGEST_START_MS (10 * MINUTE_MS)
/* Go first collects at that size. */
#define SMALLEST_GO_BYTES (4 * MIB)

struct heaps {
	struct worker *worker;
	struct locator locator;
	bool has_asked;
};

struct heap_job {
	struct job job;
	char *process_path;
	int64_t process_id;
	pid_t pid;
	struct heap_reading reading;
};

static void job_run(struct job *base)
{
	struct heap_job *job = (struct heap_job *)base;
	SCOPED_FD process_fd = directory_open(AT_FDCWD, job->process_path);
	job->reading.code = process_fd;
	if (process_fd >= 0)
		heap_reading_take(&job->reading, process_fd);
}

static void job_release(struct job *job)
{
	free(((struct heap_job *)job)->process_path);
	free(job);
}

static void ask(struct worker *worker, const struct host *host, struct process *process, int64_t clock_ms)
{
	struct heap_notes *notes = heap_notes_of(process);
	struct heap_job *job = xcalloc(1, sizeof *job);
	*job = (struct heap_job){
		.job = { .run = job_run, .release = job_release },
		.process_path = xasprintf("%s/%s", host->config->proc_root,
		                          proc_path(process->pid, process->live_thread, "").text),
		.process_id = process->subject.id,
		.pid = process->pid,
		.reading = { notes->file, notes->map, process_private_bytes(process) },
	};
	notes->asked_private_bytes = job->reading.private_bytes;
	worker_submit(worker, &job->job);
	notes->awaits_answer = true;
	notes->is_stale = false;
	notes->asked_clock_ms = clock_ms;
	notes->due_clock_ms = clock_ms + BLOCKED_RETRY_MS;
}

static bool has_runtime(const struct process *process, enum runtime runtime)
{
	return process->identity && process->identity->runtime == runtime;
}

static bool is_jvm(const struct process *process)
{
	const struct heap_notes *notes = heap_notes_of(process);
	return has_runtime(process, RUNTIME_JVM) || (notes && notes->file.is_jvm);
}

/* Why a JVM's heap cannot be seen. NULL while its gauges are still being looked for. */
static const char *why_hidden(int code, const struct heap_notes *notes)
{
	switch (code == -ENODATA && notes->locate_code == -EPERM ? -EPERM : code) {
	case -ENODATA:
		return notes->locate_code || !notes->file.is_jvm
		               ? "it publishes no counters, and they were not found in its memory"
		               : NULL;
	case -EACCES:
	case -EPERM:
		return notes->file.inode || !notes->file.is_jvm
		               ? "reading its counters needs root or its own user"
		               : "it publishes no counters, and reading its memory needs root";
	case -ENOENT:
	case -ENOTDIR:
	case -ESTALE:
		return notes->file.inode ? "its hsperfdata file was removed or replaced" : NULL;
	case -ENOMEM:
		return "its counters are in swap";
	case -EBADMSG:
	case -EFBIG:
		return "its counters are damaged or of an unknown version";
	case -EOPNOTSUPP:
		return "its garbage collector is of an unknown kind";
	default:
		return "its counters cannot be read";
	}
}

static void explain_jvm(struct process *process, const struct heap_reading *reading, int64_t age_ms)
{
	struct heap_notes *notes = heap_notes_of(process);
	process->heap_is_starting = reading->code == -EAGAIN && age_ms < LONGEST_START_MS;
	if (reading->code == 0 && reading->counters.has_no_floor)
		process_heap(process)->hidden_by =
			"it runs with -XX:-UsePerfData, and its collector tells only how large it is";
	else if (reading->code < 0 && !process->heap_is_starting && age_ms >= START_UP_MS)
		process_heap(process)->hidden_by = why_hidden(reading->code, notes);
	else if (reading->code < 0 && has_runtime(process, RUNTIME_JVM))
		notes->due_clock_ms = 0;
}

static void take_reading(struct process *process, const struct heap_reading *reading, const struct host *host,
                         int64_t clock_ms)
{
	struct heap_notes *notes = heap_notes_of(process);
	int64_t age_ms = notes->asked_clock_ms - process->born_clock_ms;
	notes->awaits_answer = false;
	/* A launcher may load its JVM long after it was looked at. */
	if (reading->file.is_jvm && !notes->file.is_jvm && notes->locate_code == -ENOTSUP)
		notes->locate_clock_ms = notes->locate_code = 0;
	notes->file = reading->file;
	notes->due_clock_ms = notes->file.inode || notes->map.count ? 0 : clock_ms + SEARCH_BACK_OFF * age_ms;
	/* A reading from the middle of a pause is not used, and the pause may be the last that it runs. */
	notes->is_stale |= reading->code < 0 || reading->counters.is_in_pause;
	/* A process whose gauges went to swap has hardly run, so the last reading stands. */
	notes->is_seen = reading->code == 0 || (reading->code == -ENOMEM && notes->is_seen);
	if (reading->code == 0)
		heap_notes_update(notes, reading, host, clock_ms);
	if (reading->code == -ESTALE && !notes->file.inode) {
		notes->map.count = 0;
		notes->locate_clock_ms = 0;
	}
	process_heap(process)->hidden_by = NULL;
	if (is_jvm(process))
		explain_jvm(process, reading, age_ms);
}

static void take_readings(struct worker *worker, const struct host *host, struct sample *sample)
{
	for (struct job *base; (base = worker_take(worker)); base->release(base)) {
		const struct heap_job *job = (struct heap_job *)base;
		struct process *process = sample_find_process(sample, job->pid);
		if (process && process->subject.id == job->process_id && heap_notes_of(process))
			take_reading(process, &job->reading, host, sample->clock_ms);
	}
}

static void take_maps(struct locator *locator, const struct sample *sample)
{
	struct gauge_answer answer;
	for (struct process *process; (process = locator_take(locator, sample, &answer));) {
		struct heap_notes *notes = heap_notes_of(process);
		if (!notes)
			continue;
		notes->map = answer.map.count ? answer.map : notes->map;
		notes->locate_code = answer.code;
		if (answer.code == -EAGAIN && notes->locate_tries < MOST_LOCATE_TRIES)
			notes->locate_clock_ms = sample->clock_ms + (START_UP_MS << notes->locate_tries++);
		if (answer.code == -ENOTSUP && answer.map.runtime != RUNTIME_JVM)
			locator_rule_out(locator, process);
		if ((answer.map.count || is_jvm(process)) && !notes->awaits_answer) {
			notes->is_stale = true;
			notes->due_clock_ms = 0;
		}
	}
}

/* Other launchers load the JVM as a library, which their memory map shows. */
static bool may_be_jvm(const struct process *process, int64_t clock_ms)
{
	return has_runtime(process, RUNTIME_JVM) || (process->value[PROCESS_threads] >= FEWEST_JVM_THREADS &&
	                                             clock_ms - process->born_clock_ms >= START_UP_MS);
}

/* A Go program passes for native until the helper has looked into its executable. */
static bool may_be_go_or_node(const struct process *process)
{
	return process->value[PROCESS_threads] >= FEWEST_GO_THREADS &&
	       (has_runtime(process, RUNTIME_NODE) || has_runtime(process, RUNTIME_NATIVE)) &&
	       process_private_bytes(process) >= SMALLEST_GO_BYTES;
}

static bool needs_gauges(const struct process *process)
{
	const struct heap_notes *notes = heap_notes_of(process);
	return notes->file.is_jvm ? jvm_counters_need_gauges(&notes->file, &notes->jvm.last)
	                          : may_be_go_or_node(process);
}

static void locate_if_due(struct locator *locator, const struct host *host, const struct process *process,
                          int64_t clock_ms)
{
	struct heap_notes *notes = heap_notes_of(process);
	if (clock_ms < notes->locate_clock_ms || clock_ms - process->born_clock_ms < START_UP_MS ||
	    !needs_gauges(process))
		return;
	if (!host->has_own_pids || (!notes->file.is_jvm && locator_rules_out(locator, process))) {
		notes->locate_code = -ENOTSUP;
		notes->locate_clock_ms = NEVER;
	} else if (locator_ask(locator, process, clock_ms)) {
		notes->locate_clock_ms = NEVER;
	}
}

static bool is_due(const struct process *process, const struct sample *sample)
{
	const struct heap_notes *notes = heap_notes_of(process);
	if (!notes->is_stale || sample->clock_ms < notes->due_clock_ms)
		return false;
	return !gauge_map_suffices(&notes->map) || !notes->is_seen || process->suspect ||
	       process_private_bytes(process) != notes->asked_private_bytes ||
	       sample->clock_ms - notes->asked_clock_ms >= QUIET_SAMPLES * sample->interval_ms;
}

static void visit(struct heaps *heaps, const struct host *host, struct process *process,
                  const struct sample *sample)
{
	struct heap_notes *notes = heap_notes_of(process);
	int64_t clock_ms = sample->clock_ms;
	bool can_be_read = notes->map.count || notes->file.is_jvm || may_be_jvm(process, clock_ms);
	notes->is_stale |= process->ran;
	/* What was asked of an earlier worker or helper is never answered. */
	if (!heaps->has_asked)
		notes->locate_clock_ms = notes->due_clock_ms = 0;
	if (can_be_read && (!heaps->has_asked || is_due(process, sample)) &&
	    process_private_bytes(process) != UNKNOWN) {
		ask(heaps->worker, host, process, clock_ms);
	} else if (notes->awaits_answer && clock_ms - notes->asked_clock_ms > STUCK_MS && is_jvm(process)) {
		process_heap(process)->hidden_by = "reading its counters blocks";
		notes->is_seen = false;
	}
	locate_if_due(&heaps->locator, host, process, clock_ms);
	heap_notes_publish(process);
}

static int heaps_read(const struct host *host, void *state, struct sample *sample, struct error *err)
{
	struct heaps *heaps = state;
	take_readings(heaps->worker, host, sample);
	take_maps(&heaps->locator, sample);
	const struct process *example = NULL; /* of a hidden JVM; a suspect if there is one */
	int hidden = 0;
	for (size_t i = 0; i < sample->processes.count; i++) {
		struct process *process = sample->processes.items[i];
		if (!heap_notes_of(process) &&
		    (may_be_jvm(process, sample->clock_ms) || may_be_go_or_node(process)))
			process_heap(process)->notes =
				xmemdup(&(struct heap_notes){ .is_stale = true }, sizeof(struct heap_notes));
		if (heap_notes_of(process))
			visit(heaps, host, process, sample);
		if (process_heap_hidden_by(process) && (hidden++ == 0 || process->suspect > example->suspect))
			example = process;
	}
	locator_run(&heaps->locator, sample->clock_ms);
	/* `memfloor watch` would take the helper for one of its command's processes. */
	if (host->config->only_under_pid == getpid())
		locator_wait(&heaps->locator);
	heaps->has_asked = true;
	if (!example)
		return 0;
	error_set(err, 0, "the Java heap of PID %d cannot be seen: %s", example->pid,
	          process_heap_hidden_by(example));
	return hidden == 1 ? COLLECTOR_PARTIAL
	                   : error_prefix(err, COLLECTOR_PARTIAL, "%d JVMs are hidden, for example", hidden);
}

static void heaps_withdraw(struct sample *sample)
{
	for (size_t i = 0; i < sample->processes.count; i++) {
		struct process *process = sample->processes.items[i];
		free(heap_notes_of(process));
		free(process->heap);
		process->heap = NULL;
		process->heap_is_starting = false;
		if (is_jvm(process))
			process_heap(process)->hidden_by = "collectors.jvm is off";
		heap_notes_publish(process);
	}
}

static int heaps_open(const struct host *host, void **state, struct error *err)
{
	struct heaps *heaps = xcalloc(1, sizeof *heaps);
	heaps->worker = worker_new("heaps", STUCK_MS);
	*state = heaps;
	return 0;
}

static void heaps_close(void *state)
{
	struct heaps *heaps = state;
	worker_free(heaps->worker);
	locator_free(&heaps->locator);
	free(heaps);
}

const struct collector jvm_collector = {
	.name = "jvm",
	.remedy = "Run as root, in the host's PID namespace.",
	.open = heaps_open,
	.read = heaps_read,
	.withdraw = heaps_withdraw,
	.close = heaps_close,
};
