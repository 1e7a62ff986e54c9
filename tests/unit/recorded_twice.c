#include "tests/unit/recorded_twice.h"

#include "lib/base/alloc.h"
#include "lib/base/text.h"
#include "lib/history/thinning.h"
#include "tests/unit/scratch.h"

#include <stdio.h>
#include <string.h>

enum { PROCESSES = 24, LONG_LIVED = 8, CGROUPS = 2, PAGE = 4096, BATCH_SAMPLES = 674 };

static int64_t roll(struct host *host, int64_t bound)
{
	return (int64_t)dice_uniform(&host->dice, 0, (double)bound);
}

void open_ring(struct copy *copy, int64_t uptime_ms)
{
	ring_close(copy->ring);
	assert_int_equal(ring_open(&copy->store, &(struct boot){ "boot", uptime_ms }, &copy->ring,
	                           &(struct ring_position){ 0 }, &(struct error){ 0 }),
	                 0);
}

void open_copy(struct copy *copy, int64_t max_bytes)
{
	*copy = (struct copy){ .store = STORE_UNOPENED, .limits = { max_bytes, 2 * DAY_MS } };
	assert_int_equal(scratch_make(&copy->folder), 0);
	assert_int_equal(store_claim(&copy->store, copy->folder, &(struct error){ 0 }), 0);
	open_ring(copy, 0);
}

void close_copy(struct copy *copy)
{
	ring_close(copy->ring);
	store_close(&copy->store);
	scratch_remove(&copy->folder);
}

static struct process *new_process(struct host *host, pid_t pid, const char *service, const char *program)
{
	struct process *process = process_new(++host->sample.last_id);
	process->pid = pid;
	process->start_ticks = (host->sample.clock_ms - SECOND_MS) / 10;
	process->started_ms = host->sample.time_ms - SECOND_MS;
	snprintf(process->name, sizeof process->name, "%s", program);
	process->identity =
		identity_copy(&(struct identity){ .service = service, .program = program, .cgroup = "/0" });
	process->value[PROCESS_cpu_seconds] = 10000 * roll(host, 50);
	process->value[PROCESS_minor_faults] = roll(host, 50);
	process->value[PROCESS_major_faults] = 0;
	return process;
}

/* Without a service, it gets one of those that always run. */
static void start_process(struct host *host, const char *service)
{
	pid_t pid = ++host->last_pid;
	struct process *process = *ARRAY_PUSH(&host->sample.processes) =
		new_process(host, pid, text_or(service, pid % 2 ? "db" : "web"), pid % 3 ? "one" : "other");
	process->value[PROCESS_anon_bytes] = PAGE * (1 + roll(host, 500));
	process->value[PROCESS_threads] = 1;
	sample_add_event(&host->sample, EVENT_START, process, NULL);
}

static void end_process(struct host *host, struct process *process, bool is_reported)
{
	*ARRAY_PUSH(&host->sample.departed_processes) = process;
	sample_add_event(&host->sample, EVENT_EXIT, process, NULL);
	if (!is_reported)
		return;
	process->exit_value = xcalloc(EXIT_FIELD_COUNT, sizeof(int64_t));
	values_forget(process->exit_value, EXIT_FIELD_COUNT);
	process->exit_value[EXIT_peak_bytes] = PAGE * (1 + roll(host, 9000));
	process->exit_value[EXIT_cpu_seconds] =
		process->value[PROCESS_cpu_seconds] + (process->is_brief ? 0 : roll(host, 99999));
}

static void run_briefly(struct host *host, const char *service)
{
	struct process *process = new_process(host, ++host->last_pid, service, "job");
	process->is_brief = true;
	process->start_ticks = 0;
	end_process(host, process, true);
	process->value[PROCESS_peak_bytes] = process->exit_value[EXIT_peak_bytes];
}

static struct process *exec_process(struct host *host, struct process *old)
{
	struct process *process = new_process(host, old->pid, old->identity->service, old->identity->program);
	process->start_ticks = old->start_ticks;
	process->started_ms = old->started_ms;
	memcpy(process->value, old->value, sizeof process->value);
	*ARRAY_PUSH(&host->sample.departed_processes) = old;
	sample_add_event(&host->sample, EVENT_EXEC, process, NULL);
	return process;
}

static void change_process(struct host *host, struct process *process)
{
	process_set(process, PROCESS_anon_bytes, PAGE * (1 + roll(host, roll(host, 100) ? 5000 : 90000)));
	process->value[PROCESS_cpu_seconds] += 10000 * roll(host, 300);
	process->value[PROCESS_minor_faults] += roll(host, 300);
	process->subject.changed = true;
	if (!roll(host, 9))
		process->value[roll(host, 2) ? PROCESS_swap_bytes : PROCESS_threads] = PAGE * roll(host, 999);
}

static void change_processes(struct host *host)
{
	struct process_list *processes = &host->sample.processes;
	size_t kept = 0;
	for (size_t i = 0; i < processes->count; i++) {
		struct process *process = processes->items[i];
		bool is_batch = text_equal(process->identity->service, "batch");
		if (i >= LONG_LIVED && !roll(host, is_batch || i % 2 ? 30 : 900)) {
			end_process(host, process, process->pid % 4);
			continue;
		}
		if (!roll(host, 2000))
			process = exec_process(host, process);
		else if (i && !roll(host, i % 3 ? 2 : 200))
			change_process(host, process);
		processes->items[kept++] = process;
	}
	processes->count = kept;
	if (!roll(host, 40))
		run_briefly(host, "cron");
	while (processes->count < PROCESSES && (processes->count < LONG_LIVED || roll(host, 2)))
		start_process(host, NULL);
	if (host->sample.seq % BATCH_SAMPLES == BATCH_SAMPLES / 2) {
		start_process(host, "batch");
		run_briefly(host, "batch");
	}
}

static void change_values(struct host *host, const struct field_table *fields, int64_t *values)
{
	for (size_t i = 0; i < fields->count; i++)
		if (i % 4 == 1 || i == 3 || values[i] == UNKNOWN)
			values[i] = (fields->items[i].kind == KIND_COUNTER ? or_zero(values[i]) : 0) +
			            roll(host, GIB);
}

/* A new run numbers its subjects anew. */
static void restart(struct host *host)
{
	struct sample *sample = &host->sample;
	sample->time_ms += HOUR_MS;
	sample->clock_ms += HOUR_MS;
	sample->last_id = 0;
	for (size_t i = 0; i < sample->cgroups.count; i++)
		sample->cgroups.items[i]->subject.id = ++sample->last_id;
	sample->devices[DEVICE_FILESYSTEM].items[0]->subject.id = ++sample->last_id;
	for (size_t i = 0; i < sample->processes.count; i++)
		sample->processes.items[i]->subject.id = ++sample->last_id;
	open_ring(&host->whole, sample->clock_ms);
	open_ring(&host->thin, sample->clock_ms);
	sample_add_event(sample, EVENT_AGENT_START, NULL, NULL);
}

void take_sample(struct host *host)
{
	struct sample *sample = &host->sample;
	sample->time_ms += INTERVAL_MS;
	sample->clock_ms += INTERVAL_MS;
	change_values(host, &host_fields, sample->host);
	for (size_t i = 0; i < CGROUPS; i++)
		if (!roll(host, 3) || !sample->seq) {
			change_values(host, &cgroup_fields, sample->cgroups.items[i]->value);
			sample->cgroups.items[i]->subject.changed = true;
		}
	struct device *device = sample->devices[DEVICE_FILESYSTEM].items[0];
	device->value[DEVICE_used_bytes] = roll(host, GIB);
	device->value[DEVICE_available_bytes] = GIB - device->value[DEVICE_used_bytes];
	device->subject.changed = true;
	if (++sample->seq == RESTART_AT)
		restart(host);
	else
		change_processes(host);
	if (!roll(host, 300))
		sample_add_event(sample, EVENT_MARK, NULL, "deploy");

	struct error err = { "" };
	struct frame frame =
		frame_make(&host->framer, sample,
	                   ring_wants_opening(host->whole.ring) || ring_wants_opening(host->thin.ring));
	assert_int_equal(ring_write(host->whole.ring, &frame, host->whole.limits, &err), 0);
	assert_int_equal(ring_write(host->thin.ring, &frame, host->thin.limits, &err), 0);
	buffer_free(&frame.rows);
	sample_settle(sample);
}

static void thin_if_due(struct copy *copy)
{
	struct thinning_order order;
	struct segment_range made;
	struct error err = { "" };
	static const atomic_bool never;
	if (!ring_begin_thinning(copy->ring, copy->limits, &order))
		return;
	int code = thinning_run(&copy->store, &order, &never, &made, &err);
	assert_string_equal(err.message, "");
	assert_in_range(store_total_bytes(&copy->store), 1, CAP);
	ring_end_thinning(copy->ring, code, made);
}

int recorded_twice_open(void **state)
{
	struct host *host = *state = xcalloc(1, sizeof *host);
	struct sample *sample = &host->sample;
	*sample = (struct sample){ .time_ms = START_MS, .clock_ms = HOUR_MS, .interval_ms = INTERVAL_MS };
	values_forget(sample->host, HOST_FIELD_COUNT);
	*ARRAY_PUSH(&sample->devices[DEVICE_FILESYSTEM]) =
		device_new(++sample->last_id, DEVICE_FILESYSTEM, "/");
	*ARRAY_PUSH(&sample->cgroups) = cgroup_new(++sample->last_id, "/0");
	*ARRAY_PUSH(&sample->cgroups) = cgroup_new(++sample->last_id, "/1");
	open_copy(&host->whole, GIB);
	open_copy(&host->thin, CAP);
	while (sample->seq < SAMPLES) {
		take_sample(host);
		thin_if_due(&host->thin);
	}
	return 0;
}

int recorded_twice_close(void **state)
{
	SCOPED struct host *host = *state;
	close_copy(&host->whole);
	close_copy(&host->thin);
	sample_free(&host->sample);
	return 0;
}

int64_t time_of(int64_t seq)
{
	return START_MS + seq * INTERVAL_MS + (seq >= RESTART_AT ? HOUR_MS : 0);
}
