#include "lib/base/file.h"
#include "lib/base/file_cache.h"
#include "lib/base/keyed.h"
#include "tests/unit/scratch.h"
#include "tests/unit/unit.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

static int count_descriptors(void)
{
	SCOPED_DIR *directory = directory_list(AT_FDCWD, "/proc/self/fd");
	int count = 0;
	while (readdir(directory))
		count++;
	return count;
}

static int count_lines(const char *text)
{
	int count = 0;
	for (; *text; text = next_line(text))
		count++;
	return count;
}

static void a_kept_file_is_read_afresh_and_whole(void **state)
{
	struct file_cache *cache = file_cache_new();
	SCOPED_FD proc_fd = directory_open(AT_FDCWD, "/proc");
	SCOPED_BUFFER zones = { 0 };
	assert_int_equal(file_read(proc_fd, "zoneinfo", &zones, 1 << 24), 0);
	int before = count_descriptors();
	for (int round = 1; round <= FILE_CACHE_ROUNDS; round++) {
		const char *text, *name = round % 2 ? "a-longer-name\n" : "short\n";
		prctl(PR_SET_NAME, name);
		assert_int_equal(file_cache_read(cache, proc_fd, "self", "comm", &text), 0);
		assert_int_equal(strlen(text), strlen(name) + 1);
		assert_int_equal(file_cache_read(cache, proc_fd, "", "zoneinfo", &text), 0);
		assert_int_equal(count_lines(text), count_lines(zones.data));
		file_cache_end_round(cache);
		assert_int_equal(count_descriptors(), before + (round < FILE_CACHE_ROUNDS ? 2 : 0));
	}
	file_cache_free(cache);
}

static void only_so_many_stay_open(void **state)
{
	struct file_cache *cache = file_cache_new();
	SCOPED_FD proc_fd = directory_open(AT_FDCWD, "/proc");
	SCOPED_BUFFER directory = { 0 };
	int before = count_descriptors();
	for (int i = 0; i < 2 * FILE_CACHE_FILES; i++) {
		buffer_puts(&directory, "./");
		assert_true(file_cache_number(cache, proc_fd, directory.data, "sys/kernel/pid_max") > 0);
	}
	file_cache_end_round(cache);
	assert_in_range(count_descriptors() - before, 1, FILE_CACHE_FILES);
	file_cache_free(cache);
	assert_int_equal(count_descriptors(), before);
}

static void a_kept_file_whose_subject_has_gone_is_closed(void **state)
{
	struct file_cache *cache = file_cache_new();
	pid_t child = fork();
	if (child == 0)
		_exit(0);
	SCOPED char *path = xasprintf("/proc/%d/stat", child);
	const char *text;
	int before = count_descriptors();
	assert_int_equal(file_cache_read(cache, AT_FDCWD, "", path, &text), 0);
	waitpid(child, NULL, 0);
	assert_int_equal(file_cache_read(cache, AT_FDCWD, "", path, &text), -ENOENT);
	assert_string_equal(text, "");
	assert_int_equal(count_descriptors(), before);
	file_cache_free(cache);
}

static void a_plain_file_can_be_replaced(void **state)
{
	static const struct {
		const char *text;
		int64_t number;
	} cases[] = { { "12\n", 12 },    { "7", 7 }, { "max\n", -1 },
		      { "12 kB\n", -1 }, { "", -1 }, { "9223372036854771712\n", -1 } };
	struct file_cache *cache = file_cache_new();
	SCOPED_FD root_fd = directory_open(AT_FDCWD, *state);
	assert_int_equal(file_cache_number(cache, root_fd, "group", "limit"), -1);
	assert_int_equal(mkdirat(root_fd, "group", 0700), 0);
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		file_cache_end_round(cache);
		SCOPED_FD fd = openat(root_fd, "group/limit", O_WRONLY | O_CREAT, 0600);
		assert_int_equal(file_write_all(fd, cases[i].text, strlen(cases[i].text)), 0);
		assert_int_equal(file_cache_number(cache, root_fd, "group", "limit"), cases[i].number);
		assert_int_equal(unlinkat(root_fd, "group/limit", 0), 0);
	}
	file_cache_free(cache);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_kept_file_is_read_afresh_and_whole),
		cmocka_unit_test(only_so_many_stay_open),
		cmocka_unit_test(a_kept_file_whose_subject_has_gone_is_closed),
		scratch_test(a_plain_file_can_be_replaced),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
