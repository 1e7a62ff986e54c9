/* How each general kind of value is parsed and printed. */
#include "lib/base/alloc.h"
#include "lib/base/clock.h"
#include "lib/base/text.h"
#include "lib/base/units.h"
#include "lib/base/usage.h"
#include "lib/config/settings.h"

#include <assert.h>
#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <string.h>

struct unit_step {
	const char *unit;
	int64_t factor;
};

/* In the first unit that loses nothing. The last step's factor is 1. */
static char *format_exactly(int64_t amount, const struct unit_step *step)
{
	if (amount == 0)
		return xstrdup("0");
	while (amount % step->factor)
		step++;
	return xasprintf("%" PRId64 "%s", amount / step->factor, step->unit);
}

static int store_within_range(const struct setting *setting, const char *noun, int64_t amount,
                              int64_t *member, struct error *err)
{
	if (amount >= setting->low && amount <= setting->high) {
		*member = amount;
		return 0;
	}
	SCOPED char *low = setting->kind->format(setting, &setting->low);
	SCOPED char *high = setting->kind->format(setting, &setting->high);
	return error_set(err, -ERANGE, "expected a %s from %s to %s", noun, low, high);
}

static int parse_duration(const struct setting *setting, const char *text, void *member, struct error *err)
{
	int64_t ms;
	int code = duration_parse(text, &ms, err);
	return code < 0 ? code : store_within_range(setting, "duration", ms, member, err);
}

static char *format_duration(const struct setting *setting, const void *member)
{
	static const struct unit_step steps[] = {
		{ "d", DAY_MS }, { "h", HOUR_MS }, { "m", MINUTE_MS }, { "s", SECOND_MS }, { "ms", 1 }
	};
	return format_exactly(*(const int64_t *)member, steps);
}

static int parse_size(const struct setting *setting, const char *text, void *member, struct error *err)
{
	int64_t bytes;
	int code = size_parse(text, &bytes, err);
	return code < 0 ? code : store_within_range(setting, "size", bytes, member, err);
}

static char *format_size(const struct setting *setting, const void *member)
{
	static const struct unit_step steps[] = {
		{ "TiB", 1024 * GIB }, { "GiB", GIB }, { "MiB", MIB }, { "GB", 1000000000 },
		{ "MB", 1000000 },     { "KiB", KIB }, { "B", 1 },
	};
	return format_exactly(*(const int64_t *)member, steps);
}

static int parse_number(const struct setting *setting, const char *text, void *member, struct error *err)
{
	return number_parse(text, setting->low, setting->high, member, err);
}

static char *format_number(const struct setting *setting, const void *member)
{
	return xasprintf("%" PRId64, *(const int64_t *)member);
}

static int parse_share(const struct setting *setting, const char *text, void *member, struct error *err)
{
	char *end;
	double share = strtod(text, &end);
	bool decimal = end == text + strspn(text, "0123456789.");
	end += strspn(end, " ");
	bool percent = text_equal(end, "%");
	if (percent)
		share /= 100;
	/* A bare 1 could mean 1% or all. */
	if (!decimal || share < 0.001 || share > 1 || (!percent && (*end || share == 1)))
		return error_set(err, -EINVAL, "expected a percentage from 0.1%% to 100%%, such as 5%%");
	*(double *)member = share;
	return 0;
}

static char *format_share(const struct setting *setting, const void *member)
{
	return xasprintf("%.12g%%", *(const double *)member * 100);
}

int boolean_parse(const char *text)
{
	static const char *const pairs[] = { "off", "on", "false", "true", "no", "yes", "n", "y", "0", "1" };
	for (size_t i = 0; i < ARRAY_SIZE(pairs); i++)
		if (strcasecmp(text, pairs[i]) == 0)
			return (int)(i % 2);
	return -1;
}

static int parse_switch(const struct setting *setting, const char *text, void *member, struct error *err)
{
	int value = boolean_parse(text);
	if (value < 0)
		return error_set(err, -EINVAL, "expected on or off");
	*(bool *)member = value;
	return 0;
}

static char *format_switch(const struct setting *setting, const void *member)
{
	return xstrdup(*(const bool *)member ? "on" : "off");
}

static_assert(sizeof(enum toggle) == sizeof(unsigned), "a choice is stored as an unsigned int");

static int parse_choice(const struct setting *setting, const char *text, void *member, struct error *err)
{
	/* Tools that rewrite YAML turn a bare `off` into `false`. */
	int boolean = boolean_parse(text);
	if (boolean >= 0)
		text = boolean ? "on" : "off";
	for (unsigned i = 0; setting->words[i]; i++) {
		if (strcasecmp(text, setting->words[i]) == 0) {
			*(unsigned *)member = i;
			return 0;
		}
	}
	SCOPED char *choices = usage_list_words(setting->words);
	return error_set(err, -EINVAL, "expected %s", choices);
}

static char *format_choice(const struct setting *setting, const void *member)
{
	return xstrdup(setting->words[*(const unsigned *)member]);
}

static bool is_one_line(const char *text)
{
	size_t length = 0;
	while (text[length] && !iscntrl((unsigned char)text[length]))
		length++;
	return length > 0 && length < PATH_MAX && !text[length];
}

/* Word processors put these around a value, and YAML takes them as part of it. */
static bool has_curly_quote(const char *text)
{
	return text_after(text, "\u201c") || text_after(text, "\u2018") || text_after(text, "\u201e");
}

static int store_text(const char *noun, const char *text, char **member, struct error *err)
{
	if (!is_one_line(text))
		return error_set(err, -EINVAL, "expected %s, on one line", noun);
	if (has_curly_quote(text))
		return error_set(err, -EINVAL, "expected %s, in straight quotes or none", noun);
	free(*member);
	*member = xstrdup(text);
	return 0;
}

static int parse_path(const struct setting *setting, const char *text, void *member, struct error *err)
{
	if (*text == '~' || *text == '$')
		return error_set(err, -EINVAL,
		                 "expected a path written out; ~ and variables are not expanded");
	return store_text("a path", text, member, err);
}

static int parse_pattern(const struct setting *setting, const char *text, void *member, struct error *err)
{
	return store_text("one name or glob, such as \"php-fpm*\"", text, member, err);
}

int strings_push(const struct setting *setting, const char *plural, const char *text,
                 struct string_list *list, struct error *err)
{
	if (list->count >= (size_t)setting->high)
		return error_set(err, -E2BIG, "expected at most %" PRId64 " %s", setting->high, plural);
	list->items = xreallocarray(list->items, list->count + 2, sizeof *list->items);
	list->items[list->count++] = xstrdup(text);
	list->items[list->count] = NULL;
	return 0;
}

static int append_name(const struct setting *setting, const char *text, struct string_list *list,
                       struct error *err)
{
	if (strchr(text, ' '))
		return error_set(err, -EINVAL, "expected names without spaces, in a list such as [a, b]");
	for (size_t i = 0; i < list->count; i++)
		if (text_equal(list->items[i], text))
			return error_set(err, -EINVAL, "expected each name once; item %zu comes again",
			                 i + 1);
	SCOPED char *item = NULL;
	int code = store_text("a name", text, &item, err);
	return code < 0 ? code : strings_push(setting, "names", text, list, err);
}

static int parse_strings(const struct setting *setting, const char *text, void *member, struct error *err)
{
	SCOPED char *copy = xstrdup(text);
	char *rest;
	int code = 0;
	setting_release(setting, member);
	for (char *item = strtok_r(copy, ", ", &rest); item && code == 0; item = strtok_r(NULL, ", ", &rest))
		code = append_name(setting, item, member, err);
	return code;
}

/* Records need YAML's structure: as plain text there is only the empty list. */
static int parse_records(const struct setting *setting, const char *text, void *member, struct error *err)
{
	if (*text)
		return error_set(err, -EINVAL,
		                 "expected a list, with \"- \" before each entry or [ ] around all");
	setting_release(setting, member);
	return 0;
}

const struct setting_kind duration_kind = { SHAPE_WORD, sizeof(int64_t), parse_duration, format_duration };
const struct setting_kind size_kind = { SHAPE_WORD, sizeof(int64_t), parse_size, format_size };
const struct setting_kind number_kind = { SHAPE_WORD, sizeof(int64_t), parse_number, format_number };
const struct setting_kind share_kind = { SHAPE_WORD, sizeof(double), parse_share, format_share };
const struct setting_kind switch_kind = { SHAPE_WORD, sizeof(bool), parse_switch, format_switch };
const struct setting_kind choice_kind = { SHAPE_WORD, sizeof(unsigned), parse_choice, format_choice };
const struct setting_kind path_kind = { SHAPE_TEXT, sizeof(char *), parse_path };
const struct setting_kind pattern_kind = { SHAPE_TEXT, sizeof(char *), parse_pattern };
const struct setting_kind strings_kind = { SHAPE_STRINGS, sizeof(struct string_list), parse_strings,
	                                   .append = append_name };
const struct setting_kind records_kind = { SHAPE_RECORDS, sizeof(struct entry_list), parse_records };
