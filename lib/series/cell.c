#include "lib/series/cell.h"

#include "lib/base/alloc.h"
#include "lib/base/units.h"

#include <ctype.h>
#include <math.h>

/* 1,234,567.5, India's 12,34,567 or 1.2e6, and a unit. `docker stats` puts the limit behind: 12MiB / 1GiB. */
#define NUMBER(group, mark) \
	"^[-+]?(?:[1-9]\\d{0,2}([" group "' ])(?:\\d{2,3}\\1){0,8}\\d{3}(?:" mark "\\d+)?|(?:\\d*" mark \
	")?\\d+(?:e[-+]?\\d+)?)" \
	"(?= *(?<unit>[a-z%]*)(?: / .*)?$)"

/* The amount that "1 WORD" parses to, or 0. */
static double factor_of(const char *word, int (*parse)(const char *, int64_t *, struct error *))
{
	char one[20] = "1";
	int64_t factor;
	if (!isalpha((unsigned char)*word) || strlen(word) + 2 > sizeof one || strpbrk(word, "0123456789"))
		return 0;
	memcpy(one + 1, word, strlen(word) + 1);
	return parse(one, &factor, &(struct error){ 0 }) == 0 ? (double)factor : 0;
}

struct value_unit value_unit_parse(const char *word)
{
	/* ps, top and /proc all mean 1024 bytes by kB. */
	static const char *const aliases[][2] = { { "kb", "KiB" },        { "kbytes", "KiB" },
		                                  { "kilobytes", "KiB" }, { "mbytes", "MiB" },
		                                  { "gbytes", "GiB" },    { "megabytes", "MB" },
		                                  { "gigabytes", "GB" },  { "pct", "%" },
		                                  { "percent", "%" },     { "percentage", "%" } };
	for (size_t i = 0; *word && i < ARRAY_SIZE(aliases); i++)
		word = strcasecmp(word, aliases[i][0]) == 0 ? aliases[i][1] : word;
	return strcmp(word, "%") == 0 ? (struct value_unit){ QUANTITY_PERCENT, 1 }
	                              : (struct value_unit){ QUANTITY_BYTES, factor_of(word, size_parse) };
}

double time_unit_parse(const char *word)
{
	if (strcasecmp(word, "us") == 0 || strcasecmp(word, "usec") == 0)
		return 1e-3;
	return strcasecmp(word, "ns") == 0 ? 1e-6 : factor_of(word, duration_parse);
}

bool is_value_unit(const char *word)
{
	return value_unit_parse(word).factor > 0;
}

bool is_time_unit(const char *word)
{
	return time_unit_parse(word) > 0;
}

static double read_with_mark(const char *pattern, char mark, const char *text, struct number *number)
{
	char plain[64], *out = plain;
	const struct match *match = matches(pattern, text);
	if (!match || match->end - text >= (ptrdiff_t)sizeof plain)
		return NAN;
	for (; text < match->end; text++)
		if (*text == mark || !strchr(".,' ", *text))
			*out++ = (char)(*text == mark ? '.' : *text);
	*out = '\0';
	number->unit = match_group(match, "unit");
	return strtod(plain, NULL);
}

bool number_read(const char *text, struct number *number)
{
	number->unit.text[0] = '\0';
	number->with_point = read_with_mark(NUMBER(",", "\\."), '.', text, number);
	number->with_comma = strpbrk(text, ".,") ? read_with_mark(NUMBER(".", ","), ',', text, number)
	                                         : number->with_point;
	const char *unit = number->unit.text;
	return (isfinite(number->with_point) || isfinite(number->with_comma)) &&
	       (!*unit || is_value_unit(unit) || is_time_unit(unit));
}

double number_value(const struct number *number, enum decimal_mark mark)
{
	bool comma = isnan(number->with_point) || (mark == DECIMAL_COMMA && !isnan(number->with_comma));
	return comma ? number->with_comma : number->with_point;
}

enum cell_type cell_type(const char *text)
{
	struct number number;
	struct stamp stamp;
	if (number_read(text, &number))
		return CELL_NUMBER;
	/* Also the rule under a table's header, and docker's "-- / --". */
	if (matches("^(?:#?n/a|nan?|null|none|nil|undefined|[-:=+? /]*)$", text))
		return CELL_BLANK;
	if (stamp_parse(text, &stamp))
		return stamp.has_date ? CELL_DATE : CELL_CLOCK;
	return elapsed_parse(text, &(int64_t){ 0 }) ? CELL_CLOCK : CELL_TEXT;
}
