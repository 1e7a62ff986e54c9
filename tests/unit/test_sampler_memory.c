#include "lib/base/alloc.h"
#include "lib/base/file.h"
#include "lib/base/residency.h"
#include "lib/base/units.h"
#include "samplers/target/memory.h"
#include "samplers/target/regions.h"
#include "tests/unit/scratch.h"

#include <fcntl.h>
#include <sys/mman.h>

static const char TEXT[] = "main.main";

/* As the last record of a Go program's tables can, where the loader's protection ends. */
static void a_constant_may_span_two_mappings_of_its_file(void **state)
{
	SCOPED_FILE *file = tmpfile();
	uint64_t offset = PAGE_BYTES - sizeof TEXT / 2;
	assert_int_equal(pwrite(fileno(file), TEXT, sizeof TEXT, (off_t)offset), sizeof TEXT);
	char *pages = mmap(NULL, 2 * PAGE_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE, fileno(file), 0);
	assert_int_equal(mprotect(pages, PAGE_BYTES, PROT_READ), 0);

	struct target_process target;
	struct target_layout layout = { 0 };
	struct error err;
	assert_int_equal(target_open(&target, getpid(), 0, &err), 0);
	assert_int_equal(layout_read(&target, &layout), 0);
	assert_string_equal(pages + offset, TEXT); /* resident, since only root can open a nameless file */
	char text[sizeof TEXT] = "";
	memory_read_constant(&target, &layout, (uintptr_t)pages + offset, text, sizeof text);
	assert_string_equal(text, TEXT);
	layout_free(&layout);
	target_close(&target);
	munmap(pages, 2 * PAGE_BYTES);
}

/* As glibc makes them since 2.42: side by side in one mapping, each above a guard that maps does not show. */
static void stacks_with_installed_guards_are_told_apart(void **state)
{
	enum { GUARD_INSTALL = 102 };
	static const size_t sizes[] = { 8 * MIB, 8 * MIB, 8 * MIB, 64 * KIB, 2 * MIB, 8 * MIB, 8 * MIB };
	size_t bytes = 0, touched = 32 * KIB;
	for (size_t i = 0; i < ARRAY_SIZE(sizes); i++)
		bytes += PAGE_BYTES + sizes[i];
	struct target_process target;
	struct error err;
	struct residency before, after;
	SCOPED_FD proc_fd = directory_open(AT_FDCWD, "/proc");
	assert_int_equal(target_open(&target, getpid(), 0, &err), 0);
	assert_int_equal(residency_measure(proc_fd, target.thread_fd, &before), 0);
	/* Gaps keep it from merging with a neighbour. */
	char *area = (char *)mmap(NULL, bytes + 2 * PAGE_BYTES, PROT_READ | PROT_WRITE,
	                          MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK, -1, 0) +
	             PAGE_BYTES;
	munmap(area - PAGE_BYTES, PAGE_BYTES);
	munmap(area + bytes, PAGE_BYTES);
	char *stacks[ARRAY_SIZE(sizes)], *next = area;
	for (size_t i = 0; i < ARRAY_SIZE(sizes); next = stacks[i] + sizes[i], i++) {
		madvise(next, PAGE_BYTES, GUARD_INSTALL);
		stacks[i] = next + PAGE_BYTES;
		memset(stacks[i] + sizes[i] - touched, 1, touched);
	}
	uint64_t entry = 0;
	assert_int_equal(pread(target.pagemap_fd, &entry, sizeof entry,
	                       (off_t)((uintptr_t)area / PAGE_BYTES * sizeof entry)),
	                 sizeof entry);
	if (!(entry >> 58 & 1)) {
		target_close(&target);
		skip_because("before Linux 6.15 the pagemap has no flag for guards");
	}

	assert_int_equal(residency_measure(proc_fd, target.thread_fd, &after), 0);
	assert_true(after.smaps.bytes[MAPPING_STACK][SMAPS_MAPPED] >=
	            before.smaps.bytes[MAPPING_STACK][SMAPS_MAPPED] + (int64_t)bytes);
	struct target_layout layout = { 0 };
	assert_int_equal(layout_read(&target, &layout), 0);
	for (size_t i = 0; i < ARRAY_SIZE(sizes); i++) {
		const struct mapping *stack = layout_find(&layout, (uintptr_t)stacks[i]);
		assert_int_equal(stack->start, (uintptr_t)stacks[i]);
		assert_int_equal(stack->end - stack->start, sizes[i]);
		assert_int_equal(region_at(&layout, stack->start), REGION_STACKS);
		assert_false(layout_find(&layout, stack->start - 1)->readable);
	}
	layout_free(&layout);
	target_close(&target);
	munmap(area, bytes);
}

static void a_mapping_that_grew_while_it_was_listed_counts_once(void **state)
{
	static const char listing[] = "1000-2000 rw-p 00000000 00:00 0\nAnonymous: 4 kB\n"
				      "10000-12000 rw-p 00000000 00:00 0 [heap]\nAnonymous: 8 kB\n"
				      "10000-13000 rw-p 00000000 00:00 0 [heap]\nAnonymous: 12 kB\n";
	SCOPED_FD folder_fd = directory_open(AT_FDCWD, *state);
	put_text(folder_fd, "maps", listing);
	put_text(folder_fd, "smaps", listing);
	put_text(folder_fd, "status", "RssAnon: 16 kB\n");
	struct target_process target = { .thread_fd = folder_fd };

	struct region_sizes sizes;
	assert_int_equal(regions_measure(&target, &sizes), 0);
	assert_int_equal(sizes.bytes[REGION_HEAP], 12 * 1024);
	assert_int_equal(sizes.bytes[REGION_ANONYMOUS], 4 * 1024);

	struct target_layout layout = { 0 };
	assert_int_equal(layout_read(&target, &layout), 0);
	assert_int_equal(layout.count, 2);
	assert_non_null(layout_find(&layout, 0x12800));
	layout_free(&layout);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_constant_may_span_two_mappings_of_its_file),
		cmocka_unit_test(stacks_with_installed_guards_are_told_apart),
		scratch_test(a_mapping_that_grew_while_it_was_listed_counts_once),
	};
	return cmocka_run_group_tests_name("sampler_memory", tests, NULL, NULL);
}
