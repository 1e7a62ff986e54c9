/* Times, durations, sizes and names as people type them. */
#include "lib/base/clock.h"
#include "lib/base/moment.h"
#include "lib/base/text.h"
#include "lib/base/units.h"
#include "tests/fuzz/fuzz.h"

#include <time.h>

/* 2026-10-25, a day on which the zone below leaves daylight saving. */
#define NOW_MS INT64_C(1792929600000)

int LLVMFuzzerInitialize(int *argc, char ***argv) // NOLINT(readability-non-const-parameter)
{
	setenv("TZ", "CET-1CEST,M3.5.0,M10.5.0/3", 1);
	tzset();
	return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct error err;
	int64_t value;
	SCOPED char *text = fuzz_text(data, size);
	if (moment_parse(text, NOW_MS, &value, &err) == 0)
		assert(*time_format(value).text);
	char *ends[RANGE_ENDS];
	int64_t range_ms[RANGE_ENDS];
	range_split(text, ends);
	if (range_parse((const char *const *)ends, NOW_MS, range_ms, &(enum range_end){ 0 }, &err) == 0)
		assert(!ends[RANGE_END] == (range_ms[RANGE_END] == INT64_MAX));
	free(ends[RANGE_BEGIN]);
	free(ends[RANGE_END]);
	if (duration_parse(text, &value, &err) == 0)
		assert(value >= 0 && *duration_format(value).text);
	if (size_parse(text, &value, &err) == 0)
		assert(value >= 0 && *size_format((double)value).text);
	if (number_parse(text, 1, INT32_MAX, &value, &err) == 0)
		assert(value == strtoll(text, NULL, 10));
	SCOPED char *printable = text_printable(text);
	SCOPED char *repaired = text_repaired(printable);
	assert(strcmp(printable, repaired) == 0 && !strpbrk(printable, "\x1b\n\r\x7f"));
	return 0;
}
