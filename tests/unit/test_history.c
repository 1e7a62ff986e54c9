#include "lib/base/alloc.h"
#include "lib/base/clock.h"
#include "lib/base/units.h"
#include "lib/history/history.h"
#include "lib/history/tally.h"
#include "lib/store/replay.h"
#include "lib/store/ring.h"
#include "tests/unit/scratch.h"

#include <math.h>
#include <unistd.h>

#define START_MS (20000 * DAY_MS)
#define INTERVAL_MS (10 * SECOND_MS)
#define ALWAYS .begin_ms = INT64_MIN, .end_ms = INT64_MAX

struct rig {
	void *folder;
	struct store store;
	struct ring *ring;
	struct framer framer;
	struct sample sample;
	struct history history;
	struct ranking ranking;
	size_t total;
};

static int set_up(void **state)
{
	struct rig *rig = *state = xcalloc(1, sizeof *rig);
	struct error err;
	rig->store = STORE_UNOPENED;
	rig->sample = (struct sample){ .time_ms = START_MS, .interval_ms = INTERVAL_MS };
	values_forget(rig->sample.host, HOST_FIELD_COUNT);
	return scratch_make(&rig->folder) < 0 || store_claim(&rig->store, rig->folder, &err) < 0 ||
	       ring_open(&rig->store, &(struct boot){ "boot" }, &rig->ring, &(struct ring_position){ 0 },
	                 &err) < 0;
}

static int tear_down(void **state)
{
	SCOPED struct rig *rig = *state;
	ring_close(rig->ring);
	store_close(&rig->store);
	sample_free(&rig->sample);
	history_free(&rig->history);
	ranking_free(&rig->ranking);
	return scratch_remove(&rig->folder);
}

static void record(struct rig *rig, int samples)
{
	struct sample *sample = &rig->sample;
	for (struct error err; samples > 0; samples--) {
		sample->seq++;
		struct frame frame = frame_make(&rig->framer, sample, ring_wants_opening(rig->ring));
		assert_int_equal(
			ring_write(rig->ring, &frame, (struct ring_limits){ GIB, 30 * DAY_MS }, &err), 0);
		buffer_free(&frame.rows);
		sample_settle(sample);
		sample->time_ms += INTERVAL_MS;
		sample->clock_ms += INTERVAL_MS;
	}
}

static struct process *start(struct rig *rig, pid_t pid, pid_t ppid, const char *service, int64_t bytes)
{
	struct process *process = *ARRAY_PUSH(&rig->sample.processes) = process_new(++rig->sample.last_id);
	process->pid = pid;
	process->ppid = ppid;
	process->start_ticks = process->subject.id;
	process->started_ms = rig->sample.time_ms;
	process->subject.changed = process->subject.relabelled = true;
	process->identity = identity_copy(&(struct identity){ .service = service, .program = "program" });
	process->value[PROCESS_anon_bytes] = bytes;
	sample_add_event(&rig->sample, EVENT_START, process, NULL);
	return process;
}

static void end_newest(struct rig *rig)
{
	struct process *process = rig->sample.processes.items[--rig->sample.processes.count];
	*ARRAY_PUSH(&rig->sample.departed_processes) = process;
	sample_add_event(&rig->sample, EVENT_EXIT, process, NULL);
}

static const struct spread *read_track(struct rig *rig, struct history_query query, const char *id)
{
	struct error err;
	history_free(&rig->history);
	assert_int_equal(history_read(&rig->store, &query, &rig->history, &err), 0);
	return history_track(&rig->history, id)->values;
}

static void an_empty_store_has_no_points(void **state)
{
	struct rig *rig = *state;
	read_track(rig, (struct history_query){ HISTORY_HOST, ALWAYS, .points = 10 }, "used_bytes");
	assert_int_equal(rig->history.count, 0);
	assert_int_equal(rig->history.begin_ms, UNKNOWN);
}

static void a_point_keeps_the_spike_and_the_dip_of_one_sample(void **state)
{
	struct rig *rig = *state;
	struct process *process = start(rig, 7, 1, "a", 100);
	for (int i = 0; i < 1000; i++) {
		process_set(process, PROCESS_anon_bytes, i == 333 ? 900 : i == 777 ? 5 : 100);
		record(rig, 1);
	}
	const struct spread *values = read_track(
		rig, (struct history_query){ HISTORY_PROCESS, 7, ALWAYS, .points = 10 }, "private_bytes");
	assert_int_equal(rig->history.count, 10);
	assert_int_equal(rig->history.samples, 1000);
	assert_true(values[3].high == 900 && values[3].low == 100 && fabs(values[3].mean - 108) < 1e-6);
	assert_true(values[7].low == 5 && values[9].high == 100);
	assert_true(isnan(history_track(&rig->history, "fds")->values[0].mean));
}

static void a_counter_that_steps_back_has_no_rate(void **state)
{
	struct rig *rig = *state;
	static const int64_t counts[] = { 100, 150, 20, 220 };
	for (size_t i = 0; i < ARRAY_SIZE(counts); i++) {
		rig->sample.host[HOST_major_faults] = counts[i];
		record(rig, 1);
	}
	const struct spread *rates = read_track(
		rig, (struct history_query){ HISTORY_HOST, ALWAYS, .points = 100 }, "major_faults");
	assert_true(isnan(rates[0].mean) && rates[1].mean == 5 && isnan(rates[2].mean) &&
	            rates[3].mean == 20);
}

static void a_reused_pid_is_another_process(void **state)
{
	struct rig *rig = *state;
	record(rig, 50);
	start(rig, 7, 1, "a", 100);
	record(rig, 5);
	end_newest(rig);
	start(rig, 7, 1, "b", 200);
	record(rig, 50);
	struct history_query query = { HISTORY_PROCESS, 7, ALWAYS, .points = 100 };
	assert_true(read_track(rig, query, "anon_bytes")[0].high == 200);
	assert_string_equal(rig->history.process->identity->service, "b");
	query.end_ms = START_MS + 53 * INTERVAL_MS;
	assert_true(read_track(rig, query, "anon_bytes")[0].high == 100);
	read_track(rig, (struct history_query){ HISTORY_PROCESS, 7, 1, ALWAYS, .points = 5 }, "anon_bytes");
	assert_int_equal(rig->history.count, 5);
	assert_int_equal(rig->history.events.count, 2);
	assert_string_equal(event_kind_names[rig->history.events.items[1]->event.kind], "exit");
}

static void a_service_sums_its_processes_and_shows_restarts_and_gaps(void **state)
{
	struct rig *rig = *state;
	start(rig, 2, 1, "web-a", 5000);
	start(rig, 7, 1, "web*", 100)->value[PROCESS_minor_faults] = 50;
	record(rig, 2);
	start(rig, 8, 7, "web*", 10)->value[PROCESS_minor_faults] = 9000;
	record(rig, 1);
	end_newest(rig);
	end_newest(rig);
	sample_add_event(&rig->sample, EVENT_MARK, NULL, "deploy");
	record(rig, 2);
	start(rig, 9, 1, "web*", 30);
	record(rig, 1);
	rig->sample.time_ms += MINUTE_MS;
	record(rig, 1);
	const struct spread *values = read_track(
		rig, (struct history_query){ HISTORY_SERVICE, .name = "web*", ALWAYS, .points = 100 },
		"anon_bytes");
	const struct history *history = &rig->history;
	assert_int_equal(history->count, 5);
	assert_true(values[1].mean == 100 && values[2].mean == 110 && values[3].mean == 30);
	assert_true(history_track(history, "minor_faults")->values[2].high == 0);
	assert_true(!history->points[2].after_gap && history->points[3].after_gap &&
	            history->points[4].after_gap);
	static const char *const kinds[] = { "start", "exit", "mark", "start" };
	assert_int_equal(history->events.count, ARRAY_SIZE(kinds));
	for (size_t i = 0; i < ARRAY_SIZE(kinds); i++)
		assert_string_equal(event_kind_names[history->events.items[i]->event.kind], kinds[i]);
}

static void a_flood_of_events_spares_those_of_other_kinds(void **state)
{
	struct rig *rig = *state;
	sample_add_event(&rig->sample, EVENT_MARK, NULL, "deploy");
	for (int i = 0; i < 100 * HISTORY_MAX_EVENTS; i++)
		sample_add_event(&rig->sample, EVENT_OOM_KILL, NULL, NULL);
	record(rig, 1);
	read_track(rig, (struct history_query){ HISTORY_HOST, ALWAYS, .points = 1 }, "used_bytes");
	assert_true(rig->history.lacks_events);
	assert_int_equal(rig->history.events.count, HISTORY_MAX_EVENTS + 1);
	assert_string_equal(rig->history.events.items[0]->event.detail, "deploy");
}

static void too_much_work_is_thinned_evenly_and_makes_no_gaps(void **state)
{
	struct rig *rig = *state;
	enum { WORKERS = 400, SAMPLES = 4000 };
	for (int i = 0; i < WORKERS; i++)
		start(rig, 2 + i, 1, "pool", 1);
	record(rig, SAMPLES);
	const struct spread *values = read_track(
		rig, (struct history_query){ HISTORY_SERVICE, .name = "pool", ALWAYS, .points = 8 },
		"anon_bytes");
	assert_true(rig->history.is_thinned && rig->history.samples < SAMPLES / 3);
	assert_int_equal(rig->history.count, 8);
	for (size_t i = 0; i < rig->history.count; i++)
		assert_true(values[i].low == WORKERS && !rig->history.points[i].after_gap);
}

static struct process *exec_newest(struct rig *rig, const char *service, const char *program)
{
	struct process *before = rig->sample.processes.items[--rig->sample.processes.count];
	*ARRAY_PUSH(&rig->sample.departed_processes) = before;
	struct process *process = start(rig, before->pid, before->ppid, service, 0);
	rig->sample.events.items[rig->sample.events.count - 1].kind = EVENT_EXEC;
	identity_release(process->identity);
	process->identity = identity_copy(&(struct identity){ .service = service, .program = program });
	process->start_ticks = before->start_ticks;
	memcpy(process->value, before->value, sizeof process->value);
	return process;
}

static void what_a_launcher_in_the_same_unit_starts_is_no_worker(void **state)
{
	struct rig *rig = *state;
	start(rig, 7, 1, "unit", 1);
	record(rig, 1);
	exec_newest(rig, "unit", "launcher");
	record(rig, 1);
	start(rig, 8, 7, "unit", 1);
	record(rig, 1);
	start(rig, 9, 8, "unit", 1);
	record(rig, 1);
	end_newest(rig);
	end_newest(rig);
	exec_newest(rig, "unit", "program");
	record(rig, 1);
	read_track(rig, (struct history_query){ HISTORY_SERVICE, .name = "unit", ALWAYS, .points = 9 },
	           "anon_bytes");
	static const pid_t pids[] = { 7, 7, 8, 8, 7 };
	assert_int_equal(rig->history.events.count, ARRAY_SIZE(pids));
	for (size_t i = 0; i < ARRAY_SIZE(pids); i++)
		assert_int_equal(rig->history.events.items[i]->pid, pids[i]);
}

static struct ranked **rank(struct rig *rig, struct ranking_query query, enum ranking_order order)
{
	struct error err;
	ranking_free(&rig->ranking);
	query.limit = query.limit ? query.limit : 10;
	assert_int_equal(tally_read(&rig->store, &query, &rig->ranking, &err), 0);
	ranking_sort(&rig->ranking, order, &rig->total);
	return rig->ranking.items;
}

static void add_to(struct process *process, enum process_field field, int64_t amount)
{
	process_set(process, field, or_zero(process->value[field]) + amount);
}

static void report_exit(struct process *process, int64_t written_bytes, int64_t peak_bytes)
{
	process->exit_value = xcalloc(EXIT_FIELD_COUNT, sizeof *process->exit_value);
	process->exit_value[EXIT_written_bytes] = written_bytes;
	process->exit_value[EXIT_peak_bytes] = peak_bytes;
}

static void each_order_has_its_own_culprit(void **state)
{
	struct rig *rig = *state;
	struct process *large = start(rig, 2, 1, "large", 9000), *slow = start(rig, 3, 1, "slow", 100);
	struct process *spiky = start(rig, 4, 1, "spiky", 100), *gone = start(rig, 5, 1, "gone", 100);
	for (int i = 0; i < 4; i++) {
		process_set(slow, PROCESS_anon_bytes, 100 + 10 * i);
		process_set(spiky, PROCESS_anon_bytes, i == 1 ? 900 : 100);
		if (i < 3)
			process_set(gone, PROCESS_anon_bytes, i == 1 ? 500 : 100);
		else
			end_newest(rig);
		add_to(large, PROCESS_cpu_seconds, 1000000);
		record(rig, 1);
	}
	struct ranking_query query = { HISTORY_PROCESS, ALWAYS };
	struct ranked **first = rank(rig, query, RANK_BY_GROWTH);
	assert_true(first[0]->pid == 5 && first[0]->is_gone && first[1]->pid == 3 && !first[1]->is_gone);
	assert_true(ranking_amount(&rig->ranking, first[0], RANK_BY_GROWTH) == 400);
	assert_int_equal(first[0]->last_ms, START_MS + 2 * INTERVAL_MS);
	assert_int_equal(rank(rig, query, RANK_BY_RISE)[0]->pid, 4);
	first = rank(rig, query, RANK_BY_SIZE);
	assert_true(first[0]->pid == 2 && first[3]->pid == 5 && rig->total == 4);
	assert_true(ranking_amount(&rig->ranking, rank(rig, query, RANK_BY_CPU)[0], RANK_BY_CPU) == 3);
	/* A range that holds one sample has what that sample's rates cover. */
	query.begin_ms = START_MS + INTERVAL_MS / 2;
	query.end_ms = query.begin_ms + INTERVAL_MS;
	assert_true(ranking_amount(&rig->ranking, rank(rig, query, RANK_BY_CPU)[0], RANK_BY_CPU) == 1);
	query = (struct ranking_query){ HISTORY_PROCESS, START_MS + 3 * INTERVAL_MS, INT64_MAX };
	rank(rig, query, RANK_BY_SIZE);
	assert_int_equal(rig->total, 3);
}

static void a_counter_counts_once_across_an_exec_a_restart_of_the_agent_and_an_exit(void **state)
{
	struct rig *rig = *state;
	struct error err;
	struct process *process = start(rig, 7, 1, "shell", 1);
	process->value[PROCESS_written_bytes] = 1000;
	record(rig, 2);
	process = exec_newest(rig, "writer", "writer");
	add_to(process, PROCESS_written_bytes, 1);
	record(rig, 2);
	ring_close(rig->ring);
	assert_int_equal(ring_open(&rig->store, &(struct boot){ "boot" }, &rig->ring,
	                           &(struct ring_position){ 0 }, &err),
	                 0);
	process->subject.id = 1;
	add_to(process, PROCESS_written_bytes, 20);
	record(rig, 2);
	report_exit(process, 1321, 5000);
	end_newest(rig);
	record(rig, 1);
	const struct ranked *first =
		rank(rig, (struct ranking_query){ HISTORY_PROCESS, ALWAYS }, RANK_BY_IO)[0];
	assert_true(rig->total == 1 && first->values[PROCESS_written_bytes] == 321 && first->peak_bytes == 1);
	first = rank(rig, (struct ranking_query){ HISTORY_SERVICE, ALWAYS }, RANK_BY_IO)[0];
	assert_string_equal(first->name, "writer");
	assert_int_equal(first->values[PROCESS_written_bytes], 321);
}

static void a_process_that_no_sample_saw_has_the_figures_of_its_exit(void **state)
{
	struct rig *rig = *state;
	record(rig, 2);
	struct process *brief = *ARRAY_PUSH(&rig->sample.departed_processes) =
		process_new(++rig->sample.last_id);
	brief->pid = 7;
	brief->is_brief = true;
	brief->started_ms = rig->sample.time_ms - SECOND_MS;
	brief->value[PROCESS_peak_bytes] = 400;
	brief->value[PROCESS_written_bytes] = 50;
	report_exit(brief, 50, 400);
	sample_add_event(&rig->sample, EVENT_EXIT, brief, NULL);
	record(rig, 1);
	const struct ranked *first =
		rank(rig, (struct ranking_query){ HISTORY_PROCESS, ALWAYS }, RANK_BY_GROWTH)[0];
	assert_true(rig->total == 1 && first->is_gone && first->peak_bytes == 400);
	assert_int_equal(first->values[PROCESS_written_bytes], 50);
}

static void thinning_and_thousands_of_exits_lose_no_byte_and_no_culprit(void **state)
{
	struct rig *rig = *state;
	enum { BUSY = 150, SAMPLES = 2600, CULPRIT = 1000 + 1777 };
	for (int i = 0; i < BUSY; i++)
		start(rig, 2 + i, 1, "pool", 1)->value[PROCESS_written_bytes] = 0;
	record(rig, 1);
	for (int i = 0; i < SAMPLES; i++) {
		for (int j = 0; j < BUSY; j++)
			add_to(rig->sample.processes.items[j], PROCESS_written_bytes, 1);
		if (i)
			end_newest(rig);
		start(rig, 1000 + i, 1, "jobs", 1000 + i == CULPRIT ? 900 : 5)->value[PROCESS_written_bytes] =
			7;
		record(rig, 1);
	}
	struct ranked **first = rank(rig, (struct ranking_query){ HISTORY_PROCESS, ALWAYS }, RANK_BY_GROWTH);
	assert_true(rig->ranking.is_thinned && rig->ranking.count < SAMPLES / 2);
	assert_true(first[0]->pid == CULPRIT && rig->total == BUSY + SAMPLES);
	assert_int_equal(first[0]->last_ms, START_MS + (CULPRIT - 1000 + 1) * INTERVAL_MS);
	first = rank(rig, (struct ranking_query){ HISTORY_SERVICE, ALWAYS }, RANK_BY_IO);
	assert_int_equal(first[0]->values[PROCESS_written_bytes], BUSY * SAMPLES);
	assert_int_equal(first[1]->values[PROCESS_written_bytes], 7 * SAMPLES);
}

static void what_a_fork_inherits_is_no_growth(void **state)
{
	struct rig *rig = *state;
	start(rig, 2, 1, "db", 1000 * MIB);
	record(rig, 2);
	struct process *fork = start(rig, 3, 2, "db", 1000 * MIB);
	fork->value[PROCESS_minor_faults] = 10 * MIB / sysconf(_SC_PAGESIZE);
	/* Huge pages take few faults too. */
	start(rig, 4, 2, "db", 0);
	record(rig, 1);
	process_set(exec_newest(rig, "job", "job"), PROCESS_anon_bytes, 400 * MIB);
	record(rig, 1);
	end_newest(rig);
	end_newest(rig);
	record(rig, 1);
	struct ranking_query query = { HISTORY_PROCESS, ALWAYS };
	struct ranked **first = rank(rig, query, RANK_BY_GROWTH);
	assert_true(first[0]->pid == 4 &&
	            ranking_amount(&rig->ranking, first[0], RANK_BY_GROWTH) == 400 * MIB);
	assert_true(first[1]->pid == 3 && first[1]->peak_bytes == 1000 * MIB);
	query.match = "3";
	assert_true(ranking_amount(&rig->ranking, rank(rig, query, RANK_BY_RISE)[0], RANK_BY_RISE) ==
	            10 * MIB);
}

static void a_service_of_short_jobs_has_all_their_work_and_their_script_is_listed(void **state)
{
	struct rig *rig = *state;
	enum { JOBS = 50 };
	start(rig, 2, 1, "idle", 1)->value[PROCESS_written_bytes] = 0;
	struct process *script = start(rig, 3, 1, "jobs", 1);
	script->value[PROCESS_written_bytes] = script->value[PROCESS_children_io_bytes] = 0;
	record(rig, 1);
	for (int i = 0; i < JOBS; i++) {
		struct process *job = start(rig, 10 + i, 3, "jobs", 20);
		job->start_ticks = (rig->sample.clock_ms / SECOND_MS - 5) * sysconf(_SC_CLK_TCK);
		job->value[PROCESS_minor_faults] = 70;
		record(rig, 1);
		end_newest(rig);
		add_to(script, PROCESS_children_io_bytes, 1);
	}
	const struct spread *rates = read_track(
		rig, (struct history_query){ HISTORY_SERVICE, .name = "jobs", ALWAYS, .points = 100 },
		"minor_faults");
	assert_int_equal(rig->history.count, 1 + JOBS);
	for (int i = 1; i <= JOBS; i++)
		assert_true(rates[i].mean == 7 &&
		            history_track(&rig->history, "anon_bytes")->values[i].mean == 21);
	assert_int_equal(rank(rig, (struct ranking_query){ HISTORY_PROCESS, ALWAYS }, RANK_BY_IO)[0]->pid, 3);
}

static void a_seek_among_many_of_one_name_reads_the_same_values(void **state)
{
	struct rig *rig = *state;
	start(rig, 2, 1, "jobs", 11);
	for (int i = 0; i < 50; i++) {
		start(rig, 10 + i, 2, "jobs", 100 + i);
		record(rig, 1);
		end_newest(rig);
	}
	struct replay *replay =
		replay_open(&rig->store, &(struct replay_filter){ START_MS + 5 * INTERVAL_MS, INT64_MAX,
	                                                          .processes = true, .name = "jobs" });
	for (int i = 5; i < 50; i++) {
		const struct sample *sample = replay_next(replay);
		assert_int_equal(sample->processes.count, 2);
		assert_int_equal(sample->processes.items[0]->value[PROCESS_anon_bytes], 11);
		assert_int_equal(sample->processes.items[1]->value[PROCESS_anon_bytes], 100 + i);
	}
	assert_int_equal(replay_close(replay), 0);
}

static void a_file_system_that_was_full_for_a_while_is_first(void **state)
{
	struct rig *rig = *state;
	static const char *const names[] = { "/", "/inodes", "/space" };
	struct device *all[ARRAY_SIZE(names)];
	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		all[i] = *ARRAY_PUSH(&rig->sample.devices[DEVICE_FILESYSTEM]) =
			device_new(++rig->sample.last_id, DEVICE_FILESYSTEM, names[i]);
		all[i]->value[DEVICE_inodes] = 100;
	}
	for (int step = 0; step < 3; step++) {
		for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
			all[i]->value[DEVICE_used_bytes] = i == 0 ? 50 : i == 2 && step == 1 ? 100 : 1;
			all[i]->value[DEVICE_available_bytes] = 100 - all[i]->value[DEVICE_used_bytes];
			all[i]->value[DEVICE_used_inodes] = i == 1 && step == 1 ? 99 : 1;
			all[i]->subject.changed = true;
		}
		record(rig, 1);
	}
	struct ranked **first = rank(rig, (struct ranking_query){ HISTORY_FILESYSTEM, ALWAYS }, RANK_BY_BUSY);
	assert_string_equal(first[0]->name, "/space");
	assert_string_equal(first[1]->name, "/inodes");
	assert_true(ranking_amount(&rig->ranking, first[0], RANK_BY_BUSY) == 1);
}

#define WITH_STORE(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		WITH_STORE(an_empty_store_has_no_points),
		WITH_STORE(a_point_keeps_the_spike_and_the_dip_of_one_sample),
		WITH_STORE(a_counter_that_steps_back_has_no_rate),
		WITH_STORE(a_reused_pid_is_another_process),
		WITH_STORE(a_service_sums_its_processes_and_shows_restarts_and_gaps),
		WITH_STORE(a_flood_of_events_spares_those_of_other_kinds),
		WITH_STORE(too_much_work_is_thinned_evenly_and_makes_no_gaps),
		WITH_STORE(what_a_launcher_in_the_same_unit_starts_is_no_worker),
		WITH_STORE(each_order_has_its_own_culprit),
		WITH_STORE(a_counter_counts_once_across_an_exec_a_restart_of_the_agent_and_an_exit),
		WITH_STORE(a_process_that_no_sample_saw_has_the_figures_of_its_exit),
		WITH_STORE(thinning_and_thousands_of_exits_lose_no_byte_and_no_culprit),
		WITH_STORE(what_a_fork_inherits_is_no_growth),
		WITH_STORE(a_service_of_short_jobs_has_all_their_work_and_their_script_is_listed),
		WITH_STORE(a_seek_among_many_of_one_name_reads_the_same_values),
		WITH_STORE(a_file_system_that_was_full_for_a_while_is_first),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
