#include "cli/command.h"
#include "cli/judgement.h"
#include "lib/base/alloc.h"
#include "lib/base/text.h"

#include <errno.h>
#include <math.h>
#include <sys/param.h>
#include <time.h>

/* min_growth for series that are not in bytes. */
#define PERCENT_MIN_GROWTH 0.5
#define UNITLESS_MIN_GROWTH_SHARE 0.01
#define UNITLESS_MIN_GROWTH_STEPS 4

enum { MOST_CHARTS_OF_STEADY_SERIES = 4 };

static struct series_options reading;
static const char *date_order, *decimal_mark;
static double given_min_growth; /* 0 for the default */
static bool as_json;

/* A share of the lowest value, but more than a few of the smallest steps, which may be rounding. */
static double unitless_min_growth(const struct series *series)
{
	double lowest = series->items[0].value, step = INFINITY;
	for (size_t i = 1; i < series->count; i++) {
		double change = fabs(series->items[i].value - series->items[i - 1].value);
		lowest = fmin(lowest, series->items[i].value);
		step = change > 0 ? fmin(step, change) : step;
	}
	return fmax(lowest * UNITLESS_MIN_GROWTH_SHARE, isinf(step) ? 1 : step * UNITLESS_MIN_GROWTH_STEPS);
}

static struct trend_options options_for(const struct config *config, const struct series *series)
{
	double min_growth = given_min_growth;
	if (series->quantity == QUANTITY_BYTES)
		min_growth = (double)config->min_growth_bytes;
	else if (min_growth == 0)
		min_growth = series->quantity == QUANTITY_PERCENT ? PERCENT_MIN_GROWTH
		                                                  : unitless_min_growth(series);
	return (struct trend_options){ .min_duration_ms = config->min_duration_ms, .min_growth = min_growth };
}

/* What the user should know about one verdict, or NULL. The caller frees it. */
static char *caveat(const struct judgement *judgement)
{
	const struct series *series = judgement->series;
	struct buffer text = { 0 };
	if (series->quantity != QUANTITY_BYTES)
		buffer_printf(&text, "A rise of under %.*f%s does not count; --min-growth changes that. ",
		              judgement->options.min_growth < 10 ? 2 : 0, judgement->options.min_growth,
		              series->quantity == QUANTITY_PERCENT ? " percentage points" : "");
	int64_t span_ms = series->items[series->count - 1].time_ms - series->items[0].time_ms;
	if (judgement->verdict.state == STATE_WARMING && span_ms >= judgement->options.min_duration_ms)
		buffer_printf(&text, "A verdict takes more than these %zu samples. ", series->count);
	else if (judgement->verdict.state == STATE_WARMING)
		buffer_printf(&text, "A verdict takes %s of data; --set detector.min_duration changes that. ",
		              duration_format(judgement->options.min_duration_ms).text);
	if (judgement->spans_restarts)
		buffer_puts(&text, "Its sudden falls were taken for restarts. If it was not restarted then, "
		                   "it gave the memory back. ");
	else if (judgement->spanned_restarts)
		buffer_puts(&text, "Its earlier falls were taken for restarts, but that pattern has "
		                   "ended. ");
	else if (judgement->verdict.reason == TREND_RECOVERED ||
	         judgement->verdict.reason == TREND_KNOWN_RISE)
		buffer_puts(&text,
		            "A fall counts as a recovery. If it was a restart, judge each run by itself. ");
	if (text.length)
		text.data[text.length - 1] = '\0';
	return text.data;
}

static void print_json(const char *path, const struct series_file *file, const struct judgement *judgement)
{
	SCOPED_JSON *object = judgement_json(judgement);
	SCOPED char *own_note = caveat(judgement);
	json_t *notes = json_array();
	for (size_t i = 0; i < file->notes.count; i++)
		json_array_append_new(notes, json_text(file->notes.items[i]));
	if (own_note)
		json_array_append_new(notes, json_text(own_note));
	json_object_set_new(object, "file", json_text(path));
	json_object_set_new(object, "notes", notes);
	json_print_line(stdout, object);
}

static void print_text(const struct series_file *file, const struct judgement *judgement)
{
	bool in_full = file->count <= MOST_CHARTS_OF_STEADY_SERIES || judgement_is_rising(judgement) ||
	               judgement_ever_leaked(judgement);
	SCOPED char *note = caveat(judgement);
	judgement_print(judgement, file->dated, in_full);
	if (in_full && note)
		printf("  %s\n", note);
	if (in_full)
		putchar('\n');
}

static void print_heading(const char *path, const struct series_file *file)
{
	int64_t first_ms = INT64_MAX, last_ms = INT64_MIN;
	size_t samples = 0;
	for (const struct series *series = file->items; series < file->items + file->count; series++) {
		first_ms = MIN(first_ms, series->items[0].time_ms);
		last_ms = MAX(last_ms, series->items[series->count - 1].time_ms);
		samples += series->count;
	}
	text_print(stdout, path);
	printf(": %zu series, %zu samples over %s\n", file->count, samples,
	       duration_format(last_ms - first_ms).text);
	for (size_t i = 0; i < file->notes.count; i++) {
		SCOPED char *note = text_printable(file->notes.items[i]);
		printf("  %s\n", note);
	}
	putchar('\n');
}

static void print_tally(const size_t tally[STATE_COUNT])
{
	for (int state = STATE_COUNT; state-- > 0;)
		printf("%zu %s%s", tally[state], state_names[state], state ? ", " : ".\n");
}

static bool has_only_sizes(const struct series_file *file)
{
	for (size_t i = 0; i < file->count; i++)
		if (file->items[i].quantity != QUANTITY_BYTES)
			return false;
	return true;
}

static int analyze_file(const struct config *config, const char *path)
{
	SCOPED_SERIES_FILE file;
	struct error err;
	size_t tally[STATE_COUNT] = { 0 };
	if (series_file_read(path, &reading, &file, &err) < 0)
		return command_failed(&err);
	if (given_min_growth > 0 && has_only_sizes(&file))
		series_file_note(
			&file, "--min-growth does not apply to sizes; --set detector.min_growth=SIZE does.");
	if (!as_json)
		print_heading(path, &file);
	for (const struct series *series = file.items; series < file.items + file.count; series++) {
		struct judgement judgement =
			judgement_make(series, options_for(config, series), (struct evidence){ 0 });
		tally[judgement.verdict.state]++;
		if (as_json)
			print_json(path, &file, &judgement);
		else
			print_text(&file, &judgement);
		judgement_free(&judgement);
	}
	if (!as_json && file.count > 1)
		print_tally(tally);
	return EXIT_SUCCESS;
}

static int this_year(void)
{
	time_t now = time(NULL);
	struct tm local = { 0 };
	localtime_r(&now, &local);
	return local.tm_year + 1900;
}

static int run(char **paths)
{
	reading.year = this_year();
	if (date_order)
		reading.date_order = text_equal(date_order, "dmy") ? DATES_DAY_FIRST : DATES_MONTH_FIRST;
	if (decimal_mark)
		reading.decimal_mark = text_equal(decimal_mark, "point") ? DECIMAL_POINT : DECIMAL_COMMA;
	SCOPED_CONFIG config;
	int status = command_build_config(&config);
	for (; *paths && status != EXIT_USAGE; paths++)
		status |= analyze_file(&config, *paths);
	return status;
}

static int take_column(const char *name, struct error *err)
{
	reading.columns = xreallocarray(reading.columns, reading.column_count + 1, sizeof *reading.columns);
	reading.columns[reading.column_count++] = name;
	return 0;
}

static int take_unit(const char *text, struct error *err)
{
	reading.unit = value_unit_parse(text);
	return reading.unit.factor > 0 ? 0 : -EINVAL;
}

static int take_time_unit(const char *text, struct error *err)
{
	reading.time_unit_ms = time_unit_parse(text);
	return reading.time_unit_ms > 0 ? 0 : -EINVAL;
}

static int take_interval(const char *text, struct error *err)
{
	int code = duration_parse(text, &reading.interval_ms, err);
	return reading.interval_ms > 0 && reading.interval_ms <= 30 * DAY_MS ? code : -ERANGE;
}

static int take_min_growth(const char *text, struct error *err)
{
	char *end;
	given_min_growth = strtod(text, &end);
	return given_min_growth > 0 && isfinite(given_min_growth) && (!*end || text_equal(end, "%"))
	               ? 0
	               : -EINVAL;
}

static int check(char **paths, struct error *err)
{
	return *paths ? 0 : error_set(err, -EINVAL, "expected a file, or - for standard input");
}

static const struct usage_option options[] = {
	{ "column", "NAME", "the column to judge, by name or number, or a sum A+B; may be repeated",
	  .parse = take_column },
	{ "unit", "UNIT", "the unit of values that carry none: B, KiB, MB, % ...", .parse = take_unit,
	  .takes = "B, KiB, MiB, MB, GiB, % or the like" },
	{ "time", "NAME", "the column of times", .text = &reading.time_column },
	{ "time-unit", "UNIT", "the unit of times that are plain numbers, such as ms, s, min or h",
	  .parse = take_time_unit, .takes = "ns, us, ms, s, min, h or d" },
	{ "interval", "D", "the time between the rows of a series, in place of a column of times",
	  .parse = take_interval, .takes = "a duration from 1ms to 30d, such as 5s" },
	{ "by", "NAME", "the column that tells the series apart, if each has rows of its own",
	  .text = &reading.group_column },
	{ "dates", "ORDER", "how to read 01/02/2026", .text = &date_order, .words = WORDS("dmy", "mdy"),
	  .takes = "dmy or mdy" },
	{ "decimal", "MARK", "how to read 1,234 and 1.234", .text = &decimal_mark,
	  .words = WORDS("point", "comma"), .takes = "point or comma" },
	{ "min-growth", "N", "the smallest rise that counts, for a series that is not in bytes",
	  .parse = take_min_growth,
	  .takes = "a number above 0; for a size, use --set detector.min_growth=SIZE" },
	CONFIG_OPTION("take the detector's settings from this configuration"),
	SET_OPTION("such as detector.min_duration=5m or detector.min_growth=16MiB"),
	{ "json", NULL, "one JSON object for each series", .flag = &as_json },
	{ 0 },
};

static const struct usage usage = {
	.name = "memfloor analyze",
	.synopsis = "[OPTION]... FILE...",
	.description = "Judge the memory series in each file (- is standard input): the output of 'memfloor "
		       "dump', ps, top, pidstat, jstat or docker stats, or an export from Grafana, "
		       "Prometheus or a spreadsheet. It prints what it assumed.",
	.options = options,
	.notes = "The exit status is 0 whatever the verdict, and 1 if a file could not be read.",
	.examples = WORDS("memfloor analyze grafana-export.csv",
	                  "memfloor analyze --unit KiB --interval 5s rss.log",
	                  "memfloor dump process --name 'java*' --format csv | memfloor analyze -"),
	.most_operands = ANY_OPERANDS,
	.operand_completion = COMPLETE_FILES,
	.check = check,
};

const struct command analyze_command = { "Judge memory series in files, with the agent's detector", &usage,
	                                 .run = run };
