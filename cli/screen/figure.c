#include "cli/screen/figure.h"

#include "lib/base/clock.h"

#include <math.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

enum form figure_form(const struct field *field)
{
	if (field->kind == KIND_COUNTER)
		return field->unit == UNIT_SECONDS ? FORM_PERCENT
		       : field->unit == UNIT_BYTES ? FORM_BYTE_RATE
		                                   : FORM_RATE;
	static const enum form of_gauges[] = { [UNIT_BYTES] = FORM_BYTES,
		                               [UNIT_COUNT] = FORM_COUNT,
		                               [UNIT_SECONDS] = FORM_SECONDS,
		                               [UNIT_DECIMAL] = FORM_DECIMAL };
	return of_gauges[field->unit];
}

double figure_known(int64_t value)
{
	return value == UNKNOWN ? NAN : (double)value;
}

double figure_of(const struct field *field, int64_t value, int64_t before, double seconds)
{
	double divisor = (double)field_divisor(field);
	if (field->kind == KIND_GAUGE)
		return figure_known(value) / divisor;
	return seconds > 0 ? figure_known(difference(value, before)) / divisor / seconds : NAN;
}

double figure_sum(double a, double b)
{
	return isnan(a) ? b : isnan(b) ? a : a + b;
}

enum style style_of_share(double share)
{
	return share >= 0.95 ? STYLE_CRITICAL : share >= 0.8 ? STYLE_WARNING : STYLE_PLAIN;
}

/* At most four digits and a letter. */
static struct unit_text scaled(const char *sign, double size, double base, const char *suffix)
{
	const char *letter = base == 1024 ? " KMGTPE" : " kMGTPE";
	for (; size >= 999.5 && letter[1]; letter++)
		size /= base;
	int decimals = *letter == ' ' ? size < 9.95 && fabs(size - round(size)) > 0.05
	                              : size < (*sign || *suffix ? 9.95 : 99.95);
	struct unit_text out;
	snprintf(out.text, sizeof out.text, "%s%.*f%.*s%s", sign, decimals, size, *letter != ' ', letter,
	         suffix);
	return out;
}

struct unit_text figure_format(enum form form, double figure)
{
	struct unit_text out = { "-" };
	if (!isfinite(figure))
		return out;
	if (figure == 0 && form != FORM_SECONDS)
		return form == FORM_PERCENT ? (struct unit_text){ "0%" } : (struct unit_text){ "0" };
	switch (form) {
	case FORM_BYTES:
		return scaled("", figure, 1024, "");
	case FORM_GROWTH:
		return scaled(figure > 0 ? "+" : "-", fabs(figure), 1024, "");
	case FORM_COUNT:
		return scaled("", figure, 1000, "");
	case FORM_RATE:
		return scaled("", fmax(figure, 0.1), 1000, "/s");
	case FORM_BYTE_RATE:
		return scaled("", ceil(figure), 1024, "/s");
	case FORM_SECONDS:
		return figure < 100.0 * DAY_MS / SECOND_MS ? duration_format(llround(figure) * SECOND_MS)
		                                           : (struct unit_text){ ">99d" };
	case FORM_PERCENT:
		snprintf(out.text, sizeof out.text, "%.*f%%", figure < 0.0095, 100 * figure);
		return out;
	default:
		snprintf(out.text, sizeof out.text, "%.*f", form == FORM_DECIMAL ? 2 : 0, figure);
		return out;
	}
}

struct unit_text figure_time(int64_t time_ms, int64_t now_ms)
{
	enum { DATE_LENGTH = sizeof "2026-12-25" };
	struct unit_text out = { "-" };
	if (time_ms == INT64_MAX)
		return out;
	struct time_text time = time_format(time_ms);
	bool is_today = strncmp(time.text, time_format(now_ms).text, DATE_LENGTH) == 0;
	snprintf(out.text, sizeof out.text, "%s", time.text + (is_today ? DATE_LENGTH : 0));
	return out;
}
