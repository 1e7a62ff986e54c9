/* What `memfloor analyze` does: a table or JSON to series, and each series to a verdict. */
#include "cli/judgement.h"
#include "lib/base/clock.h"
#include "tests/fuzz/fuzz.h"

#include <math.h>

static void check(const struct series *series)
{
	assert(series->count > 0 && series->name);
	for (size_t i = 0; i < series->count; i++)
		assert(isfinite(series->items[i].value) &&
		       (i == 0 || series->items[i].time_ms > series->items[i - 1].time_ms));
	struct judgement judgement = judgement_make(
		series, (struct trend_options){ .min_duration_ms = MINUTE_MS, .min_growth = 1 },
		(struct evidence){ 0 });
	json_decref(judgement_json(&judgement));
	judgement_free(&judgement);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	/* The second gets past the questions that the first would be asked. */
	static const struct series_options options[] = {
		{ 0 },
		{ .unit = { QUANTITY_BYTES, 1024 },
		  .time_unit_ms = 1000,
		  .date_order = DATES_DAY_FIRST,
		  .decimal_mark = DECIMAL_COMMA,
		  .year = 2026 },
	};
	const char *path = fuzz_file(data, size);
	for (size_t i = 0; i < ARRAY_SIZE(options); i++) {
		SCOPED_SERIES_FILE file = { 0 };
		struct error err = { 0 };
		if (series_file_read(path, &options[i], &file, &err) < 0) {
			assert(*err.message);
			continue;
		}
		for (size_t j = 0; j < file.count; j++)
			check(&file.items[j]);
		break;
	}
	return 0;
}
