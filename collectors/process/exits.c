/* How processes ended, and those that began and ended between two samples. */
#include "collectors/collector.h"
#include "collectors/process/taskstats.h"
#include "lib/base/alloc.h"
#include "lib/base/clock.h"
#include "lib/base/file.h"
#include "lib/base/units.h"

#include <errno.h>
#include <string.h>
#include <sys/param.h>
#include <sys/wait.h>

enum {
	MAX_REPORTS_PER_SAMPLE = 20000,
	/* Brief processes are recorded at this rate, or in a burst of that many. The largest go first. */
	BRIEF_PER_SECOND = 5,
	BRIEF_BURST = 200,
	BYTES_PER_CPU_MICROSECOND = 100,
	THREAD_SUMS = 128,
};

struct exit_reader {
	struct taskstats_socket *socket;
	struct thread_exit sums[THREAD_SUMS]; /* of the threads that have gone, by their pid's remainder */
	struct thread_exit brief[BRIEF_BURST];
	size_t brief_count;
	double allowance;
	int64_t last_clock_ms, left_out;
};

static int exits_open(const struct host *host, void **state, struct error *err)
{
	if (!host->has_initial_pids || !host->has_own_pids)
		return error_set(err, -ENOENT, "taskstats serve only the host's PID namespace");
	char cpus[256];
	ssize_t length = file_read_head(host->sys_fd, "devices/system/cpu/possible", cpus, sizeof cpus);
	if (length < 0)
		return error_system(err, (int)length, "reading the list of CPUs");
	cpus[strcspn(cpus, "\n")] = '\0';
	struct taskstats_socket *socket;
	int code = taskstats_open(cpus, &socket, err);
	if (code < 0)
		return code;
	struct exit_reader *reader = *state = xcalloc(1, sizeof *reader);
	reader->socket = socket;
	return 0;
}

/* Makes the report one for all threads so far, under the name of the main one. */
static void add_siblings(struct exit_reader *reader, struct thread_exit *report)
{
	struct thread_exit *sum = &reader->sums[report->pid % THREAD_SUMS];
	if (sum->pid == report->pid) {
		report->minor_faults += sum->minor_faults;
		report->major_faults += sum->major_faults;
		report->cpu_microseconds += sum->cpu_microseconds;
		report->wait_microseconds += sum->wait_microseconds;
		report->read_bytes += sum->read_bytes;
		report->written_bytes += sum->written_bytes;
		if (sum->thread == sum->pid) {
			report->thread = sum->thread;
			memcpy(report->name, sum->name, sizeof report->name);
		}
		sum->pid = 0;
	}
	if (!report->ends_process)
		*sum = *report;
}

static void note_exit(struct process *process, const struct thread_exit *report)
{
	if (!process->exit_value)
		process->exit_value = xcalloc(EXIT_FIELD_COUNT, sizeof *process->exit_value);
	int64_t *value = process->exit_value;
	int status = report->wait_status;
	value[EXIT_exit_status] = WIFEXITED(status) ? WEXITSTATUS(status) : UNKNOWN;
	value[EXIT_exit_signal] = WIFSIGNALED(status) ? WTERMSIG(status) : UNKNOWN;
	value[EXIT_peak_bytes] = report->peak_bytes;
	/* The sums lack threads that went long ago. */
	value[EXIT_minor_faults] = MAX(report->minor_faults, process->value[PROCESS_minor_faults]);
	value[EXIT_major_faults] = MAX(report->major_faults, process->value[PROCESS_major_faults]);
	value[EXIT_cpu_seconds] = MAX(report->cpu_microseconds, process->value[PROCESS_cpu_seconds]);
	value[EXIT_cpu_wait_seconds] =
		report->wait_microseconds < 0
			? UNKNOWN
			: MAX(report->wait_microseconds, process->value[PROCESS_cpu_wait_seconds]);
	value[EXIT_read_bytes] = MAX(report->read_bytes, process->value[PROCESS_read_bytes]);
	value[EXIT_written_bytes] = MAX(report->written_bytes, process->value[PROCESS_written_bytes]);
}

/* So that a hog of any kind outranks a crowd of small processes. */
static int64_t size_of(const struct thread_exit *report)
{
	return report->peak_bytes + report->read_bytes + report->written_bytes +
	       report->cpu_microseconds * BYTES_PER_CPU_MICROSECOND;
}

static void keep_if_large(struct exit_reader *reader, const struct thread_exit *report)
{
	if (reader->brief_count < (size_t)reader->allowance) {
		reader->brief[reader->brief_count++] = *report;
		return;
	}
	reader->left_out++;
	struct thread_exit *smallest = reader->brief;
	for (size_t i = 1; i < reader->brief_count; i++)
		if (size_of(&reader->brief[i]) < size_of(smallest))
			smallest = &reader->brief[i];
	if (size_of(report) > size_of(smallest))
		*smallest = *report;
}

static void take_report(const struct host *host, struct exit_reader *reader, struct sample *sample,
                        struct thread_exit *report)
{
	add_siblings(reader, report);
	if (!report->ends_process)
		return;
	struct process *process = sample_find_departed(sample, report->pid);
	/* One that ended after it was read leaves in the next sample. */
	if (!process || process->exit_value)
		process = sample_find_process(sample, report->pid);
	bool is_watched = !host->config->only_under_pid || sample_find_process(sample, report->ppid);
	if (process)
		note_exit(process, report);
	else if (is_watched && report->peak_bytes > 0)
		keep_if_large(reader, report);
}

static void add_brief(struct sample *sample, const struct thread_exit *report)
{
	struct process *process = process_new(++sample->last_id);
	process->pid = report->pid;
	process->ppid = report->ppid;
	process->uid = report->uid;
	process->started_ms = sample->time_ms - report->age_ms;
	process->born_clock_ms = sample->clock_ms - report->age_ms;
	process->is_brief = true;
	memcpy(process->name, report->name, sizeof report->name);
	process->value[PROCESS_minor_faults] = report->minor_faults;
	process->value[PROCESS_major_faults] = report->major_faults;
	process->value[PROCESS_cpu_seconds] = report->cpu_microseconds;
	process->value[PROCESS_peak_bytes] = report->peak_bytes;
	process->value[PROCESS_read_bytes] = report->read_bytes;
	process->value[PROCESS_written_bytes] = report->written_bytes;
	note_exit(process, report);
	process->value[PROCESS_cpu_wait_seconds] = process->exit_value[EXIT_cpu_wait_seconds];
	*ARRAY_PUSH(&sample->departed_processes) = process;
	sample_add_event(sample, EVENT_EXIT, process, NULL);
}

static void describe_exits(struct sample *sample)
{
	for (size_t i = 0; i < sample->events.count; i++) {
		struct event *event = &sample->events.items[i];
		const int64_t *value = event_exit_values(event);
		if (!value || event->detail)
			continue;
		bool exited = value[EXIT_exit_status] != UNKNOWN;
		event->detail = xasprintf("%s %d, peak %s", exited ? "status" : "signal",
		                          (int)value[exited ? EXIT_exit_status : EXIT_exit_signal],
		                          size_format((double)value[EXIT_peak_bytes]).text);
	}
}

static int exits_read(const struct host *host, void *state, struct sample *sample, struct error *err)
{
	struct exit_reader *reader = state;
	double seconds = (double)(sample->clock_ms - reader->last_clock_ms) / SECOND_MS;
	reader->allowance = reader->last_clock_ms
	                            ? MIN(reader->allowance + seconds * BRIEF_PER_SECOND, BRIEF_BURST)
	                            : BRIEF_BURST;
	reader->last_clock_ms = sample->clock_ms;
	reader->brief_count = 0;
	struct thread_exit report;
	int code = 0;
	for (int i = 0;
	     i < MAX_REPORTS_PER_SAMPLE && (code = taskstats_next(reader->socket, &report, err)) > 0; i++)
		take_report(host, reader, sample, &report);
	for (size_t i = 0; i < reader->brief_count; i++)
		add_brief(sample, &reader->brief[i]);
	reader->allowance -= (double)reader->brief_count;
	describe_exits(sample);
	sample->host[HOST_unrecorded_exits] = reader->left_out + taskstats_lost(reader->socket);
	return MIN(code, 0);
}

static void exits_close(void *state)
{
	taskstats_close(((struct exit_reader *)state)->socket);
	free(state);
}

const struct collector exits_collector = {
	.name = "exits",
	.remedy = "Run as root (CAP_NET_ADMIN), in the host's PID and network namespaces.",
	.is_only_context = true,
	.open = exits_open,
	.read = exits_read,
	.close = exits_close,
};
