/* A column of dates to instants. The whole column decides what one cell leaves open. */
#include "lib/base/clock.h"
#include "lib/series/sheet.h"

#include <math.h>
#include <sys/param.h>
#include <time.h>

#define SERIAL_OF_EPOCH 25569 /* 1970-01-01, in a spreadsheet's count of days */

/* One reading of the column, and how it went. */
struct dates {
	const struct sheet_column *column, *clock;
	bool day_first, as_utc, is_local, lacks_year;
	struct row_set unread, open_order;
	int64_t last_ms, longest_step_ms;
};

static bool read_stamp(const struct sheet *sheet, const struct dates *dates, size_t row, struct stamp *stamp)
{
	const char *cell = sheet_cell(sheet, row, dates->column);
	SCOPED char *joined =
		dates->clock ? xasprintf("%s %s", cell, sheet_cell(sheet, row, dates->clock)) : NULL;
	if (stamp_parse(text_or(joined, cell), stamp))
		return stamp->has_date && (stamp->has_clock || !joined);
	struct number number;
	double days = dates->column->type == CELL_NUMBER && number_read(cell, &number)
	                      ? fmin(number.with_point, number.with_comma)
	                      : 0;
	if (days <= 0 || days >= 1e6 || (joined && !stamp_parse(sheet_cell(sheet, row, dates->clock), stamp)))
		return false;
	/* Spreadsheets keep about ten decimals of a day, which is not quite a millisecond. */
	int64_t ms = llround((days - SERIAL_OF_EPOCH) * DAY_MS / 10) * 10;
	*stamp = (struct stamp){ { 1970, 1, 1, ms + (joined ? stamp->civil.clock_ms : 0) } };
	return true;
}

static struct dates convert(const struct sheet *sheet, struct dates dates)
{
	struct civil_time previous = { .year = sheet->options->year };
	for (size_t row = 0; row < sheet->grid.count; row++) {
		struct stamp stamp = { 0 };
		bool read = read_stamp(sheet, &dates, row, &stamp);
		struct civil_time time = stamp.civil;
		if (stamp.either_order && dates.day_first) {
			time.day = stamp.civil.month;
			time.month = stamp.civil.day;
		}
		/* A log without years passes from December to January. */
		time.year =
			time.year ? time.year
				  : previous.year + (previous.month ? (previous.month - time.month) / 7 : 0);
		time.has_offset |= dates.as_utc;
		read = read && civil_date_exists(&time);
		int64_t ms[2];
		int count = read ? civil_instants(&time, ms) : 0;
		/* The local clock skipped this time. */
		if (read && !count)
			return convert(sheet,
			               (struct dates){ dates.column, dates.clock, dates.day_first, true });
		/* Of the hour that daylight saving repeats, the one that is nearer to the row before. */
		sheet->times_ms[row] =
			count ? ms[count == 2 && llabs(ms[1] - dates.last_ms) <= llabs(ms[0] - dates.last_ms)]
			      : NO_TIME;
		if (!count) {
			row_set_add(&dates.unread, row);
			continue;
		}
		if (stamp.either_order && time.day != time.month)
			row_set_add(&dates.open_order, row);
		dates.is_local |= !time.has_offset;
		dates.lacks_year |= !stamp.civil.year;
		if (previous.month)
			dates.longest_step_ms =
				MAX(dates.longest_step_ms, llabs(sheet->times_ms[row] - dates.last_ms));
		dates.last_ms = sheet->times_ms[row];
		previous = time;
	}
	return dates;
}

int sheet_read_dates(const struct sheet *sheet, const struct sheet_column *column,
                     const struct sheet_column *clock)
{
	enum date_order order = sheet->options->date_order;
	struct dates dates = convert(sheet, (struct dates){ column, clock, order == DATES_DAY_FIRST });
	bool is_open = order == DATES_UNKNOWN && (dates.open_order.count || dates.unread.count);
	struct dates other = is_open ? convert(sheet, (struct dates){ column, clock, true }) : dates;
	/* The wrong order gives dates that do not exist, or jumps by a month at midnight. */
	if (is_open && (dates.open_order.count || other.open_order.count)) {
		bool tie = other.unread.count == dates.unread.count;
		bool day_first = tie ? other.longest_step_ms * 10 < dates.longest_step_ms
		                     : other.unread.count < dates.unread.count;
		size_t row = other.open_order.first_row;
		if (tie && !day_first && dates.longest_step_ms * 10 >= other.longest_step_ms)
			return sheet_refuse(sheet,
			                    "line %u: the date '%s' is ambiguous, as the day or the month "
			                    "may come first; use --dates dmy or --dates mdy",
			                    sheet_line(sheet, row), sheet_cell(sheet, row, column));
		sheet_note(sheet, "Dates have the %s first.", day_first ? "day" : "month");
		dates = day_first ? other : convert(sheet, (struct dates){ column, clock });
	}
	if (dates.as_utc)
		sheet_note(sheet, "Assumed that the dates are UTC, since the local clock skipped one.");
	struct tm local;
	if (dates.is_local && localtime_r(&(time_t){ dates.last_ms / SECOND_MS }, &local))
		sheet_note(sheet, "Assumed that dates without a zone are local time (%s); TZ changes that.",
		           local.tm_zone);
	if (dates.lacks_year)
		sheet_note(sheet, "Assumed that dates without a year start in %d.", sheet->options->year);
	sheet->file->dated = true;
	return 0;
}
