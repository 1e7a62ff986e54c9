/* Dates and times as programs print them. */
#pragma once

#include "lib/base/civil.h"
#include "lib/series/pattern.h"

/* A date, a time of day, or both. */
struct stamp {
	struct civil_time civil; /* the year is 0 if the text has none */
	bool has_date, has_clock;
	bool either_order; /* 01/02/2024, held with the month first */
};
bool stamp_parse(const char *text, struct stamp *stamp);
/* [[DAYS-]HOURS:]MINUTES:SECONDS, as ps prints it. */
bool elapsed_parse(const char *text, int64_t *ms);

/* clang-format off */
#define WEEKDAY "(?<weekday>(?:mon|tues?|wed(?:nes)?|thu(?:rs?)?|fri|sat(?:ur)?|sun)(?:day)?[, ]+)"
#define MONTH "(?<b>jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?" \
	"|sep(?:t|tember)?|oct(?:ober)?|(?:nov|dec)(?:ember)?)"
#define DAY "(?<d>\\d\\d?)"
#define YEAR "(?<y>\\d{4}(?!\\d)|\\d\\d(?![\\d:]))"
/* 20240131 is a number unless a time follows it, and 24-01-31 could start with the year. */
#define CALENDAR "(?:(?<y>(?:19|2[01])\\d\\d)(?<s>[-/.])(?<m>\\d\\d?)\\k<s>" DAY "(?!\\d)" \
	"|(?<y>20\\d\\d)(?<m>[01]\\d)(?<d>[0-3]\\d)(?=[T_-]\\d| \\d\\d:|\\d{4}(?:\\d\\d)?\\b)" \
	"|" DAY "\\.(?<m>\\d\\d?)\\." YEAR \
	"|(?<m>\\d\\d?)(?:(?<either>/)" DAY "/|(?<either>-)" DAY "-(?=\\d{4}))" YEAR \
	"|(?:" DAY "[-./ ]+" MONTH "|" MONTH "[-. ]+" DAY ")\\b(?:[-.,/ ]+" YEAR ")?)"
/* 13:30:00,250 has milliseconds, as in a Java log, but "13:30:00,20480 9" has a value. */
#define SECONDS "(?::[0-6]\\d(?:\\.\\d+|,\\d{3}\\b|,\\d+(?=$|[-+Z]))?)"
#define HALF_OF_DAY " *[ap]\\.?m\\b\\.?"
#define CLOCK "(?<clock>(?:[01]?\\d|2[0-3])(?::[0-5]\\d" SECONDS "?(?!\\d)(?:" HALF_OF_DAY ")?|" HALF_OF_DAY "))"
#define CLOCK_IN_FILE_NAME "[-T_]?(?<H>[0-2]\\d)[-.]?(?<M>[0-5]\\d)(?:[-.]?(?<S>[0-5]\\d))?"
/* Only names with one meaning count. `date` may print any other, which is then taken as local. */
#define ZONE "(?<offset> *(?:Z|UTC|GMT|(?:UTC|GMT)?[-+]\\d\\d?(?::?\\d\\d)?)\\b(?![-+]))?" \
	"(?-i: *(?<zone>WES?T|BST|[CE]ES?T|MSK|[JK]ST|AE[SD]T|[EMP][SD]T|UTC)\\b|(?(<weekday>) +[A-Z]{3,4}\\b))?"
/* As `date` prints it: only if there was none, and after a weekday or a zone. */
#define LATE_YEAR "(?(<y>)|(?: +(?<y>20\\d\\d)\\b(?!\\.\\d)(?(<weekday>)|(?(<offset>)|(?(<zone>)|(*F)))))?)"
#define STAMP "(?:" WEEKDAY "?(?:" CALENDAR "(?:(?:[-T_,: @]*" CLOCK "|" CLOCK_IN_FILE_NAME ")" ZONE LATE_YEAR ")?" \
	"|" CLOCK ZONE "))"
#define EPOCH "[12]\\d{9}(?:\\d{3})?(?:\\.\\d+)?\\b"
#define ANY_TIME "(?:" STAMP "|" EPOCH ")"
/* clang-format on */
#define cell_is_time(text) (matches("^" ANY_TIME "$", text) != NULL)
