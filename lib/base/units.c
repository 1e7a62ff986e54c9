#include "lib/base/units.h"

#include "lib/base/alloc.h"
#include "lib/base/clock.h"
#include "lib/base/unit_steps.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

#define LARGEST_AMOUNT 1e18
#define MOST_SECONDS 1e12

struct unit {
	const char *spellings; /* separated by spaces */
	int64_t factor;
};

static const struct unit duration_units[] = {
	{ "ms msec millisecond milliseconds", 1 },
	{ "s sec secs second seconds", SECOND_MS },
	{ "m min mins minute minutes", MINUTE_MS },
	{ "h hr hrs hour hours", HOUR_MS },
	{ "d day days", DAY_MS },
	{ "w week weeks", 7 * DAY_MS },
	{ NULL, 0 },
};

static const struct unit size_units[] = {
	{ "b byte bytes", 1 },      { "kib ki k", KIB }, { "mib mi m", MIB }, { "gib gi g", GIB },
	{ "tib ti t", 1024 * GIB }, { "kb", 1000 },      { "mb", 1000000 },   { "gb", 1000000000 },
	{ "tb", 1000000000000 },    { NULL, 0 },
};

static int64_t find_factor(const struct unit *units, const char *word, size_t length)
{
	for (; units->spellings; units++)
		for (const char *name = units->spellings; *name; name += strspn(name, " ")) {
			size_t name_length = strcspn(name, " ");
			if (name_length == length && strncasecmp(name, word, length) == 0)
				return units->factor;
			name += name_length;
		}
	return 0;
}

/* Reads one "1.5 unit" and moves past it. By hand, because strtod also takes hex, exponents and "inf". */
static bool read_term(const char **cursor, const struct unit *units, double *amount)
{
	const char *at = *cursor + strspn(*cursor, " ");
	double digits = 0, divisor = 1;
	if (!isdigit((unsigned char)at[*at == '.']))
		return false;
	for (; isdigit((unsigned char)*at); at++)
		digits = digits * 10 + (*at - '0');
	if (*at == '.')
		for (at++; isdigit((unsigned char)*at); at++) {
			digits = digits * 10 + (*at - '0');
			divisor *= 10;
		}
	const char *word = at += strspn(at, " ");
	while (isalpha((unsigned char)*at))
		at++;
	int64_t factor = find_factor(units, word, (size_t)(at - word));
	*amount = digits * (double)factor / divisor;
	*cursor = at + strspn(at, " ");
	return factor || (digits == 0 && at == word && !**cursor);
}

int duration_parse(const char *text, int64_t *out_ms, struct error *err)
{
	double total = 0, term;
	for (const char *m = text; (m = strchr(m, 'M')); m++)
		if (!isalpha((unsigned char)m[1]))
			return error_set(err, -EINVAL,
			                 "expected m for minutes, or days such as 30d; M could mean months");
	do {
		if (!read_term(&text, duration_units, &term))
			return error_set(
				err, -EINVAL,
				"expected a duration with a unit, such as 250ms, 10s, 20m, 2h or 30d");
		total += term;
	} while (*text);
	if (!(total <= LARGEST_AMOUNT))
		return error_set(err, -ERANGE, "expected a shorter duration");
	*out_ms = llround(total);
	return 0;
}

int size_parse(const char *text, int64_t *out_bytes, struct error *err)
{
	double bytes;
	if (!read_term(&text, size_units, &bytes) || *text)
		return error_set(err, -EINVAL,
		                 "expected a size with a unit, such as 512MiB, 500MB or 1.5GiB");
	if (!(bytes <= LARGEST_AMOUNT))
		return error_set(err, -ERANGE, "expected a smaller size");
	*out_bytes = llround(bytes);
	return 0;
}

int number_parse(const char *text, int64_t low, int64_t high, int64_t *out, struct error *err)
{
	char *end;
	errno = 0;
	int64_t number = strtoll(text, &end, 10);
	if (!isdigit((unsigned char)*text) || *end || errno || number < low || number > high)
		return error_set(err, -EINVAL, "expected a whole number from %" PRId64 " to %" PRId64, low,
		                 high);
	*out = number;
	return 0;
}

int64_t seconds_to_ms(double seconds)
{
	return llround(fmin(fmax(seconds, 0), MOST_SECONDS) * SECOND_MS);
}

struct unit_text size_format(double bytes)
{
	static const char *const names[] = { SIZE_UNIT_NAMES };
	size_t unit = 0;
	for (; fabs(bytes) >= SIZE_NEXT_UNIT_FROM && unit + 1 < ARRAY_SIZE(names); unit++)
		bytes /= SIZE_UNIT_STEP;
	struct unit_text out;
	snprintf(out.text, sizeof out.text, "%.*f %s", unit && fabs(bytes) < SIZE_WHOLE_FROM, bytes,
	         names[unit]);
	return out;
}

struct unit_text duration_format(int64_t ms)
{
#define AS_UNIT(name, seconds) { name, SECOND_MS * (seconds) },
	static const struct unit steps[] = { DURATION_STEPS(AS_UNIT) };
	struct unit_text out;
	if (ms > 0 && ms < SECOND_MS) {
		snprintf(out.text, sizeof out.text, "%" PRId64 "ms", ms);
		return out;
	}
	size_t i = 0;
	while (i + 1 < ARRAY_SIZE(steps) && ms < steps[i].factor)
		i++;
	int used = snprintf(out.text, sizeof out.text, "%" PRId64 "%s", ms / steps[i].factor,
	                    steps[i].spellings);
	int64_t rest = i + 1 < ARRAY_SIZE(steps) ? ms % steps[i].factor / steps[i + 1].factor : 0;
	if (rest)
		snprintf(out.text + used, sizeof out.text - (size_t)used, "%" PRId64 "%s", rest,
		         steps[i + 1].spellings);
	return out;
}

struct unit_text seconds_format(double seconds)
{
	return duration_format(seconds_to_ms(seconds));
}

struct unit_text count_format(double count)
{
	struct unit_text out;
	snprintf(out.text, sizeof out.text, "%.*f", count > 0 && count < 1, count);
	return out;
}

struct unit_text share_format(double share)
{
	struct unit_text out = { "-" };
	if (share > 0 && share < 0.005)
		out = (struct unit_text){ "<1%" };
	else if (isfinite(share))
		snprintf(out.text, sizeof out.text, "%.0f%%", 100 * share);
	return out;
}
