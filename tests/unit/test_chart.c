#include "lib/base/alloc.h"
#include "lib/base/clock.h"
#include "lib/render/chart.h"
#include "tests/unit/unit.h"

#include <math.h>

#define POINTS(array) ((struct chart_points){ (array), ARRAY_SIZE(array) })

static char *drawn(struct chart chart)
{
	char *text;
	size_t length;
	FILE *out = open_memstream(&text, &length);
	chart.width = 8;
	chart.height = 3;
	chart_print(&chart, out);
	fclose(out);
	return text;
}

static void a_column_spans_its_values_and_lines_fill_the_gaps(void **state)
{
	const struct point values[] = { { 0, 1 * MIB },
		                        { 1, 6 * MIB },
		                        { MINUTE_MS, NAN },
		                        { 2 * MINUTE_MS, 3 * MIB },
		                        { 7 * MINUTE_MS, 6 * MIB } };
	const struct point floor[] = { { 0, 1 * MIB }, { 3 * MINUTE_MS, 1 * MIB } };
	const struct point fit[] = { { 4 * MINUTE_MS, 3 * MIB }, { 7 * MINUTE_MS, 6 * MIB } };
	SCOPED char *text = drawn((struct chart){ POINTS(values), POINTS(floor), POINTS(fit) });
	assert_string_equal(text, "    6.0 MiB +#     .*\n"
	                          "            |# o ..\n"
	                          "    1.0 MiB +#___\n"
	                          "            +--------\n"
	                          "             0     7m\n"
	                          "             _ floor  . fitted line\n");
}

static void a_forecast_reaches_ahead_to_a_limit_that_is_near(void **state)
{
	const struct point values[] = { { 0, 1 * MIB }, { 3 * MINUTE_MS, 3 * MIB } };
	const struct point fit[] = { { 0, 1 * MIB }, { 7 * MINUTE_MS, 4 * MIB } };
	const struct chart_note notes[] = { { MINUTE_MS, '!' }, { MINUTE_MS, 'M' }, { 3 * MINUTE_MS, '^' } };
	struct chart chart = { POINTS(values),   .fit = POINTS(fit), .looks_ahead = true,
		               .limit = 6 * MIB, .notes = notes,     .note_count = ARRAY_SIZE(notes) };
	SCOPED char *near = drawn(chart);
	assert_contains(near, "6.0 MiB +========\n");
	assert_contains(near, "+-M-^----\n             0     7m\n");
	chart.limit = GIB;
	SCOPED char *far = drawn(chart);
	assert_contains(far, "4.0 MiB +");
	assert_null(strstr(far, "limit"));
}

static void a_hidden_floor_underlines_the_values(void **state)
{
	const struct point values[] = { { 0, 1 * MIB }, { 6, 6 * MIB }, { 7, 6 * MIB } };
	SCOPED char *text = drawn((struct chart){ POINTS(values), .floor = { values + 1, 2 } });
	assert_contains(text, "+      **\n            |      ~~\n");
	assert_contains(text, "~ floor\n");
}

static void a_steady_series_is_a_flat_line(void **state)
{
	const struct point values[] = { { 0, 100 * MIB }, { 1000, 100 * MIB + 4096 } };
	SCOPED char *text = drawn((struct chart){ POINTS(values) });
	assert_contains(text, "102 MiB +\n");
	assert_contains(text, "100 MiB +o      o\n");
}

static void too_little_draws_nothing(void **state)
{
	const struct point one[] = { { 0, 1 } }, unknown[] = { { 0, NAN }, { 1, INFINITY } };
	const struct chart_points cases[] = { { 0 }, POINTS(one), POINTS(unknown) };
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		SCOPED char *text = drawn((struct chart){ cases[i] });
		assert_string_equal(text, "");
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_column_spans_its_values_and_lines_fill_the_gaps),
		cmocka_unit_test(a_forecast_reaches_ahead_to_a_limit_that_is_near),
		cmocka_unit_test(a_hidden_floor_underlines_the_values),
		cmocka_unit_test(a_steady_series_is_a_flat_line),
		cmocka_unit_test(too_little_draws_nothing),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
