#include "lib/base/alloc.h"
#include "lib/base/file.h"
#include "lib/gauges/jvm_file.h"
#include "tests/unit/scratch.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#define DIRECTORY "root/tmp/hsperfdata_app"
#define COUNTERS DIRECTORY "/7"

enum { PROLOGUE_BYTES = 32, READY_AT = 7, COUNT_AT = 28 };

/* A directory that stands for /proc/PID. */
struct fake {
	void *path;
	int fd;
	struct buffer counters;
};

static void add_entry(struct buffer *file, const char *name, char type, const void *data, uint32_t size)
{
	uint32_t data_offset = 20 + (uint32_t)strlen(name) + 1;
	uint32_t header[] = { data_offset + size, 20, type == 'B' ? size : 0, 0, data_offset };
	memcpy(&header[3], &type, 1);
	buffer_append(file, header, sizeof header);
	buffer_append(file, name, strlen(name) + 1);
	buffer_append(file, data, size);
	uint32_t count;
	memcpy(&count, file->data + COUNT_AT, sizeof count);
	count++;
	memcpy(file->data + COUNT_AT, &count, sizeof count);
}

static void add_number(struct buffer *file, const char *name, int64_t value)
{
	add_entry(file, name, 'J', &value, sizeof value);
}

static void add_text(struct buffer *file, const char *name, const char *text)
{
	add_entry(file, name, 'B', text, (uint32_t)strlen(text) + 1);
}

static void build_counters(struct buffer *file)
{
	const uint8_t head[] = { 0xca, 0xfe, 0xc0, 0xc0, __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, 2, 0, 1 };
	const uint32_t rest[] = { 0, 0, 0, 0, PROLOGUE_BYTES, 0 };
	buffer_append(file, head, sizeof head);
	buffer_append(file, rest, sizeof rest);
	add_text(file, "sun.gc.policy.name", "GarbageFirst");
	add_text(file, "java.rt.vmArgs", "-Xmx1g -XX:+AlwaysPreTouch");
	add_number(file, "sun.gc.collector.0.invocations", 12);
	add_number(file, "sun.gc.generation.0.space.1.used", 100);
	add_number(file, "sun.gc.generation.0.space.2.used", 20);
	add_number(file, "sun.gc.generation.1.space.0.used", 5000);
}

/* Makes the process map what now stands at COUNTERS. */
static struct jvm_file map_counters(const struct fake *fake, const char *permissions)
{
	struct stat info;
	assert_int_equal(fstatat(fake->fd, COUNTERS, &info, 0), 0);
	SCOPED char *maps = xasprintf("1000-2000 r-xp 00000000 08:01 5 /opt/my jdk/lib/server/libjvm.so\n"
	                              "3000-b000 %s 00000000 08:01 %ju /jail/tmp/hsperfdata_app/7\n",
	                              permissions, (uintmax_t)info.st_ino);
	put_text(fake->fd, "maps", maps);
	struct jvm_file file;
	assert_int_equal(jvm_file_find(fake->fd, &file), 0);
	return file;
}

static int set_up(void **state)
{
	struct fake *fake = *state = xcalloc(1, sizeof *fake);
	assert_int_equal(scratch_make(&fake->path), 0);
	fake->fd = directory_open(AT_FDCWD, fake->path);
	const char *const directories[] = { "map_files", "root", "root/tmp", DIRECTORY };
	for (size_t i = 0; i < ARRAY_SIZE(directories); i++)
		assert_int_equal(mkdirat(fake->fd, directories[i], 0700), 0);
	build_counters(&fake->counters);
	put_bytes(fake->fd, COUNTERS, fake->counters.data, fake->counters.length);
	return 0;
}

static int tear_down(void **state)
{
	SCOPED struct fake *fake = *state;
	close(fake->fd);
	buffer_free(&fake->counters);
	return scratch_remove(&fake->path);
}

static int read_code(const struct fake *fake, const struct jvm_file *file)
{
	struct hsperf counters;
	return jvm_file_read(fake->fd, file, &counters);
}

/* From a block of exactly that length, so that the sanitizer sees any read beyond it. */
static int parse(const struct buffer *file, size_t length, struct hsperf *out)
{
	SCOPED char *exact = xmemdup(file->data, length);
	return hsperf_parse(exact, length, out);
}

static void the_mapped_file_is_read_through_the_root(void **state)
{
	struct fake *fake = *state;
	struct jvm_file file = map_counters(fake, "rw-s");
	struct hsperf counters;
	assert_true(file.is_jvm);
	assert_int_equal(jvm_file_read(fake->fd, &file, &counters), 0);
	assert_int_equal(counters.gc, GC_G1);
	assert_true(counters.is_pretouched);
	assert_false(counters.is_in_pause);
	assert_int_equal(counters.young_pauses, 12);
	assert_int_equal(counters.survivors_used, 120);
	assert_int_equal(counters.old_used, 5000);
}

static void a_file_that_it_only_monitors_is_not_its_own(void **state)
{
	struct jvm_file file = map_counters(*state, "r--s");
	assert_true(file.is_jvm);
	assert_int_equal(file.inode, 0);
}

static void another_file_of_the_same_name_is_refused(void **state)
{
	struct fake *fake = *state;
	struct jvm_file file = map_counters(fake, "rw-s");
	assert_int_equal(renameat(fake->fd, COUNTERS, fake->fd, "moved"), 0);
	assert_int_equal(read_code(fake, &file), -ENOENT);
	put_bytes(fake->fd, COUNTERS, fake->counters.data, fake->counters.length);
	assert_int_equal(read_code(fake, &file), -ESTALE);
}

static void a_removed_file_is_reached_through_its_mapping(void **state)
{
	struct fake *fake = *state;
	struct jvm_file file = map_counters(fake, "rw-s");
	assert_int_equal(renameat(fake->fd, COUNTERS, fake->fd, "map_files/3000-b000"), 0);
	assert_int_equal(read_code(fake, &file), 0);
}

static void no_symlink_is_followed(void **state)
{
	struct fake *fake = *state;
	struct jvm_file file = map_counters(fake, "rw-s");
	assert_int_equal(renameat(fake->fd, COUNTERS, fake->fd, "root/tmp/7"), 0);
	assert_int_equal(symlinkat("../7", fake->fd, COUNTERS), 0);
	assert_int_equal(read_code(fake, &file), -ESTALE);
	assert_int_equal(renameat(fake->fd, DIRECTORY, fake->fd, "moved"), 0);
	assert_int_equal(symlinkat(".", fake->fd, DIRECTORY), 0);
	assert_int_equal(read_code(fake, &file), -ENOTDIR);
}

static void huge_files_and_pipes_are_refused(void **state)
{
	struct fake *fake = *state;
	struct jvm_file file = map_counters(fake, "rw-s");
	SCOPED_FD fd = openat(fake->fd, COUNTERS, O_WRONLY);
	assert_int_equal(ftruncate(fd, HSPERF_MAX_BYTES + 1), 0);
	assert_int_equal(read_code(fake, &file), -EFBIG);
	assert_int_equal(unlinkat(fake->fd, COUNTERS, 0), 0);
	assert_int_equal(mkfifoat(fake->fd, COUNTERS, 0600), 0);
	file = map_counters(fake, "rw-s");
	assert_int_equal(read_code(fake, &file), -ESTALE);
}

static void a_starting_jvm_and_a_pause_are_recognised(void **state)
{
	struct buffer *file = &((struct fake *)*state)->counters;
	struct hsperf counters;
	add_number(file, "sun.gc.collector.1.lastEntryTime", INT64_C(1) << 60);
	add_number(file, "sun.gc.collector.1.lastExitTime", 5);
	assert_int_equal(parse(file, file->length, &counters), 0);
	assert_true(counters.is_in_pause);
	file->data[READY_AT] = 0;
	assert_int_equal(parse(file, file->length, &counters), -EAGAIN);
}

static void absurd_numbers_and_indexes_are_dropped(void **state)
{
	struct buffer *file = &((struct fake *)*state)->counters;
	struct hsperf before, after;
	assert_int_equal(parse(file, file->length, &before), 0);
	add_number(file, "sun.gc.generation.1.capacity", INT64_MAX);
	add_number(file, "sun.gc.metaspace.capacity", -1);
	add_number(file, "sun.gc.generation.0.space.3.used", 1);
	add_number(file, "sun.gc.collector.3.lastEntryTime", 1);
	assert_int_equal(parse(file, file->length, &after), 0);
	assert_int_equal(after.old_committed, 0);
	assert_int_equal(after.metaspace_committed, 0);
	assert_int_equal(after.survivors_used, before.survivors_used);
	assert_false(after.is_in_pause);
}

static void every_truncation_is_refused(void **state)
{
	struct buffer *file = &((struct fake *)*state)->counters;
	struct hsperf counters;
	for (size_t length = 1; length < file->length; length++)
		assert_int_equal(parse(file, length, &counters), -EBADMSG);
}

static void no_damaged_byte_leads_outside_the_file(void **state)
{
	struct buffer *file = &((struct fake *)*state)->counters;
	struct hsperf counters;
	for (size_t i = 0; i < file->length; i++) {
		char sound = file->data[i];
		for (int byte = 0; byte <= UINT8_MAX; byte++) {
			file->data[i] = (char)byte;
			int code = parse(file, file->length, &counters);
			assert_true(code == 0 || code == -EBADMSG || code == -EAGAIN);
			assert_true(counters.old_used >= 0);
		}
		file->data[i] = sound;
	}
}

int main(void)
{
#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)
	const struct CMUnitTest tests[] = {
		TEST(the_mapped_file_is_read_through_the_root),
		TEST(a_file_that_it_only_monitors_is_not_its_own),
		TEST(another_file_of_the_same_name_is_refused),
		TEST(a_removed_file_is_reached_through_its_mapping),
		TEST(no_symlink_is_followed),
		TEST(huge_files_and_pipes_are_refused),
		TEST(a_starting_jvm_and_a_pause_are_recognised),
		TEST(absurd_numbers_and_indexes_are_dropped),
		TEST(every_truncation_is_refused),
		TEST(no_damaged_byte_leads_outside_the_file),
	};
	return cmocka_run_group_tests_name("jvm_file", tests, NULL, NULL);
}
