#include "agent/tracking/policies.h"
#include "lib/base/alloc.h"
#include "tests/unit/unit.h"

static void only_equal_policies_are_shared(void **state)
{
	const struct policy all[] = { { .ignore = true },
		                      { .force_gc = true },
		                      { .expected_bytes = 1 },
		                      { .min_duration_ms = 1 },
		                      { .min_growth_bytes = 1 },
		                      { .escalation = ESCALATION_PROBES },
		                      { 0 } };
	const struct policy *shared[ARRAY_SIZE(all)];
	struct policies policies = { 0 };
	for (size_t i = 0; i < ARRAY_SIZE(all); i++)
		shared[i] = policies_share(&policies, all[i]);
	for (size_t i = 0; i < ARRAY_SIZE(all); i++)
		assert_ptr_equal(policies_share(&policies, all[i]), shared[i]);
	assert_int_equal(policies.count, ARRAY_SIZE(all));
	policies_free(&policies);
}

int main(void)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test(only_equal_policies_are_shared) };
	return cmocka_run_group_tests_name("policies", tests, NULL, NULL);
}
