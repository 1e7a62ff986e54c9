#include "lib/base/alloc.h"
#include "lib/base/clock.h"
#include "lib/base/moment.h"
#include "tests/unit/unit.h"

#include <time.h>

#define MIDNIGHT_MS INT64_C(1798153200000) /* 2026-12-25 00:00 in Berlin */
#define NOW_MS (MIDNIGHT_MS + 15 * HOUR_MS)
#define HALF_PAST_ONE_MS (MIDNIGHT_MS + 13 * HOUR_MS + 30 * MINUTE_MS)

static struct error err;

static int64_t parsed_at(const char *text, int64_t now_ms)
{
	/* Spelled out, so that the test needs no zone files. */
	setenv("TZ", "CET-1CEST,M3.5.0,M10.5.0/3", 1);
	tzset();
	int64_t ms;
	return moment_parse(text, now_ms, &ms, &err) < 0 ? -1 : ms;
}

static int64_t parsed(const char *text)
{
	return parsed_at(text, NOW_MS);
}

static void one_instant_has_many_spellings(void **state)
{
	static const char *const spellings[] = {
		"13:30",
		"1330",
		"133000",
		" 1:30pm ",
		"1:30 PM",
		"today 13:30",
		"202612251330",
		"20261225133000",
		"2026-12-25 13:30:00",
		"2026/12/25 13:30",
		"2026-12-25T12:30:00Z",
		"2026-12-25T07:30:00-05:00",
		"20261225T180000+0530",
		"12:30 UTC",
		"1798201800",
		"@1798201800",
		"1798201800000",
		"90m ago",
		"1h30m",
		"-1.5h",
		"now-90m",
		"90 minutes ago",
	};
	for (size_t i = 0; i < ARRAY_SIZE(spellings); i++)
		if (parsed(spellings[i]) != HALF_PAST_ONE_MS)
			fail_msg("%s was misread", spellings[i]);
}

static void days_and_fractions(void **state)
{
	assert_int_equal(parsed("now"), NOW_MS);
	assert_int_equal(parsed("0"), 0);
	assert_int_equal(parsed("3d2h"), NOW_MS - 74 * HOUR_MS);
	assert_int_equal(parsed("0000"), MIDNIGHT_MS);
	assert_int_equal(parsed("12am"), MIDNIGHT_MS);
	assert_int_equal(parsed("20261225"), MIDNIGHT_MS);
	assert_int_equal(parsed("Yesterday"), MIDNIGHT_MS - DAY_MS);
	assert_int_equal(parsed("yesterday 14:00"), MIDNIGHT_MS - 10 * HOUR_MS);
	assert_int_equal(parsed_at("yesterday", MIDNIGHT_MS + 7 * DAY_MS), parsed("2026-12-31"));
	assert_int_equal(parsed("13:30:00.25"), HALF_PAST_ONE_MS + 250);
	assert_int_equal(parsed("1798201800.25"), HALF_PAST_ONE_MS + 250);
}

static void daylight_saving_is_named(void **state)
{
	assert_int_equal(parsed("2026-03-29 02:30"), -1);
	assert_contains(err.message, "does not exist");
	assert_int_equal(parsed("2026-10-25 02:30"), -1);
	assert_contains(err.message, "ambiguous");
	assert_contains(err.message, "2026-10-25T02:30:00+0200 or 2026-10-25T02:30:00+0100");
	assert_int_equal(parsed("2026-10-25T02:30:00+0100") - parsed("2026-10-25T02:30:00+0200"), HOUR_MS);
	assert_int_equal(parsed("2026-10-25 03:00") - parsed("2026-10-25 01:00"), 3 * HOUR_MS);
}

static void anything_else_is_refused(void **state)
{
	static const char *const wrong[] = { "",           "ago",        "13",         "25:00",
		                             "1360",       "13:30pm",    "13:3",       "10 ago",
		                             "01/02/2026", "2026-02-29", "2026-13-01", "2026-12-",
		                             "2026-12",    "13:30 soon", "@",          "99999999999" };
	for (size_t i = 0; i < ARRAY_SIZE(wrong); i++)
		if (parsed(wrong[i]) != -1)
			fail_msg("%s was accepted", wrong[i]);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(one_instant_has_many_spellings),
		cmocka_unit_test(days_and_fractions),
		cmocka_unit_test(daylight_saving_is_named),
		cmocka_unit_test(anything_else_is_refused),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
