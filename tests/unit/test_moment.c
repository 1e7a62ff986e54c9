#include "lib/base/alloc.h"
#include "lib/base/clock.h"
#include "lib/base/moment.h"
#include "tests/unit/unit.h"

#include <stdio.h>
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

/* Both ends as local times, or the message. */
static const char *range_at(const char *now, const char *text)
{
	static char told[sizeof err.message + 8];
	char *texts[RANGE_ENDS];
	int64_t ms[RANGE_ENDS];
	enum range_end wrong;
	range_split(text, texts);
	if (range_parse((const char *const *)texts, parsed(now), ms, &wrong, &err) < 0)
		snprintf(told, sizeof told, "%s: %s", wrong == RANGE_END ? "end" : "begin", err.message);
	else
		snprintf(told, sizeof told, "%.11s to %.11s",
		         ms[0] == INT64_MIN ? "start" : time_format(ms[0]).text + 5,
		         ms[1] == INT64_MAX ? "end" : time_format(ms[1]).text + 5);
	free(texts[0]);
	free(texts[1]);
	return told;
}

static void a_time_of_day_takes_its_day_from_the_other_end_or_from_the_past(void **state)
{
	static const char *const cases[][3] = {
		{ "23:55", "23:50 to 23:52", "12-25 23:50 to 12-25 23:52" },
		{ "00:05", "23:50 to 23:52", "12-24 23:50 to 12-24 23:52" },
		{ "00:05", "23:50 to 00:02", "12-24 23:50 to 12-25 00:02" },
		{ "09:00", "08:30 to 09:30", "12-25 08:30 to 12-25 09:30" },
		{ "10:00", "18:00 to 09:00", "12-24 18:00 to 12-25 09:00" },
		{ "15:00", "14:00 to 13:00", "12-25 14:00 to 12-25 13:00" },
		{ "23:55", "yesterday 23:50 to 23:52", "12-24 23:50 to 12-24 23:52" },
		{ "09:00", "yesterday 22:00 to 06:00", "12-24 22:00 to 12-25 06:00" },
		{ "15:00", "yesterday 14:00 to 13:00", "12-24 14:00 to 12-25 13:00" },
		{ "09:00", "2026-11-30 23:50 to 00:10", "11-30 23:50 to 12-01 00:10" },
		{ "09:00", "23:50 to 2026-12-01 00:10", "11-30 23:50 to 12-01 00:10" },
		{ "00:05", "1h ago to 23:52", "12-24 23:05 to 12-24 23:52" },
		{ "15:00", "3d ago to 14:00", "12-22 15:00 to 12-25 14:00" },
		{ "10:00", "2h ago to 14:00", "12-25 08:00 to 12-25 14:00" },
		{ "00:05", "23:50 to now", "12-24 23:50 to 12-25 00:05" },
		{ "00:30", "23:10 UTC to 23:20Z", "12-25 00:10 to 12-25 00:20" },
		{ "00:05", "since 23:50", "12-24 23:50 to end" },
		{ "00:05", "until 23:50", "start to 12-24 23:50" },
		{ "09:00", "last 2h", "12-25 07:00 to end" },
		{ "09:00", " From 03:12  TO 03:15 ", "12-25 03:12 to 12-25 03:15" },
		{ "09:00", "03:12-03:15", "12-25 03:12 to 12-25 03:15" },
		{ "09:00", "2026-12-20 03:12-03:15", "12-20 03:12 to 12-20 03:15" },
		{ "09:00", "03:12 – 03:15", "12-25 03:12 to 12-25 03:15" },
		{ "09:00", "2026-12-20 03:12", "12-20 03:12 to end" },
		{ "09:00", "2026-12-20T03:12:00-03:00", "12-20 07:12 to end" },
		{ "2026-03-29 12:00", "23:00 to 04:00", "03-28 23:00 to 03-29 04:00" },
		{ "2026-03-29 01:00", "02:30 to 02:40", "03-28 02:30 to 03-28 02:40" },
	};
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		assert_string_equal(range_at(cases[i][0], cases[i][1]), cases[i][2]);
	assert_contains(range_at("2026-10-25 12:00", "01:00 to 02:30"), "end: that local time is ambiguous");
	assert_contains(range_at("12:00", "25:00 to 02:30"), "begin: expected a time");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(one_instant_has_many_spellings),
		cmocka_unit_test(days_and_fractions),
		cmocka_unit_test(daylight_saving_is_named),
		cmocka_unit_test(anything_else_is_refused),
		cmocka_unit_test(a_time_of_day_takes_its_day_from_the_other_end_or_from_the_past),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
