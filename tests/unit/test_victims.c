#include "agent/status/victims.h"
#include "agent/tracking/watch.h"
#include "lib/base/alloc.h"
#include "lib/base/clock.h"
#include "tests/unit/unit.h"

static void kill_at(struct victims *victims, int64_t clock_ms, const char *service, bool is_ignored)
{
	struct identity identity = { .service = service };
	struct watch watch = { .policy = &(struct policy){ .ignore = is_ignored } };
	struct process process = { .identity = &identity, .subject.user_data = &watch };
	struct oom_kill kill = { .process = service ? &process : NULL };
	victims_update(
		victims,
		&(struct sample){ .time_ms = clock_ms, .clock_ms = clock_ms, .oom_kills = { &kill, 1 } });
}

static void a_service_is_listed_once_and_for_an_hour(void **state)
{
	struct victims victims = { 0 };
	kill_at(&victims, 1, "shop", false);
	kill_at(&victims, 2, NULL, false);
	kill_at(&victims, 3, "ci", true);
	kill_at(&victims, MINUTE_MS, "shop", false);
	struct victims copy = victims_copy(&victims);
	victims_update(&victims, &(struct sample){ .clock_ms = HOUR_MS + 3 });
	assert_int_equal(victims.count, 1);
	assert_int_equal(victims.items[0].time_ms, MINUTE_MS);
	assert_ptr_equal(victims.items[0].identity, copy.items[1].identity);
	victims_free(&victims);

	assert_int_equal(copy.count, 2);
	assert_null(copy.items[0].identity->service);
	assert_string_equal(copy.items[1].identity->service, "shop");
	victims_free(&copy);
}

static void a_storm_keeps_the_latest_and_counts_the_rest(void **state)
{
	struct victims victims = { 0 };
	for (int i = 0; i < 1000; i++) {
		SCOPED char *service = xasprintf("%d", i);
		kill_at(&victims, i, service, false);
	}
	assert_int_equal(victims.count, MAX_VICTIMS);
	assert_string_equal(victims.items[MAX_VICTIMS - 1].identity->service, "999");
	assert_int_equal(victims.omitted, 1000 - MAX_VICTIMS);
	victims_update(&victims, &(struct sample){ .clock_ms = HOUR_MS + 1000 });
	assert_int_equal(victims.omitted, 0);
	victims_free(&victims);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_service_is_listed_once_and_for_an_hour),
		cmocka_unit_test(a_storm_keeps_the_latest_and_counts_the_rest),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
