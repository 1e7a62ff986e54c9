/* Records made-up days through the store's own code: make_day STORE BUSY_PERCENT [DAYS [PROCESSES]].
 * They end now, and have 1,000 processes in 100 cgroups every 10 s. The busy ones change in every sample, the
 * others in one of a hundred, and one process a sample is replaced. Pid 1 is busy and lives throughout.
 *
 * To save time, all but the last two days have a third of the samples, and their processes change only in
 * bursts. As many come and go, so their thinned files are much the same. */
#include "lib/base/alloc.h"
#include "lib/base/clock.h"
#include "lib/base/log.h"
#include "lib/base/units.h"
#include "lib/history/thinning.h"
#include "lib/store/ring.h"
#include "tests/unit/dice.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

enum {
	SHORT_LIVED = 50, /* the last ones */
	SERVICES = 100,
	INTERVAL_MS = 10000,
	SPARSENESS = 3,
	PROCESSES_PER_BURST_SAMPLE = 100, /* a burst comes every 5 minutes for 1,000 processes */
	SAMPLES_PER_MARK = 360,
	PAGE_BYTES = 4096,
};

struct day {
	struct sample sample;
	struct dice dice;
	pid_t last_pid;
	int64_t busy_percent, days, processes;
	int64_t end_ms;
};

static int64_t roll(struct day *day, double low, double high)
{
	return (int64_t)dice_uniform(&day->dice, low, high);
}

static struct cgroup *cgroup_of(const struct day *day, pid_t pid)
{
	return day->sample.cgroups.items[pid % SERVICES];
}

static struct process *add_process(struct day *day)
{
	struct sample *sample = &day->sample;
	struct process *process = *ARRAY_PUSH(&sample->processes) = process_new(++sample->last_id);
	process->pid = ++day->last_pid;
	process->start_ticks = sample->clock_ms / 10;
	process->started_ms = sample->time_ms;
	snprintf(process->name, sizeof process->name, "program-%d", process->pid % SERVICES);
	const char *path = cgroup_of(day, process->pid)->path, *unit = strrchr(path, '/') + 1;
	process->identity = identity_copy(
		&(struct identity){ "root", path, unit, unit, process->name, "/usr/local/bin/program" });
	for (enum process_field field = 0; field <= PROCESS_cpu_seconds; field++)
		process->value[field] = process_fields.items[field].unit == UNIT_BYTES
		                                ? PAGE_BYTES * roll(day, 1000, 20000)
		                                : roll(day, 1, 100);
	return process;
}

static void replace_process(struct day *day)
{
	struct sample *sample = &day->sample;
	struct process **oldest = &sample->processes.items[day->processes - SHORT_LIVED];
	*ARRAY_PUSH(&sample->departed_processes) = *oldest;
	sample_add_event(sample, EVENT_EXIT, *oldest, NULL);
	int64_t *report = (*oldest)->exit_value = xcalloc(EXIT_FIELD_COUNT, sizeof *report);
	report[EXIT_peak_bytes] = (*oldest)->value[PROCESS_anon_bytes] + (*oldest)->value[PROCESS_file_bytes];
	report[EXIT_cpu_seconds] = (*oldest)->value[PROCESS_cpu_seconds];
	memmove(oldest, oldest + 1, (SHORT_LIVED - 1) * sizeof(void *));
	sample->processes.count--;
	sample_add_event(sample, EVENT_START, add_process(day), NULL);
}

static void run_process(struct day *day, struct process *process)
{
	int64_t *value = process->value, growth = PAGE_BYTES * roll(day, -8, 9);
	process_set(process, PROCESS_cpu_seconds,
	            cpu_time_rounded(value[PROCESS_cpu_seconds]) + 10000 * roll(day, 1, 20));
	value[PROCESS_minor_faults] += roll(day, 0, 500);
	value[PROCESS_anon_bytes] = llabs(value[PROCESS_anon_bytes] + growth);
	struct cgroup *cgroup = cgroup_of(day, process->pid);
	cgroup->value[CGROUP_anon_bytes] += growth;
	cgroup->subject.changed = true;
}

static void advance(struct day *day)
{
	struct sample *sample = &day->sample;
	int64_t stride = day->end_ms - sample->time_ms > 2 * DAY_MS ? SPARSENESS : 1;
	int64_t burst = stride == 1 ? 1 : 1 + day->processes / PROCESSES_PER_BURST_SAMPLE;
	sample->seq++;
	sample->interval_ms = stride * INTERVAL_MS;
	sample->time_ms += sample->interval_ms;
	sample->clock_ms += sample->interval_ms;
	for (enum host_field field = 0; field < HOST_FIELD_COUNT; field++)
		sample->host[field] = host_fields.items[field].kind == KIND_COUNTER
		                              ? sample->host[field] + roll(day, 0, 100000)
		                              : roll(day, GIB, 2 * GIB);
	sample->host[HOST_mem_total_bytes] = 64 * GIB;
	for (int i = 0; i < stride; i++)
		replace_process(day);
	double chance = 1 - pow(0.99, (double)(stride * burst));
	for (int i = 0; sample->seq % burst == 0 && i < day->processes; i++)
		if (i % 100 < day->busy_percent || dice_chance(&day->dice, chance))
			run_process(day, sample->processes.items[i]);
	if (sample->seq % SAMPLES_PER_MARK == 0)
		sample_add_event(sample, EVENT_MARK, NULL, "deploy");
}

static void populate(struct day *day)
{
	struct sample *sample = &day->sample;
	day->end_ms = clock_wall_ms();
	/* The last segment is nearly full, which is the most that a reader finds unthinned. */
	sample->time_ms = day->end_ms - day->days * DAY_MS + (day->days > 1 ? 3 * HOUR_MS : 0);
	sample->clock_ms = HOUR_MS;
	for (int i = 0; i < SERVICES; i++) {
		SCOPED char *path = xasprintf("/system.slice/program-%02d.service", i);
		struct cgroup *cgroup = *ARRAY_PUSH(&sample->cgroups) = cgroup_new(++sample->last_id, path);
		for (enum cgroup_field field = 0; field < CGROUP_FIELD_COUNT; field++)
			cgroup->value[field] = roll(day, GIB, 2 * GIB);
	}
	while ((int64_t)sample->processes.count < day->processes)
		add_process(day);
}

static int thin(struct ring *ring, const struct store *store, struct ring_limits limits, struct error *err)
{
	struct thinning_order order;
	struct segment_range made;
	if (!ring_begin_thinning(ring, limits, &order))
		return 0;
	static const atomic_bool never;
	clock_t began = clock();
	int code = thinning_run(store, &order, &never, &made, err);
	ring_end_thinning(ring, code, made);
	SCOPED char *path = store_thinned_path(store, made);
	printf("%s: %" PRId64 " KiB, in %.1f s of CPU time\n", path, store_file_bytes(path) / KIB,
	       (double)(clock() - began) / CLOCKS_PER_SEC);
	return code;
}

static int record(struct day *day, const struct store *store, struct error *err)
{
	struct ring *ring = NULL;
	struct framer framer = { 0 };
	struct ring_limits limits = { GIB, 30 * DAY_MS };
	int code =
		ring_open(store, &(struct boot){ "day", HOUR_MS }, &ring, &(struct ring_position){ 0 }, err);
	while (code == 0 && day->sample.time_ms < day->end_ms) {
		advance(day);
		struct frame frame = frame_make(&framer, &day->sample, ring_wants_opening(ring));
		code = ring_write(ring, &frame, limits, err);
		code = code < 0 ? code : thin(ring, store, limits, err);
		buffer_free(&frame.rows);
		sample_settle(&day->sample);
	}
	ring_close(ring);
	return code;
}

int main(int argc, char **argv)
{
	struct day day = { .days = 1, .processes = 1000 };
	struct error err = { "usage: make_day STORE BUSY_PERCENT [DAYS [PROCESSES]]" };
	SCOPED_STORE store = STORE_UNOPENED;
	bool is_made = argc >= 3 && argc <= 5 &&
	               number_parse(argv[2], 1, 100, &day.busy_percent, &err) == 0 &&
	               (argc < 4 || number_parse(argv[3], 1, 365, &day.days, &err) == 0) &&
	               (argc < 5 || number_parse(argv[4], 100, 100000, &day.processes, &err) == 0) &&
	               store_claim(&store, argv[1], &err) == 0;
	populate(&day);
	is_made = is_made && record(&day, &store, &err) == 0;
	if (!is_made)
		log_error("%s", err.message);
	sample_free(&day.sample);
	return is_made ? EXIT_SUCCESS : EXIT_FAILURE;
}
