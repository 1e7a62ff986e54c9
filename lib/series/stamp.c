#include "lib/series/stamp.h"

#include "lib/base/clock.h"

#include <stdlib.h>
#include <time.h>

static int whole(const struct match *match, const char *name)
{
	return (int)strtol(match_group(match, name).text, NULL, 10);
}

/* The readers of lib/base/civil.h take a cursor. */
static bool read_group(const struct match *match, const char *name,
                       bool (*read)(const char **, struct civil_time *), struct civil_time *time)
{
	struct group_text group = match_group(match, name);
	return read(&(const char *){ group.text }, time);
}

bool stamp_parse(const char *text, struct stamp *stamp)
{
	static const char zones[] = "UTC+0 WET+0 WEST+1 BST+1 CET+1 CEST+2 EET+2 EEST+3 MSK+3 JST+9 KST+9 "
				    "EST-5 EDT-4 MST-7 MDT-6 PST-8 PDT-7 AEST+10 AEDT+11";
	const struct match *match = matches("^" STAMP "$", text);
	if (!match)
		return false;
	struct tm named;
	int year = whole(match, "y"), month = strptime(match_group(match, "b").text, "%b", &named)
	                                              ? named.tm_mon + 1
	                                              : whole(match, "m");
	*stamp = (struct stamp){ { year && year < 100 ? year + 2000 : year, month, whole(match, "d") },
		                 month != 0,
		                 .either_order = *match_group(match, "either").text };
	stamp->has_clock =
		read_group(match, "clock", civil_read_clock, &stamp->civil) ||
		(*match_group(match, "H").text &&
	         civil_set_clock(&stamp->civil,
	                         whole(match, "H") * 10000 + whole(match, "M") * 100 + whole(match, "S")));
	struct group_text zone = match_group(match, "zone");
	if (!read_group(match, "offset", civil_read_offset, &stamp->civil) && *zone.text) {
		const char *entry = zones;
		while (strncmp(entry, zone.text, strlen(zone.text)) != 0)
			entry = strchr(entry, ' ') + 1;
		stamp->civil.has_offset = true;
		stamp->civil.offset_ms = strtol(entry + strlen(zone.text), NULL, 10) * HOUR_MS;
	}
	return stamp->has_date || stamp->has_clock;
}

bool elapsed_parse(const char *text, int64_t *ms)
{
	const struct match *match = matches("^(?:(?<d>\\d{1,5})-)?(?:(?<H>\\d{1,6}):(?=[0-5]\\d:))?(?<M>\\d{"
	                                    "1,6}):(?<S>[0-5]\\d(?:\\.\\d+)?)$",
	                                    text);
	if (match)
		*ms = whole(match, "d") * DAY_MS + whole(match, "H") * HOUR_MS +
		      whole(match, "M") * MINUTE_MS +
		      (int64_t)(strtod(match_group(match, "S").text, NULL) * 1000 + 0.01);
	return match;
}
