/* What released detectors saved is still understood. Each version of a format gets a file in
 * tests/data/detector-state, and none may ever be made anew. Times are minutes, sizes MiB. */
#include "lib/base/alloc.h"
#include "lib/base/file.h"
#include "tests/unit/series.h"
#include "tests/unit/unit.h"

#include <fcntl.h>

static struct buffer saved(const char *name)
{
	struct buffer bytes = { 0 };
	SCOPED char *path =
		xasprintf("%s/tests/data/detector-state/%s", getenv("MEMFLOOR_TEST_SOURCE"), name);
	assert_int_equal(file_read(AT_FDCWD, path, &bytes, MIB), 0);
	return bytes;
}

static double leak(double t)
{
	return 50 + t;
}

/* Saved at minute 40. */
static void a_leak_goes_on_from_its_saved_history(void **state)
{
	SCOPED_BUFFER bytes = saved("trend-3");
	SCOPED_RUN run = run_start(NULL);
	assert_int_equal(trend_decode(&run.trend, bytes.data, bytes.length, &(struct error){ 0 }), 0);
	run.now_ms = 41 * MINUTE_MS;
	struct trend_verdict verdict = run_until(&run, leak, 45);
	assert_int_equal(verdict.state, STATE_LEAKING);
	assert_between(verdict.onset_ms, 0, 2 * MINUTE_MS);
	assert_between(verdict.rate_per_hour / MIB, 58, 62);
}

static double cache(double t)
{
	return 50 + 10 * fmin(t, 40);
}

/* Saved after one process had filled it. */
static void a_saved_baseline_excuses_its_cache(void **state)
{
	SCOPED_BUFFER bytes = saved("baseline-2");
	struct baseline baseline = { 0 };
	assert_int_equal(baseline_decode(&baseline, bytes.data, bytes.length, &(struct error){ 0 }), 0);
	SCOPED_RUN run = run_start(&baseline);
	assert_int_equal(run_until(&run, cache, 30).reason, TREND_KNOWN_WARMUP);
}

/* Saved after two processes had each grown for two minutes. */
static void saved_lives_still_show_their_kills(void **state)
{
	SCOPED_BUFFER bytes = saved("lives-1");
	struct lives lives = { 0 };
	assert_int_equal(lives_decode(&lives, bytes.data, bytes.length, &(struct error){ 0 }), 0);
	struct trend_verdict verdict = lives_verdict(&lives, &TREND_DEFAULTS, NULL, 4 * MINUTE_MS);
	assert_int_equal(verdict.state, STATE_LEAKING);
	assert_int_equal(verdict.kills, 2);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_leak_goes_on_from_its_saved_history),
		cmocka_unit_test(a_saved_baseline_excuses_its_cache),
		cmocka_unit_test(saved_lives_still_show_their_kills),
	};
	return cmocka_run_group_tests_name("saved_state", tests, NULL, NULL);
}
