#include "lib/base/moment.h"

#include "lib/base/alloc.h"
#include "lib/base/civil.h"
#include "lib/base/clock.h"
#include "lib/base/text.h"
#include "lib/base/units.h"

#include <ctype.h>
#include <errno.h>
#include <math.h>
#include <string.h>
#include <sys/param.h>
#include <time.h>

#define DIGITS "0123456789"
/* 18:00 to 09:00 is a night, but 14:00 to 13:00 is more likely a slip than 23 hours. */
#define LARGEST_SLIP_MS (4 * HOUR_MS)

struct moment {
	enum { MOMENT_ABSENT, MOMENT_RELATIVE, MOMENT_DATED, MOMENT_TIME_OF_DAY } form;
	int64_t ms;
	struct civil_time time; /* of a time of day, which has no `ms` until it is given a day */
};

/* In lower case, without blanks at either end. */
static char *normalised(const char *text)
{
	char *copy = xstrdup(text + strspn(text, " \t"));
	size_t length = strlen(copy);
	while (length && isspace((unsigned char)copy[length - 1]))
		copy[--length] = '\0';
	for (size_t i = 0; i < length; i++)
		copy[i] = (char)tolower((unsigned char)copy[i]);
	return copy;
}

/* now, now-10m, -10m, 10m and 10m ago. */
static bool read_relative(const char *text, int64_t now_ms, int64_t *out_ms)
{
	int64_t age_ms = 0;
	if (!text_equal(text, "now")) {
		const char *start = text_after(text, "now-") ? text + strlen("now-") : text + (*text == '-');
		size_t length = strlen(start) - (text_ends_with(start, "ago") ? strlen("ago") : 0);
		SCOPED char *duration = xstrndup(start, length);
		struct error ignored;
		/* 0000 is midnight. */
		if (!start[strspn(start, DIGITS)] || duration_parse(duration, &age_ms, &ignored) < 0)
			return false;
	}
	*out_ms = age_ms < now_ms ? now_ms - age_ms : 0;
	return true;
}

/* The count of digits tells an epoch time from a compact date; an @ in front settles it. */
static bool read_epoch(const char *text, int64_t *out_ms)
{
	bool marked = *text == '@';
	text += marked;
	size_t digits = text_equal(text, "0") ? 10 : strspn(text, DIGITS);
	const char *end = text + strspn(text, DIGITS);
	if (*end == '.')
		end += 1 + strspn(end + 1, DIGITS);
	bool seconds = digits == 9 || digits == 10 || (marked && digits >= 1 && digits <= 11);
	if (*end || (!seconds && digits != 13))
		return false;
	*out_ms = llround(strtod(text, NULL) * (seconds ? 1000 : 1));
	return true;
}

/* Puts the time on the day of `ms` in its own zone, or so many days later. Gives the time of day of `ms`. */
static int64_t set_day(struct civil_time *time, int64_t ms, int days_later)
{
	time_t seconds = (time_t)((ms + time->offset_ms) / SECOND_MS);
	struct tm day = { 0 };
	(time->has_offset ? gmtime_r : localtime_r)(&seconds, &day);
	day.tm_mday += days_later;
	timegm(&day); /* carries into the month and the year */
	time->year = day.tm_year + 1900;
	time->month = day.tm_mon + 1;
	time->day = day.tm_mday;
	return day.tm_hour * HOUR_MS + day.tm_min * MINUTE_MS + day.tm_sec * SECOND_MS + ms % SECOND_MS;
}

static void set_day_not_after(struct civil_time *time, int64_t ms)
{
	if (time->clock_ms > set_day(time, ms, 0))
		set_day(time, ms, -1);
}

/* 930, 1330 or 133005. */
static bool read_compact_clock(const char **cursor, struct civil_time *time)
{
	size_t digits = strspn(*cursor, DIGITS);
	int number;
	return (digits == 3 || digits == 4 || digits == 6) && civil_read_digits(cursor, 3, 6, &number) &&
	       civil_set_clock(time, digits < 6 ? number * 100 : number);
}

static bool read_civil(const char *text, int64_t now_ms, struct civil_time *time, bool *has_day)
{
	const char *yesterday = text_after(text, "yesterday"), *today = text_after(text, "today");
	const char *at = yesterday ? yesterday : today ? today : text;
	if (at != text)
		set_day(time, now_ms, yesterday ? -1 : 0);
	*has_day = at != text || civil_read_date(&at, time);
	if (*has_day) {
		if (!*at)
			return true;
		at += *at == 't' ? 1 : strspn(at, " ");
	}
	if (!civil_read_clock(&at, time) && !read_compact_clock(&at, time))
		return false;
	/* Otherwise 2026-12 would be 20:26 in a zone twelve hours west. */
	if (at != text + strspn(text, DIGITS))
		civil_read_offset(&at, time);
	return !*at;
}

struct zoned_text {
	char text[40];
};

static struct zoned_text zoned_format(int64_t ms)
{
	time_t seconds = (time_t)(ms / SECOND_MS);
	struct tm local = { 0 };
	struct zoned_text out;
	localtime_r(&seconds, &local);
	strftime(out.text, sizeof out.text, "%FT%T%z", &local);
	return out;
}

static int find_instant(const struct civil_time *time, int64_t *out_ms, struct error *err)
{
	if (!civil_date_exists(time))
		return error_set(err, -EINVAL, "there is no date %04d-%02d-%02d; expected year, month, day",
		                 time->year, time->month, time->day);
	int64_t instants_ms[2];
	int count = civil_instants(time, instants_ms);
	if (count == 0)
		return error_set(err, -EINVAL,
		                 "that local time does not exist: the clocks went forward over it");
	if (count == 2)
		return error_set(err, -EINVAL,
		                 "that local time is ambiguous, as the clocks went back; write %s or %s",
		                 zoned_format(instants_ms[0]).text, zoned_format(instants_ms[1]).text);
	*out_ms = instants_ms[0];
	return 0;
}

static int read_moment(const char *text, int64_t now_ms, struct moment *out, struct error *err)
{
	SCOPED char *plain = normalised(text);
	bool has_day;
	*out = (struct moment){ MOMENT_RELATIVE };
	if (read_relative(plain, now_ms, &out->ms))
		return 0;
	out->form = MOMENT_DATED;
	if (read_epoch(plain, &out->ms))
		return 0;
	if (!read_civil(plain, now_ms, &out->time, &has_day))
		return error_set(
			err, -EINVAL,
			"expected a time such as 13:30, 'yesterday 14:00', '10m ago', '2026-12-25 13:30:00', "
			"2026-12-25T13:30:00+01:00 or epoch seconds");
	out->form = has_day ? MOMENT_DATED : MOMENT_TIME_OF_DAY;
	return has_day ? find_instant(&out->time, &out->ms, err) : 0;
}

int moment_parse(const char *text, int64_t now_ms, int64_t *out_ms, struct error *err)
{
	struct moment moment;
	int code = read_moment(text, now_ms, &moment, err);
	if (code == 0 && moment.form == MOMENT_TIME_OF_DAY) {
		set_day(&moment.time, now_ms, 0);
		code = find_instant(&moment.time, &moment.ms, err);
	}
	if (code == 0)
		*out_ms = moment.ms;
	return code;
}

static int place_begin(struct moment *begin, const struct moment *end, int64_t now_ms, struct error *err)
{
	set_day_not_after(&begin->time, end->form == MOMENT_DATED ? MIN(end->ms, now_ms) : now_ms);
	return find_instant(&begin->time, &begin->ms, err);
}

static int place_end(struct moment *end, const struct moment *begin, int64_t now_ms, struct error *err)
{
	if (begin->form == MOMENT_ABSENT || begin->form == MOMENT_RELATIVE) {
		set_day_not_after(&end->time, now_ms);
		int code = find_instant(&end->time, &end->ms, err);
		if (code < 0 || end->ms >= begin->ms)
			return code;
	}
	int64_t early_ms = set_day(&end->time, begin->ms, 0) - end->time.clock_ms;
	if (early_ms > (begin->form == MOMENT_DATED ? 0 : LARGEST_SLIP_MS))
		set_day(&end->time, begin->ms, 1);
	return find_instant(&end->time, &end->ms, err);
}

int range_parse(const char *const texts[RANGE_ENDS], int64_t now_ms, int64_t out_ms[RANGE_ENDS],
                enum range_end *wrong, struct error *err)
{
	struct moment moments[RANGE_ENDS] = { { .ms = INT64_MIN }, { .ms = INT64_MAX } };
	struct moment *begin = &moments[RANGE_BEGIN], *end = &moments[RANGE_END];
	for (*wrong = RANGE_BEGIN; *wrong < RANGE_ENDS; ++*wrong)
		if (texts[*wrong] && read_moment(texts[*wrong], now_ms, &moments[*wrong], err) < 0)
			return -EINVAL;
	*wrong = RANGE_BEGIN;
	if (begin->form == MOMENT_TIME_OF_DAY && place_begin(begin, end, now_ms, err) < 0)
		return -EINVAL;
	*wrong = RANGE_END;
	if (end->form == MOMENT_TIME_OF_DAY && place_end(end, begin, now_ms, err) < 0)
		return -EINVAL;
	out_ms[RANGE_BEGIN] = begin->ms;
	out_ms[RANGE_END] = end->ms;
	return 0;
}

/* The dash of 03:12-03:15, which would otherwise be read as an offset from UTC. */
static const char *dash_between_clocks(const char *text)
{
	const char *dash = strrchr(text, '-');
	if (!dash || dash == text || !strchr(dash, ':'))
		return NULL;
	const char *clock = dash;
	while (clock > text && strchr(DIGITS ":.", clock[-1]))
		clock--;
	return (clock == text || clock[-1] == ' ') && strchr(clock, ':') < dash ? dash : NULL;
}

/* What separates the two ends of a range, or NULL. Sets `*length` to its length. */
static const char *find_separator(const char *text, size_t *length)
{
	static const char *const separators[] = { " to ", " until ", " - ", "..", "–", "—" };
	for (size_t i = 0; i < ARRAY_SIZE(separators); i++) {
		const char *found = strstr(text, separators[i]);
		*length = strlen(separators[i]);
		if (found)
			return found;
	}
	*length = 1;
	return dash_between_clocks(text);
}

void range_split(const char *text, char *out[RANGE_ENDS])
{
	static const char *const openers[] = { "from ", "since ", "last " };
	SCOPED char *plain = normalised(text);
	const char *begin = plain;
	for (size_t i = 0; i < ARRAY_SIZE(openers); i++)
		begin = text_or(text_after(begin, openers[i]), begin);
	size_t length = strlen("until ");
	const char *separator = text_after(begin, "until ") ? begin : find_separator(begin, &length);
	if (!separator) {
		out[RANGE_BEGIN] = xstrdup(begin);
		out[RANGE_END] = NULL;
		return;
	}
	out[RANGE_BEGIN] = separator == begin ? NULL : xstrndup(begin, (size_t)(separator - begin));
	out[RANGE_END] = xstrdup(separator + length);
}
