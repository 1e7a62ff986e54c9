/* A share of the simulation that bench/simulate_fleet.c runs in full. */
#include "tests/unit/fleet.h"
#include "tests/unit/unit.h"

#define SERVICES 75

static void healthy_services_warn_once_in_100_weeks_and_leak_once_in_6(void **state)
{
	struct fleet_result healthy = fleet_run(1, SERVICES, false, false);
	assert_in_range(healthy.warnings * 100, 0, SERVICES * FLEET_WEEKS_PER_SERVICE - 1);
	assert_in_range(healthy.flags * 6, 0, SERVICES * FLEET_WEEKS_PER_SERVICE);
}

static void their_slow_leaks_are_found_19_times_in_20(void **state)
{
	assert_in_range(fleet_run(1, SERVICES, true, false).found * 20, SERVICES * 19, SERVICES * 20);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(healthy_services_warn_once_in_100_weeks_and_leak_once_in_6),
		cmocka_unit_test(their_slow_leaks_are_found_19_times_in_20),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
