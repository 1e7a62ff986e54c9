#include "samplers/advice/footprint.h"

#include "lib/base/alloc.h"
#include "lib/base/file.h"
#include "samplers/advice/headroom.h"
#include "tests/unit/scratch.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#define V1 "sys/fs/cgroup/memory/"
#define V2 "sys/fs/cgroup/"
#define LIMITS(file, data, space) \
	"Max file size  " file "  unlimited\nMax data size  " data "  unlimited\nMax address space  " space \
	"  unlimited\n"

static struct tool_subject subject;
static struct tool_fit fit;
static struct error why;

static void put(const char *path, const char *text)
{
	put_text(subject.root_fd, path, text);
}

/* A process of 100 MB, with 1 GB available and no limit. */
static int make_host(void **state)
{
	assert_int_equal(scratch_make(state), 0);
	subject = (struct tool_subject){ directory_open(AT_FDCWD, *state), .bytes = 100e6 };
	put("proc/meminfo", "MemAvailable: 1000000 kB\n");
	put("proc/self/cgroup", "0::/pod/shop\n");
	put("proc/self/status", "VmSize: 500000 kB\nVmData: 200000 kB\n");
	put("proc/self/limits", LIMITS("unlimited", "unlimited", "unlimited"));
	put("proc/self/root/tmp/file", "");
	put(V2 "cgroup.controllers", "memory\n");
	put(V2 "pod/shop/memory.max", "max\n");
	subject.process_fd = directory_open(subject.root_fd, "proc/self");
	return fchmodat(subject.process_fd, "root/tmp", 01777, 0);
}

static int remove_host(void **state)
{
	fd_release(&subject.root_fd);
	fd_release(&subject.process_fd);
	return scratch_remove(state);
}

/* The tool takes 200 MB, and writes 1 MB. */
static void expect(int code, const char *words)
{
	assert_int_equal(footprint_fit(&(struct footprint){ 100e6, 1, 1e6 }, &subject, &fit, &why), code);
	if (words)
		assert_contains(why.message, words);
}

static void the_host_must_have_room(void **state)
{
	expect(0, NULL);
	put("proc/meminfo", "MemAvailable: 190000 kB\n");
	expect(-ENOSPC, "the host has room for 186 MiB");
	put("proc/meminfo", "");
	expect(-ENODATA, "the host");
}

static void every_ancestor_must_have_room_and_page_cache_is_free(void **state)
{
	put(V2 "pod/memory.max", "1000000000\n");
	put(V2 "pod/memory.current", "900000000\n");
	expect(-ENOSPC, "its cgroup");
	assert_int_equal(headroom_to_spare(subject.root_fd), 50e6);
	put(V2 "pod/memory.stat", "file 800000000\nactive_file 100000000\ninactive_file 100000000\n");
	expect(0, NULL);
	put(V2 "pod/memory.high", "800000000\n");
	expect(-ENOSPC, "its cgroup");
}

static void v1_counts_where_it_owns_memory(void **state)
{
	put("proc/self/cgroup", "4:memory:/a/b\n0::/pod/shop\n");
	put(V1 "a/b/memory.limit_in_bytes", "9223372036854771712\n");
	expect(-ENODATA, "its cgroup");
	put(V1 "release_agent", "");
	expect(0, NULL);
	put(V1 "a/memory.limit_in_bytes", "300000000\n");
	put(V1 "a/memory.usage_in_bytes", "150000000\n");
	expect(-ENOSPC, "its cgroup");
}

static void a_hidden_cgroup_is_no_room(void **state)
{
	put("proc/self/cgroup", "0::/../outside\n");
	expect(-ENODATA, "its cgroup");
	put("proc/self/cgroup", "0::/not-mounted\n");
	expect(-ENODATA, "its cgroup");
	put("proc/self/cgroup", "0::/\n");
	expect(0, NULL);
	put(V2 "cgroup.events", "");
	expect(-ENODATA, "its cgroup");
}

static void ulimits_and_the_directory_count(void **state)
{
	expect(0, NULL);
	assert_string_equal(fit.directory, "/tmp");
	put("proc/self/limits", LIMITS("unlimited", "unlimited", "600000000"));
	expect(-ENOSPC, "its ulimit");
	put("proc/self/limits", LIMITS("unlimited", "300000000", "unlimited"));
	expect(-ENOSPC, "its ulimit");
	put("proc/self/limits", LIMITS("1000", "unlimited", "unlimited"));
	expect(-ENOSPC, "/tmp");
	put("proc/self/limits", LIMITS("unlimited", "unlimited", "unlimited"));
	fchmodat(subject.process_fd, "root/tmp", 0755, 0);
	expect(-ENOSPC, "/tmp");
}

static void room_lasts_until_the_leak_may_have_taken_it(void **state)
{
	subject.bytes_per_second = 100e3;
	expect(0, NULL);
	assert_in_range(fit.lasts_s, 2050, 2060);
	subject.bytes_per_second = 1e6;
	expect(-ENOSPC, "within minutes");
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, make_host, remove_host)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(the_host_must_have_room),
		TEST(every_ancestor_must_have_room_and_page_cache_is_free),
		TEST(v1_counts_where_it_owns_memory),
		TEST(a_hidden_cgroup_is_no_room),
		TEST(ulimits_and_the_directory_count),
		TEST(room_lasts_until_the_leak_may_have_taken_it),
	};
	return cmocka_run_group_tests_name("footprint", tests, NULL, NULL);
}
