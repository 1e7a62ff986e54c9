/* Numbers as the screen shows them: counters as rates, and all in few columns. NaN is unknown. */
#pragma once

#include "cli/screen/canvas.h"
#include "lib/base/units.h"
#include "lib/model/field.h"

enum form {
	FORM_TEXT,
	FORM_ID,
	FORM_COUNT,
	FORM_DECIMAL,
	FORM_BYTES,
	FORM_GROWTH,
	FORM_RATE,
	FORM_BYTE_RATE,
	FORM_PERCENT,
	FORM_SECONDS,
	FORM_SPARKLINE
};

enum form figure_form(const struct field *field);
/* A gauge's value, or a counter's rise per second since `before`. No rate if it stepped back. */
double figure_of(const struct field *field, int64_t value, int64_t before, double seconds);
double figure_known(int64_t value);
/* Unknown only if both are. */
double figure_sum(double a, double b);

/* For how busy or how full something is. */
enum style style_of_share(double share);

struct unit_text figure_format(enum form form, double figure);
/* With the date, unless it is the day of `now_ms`. */
struct unit_text figure_time(int64_t time_ms, int64_t now_ms);
