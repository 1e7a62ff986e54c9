#include "lib/base/alloc.h"
#include "lib/base/file.h"
#include "samplers/core/governor.h"
#include "samplers/target/pressure.h"
#include "tests/unit/scratch.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

/* Spends whenever it may, for a target that keeps `cores` busy. */
static struct governor spend_greedily(double cores, double waiting_share)
{
	struct governor governor = { .budget = 0.05, .duration_s = 30, .waiting_share = waiting_share };
	for (int tick = 1; tick <= 300; tick++) {
		double now_s = tick / 10.0;
		governor_update(&governor, now_s, now_s * 0.002, now_s * cores + governor.imposed_s);
		if (governor_credit_s(&governor) >= 0.04)
			governor_charge(&governor, 0.04);
	}
	return governor;
}

static void the_budget_is_of_one_core_or_of_the_target(void **state)
{
	struct governor idle = spend_greedily(0.1, 0), busy = spend_greedily(8, 0.5);
	assert_in_range(1e3 * (idle.imposed_s + idle.sampler_s) / 30, 25, 50);
	assert_in_range(1e3 * (busy.imposed_s + busy.sampler_s) / 30, 8 * 25, 8 * 50);
	assert_in_range(1e3 * governor_share(&busy), 25, 50);
}

static void a_starved_target_loses_only_the_budget_of_what_it_gets(void **state)
{
	struct governor starved = spend_greedily(0.25, 0.75);
	assert_in_range(1e3 * starved.imposed_s / starved.target_used_s, 20, 50);
}

static void an_overrun_is_paid_back(void **state)
{
	struct governor governor = { .budget = 0.05, .duration_s = 100 };
	governor_charge(&governor, 1);
	governor_update(&governor, 10, 0, 1);
	assert_true(governor_credit_s(&governor) < 0 && governor_remaining_s(&governor) > 0);
	governor_update(&governor, 40, 0, 1);
	assert_true(governor_credit_s(&governor) > 0);
}

static void pressure_on_the_host_or_the_cgroup_declines(void **state)
{
	SCOPED_FD fd = directory_open(AT_FDCWD, *state);
	struct error err;
	assert_int_equal(pressure_check(fd, fd, &err), 0); /* a kernel without PSI */
	put_text(fd, "cgroup", "4:memory:/other\n0::/shop.service\n");
	put_text(fd, "proc/pressure/memory", "some avg10=1.50 avg60=90.00\n");
	assert_int_equal(pressure_check(fd, fd, &err), 0);
	put_text(fd, "sys/fs/cgroup/shop.service/memory.pressure", "some avg10=45.00 avg60=0.00\n");
	assert_int_equal(pressure_check(fd, fd, &err), -EBUSY);
	assert_contains(err.message, "cgroup is under memory pressure (stalled 45%");
	put_text(fd, "proc/pressure/memory", "some avg10=60.00 avg60=0.00\n");
	assert_int_equal(pressure_check(fd, fd, &err), -EBUSY);
	assert_contains(err.message, "the host");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_budget_is_of_one_core_or_of_the_target),
		cmocka_unit_test(a_starved_target_loses_only_the_budget_of_what_it_gets),
		cmocka_unit_test(an_overrun_is_paid_back),
		scratch_test(pressure_on_the_host_or_the_cgroup_declines),
	};
	return cmocka_run_group_tests_name("sampler_limits", tests, NULL, NULL);
}
