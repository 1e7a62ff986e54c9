#include "lib/base/alloc.h"
#include "lib/base/clock.h"
#include "lib/base/units.h"
#include "tests/unit/unit.h"

static int64_t parsed(int (*parse)(const char *, int64_t *, struct error *), const char *text)
{
	struct error err;
	int64_t value;
	return parse(text, &value, &err) < 0 ? -1 : value;
}

static void durations_take_any_usual_spelling(void **state)
{
	assert_int_equal(parsed(duration_parse, "250ms"), 250);
	assert_int_equal(parsed(duration_parse, "1.5h"), 90 * MINUTE_MS);
	assert_int_equal(parsed(duration_parse, "3d2h"), 74 * HOUR_MS);
	assert_int_equal(parsed(duration_parse, " 20 minutes "), 20 * MINUTE_MS);
	assert_int_equal(parsed(duration_parse, "0"), 0);
	assert_int_equal(parsed(duration_parse, "1M"), -1);
}

static void sizes_tell_decimal_from_binary(void **state)
{
	assert_int_equal(parsed(size_parse, "500 MB"), 500000000);
	assert_int_equal(parsed(size_parse, "512MiB"), 512 * MIB);
	assert_int_equal(parsed(size_parse, "1.5G"), 1536 * MIB);
}

static void anything_else_is_refused(void **state)
{
	const char *wrong[] = { "",    "10",        "-5s",  "1e3s", "0x10s",
		                "inf", "5 parsecs", "1,5m", "1m30", "99999999999999999999999m" };
	for (size_t i = 0; i < ARRAY_SIZE(wrong); i++) {
		assert_int_equal(parsed(duration_parse, wrong[i]), -1);
		assert_int_equal(parsed(size_parse, wrong[i]), -1);
	}
}

static void formats_are_short(void **state)
{
	assert_string_equal(size_format(512).text, "512 B");
	assert_string_equal(size_format(1.5 * MIB).text, "1.5 MiB");
	assert_string_equal(size_format(-340.0 * GIB).text, "-340 GiB");
	assert_string_equal(duration_format(250).text, "250ms");
	assert_string_equal(duration_format(0).text, "0s");
	assert_string_equal(duration_format(200 * MINUTE_MS + 5).text, "3h20m");
	assert_string_equal(duration_format(30 * DAY_MS).text, "30d");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(durations_take_any_usual_spelling),
		cmocka_unit_test(sizes_tell_decimal_from_binary),
		cmocka_unit_test(anything_else_is_refused),
		cmocka_unit_test(formats_are_short),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
