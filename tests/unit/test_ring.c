#include "lib/base/clock.h"
#include "lib/base/file.h"
#include "lib/base/units.h"
#include "lib/store/ledger.h"
#include "lib/store/recording.h"
#include "lib/store/replay.h"
#include "lib/store/ring.h"
#include "tests/unit/scratch.h"

#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <signal.h>
#include <sys/inotify.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MOST_SAMPLES = 4000, MOST_PROCESSES = 60, INTERVAL_MS = 10000 };

/* A made-up host that is recorded, and a digest of every sample that it has been. */
struct recorder {
	struct store store;
	struct ring *ring;
	struct ring_limits limits;
	struct framer framer;
	struct sample sample;
	unsigned seed;
	pid_t last_pid;
	uint64_t digests[MOST_SAMPLES];
};

static void mix(uint64_t *digest, const void *bytes, size_t length)
{
	for (size_t i = 0; i < length; i++)
		*digest = (*digest ^ ((const unsigned char *)bytes)[i]) * 0x100000001b3;
}

static uint64_t digest_of(const struct sample *sample)
{
	uint64_t digest = (uint64_t)sample->time_ms;
	mix(&digest, sample->host, sizeof sample->host);
	for (size_t i = 0; i < sample->processes.count; i++) {
		const struct process *process = sample->processes.items[i];
		mix(&digest, &process->pid, sizeof process->pid);
		mix(&digest, process->name, strlen(process->name));
		mix(&digest, process->value, sizeof process->value);
	}
	for (size_t i = 0; i < sample->cgroups.count; i++)
		mix(&digest, sample->cgroups.items[i]->value, sizeof sample->cgroups.items[i]->value);
	for (size_t i = 0; i < sample->events.count; i++)
		mix(&digest, &sample->events.items[i].process->pid, sizeof(pid_t));
	return digest;
}

static int64_t roll(struct recorder *recorder, int64_t bound)
{
	return ((int64_t)rand_r(&recorder->seed) << 20 ^ rand_r(&recorder->seed)) % bound;
}

static int64_t any_value(struct recorder *recorder)
{
	return roll(recorder, 8) ? roll(recorder, INT64_C(1) << (1 + roll(recorder, 45))) : UNKNOWN;
}

static void change_processes(struct recorder *recorder)
{
	struct sample *sample = &recorder->sample;
	size_t kept = 0;
	for (size_t i = 0; i < sample->processes.count; i++) {
		struct process *process = sample->processes.items[i];
		if (roll(recorder, 10) == 0)
			process_set(process, roll(recorder, PROCESS_FIELD_COUNT), any_value(recorder));
		if (roll(recorder, 200)) {
			sample->processes.items[kept++] = process;
			continue;
		}
		*ARRAY_PUSH(&sample->departed_processes) = process;
		sample_add_event(sample, EVENT_EXIT, process, NULL);
	}
	sample->processes.count = kept;
	while (sample->processes.count < MOST_PROCESSES && roll(recorder, 3)) {
		struct process *process = *ARRAY_PUSH(&sample->processes) = process_new(++sample->last_id);
		process->pid = ++recorder->last_pid;
		snprintf(process->name, sizeof process->name, "p%d\xff\n'", process->pid);
	}
}

static void record(struct recorder *recorder, int samples)
{
	struct sample *sample = &recorder->sample;
	for (int i = 0; i < samples; i++) {
		sample->seq++;
		sample->time_ms += INTERVAL_MS;
		sample->clock_ms += INTERVAL_MS;
		sample->host[roll(recorder, HOST_FIELD_COUNT)] = any_value(recorder);
		change_processes(recorder);
		if (roll(recorder, 4) == 0) {
			sample->cgroups.items[0]->value[roll(recorder, CGROUP_FIELD_COUNT)] =
				any_value(recorder);
			sample->cgroups.items[0]->subject.changed = true;
		}
		recorder->digests[sample->seq] = digest_of(sample);
		struct frame frame =
			frame_make(&recorder->framer, sample, ring_wants_opening(recorder->ring));
		struct error err = { "" };
		assert_int_equal(ring_write(recorder->ring, &frame, recorder->limits, &err), 0);
		buffer_free(&frame.rows);
		sample_settle(sample);
		assert_in_range(store_total_bytes(&recorder->store), 1, recorder->limits.max_bytes);
	}
}

static struct ring_position open_ring(struct recorder *recorder, struct boot boot)
{
	struct ring_position position;
	ring_close(recorder->ring);
	assert_int_equal(ring_open(&recorder->store, &boot, &recorder->ring, &position, &(struct error){ 0 }),
	                 0);
	recorder->sample.clock_ms = boot.uptime_ms + position.clock_offset_ms;
	return position;
}

static struct recorder *start(const char *path, int64_t max_bytes, int64_t max_age_ms)
{
	struct recorder *recorder = xcalloc(1, sizeof *recorder);
	recorder->store = STORE_UNOPENED;
	recorder->limits = (struct ring_limits){ max_bytes, max_age_ms };
	recorder->seed = 7;
	recorder->sample.time_ms = 1800000000000;
	*ARRAY_PUSH(&recorder->sample.cgroups) = cgroup_new(++recorder->sample.last_id, "/a");
	assert_int_equal(store_claim(&recorder->store, path, &(struct error){ 0 }), 0);
	open_ring(recorder, (struct boot){ "first", HOUR_MS });
	return recorder;
}

static void finish(struct recorder *recorder)
{
	ring_close(recorder->ring);
	store_close(&recorder->store);
	sample_free(&recorder->sample);
	free(recorder);
}

/* Checks that every sample from some point on comes back as it was, and gives how many did. */
static int64_t replayed(const struct recorder *recorder, int64_t begin_ms)
{
	struct replay *replay = replay_open(&recorder->store, &(struct replay_filter){ .begin_ms = begin_ms,
	                                                                               .end_ms = INT64_MAX,
	                                                                               .host = true,
	                                                                               .processes = true,
	                                                                               .cgroups = true,
	                                                                               .events = true });
	int64_t count = 0, last_seq = 0;
	for (const struct sample *sample; (sample = replay_next(replay)); count++) {
		assert_true(!count || sample->seq == last_seq + 1);
		last_seq = sample->seq;
		assert_int_equal(digest_of(sample), recorder->digests[sample->seq]);
	}
	assert_int_equal(last_seq, recorder->sample.seq);
	assert_int_equal(replay_close(replay), 0);
	return count;
}

static void what_was_written_comes_back_across_keyframes_and_segments(void **state)
{
	struct recorder *recorder = start(*state, 8 * MIB, 30 * DAY_MS);
	record(recorder, 2500);
	assert_in_range(recording_survey(&recorder->store, false).segments, 2, 16);
	assert_int_equal(replayed(recorder, INT64_MIN), 2500);
	for (int64_t back = 0; back < 2500; back += 311)
		assert_int_equal(replayed(recorder, recorder->sample.time_ms - back * INTERVAL_MS), back + 1);
	finish(recorder);
}

static void a_leap_of_any_length_lands_on_what_was_written(void **state)
{
	struct recorder *recorder = start(*state, 8 * MIB, 30 * DAY_MS);
	record(recorder, 1500);
	for (int64_t stride = 2; stride < 1500; stride *= 3) {
		struct replay *replay =
			replay_open(&recorder->store,
		                    &(struct replay_filter){ WHOLE_RECORDING, .host = true, .processes = true,
		                                             .cgroups = true, .events = true });
		for (int64_t seq = stride; seq <= 1500; seq += stride) {
			replay_skip_to(replay, seq);
			assert_int_equal(digest_of(replay_next(replay)), recorder->digests[seq]);
		}
		replay_skip_to(replay, 1501);
		assert_null(replay_next(replay));
		assert_int_equal(replay_close(replay), 0);
	}
	finish(recorder);
}

static void the_size_cap_counts_every_file_and_keeps_the_newest(void **state)
{
	struct recorder *recorder = start(*state, MIB, 30 * DAY_MS);
	record(recorder, 3000);
	assert_in_range(replayed(recorder, INT64_MIN), 300, 2000);
	finish(recorder);
}

static void segments_expire_by_age(void **state)
{
	struct recorder *recorder = start(*state, GIB, 80 * (int64_t)INTERVAL_MS);
	record(recorder, 200);
	assert_in_range(replayed(recorder, INT64_MIN), 80, 95);
	finish(recorder);
}

static void a_step_of_the_wall_clock_expires_nothing(void **state)
{
	struct recorder *recorder = start(*state, GIB, HOUR_MS);
	record(recorder, 100);
	recorder->sample.time_ms += 365 * DAY_MS;
	record(recorder, 100);
	recorder->sample.time_ms -= 730 * DAY_MS;
	record(recorder, 100);
	assert_int_equal(replayed(recorder, INT64_MIN), 300);
	finish(recorder);
}

static void a_new_run_goes_on_with_the_sequence_and_the_clock(void **state)
{
	struct recorder *recorder = start(*state, GIB, DAY_MS);
	record(recorder, 6);
	struct ring_position position = open_ring(recorder, (struct boot){ "first", 2 * HOUR_MS });
	assert_int_equal(position.seq, 6);
	assert_int_equal(position.clock_offset_ms, 0);
	record(recorder, 6);
	position = open_ring(recorder, (struct boot){ "second", MINUTE_MS });
	assert_int_equal(position.clock_offset_ms, 2 * HOUR_MS + MINUTE_MS);
	record(recorder, 6);
	assert_int_equal(recording_survey(&recorder->store, false).segments, 3);
	assert_int_equal(replayed(recorder, INT64_MIN), 18);
	finish(recorder);
}

static void changes_are_refused_until_there_is_an_opening(void **state)
{
	struct recorder *recorder = start(*state, GIB, DAY_MS);
	struct frame frame = frame_make(&recorder->framer, &recorder->sample, false);
	assert_int_equal(ring_write(recorder->ring, &frame, recorder->limits, &(struct error){ 0 }), -EAGAIN);
	buffer_free(&frame.rows);
	record(recorder, 3);
	assert_int_equal(replayed(recorder, INT64_MIN), 3);
	finish(recorder);
}

static void write_ledger(struct recorder *recorder)
{
	assert_int_equal(ledger_prepare(&recorder->store, &(struct error){ 0 }), 0);
	assert_int_equal(ledger_write(&recorder->store, &(struct buffer){ 0 }, MIB, &(struct error){ 0 }), 0);
}

/* One that a kill left behind would shut out every reader, as they cannot roll it back. */
static void no_rollback_journal_is_ever_made(void **state)
{
	SCOPED_FD creations = inotify_init1(IN_NONBLOCK);
	if (inotify_add_watch(creations, *state, IN_CREATE) < 0)
		skip_because("inotify cannot watch the folder");
	struct recorder *recorder = start(*state, GIB, DAY_MS);
	record(recorder, 3);
	for (int i = 0; i < 2; i++)
		write_ledger(recorder);
	finish(recorder);
	char names[8192];
	ssize_t length = read(creations, names, sizeof names);
	assert_true(length > 0);
	assert_non_null(memmem(names, (size_t)length, "-wal", strlen("-wal")));
	assert_null(memmem(names, (size_t)length, "-journal", strlen("-journal")));
}

enum { NO_PTRACE = 77 };

/* Makes, seals and removes segments, and makes the ledger and writes to it. */
static _Noreturn void record_traced(const char *path)
{
	if (ptrace(PTRACE_TRACEME, 0, NULL, NULL) < 0 || raise(SIGSTOP) != 0)
		_exit(NO_PTRACE);
	struct recorder *recorder = start(path, GIB, INTERVAL_MS);
	record(recorder, 4);
	write_ledger(recorder);
	finish(recorder);
	_exit(EXIT_SUCCESS);
}

static void copy_files(const char *from, const char *to)
{
	SCOPED_FD to_fd = directory_open(AT_FDCWD, to);
	SCOPED_DIR *directory = directory_list(AT_FDCWD, from);
	SCOPED_BUFFER bytes = { 0 };
	for (struct dirent *entry; (entry = readdir(directory));) {
		if (file_read(dirfd(directory), entry->d_name, &bytes, GIB) < 0)
			continue;
		SCOPED_FD fd = openat(to_fd, entry->d_name, O_WRONLY | O_CREAT, 0600);
		assert_int_equal(file_write_all(fd, bytes.data, bytes.length), 0);
	}
}

static bool has_file(const char *directory, const char *pattern)
{
	SCOPED char *path = xasprintf("%s/%s", directory, pattern);
	glob_t found;
	bool has_one = glob(path, 0, NULL, &found) == 0;
	globfree(&found);
	return has_one;
}

static void start_on_a_copy(const char *path)
{
	void *copy;
	assert_int_equal(scratch_make(&copy), 0);
	copy_files(path, copy);
	struct recorder *recorder = start(copy, GIB, DAY_MS);
	write_ledger(recorder);
	finish(recorder);
	assert_false(has_file(copy, "*.db?*"));
	scratch_remove(&copy);
}

/* The files as they are between two system calls are what a kill at that moment leaves. */
static void a_kill_at_any_moment_leaves_nothing_damaged_or_stray(void **state)
{
	SCOPED_FD changes = inotify_init1(IN_NONBLOCK);
	if (inotify_add_watch(changes, *state, IN_CREATE | IN_MODIFY | IN_DELETE | IN_MOVE) < 0)
		skip_because("inotify cannot watch the folder");
	pid_t child = fork();
	if (child == 0)
		record_traced(*state);
	int status, moments = 0;
	char events[8192];
	while (waitpid(child, &status, 0) == child && WIFSTOPPED(status)) {
		if (read(changes, events, sizeof events) > 0) {
			start_on_a_copy(*state);
			moments++;
		}
		ptrace(PTRACE_SYSCALL, child, NULL, NULL);
	}
	if (WIFEXITED(status) && WEXITSTATUS(status) == NO_PTRACE)
		skip_because("ptrace is not allowed");
	assert_true(moments > 0);
	assert_int_equal(status, 0);
	assert_false(has_file(*state, "segment-00000001.db"));
}

static void the_budget_fits_the_disk_and_never_gives_up_history(void **state)
{
	assert_int_equal(budget_make(GIB, 0, 0, (struct disk_space){ 100 * GIB, 50 * GIB }).total_bytes, GIB);
	assert_in_range(budget_make(GIB, 0, 0, (struct disk_space){ 16 * MIB, 16 * MIB }).total_bytes,
	                12 * MIB, 15 * MIB);
	assert_int_equal(
		budget_make(GIB, 300 * MIB, 400 * MIB, (struct disk_space){ 100 * GIB, 0 }).total_bytes,
		400 * MIB);
	assert_int_equal(
		budget_make(MIB, 300 * MIB, 400 * MIB, (struct disk_space){ 100 * GIB, 0 }).total_bytes, MIB);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scratch_test(what_was_written_comes_back_across_keyframes_and_segments),
		scratch_test(a_leap_of_any_length_lands_on_what_was_written),
		scratch_test(the_size_cap_counts_every_file_and_keeps_the_newest),
		scratch_test(segments_expire_by_age),
		scratch_test(a_step_of_the_wall_clock_expires_nothing),
		scratch_test(a_new_run_goes_on_with_the_sequence_and_the_clock),
		scratch_test(changes_are_refused_until_there_is_an_opening),
		scratch_test(no_rollback_journal_is_ever_made),
		scratch_test(a_kill_at_any_moment_leaves_nothing_damaged_or_stray),
		cmocka_unit_test(the_budget_fits_the_disk_and_never_gives_up_history),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
