#include "lib/base/file.h"
#include "lib/base/units.h"
#include "lib/gauges/go_heap.h"
#include "lib/model/field.h"
#include "tests/unit/unit.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

static int read_own(const struct gauge_map *map, int64_t values[GAUGE_COUNT])
{
	SCOPED_FD self_fd = directory_open(AT_FDCWD, "/proc/self");
	SCOPED_GAUGE_READER reader;
	int code = gauge_reader_open(&reader, self_fd, map);
	return code < 0 ? code : gauges_read(&reader, map, values);
}

static void a_gauge_is_the_sum_of_its_terms_unless_that_is_absurd(void **state)
{
	static volatile int64_t top = 900, bottom = 200, no_limit = INT64_MAX;
	static volatile int32_t off = -1;
	top += 100;
	int64_t values[GAUGE_COUNT] = { 0 };
	struct gauge_map map = { .owner = geteuid() };
	gauge_map_add(&map, (struct gauge_term){ (uintptr_t)&bottom, GAUGE_USED, .is_subtracted = true });
	gauge_map_add(&map, (struct gauge_term){ (uintptr_t)&top, GAUGE_USED });
	gauge_map_add(&map, (struct gauge_term){ (uintptr_t)&no_limit, GAUGE_GOMEMLIMIT });
	gauge_map_add(&map, (struct gauge_term){ (uintptr_t)&off, GAUGE_GOGC, .is_32_bit = true });
	assert_true(gauge_map_is_valid(&map));
	assert_int_equal(read_own(&map, values), 0);
	assert_int_equal(values[GAUGE_USED], 800);
	assert_true(values[GAUGE_GOMEMLIMIT] == UNKNOWN && values[GAUGE_GOGC] == UNKNOWN &&
	            values[GAUGE_LIVE] == UNKNOWN);
	map.owner++;
	assert_int_equal(read_own(&map, values), -ESTALE);
	map.terms[0].address++;
	assert_false(gauge_map_is_valid(&map));
}

static void a_page_that_is_not_resident_stays_so(void **state)
{
	int64_t values[GAUGE_COUNT] = { 0 };
	unsigned char is_resident = 1;
	void *page = mmap(NULL, 1, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	struct gauge_map map = { .owner = geteuid() };
	gauge_map_add(&map, (struct gauge_term){ (uintptr_t)page, GAUGE_LIVE });
	assert_int_equal(read_own(&map, values), -ENOMEM);
	assert_int_equal(mincore(page, 1, &is_resident), 0);
	assert_int_equal(is_resident & 1, 0);
	munmap(page, 1);
}

enum { PATIENCE_MS = 150, NATIVE_MIB = 20, STACKS_MIB = 4 };

/* Gives the floor. Sizes are in MiB. */
static int64_t go_after(struct go_heap *heap, int64_t gogc, int64_t now_ms, int64_t marked, int64_t used)
{
	int64_t values[GAUGE_COUNT] = {
		[GAUGE_LIVE] = marked * MIB,       [GAUGE_USED] = used * MIB, [GAUGE_COMMITTED] = used * MIB,
		[GAUGE_STACKS] = STACKS_MIB * MIB, [GAUGE_GOGC] = gogc,       [GAUGE_GOMEMLIMIT] = UNKNOWN
	};
	go_heap_update(heap, values, (used + STACKS_MIB + NATIVE_MIB) * MIB, now_ms, PATIENCE_MS);
	return heap->floor / MIB - STACKS_MIB;
}

static void go_garbage_is_presumed_live_only_when_a_collection_is_overdue(void **state)
{
	struct go_heap heap = { 0 };
	assert_int_equal(go_after(&heap, 100, 0, 100, 200), 100);
	assert_int_equal(go_after(&heap, 100, 10, 100, 110), 100);
	assert_int_equal(go_after(&heap, 100, PATIENCE_MS, 100, 150), 100);
	assert_int_equal(go_after(&heap, 100, PATIENCE_MS + 1, 100, 160), 150);
	assert_int_equal(heap.presumed, 50 * MIB);
	assert_int_equal(go_after(&heap, 100, PATIENCE_MS + 2, 101, 170), 101);
	assert_int_equal(heap.presumed, 0);
	assert_in_range(heap.native / MIB, NATIVE_MIB - 8, NATIVE_MIB);
}

static void go_that_never_collects_keeps_its_garbage(void **state)
{
	struct go_heap heap = { 0 };
	go_after(&heap, UNKNOWN, 0, 0, 10);
	assert_int_equal(go_after(&heap, UNKNOWN, 2 * (int64_t)PATIENCE_MS, 0, 300), 300);
	assert_int_equal(heap.presumed, 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_gauge_is_the_sum_of_its_terms_unless_that_is_absurd),
		cmocka_unit_test(a_page_that_is_not_resident_stays_so),
		cmocka_unit_test(go_garbage_is_presumed_live_only_when_a_collection_is_overdue),
		cmocka_unit_test(go_that_never_collects_keeps_its_garbage),
	};
	return cmocka_run_group_tests_name("gauges", tests, NULL, NULL);
}
