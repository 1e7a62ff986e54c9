#include "lib/base/alloc.h"
#include "lib/render/json.h"
#include "samplers/stacks/symbols.h"
#include "tests/unit/unit.h"

static bool is_plumbing(const char *function, const char *file)
{
	SCOPED_JSON *frame =
		json_pack("{ss ss ss?}", "function", function, "module", "/srv/shop", "file", file);
	return symbols_is_plumbing(frame);
}

static void rusts_library_is_told_from_the_program(void **state)
{
	assert_true(is_plumbing("<u64 as core::fmt::Display>::fmt", NULL));
	assert_true(is_plumbing("<&T as core::fmt::Debug>::fmt", NULL));
	assert_true(is_plumbing("<str>::repeat", NULL));
	assert_true(is_plumbing("<&mut alloc::string::String as core::fmt::Write>::write_str",
	                        "library/core/src/fmt/mod.rs"));
	assert_false(is_plumbing("<shop::Order as core::fmt::Display>::fmt", "src/order.rs"));
	assert_false(is_plumbing("<u64 as shop::Price>::label", NULL));
	assert_false(is_plumbing("<shop::Order>::new", NULL));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(rusts_library_is_told_from_the_program),
	};
	return cmocka_run_group_tests_name("sampler_names", tests, NULL, NULL);
}
