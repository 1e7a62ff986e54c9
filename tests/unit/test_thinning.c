/* A thinned store must give the same answers as a whole one. */
#include "lib/base/alloc.h"
#include "lib/base/clock.h"
#include "lib/base/file.h"
#include "lib/base/hash.h"
#include "lib/base/text.h"
#include "lib/base/units.h"
#include "lib/history/digest.h"
#include "lib/history/history.h"
#include "lib/history/tally.h"
#include "lib/history/thinning.h"
#include "lib/history/tracks.h"
#include "lib/store/catalog.h"
#include "lib/store/parts.h"
#include "lib/store/recording.h"
#include "lib/store/replay.h"
#include "lib/store/ring.h"
#include "lib/store/snapshot.h"
#include "tests/unit/recorded_twice.h"
#include "tests/unit/unit.h"

#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <signal.h>
#include <sys/resource.h>
#include <unistd.h>

static const atomic_bool never, at_once = true;

static uint64_t mix(uint64_t hash, const void *bytes, size_t length)
{
	return hash_bytes(hash, bytes, length);
}

static uint64_t hash_values(const struct sample *sample)
{
	uint64_t hash = mix((uint64_t)sample->time_ms, sample->host, sizeof sample->host);
	for (size_t i = 0; i < sample->processes.count; i++) {
		hash = mix(hash, &sample->processes.items[i]->pid, sizeof(pid_t));
		hash = mix(hash, sample->processes.items[i]->value, sizeof sample->processes.items[i]->value);
	}
	for (size_t i = 0; i < sample->cgroups.count; i++)
		hash = mix(hash, sample->cgroups.items[i]->value, sizeof sample->cgroups.items[i]->value);
	const struct device *device = sample->devices[DEVICE_FILESYSTEM].items[0];
	return mix(hash, device->value, sizeof device->value);
}

static struct replay *replay_values(const struct store *store)
{
	return replay_open(store,
	                   &(struct replay_filter){ WHOLE_RECORDING, .host = true, .processes = true,
	                                            .cgroups = true, .devices[DEVICE_FILESYSTEM] = true });
}

/* Gives how many there were. */
static int64_t compare_samples(const struct host *host, struct replay *thin)
{
	struct replay *whole = replay_values(&host->whole.store);
	int64_t count = 0, seq = 0;
	for (const struct sample *sample; (sample = replay_next(thin)); count++) {
		assert_true(sample->seq > seq);
		replay_skip_to(whole, seq = sample->seq);
		assert_int_equal(hash_values(sample), hash_values(replay_next(whole)));
	}
	assert_int_equal(seq, SAMPLES);
	assert_int_equal(replay_close(thin), 0);
	replay_close(whole);
	return count;
}

static void the_whole_time_is_kept_in_fewer_samples_as_they_were(void **state)
{
	struct host *host = *state;
	struct recording recording = recording_survey(&host->thin.store, false);
	assert_int_equal(recording.first_ms, time_of(1));
	assert_in_range(recording.samples, SAMPLES / 8, SAMPLES * 3 / 4);
	assert_in_range(recording.step_ms, 10 * INTERVAL_MS, HOUR_MS);
	assert_int_equal(compare_samples(host, replay_values(&host->thin.store)), recording.samples);
	assert_int_equal(recording_end_of_run(&host->thin.store, time_of(5)), time_of(RESTART_AT - 1));

	struct catalog catalog = { 0 };
	catalog_refresh(&catalog, &host->thin.store);
	assert_int_equal(catalog.count, recording.samples);
	for (size_t i = 1; i < catalog.count; i++)
		assert_int_equal(catalog_is_overdue(&catalog.items[i - 1], catalog.items[i].time_ms),
		                 catalog.items[i].seq == RESTART_AT);
	catalog_free(&catalog);
}

static uint64_t hash_events(const struct store *store, int64_t begin_ms, int64_t end_ms)
{
	struct replay *replay =
		replay_open(store, &(struct replay_filter){ begin_ms, end_ms, .events = true });
	uint64_t hash = 0;
	for (const struct sample *sample; (sample = replay_next(replay));)
		for (const struct event *event = sample->events.items;
		     event && event < sample->events.items + sample->events.count; event++) {
			int64_t facts[] = {
				sample->time_ms, event->kind, event->process ? event->process->pid : 0,
				event_exit_values(event) ? event_exit_values(event)[EXIT_cpu_seconds] : 0
			};
			hash = mix(hash, facts, sizeof facts);
		}
	replay_close(replay);
	assert_true(hash);
	return hash;
}

static void every_event_keeps_its_time(void **state)
{
	struct host *host = *state;
	assert_int_equal(hash_events(&host->thin.store, INT64_MIN, INT64_MAX),
	                 hash_events(&host->whole.store, INT64_MIN, INT64_MAX));
	assert_int_equal(hash_events(&host->thin.store, time_of(503), time_of(509)),
	                 hash_events(&host->whole.store, time_of(503), time_of(509)));
}

/* Gives how many rows it has. */
static int first_and_last_values(const struct store *store, pid_t pid, uint64_t hashes[2])
{
	struct replay *replay =
		replay_open(store, &(struct replay_filter){ WHOLE_RECORDING, .processes = true, .pid = pid });
	int rows = 0;
	for (const struct sample *sample; (sample = replay_next(replay));)
		for (size_t i = 0; i < sample->processes.count; i++) {
			const struct process *process = sample->processes.items[i];
			hashes[1] = mix(0, process->value, sizeof process->value);
			hashes[0] =
				rows++ ? hashes[0] : mix(hashes[1], &sample->time_ms, sizeof sample->time_ms);
		}
	assert_int_equal(replay_close(replay), 0);
	return rows;
}

static void a_process_that_lived_between_two_kept_samples_is_found_by_its_pid(void **state)
{
	struct host *host = *state;
	for (pid_t pid = 100; pid < 120; pid++) {
		uint64_t thin[2] = { 0 }, whole[2] = { 0 };
		assert_in_range(first_and_last_values(&host->thin.store, pid, thin), 1,
		                first_and_last_values(&host->whole.store, pid, whole));
		assert_memory_equal(thin, whole, sizeof thin);
	}
}

static void a_process_that_was_last_seen_exiting_keeps_its_size(void **state)
{
	static const int64_t sizes[] = { MIB, 40 * MIB, UNKNOWN, UNKNOWN };
	struct digest digest;
	struct digested *process = digested_new(HISTORY_PROCESS, 1);
	int64_t values[PROCESS_FIELD_COUNT], seq = 0;
	values_forget(values, PROCESS_FIELD_COUNT);
	digest_init(&digest, 0);
	digest_arrive(&digest, DIGEST_PROCESSES, 0, process, false);
	for (size_t i = 0; i < ARRAY_SIZE(sizes); i++) {
		digest_begin_sample(&digest, ++seq, 10, true);
		values[PROCESS_anon_bytes] = sizes[i];
		values[PROCESS_minor_faults] = seq;
		digest_take_row(&digest, process, values);
		digest_end_sample(&digest);
	}
	digest_begin_sample(&digest, seq + 1, 10, true);
	digest_dismiss(&digest, DIGEST_PROCESSES, 0, seq);
	assert_int_equal(process->row_seq, seq);
	assert_int_equal(process->values[PROCESS_anon_bytes], 40 * MIB);
	assert_int_equal(process->values[PROCESS_minor_faults], seq);
	digest_free(&digest);
}

static void assert_near(const char *what, double value, double expected, double share)
{
	if (isnan(value) != isnan(expected) || fabs(value - expected) > share * fabs(expected) + 1e-3)
		fail_msg("%s is %f and not %f", what, value, expected);
}

static void compare_chart(const struct host *host, const struct store *store, struct history_query query)
{
	SCOPED_HISTORY thin = { 0 };
	SCOPED_HISTORY whole = { 0 };
	query.points = 1;
	assert_int_equal(history_read(store, &query, &thin, &(struct error){ 0 }), 0);
	assert_int_equal(history_read(&host->whole.store, &query, &whole, &(struct error){ 0 }), 0);
	assert_false(whole.is_thinned);
	assert_int_equal(thin.count, whole.count);
	assert_int_equal(thin.events.count, whole.events.count);
	if (query.kind != HISTORY_SERVICE)
		assert_int_equal(thin.last_seen_ms, whole.last_seen_ms);
	for (size_t i = 0; whole.count && i < whole.track_count; i++) {
		const struct field *field = whole.tracks[i].field;
		const struct spread *got = thin.tracks[i].values, *expected = whole.tracks[i].values;
		SCOPED char *what = xasprintf("%s of %s %d %s", field->id, history_kind_names[query.kind],
		                              query.pid, text_or(query.name, ""));
		bool is_steady = query.kind != HISTORY_PROCESS && !text_equal(query.name, "cron");
		if (field->kind == KIND_GAUGE || (query.kind == HISTORY_HOST)) {
			assert_near(what, got->low, expected->low, 1e-4 * (field->kind != KIND_GAUGE));
			assert_near(what, got->high, expected->high, 1e-4 * (field->kind != KIND_GAUGE));
		}
		if (field->kind == KIND_GAUGE && query.kind == HISTORY_PROCESS)
			assert_near(what, thin.tracks[i].last, whole.tracks[i].last, 0);
		if (is_steady)
			assert_near(what, got->mean, expected->mean, 0.03);
	}
}

static void compare_charts(const struct host *host, const struct store *store)
{
	const struct history_query queries[] = {
		{ HISTORY_HOST },
		{ HISTORY_CGROUP, .name = "/1" },
		{ HISTORY_FILESYSTEM, .name = "/" },
		{ HISTORY_SERVICE, .name = "web" },
		{ HISTORY_SERVICE, .name = "db", .program = "other" },
		{ HISTORY_SERVICE, .name = "cron", .program = "job" },
	};
	for (size_t i = 0; i < ARRAY_SIZE(queries) + 12; i++) {
		struct history_query query =
			i < ARRAY_SIZE(queries)
				? queries[i]
				: (struct history_query){ HISTORY_PROCESS,
			                                  (pid_t)((i - 5) * (i - 5) * (i - 5)) };
		query.end_ms = INT64_MAX;
		compare_chart(host, store, query);
	}
}

static void charts_keep_floors_peaks_and_means(void **state)
{
	struct host *host = *state;
	compare_charts(host, &host->thin.store);
}

static void a_range_between_two_kept_samples_gets_both_and_says_so(void **state)
{
	struct host *host = *state;
	SCOPED_HISTORY history = { 0 };
	struct history_query query = { HISTORY_HOST, .begin_ms = time_of(700) + 1, .end_ms = time_of(700) + 2,
		                       .points = 100 };
	assert_int_equal(history_read(&host->thin.store, &query, &history, &(struct error){ 0 }), 0);
	assert_int_equal(history.count, 2);
	assert_false(history.points[1].after_gap);
	assert_true(history.begin_ms <= query.begin_ms && history.end_ms >= query.end_ms);
	assert_int_equal(history.resolution_ms, history.end_ms - history.begin_ms);
}

static void compare_ranked(const struct ranking *ranking, const struct ranked *got,
                           const struct ranked *expected)
{
	assert_int_equal(got->peak_bytes, expected->peak_bytes);
	assert_int_equal(got->first_bytes, expected->first_bytes);
	assert_int_equal(got->is_new, expected->is_new);
	if (text_equal(got->name, "cron"))
		assert_int_equal(got->values[PROCESS_cpu_seconds], expected->values[PROCESS_cpu_seconds]);
	if (text_equal(got->name, "cron"))
		return;
	assert_int_equal(got->is_gone, expected->is_gone);
	assert_int_equal(got->last_bytes, expected->last_bytes);
	assert_int_equal(got->members, expected->members);
	assert_in_range(got->first_ms, expected->first_ms, expected->first_ms + INTERVAL_MS);
	assert_int_equal(got->last_ms, expected->last_ms);
	assert_memory_equal(got->values, expected->values,
	                    tracks_stored(ranking->kind)->count * sizeof(int64_t));
}

static void compare_ranking(const struct host *host, const struct store *store, struct ranking_query query)
{
	SCOPED_RANKING thin;
	SCOPED_RANKING whole;
	assert_int_equal(tally_read(store, &query, &thin, &(struct error){ 0 }), 0);
	assert_true(thin.resolution_ms > 0);
	query.begin_ms = thin.first_ms;
	query.end_ms = thin.last_ms;
	assert_int_equal(tally_read(&host->whole.store, &query, &whole, &(struct error){ 0 }), 0);
	assert_false(whole.is_thinned);
	for (enum ranking_order order = 0; order < RANK_ORDER_COUNT; order++) {
		size_t total, expected_total, count = ranking_sort(&thin, order, &total);
		assert_int_equal(count, ranking_sort(&whole, order, &expected_total));
		assert_near("the total", (double)total, (double)expected_total, 0.03);
		for (size_t i = 0; i < count; i++) {
			SCOPED char *what =
				xasprintf("%s of %s", ranking_order_names[order], thin.items[i]->key);
			assert_near(what, ranking_amount(&thin, thin.items[i], order),
			            ranking_amount(&whole, whole.items[i], order), 1e-9);
			if (text_equal(thin.items[i]->key, whole.items[i]->key))
				compare_ranked(&thin, thin.items[i], whole.items[i]);
		}
	}
}

static void rankings_keep_totals_peaks_and_those_that_came_and_went(void **state)
{
	struct host *host = *state;
	static const enum history_kind kinds[] = { HISTORY_PROCESS, HISTORY_SERVICE, HISTORY_CGROUP,
		                                   HISTORY_FILESYSTEM };
	static const int64_t ranges[][2] = { { 0, SAMPLES }, { 333, 345 }, { 1234, 2999 }, { 2500, 6500 } };
	for (size_t i = 0; i < ARRAY_SIZE(kinds); i++)
		for (size_t k = 0; k < ARRAY_SIZE(ranges); k++)
			compare_ranking(host, &host->thin.store,
			                (struct ranking_query){ kinds[i], time_of(ranges[k][0]),
			                                        time_of(ranges[k][1]), .limit = 30 });
	compare_ranking(
		host, &host->thin.store,
		(struct ranking_query){ HISTORY_PROCESS, 0, INT64_MAX, .match = "77 OTHER", .limit = 30 });
	compare_ranking(
		host, &host->thin.store,
		(struct ranking_query){ HISTORY_PROCESS, 0, INT64_MAX, .service = "cron", .limit = 30 });
}

static void a_snapshot_keeps_what_the_thinned_files_have(void **state)
{
	struct host *host = *state;
	SCOPED char *path = xasprintf("%s/snapshot", (char *)host->whole.folder);
	SCOPED_STORE snapshot = STORE_UNOPENED;
	struct error err = { "" };
	assert_int_equal(snapshot_write(&host->thin.store, &(struct slice){ 0, INT64_MAX }, path, &err), 0);
	assert_int_equal(store_open(&snapshot, path, &err), 0);
	assert_int_equal(compare_samples(host, replay_values(&snapshot)),
	                 recording_survey(&host->thin.store, false).samples);
	assert_int_equal(hash_events(&snapshot, INT64_MIN, INT64_MAX),
	                 hash_events(&host->whole.store, INT64_MIN, INT64_MAX));
	compare_chart(
		host, &snapshot,
		(struct history_query){ HISTORY_CGROUP, .name = "/0", .end_ms = time_of(RESTART_AT) - 1 });
	compare_chart(host, &snapshot, (struct history_query){ HISTORY_PROCESS, 2, .end_ms = INT64_MAX });
	compare_ranking(host, &snapshot,
	                (struct ranking_query){ HISTORY_PROCESS, 0, INT64_MAX, .limit = 30 });
	compare_ranking(host, &snapshot,
	                (struct ranking_query){ HISTORY_SERVICE, time_of(100), time_of(400), .limit = 30 });
	unlink(path);
}

static size_t count_files(const struct store *store)
{
	SCOPED_DIR *directory = directory_list(store->dir_fd, ".");
	size_t count = 0;
	while (readdir(directory))
		count++;
	return count;
}

static void a_thinning_that_cannot_finish_leaves_nothing(void **state)
{
	const struct store *store = &((struct host *)*state)->whole.store;
	struct thinning_order order = { { 1, 1 }, MINUTE_MS, 1, 100 * KIB };
	struct segment_range made;
	struct error err;
	size_t files = count_files(store);
	assert_int_equal(thinning_run(store, &order, &never, &made, &err), -EFBIG);
	order.max_bytes = GIB;
	assert_int_equal(thinning_run(store, &order, &at_once, &made, &err), -ECANCELED);
	/* The disk gives out at any point. */
	struct rlimit limit;
	getrlimit(RLIMIT_FSIZE, &limit);
	signal(SIGXFSZ, SIG_IGN);
	for (rlim_t bytes = 0; bytes < 300 * KIB; bytes += 37 * KIB) {
		setrlimit(RLIMIT_FSIZE, &(struct rlimit){ bytes, limit.rlim_max });
		int code = thinning_run(store, &order, &never, &made, &err);
		setrlimit(RLIMIT_FSIZE, &limit);
		assert_true(code < 0);
		assert_int_equal(count_files(store), files);
	}
}

static void segments_that_do_not_fit_together_are_thinned_apart(void **state)
{
	struct copy copy;
	open_copy(&copy, CAP);
	struct host *host = *state;
	struct segment_numbers numbers = store_list_segments(&host->thin.store);
	struct segment_range three = { numbers.items[0], numbers.items[2] }, made;
	int64_t active = numbers.items[numbers.count - 1];
	free(numbers.items);
	for (int64_t number = three.first; number < active; number++) {
		SCOPED char *from = store_segment_path(&host->thin.store, number);
		SCOPED char *to = store_segment_path(&copy.store, number);
		assert_int_equal(link(from, to), 0);
	}
	/* Every tenth sample is kept, which the estimate from the number of processes does not foresee. */
	struct thinning_order order = { three, 1, GIB, GIB };
	struct error err;
	assert_int_equal(thinning_run(&copy.store, &order, &never, &made, &err), 0);
	assert_int_equal(made.last, three.last);
	SCOPED char *path = store_thinned_path(&copy.store, made);
	order.max_bytes = store_file_bytes(path) * 3 / 4;
	unlink(path);
	assert_int_equal(thinning_run(&copy.store, &order, &never, &made, &err), 0);
	assert_in_range(made.last, three.first, three.last - 1);
	SCOPED char *smaller = store_thinned_path(&copy.store, made);
	unlink(smaller);

	/* One that does not fit alone holds up no other. */
	open_ring(&copy, host->sample.clock_ms);
	struct frame frame = frame_make(&host->framer, &host->sample, true);
	assert_int_equal(ring_write(copy.ring, &frame, copy.limits, &err), 0);
	buffer_free(&frame.rows);
	for (int64_t first = three.first; first <= three.first + 1; first++) {
		assert_true(ring_begin_thinning(copy.ring, copy.limits, &order));
		assert_int_equal(order.segments.first, first);
		ring_end_thinning(copy.ring, -EFBIG, order.segments);
	}
	close_copy(&copy);
}

static void making_room_leaves_no_hole_unless_thinning_is_far_behind(void **state)
{
	struct stored_file old = { { 1, 10 }, .bytes = 45 * MIB };
	struct stored_file waiting[] = { { { 11, 11 }, .bytes = 12 * MIB },
		                         { { 12, 12 }, .bytes = 12 * MIB } };
	struct inventory inventory = { .segments = { waiting, 2 },
		                       .thinned = { &old, 1 },
		                       .last_thinned = 10 };
	assert_ptr_equal(inventory_for_space(&inventory, 100 * MIB), &inventory.thinned);
	waiting[1].bytes = 30 * MIB;
	assert_ptr_equal(inventory_for_space(&inventory, 100 * MIB), &inventory.segments);
}

static void an_open_reader_goes_on_when_segments_are_removed(void **state)
{
	struct host *host = *state;
	int64_t before = recording_survey(&host->thin.store, false).samples;
	struct replay *replay = replay_values(&host->thin.store);
	SCOPED_PARTS parts = parts_list(&host->thin.store, PARTS_THINNED_FIRST);
	for (size_t i = 0; i < parts.count; i++)
		for (int64_t number = parts.items[i].thinned.first;
		     number && number <= parts.items[i].thinned.last; number++) {
			SCOPED char *path = store_segment_path(&host->thin.store, number);
			unlink(path);
		}
	int64_t count = compare_samples(host, replay);
	assert_true(count < before);
	assert_int_equal(count, recording_survey(&host->thin.store, false).samples);
}

static void a_restart_with_only_thinned_files_goes_on_after_them_and_they_expire(void **state)
{
	struct host *host = *state;
	struct copy *thin = &host->thin;
	ring_close(thin->ring);
	struct segment_numbers numbers = store_list_segments(&thin->store);
	for (size_t i = 0; i < numbers.count; i++) {
		SCOPED char *path = store_segment_path(&thin->store, numbers.items[i]);
		unlink(path);
	}
	free(numbers.items);
	SCOPED_FD draft = openat(thin->store.dir_fd, DRAFT_FILE, O_WRONLY | O_CREAT, 0600);
	struct recording recording = recording_survey(&thin->store, false);
	struct ring_position position;
	assert_int_equal(ring_open(&thin->store, &(struct boot){ "boot", host->sample.clock_ms }, &thin->ring,
	                           &position, &(struct error){ 0 }),
	                 0);
	assert_int_equal(time_of(position.seq), recording.last_ms);
	assert_int_equal(faccessat(thin->store.dir_fd, DRAFT_FILE, F_OK, 0), -1);
	take_sample(host);
	assert_int_equal(recording_survey(&thin->store, false).samples, recording.samples + 1);
	host->sample.clock_ms += thin->limits.max_age_ms;
	take_sample(host);
	assert_int_equal(recording_survey(&thin->store, false).step_ms, UNKNOWN);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_whole_time_is_kept_in_fewer_samples_as_they_were),
		cmocka_unit_test(every_event_keeps_its_time),
		cmocka_unit_test(a_process_that_was_last_seen_exiting_keeps_its_size),
		cmocka_unit_test(a_process_that_lived_between_two_kept_samples_is_found_by_its_pid),
		cmocka_unit_test(charts_keep_floors_peaks_and_means),
		cmocka_unit_test(a_range_between_two_kept_samples_gets_both_and_says_so),
		cmocka_unit_test(rankings_keep_totals_peaks_and_those_that_came_and_went),
		cmocka_unit_test(a_snapshot_keeps_what_the_thinned_files_have),
		cmocka_unit_test(a_thinning_that_cannot_finish_leaves_nothing),
		cmocka_unit_test(segments_that_do_not_fit_together_are_thinned_apart),
		cmocka_unit_test(making_room_leaves_no_hole_unless_thinning_is_far_behind),
		/* These two take files away. */
		cmocka_unit_test(an_open_reader_goes_on_when_segments_are_removed),
		cmocka_unit_test(a_restart_with_only_thinned_files_goes_on_after_them_and_they_expire),
	};
	return cmocka_run_group_tests(tests, recorded_twice_open, recorded_twice_close);
}
