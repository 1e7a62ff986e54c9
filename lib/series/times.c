/* Finds the column of times and reads it. */
#include "lib/base/clock.h"
#include "lib/series/sheet.h"

#include <math.h>

#define ELAPSED_WORDS "elapsed|etime|uptime|duration"
#define LATEST_MS 1e14

enum { SAMPLED_STEPS = 201 };

/* The look of a column of numbers. */
struct progress {
	double lowest, step; /* the median distance between rows that differ */
	double epoch_ms;     /* in one unit, if they are epoch times from 2001 to 2100; else 0 */
	bool is_regular;     /* it keeps one direction and, mostly, that step */
	bool is_serial;      /* a spreadsheet's count of days */
};

static int compare_doubles(const void *a, const void *b)
{
	return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static struct progress measure_progress(const struct sheet *sheet, const struct sheet_column *column,
                                        enum decimal_mark mark)
{
	static const double units_ms[] = { 1000, 1, 1e-3, 1e-6 };
	double steps[SAMPLED_STEPS] = { 0 }, previous = NAN, lowest = NAN;
	size_t count = 0, rising = 0, usual = 0;
	for (size_t row = 0; row < sheet->grid.count; row++) {
		struct number number;
		double value = number_read(sheet_cell(sheet, row, column), &number)
		                       ? number_value(&number, mark)
		                       : previous;
		if (islessgreater(value, previous) && count < SAMPLED_STEPS) {
			steps[count++] = fabs(value - previous);
			rising += value > previous;
		}
		lowest = fmin(lowest, value);
		previous = value;
	}
	qsort(steps, count, sizeof *steps, compare_doubles);
	struct progress progress = { lowest, steps[count / 2] };
	for (size_t i = 0; i < count; i++)
		usual += fabs(steps[i] - progress.step) <= progress.step / 2;
	for (size_t i = 0; i < ARRAY_SIZE(units_ms); i++)
		if (lowest * units_ms[i] >= 1e12 && lowest * units_ms[i] < 4.1e12)
			progress.epoch_ms = units_ms[i];
	progress.is_regular =
		count && usual * 2 >= count && (rising * 10 >= count * 9 || rising * 10 <= count);
	/* Seconds of uptime can be this large too, but nobody samples memory twenty times a second. */
	progress.is_serial = lowest > 30000 && lowest < 80000 &&
	                     (progress.step < 0.05 || words_any(column->words, "date|datetime"));
	return progress;
}

static bool looks_like_time(const struct sheet *sheet, const struct sheet_column *column)
{
	if (sheet->width < 2 || column->is_memory || column->is_other_resource ||
	    (sheet->tool && column->index > 0))
		return false;
	struct progress progress = measure_progress(sheet, column, sheet->options->decimal_mark);
	if (progress.epoch_ms > 0)
		return progress.is_regular && progress.step * progress.epoch_ms <= DAY_MS;
	/* 0, 1, 2 under a header that does not say "time" numbers the rows. */
	bool counts_rows = progress.step == 1 && (*column->words || *sheet->columns[1].words);
	return progress.is_regular && !sheet->tool &&
	       (progress.is_serial ||
	        (column->index == 0 && progress.lowest <= 2 * progress.step && !counts_rows));
}

enum time_rank { NOT_TIME, UNNAMED, ELAPSED_CLOCK, ELAPSED, TIME_OF_DAY, NAMED, DATE };

/* ps and top print a process's start and its CPU time beside the memory. Neither says when it was sampled. */
static bool is_other_time(const struct sheet *sheet, const struct sheet_column *column, bool is_elapsed)
{
	if (words_any(column->words, "start|started|stime|lstart|cpu|cputime|user|system|gc|response"))
		return true;
	if (column->type != CELL_CLOCK || is_elapsed)
		return false;
	const struct sheet_column *pid = sheet_column_of(sheet, "^pid$", CELL_NUMBER);
	return pid && pid < column && (sheet->tool || text_after(column->name, "TIME"));
}

static enum time_rank time_rank(const struct sheet *sheet, const struct sheet_column *column,
                                enum time_rank best)
{
	bool is_elapsed = words_any(column->words, ELAPSED_WORDS "|etimes");
	if (column->type < CELL_NUMBER || is_other_time(sheet, column, is_elapsed))
		return NOT_TIME;
	if (column->type != CELL_NUMBER)
		return column->type == CELL_DATE ? DATE : is_elapsed ? ELAPSED_CLOCK : TIME_OF_DAY;
	if (words_any(column->words, TIME_WORDS) && !column->is_memory)
		return is_elapsed ? ELAPSED : NAMED;
	if (words_all(column->words, "t|m?s|h|(?:sec|second|min|minute|hour|day)s?"))
		return ELAPSED;
	return best == NOT_TIME && looks_like_time(sheet, column) ? UNNAMED : NOT_TIME;
}

/* With the time of day from another column, if the dates come without. */
static int read_dates(const struct sheet *sheet, const struct sheet_column *dates)
{
	struct stamp stamp;
	struct sheet_column *clock = NULL;
	sheet_foreach_column(sheet, column)
		if (!clock && time_rank(sheet, column, DATE) == TIME_OF_DAY)
			clock = column;
	for (size_t row = 0; clock && row < sheet->grid.count; row += sheet_stride(sheet))
		if (stamp_parse(sheet_cell(sheet, row, dates), &stamp) && stamp.has_clock)
			clock = NULL;
	return sheet_read_dates(sheet, dates, clock);
}

static int read_clocks(const struct sheet *sheet, const struct sheet_column *column)
{
	int64_t *times_ms = sheet->times_ms, previous_ms = NO_TIME;
	struct stamp stamp;
	bool elapsed = words_any(column->words, ELAPSED_WORDS);
	for (size_t row = 0; row < sheet->grid.count && !elapsed; row++)
		elapsed = !stamp_parse(sheet_cell(sheet, row, column), &stamp) &&
		          elapsed_parse(sheet_cell(sheet, row, column), &times_ms[row]);
	for (size_t row = 0; row < sheet->grid.count; row++) {
		const char *cell = sheet_cell(sheet, row, column);
		if (elapsed ? !elapsed_parse(cell, &times_ms[row]) : !stamp_parse(cell, &stamp)) {
			times_ms[row] = NO_TIME;
		} else if (!elapsed) {
			/* Across midnight: the day that puts it nearest to the row before. */
			int64_t ms = stamp.civil.clock_ms;
			ms += previous_ms == NO_TIME ? 0
			                             : llround((double)(previous_ms - ms) / DAY_MS) * DAY_MS;
			previous_ms = times_ms[row] = ms;
		}
	}
	sheet_note(sheet, "They are %s.", elapsed ? "elapsed [hours:]minutes:seconds" : "times of day");
	return 0;
}

static int read_numbers(const struct sheet *sheet, const struct sheet_column *column)
{
	const char *example = sheet_cell(sheet, sheet->grid.count / 2, column);
	struct number number;
	int mark = sheet_decimal_mark(sheet, column, 0);
	if (mark < 0)
		return mark;
	struct progress progress = measure_progress(sheet, column, (enum decimal_mark)mark);
	double unit_ms = sheet->options->time_unit_ms;
	if (unit_ms == 0 && number_read(example, &number))
		unit_ms = time_unit_parse(number.unit.text);
	unit_ms = unit_ms > 0 ? unit_ms : column->time_unit_ms;
	if (unit_ms == 0 && progress.is_serial)
		sheet_note(sheet, "Assumed a spreadsheet's serial dates; --time-unit changes that.");
	if (unit_ms == 0 && (progress.is_serial || stamp_parse(example, &(struct stamp){ 0 })))
		return read_dates(sheet, column);
	if (unit_ms == 0 && progress.epoch_ms == 0)
		sheet_note(sheet, "Assumed that they are seconds; --time-unit changes that.");
	unit_ms = unit_ms > 0 ? unit_ms : progress.epoch_ms > 0 ? progress.epoch_ms : 1000;
	sheet->file->dated = unit_ms == progress.epoch_ms;
	if (!sheet->file->dated && progress.epoch_ms > 0)
		sheet_note(sheet, "They look like epoch times in another unit; --time-unit changes that.");
	for (size_t row = 0; row < sheet->grid.count; row++) {
		bool read = number_read(sheet_cell(sheet, row, column), &number);
		double own_ms = read && *number.unit.text ? time_unit_parse(number.unit.text) : unit_ms;
		double ms =
			read && own_ms > 0 ? number_value(&number, (enum decimal_mark)mark) * own_ms : NAN;
		sheet->times_ms[row] = fabs(ms) <= LATEST_MS ? llround(ms) : NO_TIME;
	}
	return 0;
}

int sheet_read_times(struct sheet *sheet)
{
	const char *wanted = sheet->options->time_column;
	struct sheet_column *column = wanted ? sheet_find_column(sheet, wanted) : NULL;
	if (wanted && !column)
		return -EINVAL;
	enum time_rank best = wanted ? DATE : NOT_TIME;
	sheet_foreach_column(sheet, other) {
		enum time_rank rank = time_rank(sheet, other, best);
		if (rank > best) {
			column = other;
			best = rank;
		}
	}
	if (column)
		column->is_time = true;
	sheet->times_ms = xcalloc(sheet->grid.count, sizeof *sheet->times_ms);
	/* Each series then counts its own rows. */
	if (sheet->options->interval_ms)
		return 0;
	if (!column && sheet->tool)
		return sheet_refuse(sheet,
		                    "%s printed no times; give the time between samples with --interval",
		                    sheet->tool->name);
	if (!column)
		return sheet_refuse(sheet,
		                    "found no column of times (line %u starts with '%.40s'); name one with "
		                    "--time, or give the time between rows with --interval",
		                    sheet_line(sheet, 0), sheet_cell(sheet, 0, sheet->columns));
	sheet_note(sheet, "Times are from '%s'.", column->name);
	int code;
	if (column->type == CELL_NUMBER)
		code = read_numbers(sheet, column);
	else if (column->type == CELL_CLOCK)
		code = read_clocks(sheet, column);
	else
		code = read_dates(sheet, column);
	if (code < 0)
		return code;
	struct row_set unread = { 0 };
	for (size_t row = 0; row < sheet->grid.count; row++)
		if (sheet->times_ms[row] == NO_TIME)
			row_set_add(&unread, row);
	return sheet_report_unread(sheet, column, unread, sheet->file->dated ? "a date" : "a time");
}
