/* A small chart for the terminal, in block characters if the locale is UTF-8 and else in ASCII. */
#pragma once

#include "lib/base/units.h"
#include "lib/model/point.h"

#include <stdbool.h>
#include <stdio.h>

struct chart_points {
	const struct point *items; /* in rising time; values that are not finite are left out */
	size_t count;
};

struct chart_note {
	int64_t time_ms;
	char letter;
};

struct chart {
	struct chart_points values;     /* each column shows the range of those that fall in it */
	struct chart_points floor;      /* optional */
	struct chart_points fit;        /* optional: the two ends of a fitted line */
	bool looks_ahead;               /* the chart reaches to the end of the fitted line */
	double limit;                   /* drawn if it is near; 0 for none */
	const struct chart_note *notes; /* on the time axis; a later one hides an earlier one */
	size_t note_count;
	struct unit_text (*format)(double value); /* NULL for bytes */
	bool dated;        /* times count from the epoch; else they are shown from the first value on */
	int width, height; /* of the plot in characters; 0 for a size that fits 80 columns */
};

enum { CHART_MARGIN = 13 }; /* the columns before the plot */
enum chart_part { CHART_OTHER, CHART_VALUE, CHART_FLOOR, CHART_FIT, CHART_LIMIT };
/* What a character of the plot stands for, so that it can be coloured. */
enum chart_part chart_part_of(const char *character);

/* Prints nothing for fewer than two values. */
void chart_print(const struct chart *chart, FILE *out);
