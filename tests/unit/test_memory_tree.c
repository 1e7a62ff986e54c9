#include "lib/base/alloc.h"
#include "lib/base/text.h"
#include "lib/history/memory_tree.h"
#include "tests/unit/dice.h"
#include "tests/unit/unit.h"

#include <unistd.h>

#define SCOPED_SAMPLE __attribute__((cleanup(sample_free))) struct sample
#define MANY_FAULTS INT64_C(100000000)

/* With 1000 MiB, and a kernel thread if all processes can be seen. */
static struct sample host_with(int64_t anon_mib, bool is_whole)
{
	struct sample sample = { 0 };
	values_forget(sample.host, HOST_FIELD_COUNT);
	sample.host[HOST_mem_total_bytes] = 1000 * MIB;
	sample.host[HOST_anon_bytes] = anon_mib * MIB;
	sample.host[HOST_cached_bytes] = 100 * MIB;
	sample.host[HOST_shmem_bytes] = 30 * MIB;
	sample.host[HOST_mem_free_bytes] = (880 - anon_mib) * MIB;
	if (is_whole)
		(*ARRAY_PUSH(&sample.processes) = process_new(2))->pid = 2;
	return sample;
}

/* In the order of their PIDs. */
static struct process *run(struct sample *sample, pid_t pid, pid_t ppid, const char *program,
                           const char *cgroup, int64_t anon_mib, int64_t faults)
{
	struct process *process = *ARRAY_PUSH(&sample->processes) = process_new(pid);
	process->pid = pid;
	process->ppid = ppid;
	process->start_ticks = pid;
	process->identity =
		identity_copy(&(struct identity){ .program = program, .service = program, .cgroup = cgroup });
	process->value[PROCESS_anon_bytes] = anon_mib * MIB;
	process->value[PROCESS_minor_faults] = faults;
	return process;
}

/* In the order of their paths. */
static void charge(struct sample *sample, const char *path, int64_t anon_mib, int64_t file_mib,
                   int64_t shmem_mib)
{
	struct cgroup *cgroup = *ARRAY_PUSH(&sample->cgroups) = cgroup_new(0, path);
	cgroup->value[CGROUP_anon_bytes] = anon_mib * MIB;
	cgroup->value[CGROUP_file_bytes] = file_mib * MIB;
	cgroup->value[CGROUP_shmem_bytes] = shmem_mib * MIB;
}

static const struct memory_part *find(const struct memory_tree *tree, const char *name)
{
	for (size_t i = 0; i < tree->parts.count; i++)
		if (text_equal(tree->parts.items[i]->part, name))
			return tree->parts.items[i];
	return NULL;
}

static int64_t mib(const struct memory_tree *tree, const char *name)
{
	const struct memory_part *part = find(tree, name);
	return part ? (part->bytes + MIB / 2) / MIB : -1;
}

static struct memory_tree *sound_tree(const struct sample *now, const struct sample *before)
{
	struct memory_tree *tree = memory_tree_of(now, before);
	assert_non_null(tree);
	for (size_t i = 0; i <= tree->parts.count; i++) {
		const struct memory_part *parent = LIST_AT(&tree->parts, i);
		int64_t sum = 0, children = 0;
		for (size_t j = 0; j < tree->parts.count; j++)
			if (text_equal(tree->parts.items[j]->parent, parent ? parent->part : NULL)) {
				sum += tree->parts.items[j]->bytes;
				children++;
			}
		if (parent)
			assert_true(parent->bytes >= 0 && find(tree, parent->part) == parent);
		if (children || !parent)
			assert_int_equal(sum, parent ? parent->bytes : now->host[HOST_mem_total_bytes]);
	}
	return tree;
}

static void forked_workers_count_once_and_their_neighbour_keeps_all(void **state)
{
	SCOPED_SAMPLE sample = host_with(400, true);
	charge(&sample, "/a", 340, 0, 0);
	charge(&sample, "/a/web", 290, 0, 0);
	run(&sample, 10, 1, "web", "/a/web", 200, MANY_FAULTS);
	for (pid_t pid = 11; pid < 15; pid++)
		run(&sample, pid, 10, "web", "/a/web/no-controller", 210, MANY_FAULTS);
	run(&sample, 20, 10, "helper", "/a/web", 50, MANY_FAULTS);
	/* Its pages are still charged to the cgroup that it was moved from. */
	run(&sample, 30, 1, "moved", "/", 110, MANY_FAULTS);
	SCOPED_RECORD struct memory_tree *tree = sound_tree(&sample, NULL);
	assert_int_equal(mib(tree, "web"), 240);
	assert_int_equal(mib(tree, "web (pid 10)"), 200);
	assert_int_equal(mib(tree, "web (pid 14)"), 10);
	assert_int_equal((find(tree, "web (pid 14)")->shared_bytes + MIB / 2) / MIB, 200);
	assert_int_equal(mib(tree, "helper"), 50);
	assert_int_equal(mib(tree, "moved"), 110);
}

static void faults_tell_who_shares_where_no_total_does(void **state)
{
	int64_t faults_per_mib = MIB / sysconf(_SC_PAGESIZE);
	for (int is_whole = 0; is_whole < 2; is_whole++) {
		SCOPED_SAMPLE sample = host_with(is_whole ? 310 : 800, is_whole);
		run(&sample, 10, 1, "shares", NULL, 100, 100 * faults_per_mib);
		run(&sample, 11, 10, "shares", NULL, 100, 10 * faults_per_mib);
		run(&sample, 20, 1, "copies", NULL, 100, 100 * faults_per_mib);
		run(&sample, 21, 20, "copies", NULL, 100, 100 * faults_per_mib);
		SCOPED_RECORD struct memory_tree *tree = sound_tree(&sample, NULL);
		assert_int_equal(mib(tree, "shares"), 110);
		assert_int_equal(mib(tree, "copies"), 200);
		assert_int_equal(mib(tree, "no visible process"), is_whole ? 0 : 490);
	}
}

static void huge_pages_and_orphans_are_put_right_by_the_totals(void **state)
{
	SCOPED_SAMPLE sample = host_with(350, true);
	charge(&sample, "/huge", 200, 0, 0);
	run(&sample, 10, 1, "huge", "/huge", 100, 50);
	run(&sample, 11, 10, "huge", "/huge", 100, 50);
	run(&sample, 20, 1, "orphan", "/", 100, 50);
	run(&sample, 21, 1, "orphan", "/", 100, 50);
	run(&sample, 30, 1, "loner", "/", 50, 25);
	SCOPED_RECORD struct memory_tree *tree = sound_tree(&sample, NULL);
	assert_int_equal(mib(tree, "huge"), 200);
	assert_int_equal(mib(tree, "orphan"), 100);
	assert_int_equal(mib(tree, "loner"), 50);
}

static void files_and_shared_memory_go_to_the_cgroup_that_is_charged(void **state)
{
	SCOPED_SAMPLE sample = host_with(10, true);
	charge(&sample, "/system.slice", 0, 70, 20);
	charge(&sample, "/system.slice/db.service", 0, 60, 20);
	for (pid_t pid = 10; pid < 13; pid++)
		run(&sample, pid, 1, "free", "/system.slice/db.service", 1, 0)->value[PROCESS_shmem_bytes] =
			20 * MIB;
	SCOPED_RECORD struct memory_tree *tree = sound_tree(&sample, NULL);
	assert_int_equal(mib(tree, "tmpfs"), 30);
	assert_int_equal(mib(tree, "tmpfs of db.service"), 20);
	assert_int_equal(mib(tree, "tmpfs mapped by free"), 20);
	assert_null(find(tree, "the rest of tmpfs of the rest of the host"));
	assert_int_equal(mib(tree, "page cache of db.service"), 40);
	assert_int_equal(mib(tree, "page cache of /system.slice"), 10);
	assert_int_equal(mib(tree, "page cache of the rest of the host"), 20);
	assert_int_equal(mib(tree, "free"), 870);
	assert_string_equal(find(tree, "free in services")->name, "free");
	assert_null(find(tree, "zram"));
}

static void a_range_keeps_what_has_gone_and_guesses_no_change(void **state)
{
	SCOPED_SAMPLE before = host_with(300, true);
	SCOPED_SAMPLE now = host_with(150, true);
	run(&before, 10, 1, "stays", NULL, 100, 0);
	run(&before, 11, 1, "leaves", NULL, 200, 0)->value[PROCESS_shmem_bytes] = 8 * MIB;
	charge(&before, "/emptied", 0, 10, 10);
	charge(&before, "/removed", 0, 10, 10);
	charge(&now, "/emptied", 0, 0, 0);
	run(&now, 10, 1, "stays", NULL, 120, 0);
	run(&now, 12, 1, "comes", NULL, 30, 0);
	now.host[HOST_zram_bytes] = 5 * MIB;
	SCOPED_RECORD struct memory_tree *tree = sound_tree(&now, &before);
	assert_int_equal(find(tree, "services")->change_bytes, -150 * MIB);
	assert_int_equal(find(tree, "stays")->change_bytes, 20 * MIB);
	assert_int_equal(find(tree, "comes (pid 12)")->change_bytes, 30 * MIB);
	assert_int_equal(find(tree, "leaves (pid 11)")->change_bytes, -200 * MIB);
	assert_true(find(tree, "leaves")->is_gone && !find(tree, "stays")->is_gone);
	assert_true(find(tree, "tmpfs of /removed")->is_gone && !find(tree, "tmpfs of /emptied")->is_gone);
	assert_int_equal(find(tree, "tmpfs mapped by leaves")->change_bytes, -8 * MIB);
	assert_int_equal(find(tree, "zram")->change_bytes, UNKNOWN);
}

static int64_t any_amount(struct dice *dice)
{
	static const int64_t odd[] = { UNKNOWN, -1, 0, INT64_MAX };
	size_t kind = (size_t)dice_uniform(dice, 0, 20);
	return kind < ARRAY_SIZE(odd) ? odd[kind] : (int64_t)dice_uniform(dice, 0, 200 * MIB);
}

static void it_adds_up_whatever_the_figures_are(void **state)
{
	static const char *const paths[] = { "/", "/a", "/a/b", "a" };
	struct dice dice = { 1 };
	for (int round = 0; round < 500; round++) {
		SCOPED_SAMPLE sample = host_with(0, round % 2);
		for (size_t i = HOST_mem_total_bytes + 1; i < HOST_FIELD_COUNT; i++)
			sample.host[i] = any_amount(&dice);
		for (int i = 0; i < 4; i++) {
			charge(&sample, paths[i], 0, 0, 0);
			for (size_t j = 0; j < CGROUP_FIELD_COUNT; j++)
				sample.cgroups.items[i]->value[j] = any_amount(&dice);
			run(&sample, 10 + i, 10, i % 2 ? "slab" : "\xff", paths[(round + i) % 4], 0,
			    any_amount(&dice))
				->value[PROCESS_anon_bytes] = any_amount(&dice);
			sample.processes.items[sample.processes.count - 1]->value[PROCESS_shmem_bytes] =
				any_amount(&dice);
		}
		int64_t shares[RAM_SHARE_COUNT];
		if (ram_divide(sample.host, shares))
			record_release(sound_tree(&sample, NULL));
		else
			assert_null(memory_tree_of(&sample, NULL));
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(forked_workers_count_once_and_their_neighbour_keeps_all),
		cmocka_unit_test(faults_tell_who_shares_where_no_total_does),
		cmocka_unit_test(huge_pages_and_orphans_are_put_right_by_the_totals),
		cmocka_unit_test(files_and_shared_memory_go_to_the_cgroup_that_is_charged),
		cmocka_unit_test(a_range_keeps_what_has_gone_and_guesses_no_change),
		cmocka_unit_test(it_adds_up_whatever_the_figures_are),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
