#include "agent/escalation/regions.h"
#include "lib/base/file.h"
#include "lib/base/units.h"
#include "tests/unit/unit.h"

static const char smaps[] =
	/* It grew while the file was read. */
	"55000000-550f0000 rw-p 00000000 00:00 0 [heap]\nRss: 850 kB\nAnonymous: 850 kB\n"
	"55000000-55100000 rw-p 00000000 00:00 0 [heap]\nRss: 900 kB\nAnonymous: 900 kB\nSwap: 100 kB\n"
	"7f0000000000-7f0000200000 rw-p 00000000 00:00 0\nAnonymous: 2048 kB\nAnonHugePages: 2048 kB\n"
	"7f0000200000-7f0004000000 ---p 00000000 00:00 0\nAnonymous: 0 kB\n"
	"7f0004000000-7f0004400000 rw-p 00000000 00:00 0\nAnonymous: 4000 kB\nLazyFree: 1000 kB\n"
	"7f0005000000-7f0005001000 ---p 00000000 00:00 0\n"
	"7f0005001000-7f0005801000 rw-p 00000000 00:00 0\nAnonymous: 16 kB\n"
	"7f0006000000-7f0006100000 rw-s 00000000 00:01 7 /dev/zero (deleted)\nRss: 512 kB\n"
	"7f0007000000-7f0007100000 r-xp 00000000 08:01 9 /lib/libc.so\nRss: 800 kB\nAnonymous: 4 kB\n";

static void memory_is_counted_by_kind_of_region(void **state)
{
	static const struct tally_entry expected[] = {
		{ "the heap", 1000 * KIB },           { "malloc arenas", 2048 * KIB },
		{ "anonymous mappings", 3000 * KIB }, { "thread stacks", 16 * KIB },
		{ "shared memory", 512 * KIB },       { "private file mappings", 4 * KIB },
	};
	struct size_tally tally = { 0 };
	struct smaps sums;
	SCOPED_FILE *file = fmemopen((char *)smaps, strlen(smaps), "r");
	assert_int_equal(smaps_parse(file, -1, &sums), 0);
	regions_tally(&sums, false, &tally);
	assert_int_equal(smaps_total(&sums, SMAPS_LAZY_FREE), 1000 * KIB);
	assert_int_equal(smaps_total(&sums, SMAPS_HUGE_PAGES), 2 * MIB);
	assert_int_equal(tally.count, 6);
	for (size_t i = 0; i < tally.count && i < 6; i++) {
		assert_string_equal(tally.items[i].name, expected[i].name);
		assert_int_equal(tally.items[i].bytes, expected[i].bytes);
	}
	tally_free(&tally);
}

static void the_heap_of_go_is_no_arena_of_malloc(void **state)
{
	static const char usual[] = "c000000000-c000400000 rw-p 00000000 00:00 0\nAnonymous: 4096 kB\n"
				    "c000400000-c004000000 ---p 00000000 00:00 0\n",
			  randomised[] =
				  "2b5c4c000000-2b5c50000000 rw-p 00000000 00:00 0\nAnonymous: 4096 kB\n";
	for (int is_known = 0; is_known < 2; is_known++) {
		const char *text = is_known ? randomised : usual;
		struct size_tally tally = { 0 };
		struct smaps sums;
		SCOPED_FILE *file = fmemopen((char *)text, strlen(text), "r");
		assert_int_equal(smaps_parse(file, -1, &sums), 0);
		regions_tally(&sums, is_known, &tally);
		assert_int_equal(tally.count, 1);
		assert_string_equal(tally.items[0].name, "anonymous mappings");
		tally_free(&tally);
	}
}

static void what_shrinks_or_barely_grows_is_not_named(void **state)
{
	struct size_tally before = { 0 }, now = { 0 };
	tally_add(&before, "shrinks", 900);
	tally_add(&now, "shrinks", 100);
	SCOPED_LIST struct region_growth_list none = tally_growth(&before, &now);
	assert_int_equal(none.count, 0);
	tally_add(&now, "barely", 5);
	tally_add(&now, "grows", 100);
	SCOPED_LIST struct region_growth_list one = tally_growth(&before, &now);
	assert_int_equal(one.count, 1);
	assert_string_equal(one.items[0]->name, "grows");
	tally_free(&before);
	tally_free(&now);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(memory_is_counted_by_kind_of_region),
		cmocka_unit_test(the_heap_of_go_is_no_arena_of_malloc),
		cmocka_unit_test(what_shrinks_or_barely_grows_is_not_named),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
