#include "samplers/finding.h"

#include "lib/base/alloc.h"
#include "lib/base/text.h"
#include "lib/render/json.h"

#include <math.h>
#include <stdarg.h>

static const char *const AREA_NAMES[] = { NULL, "native", "heap", "metaspace", "goroutines" };

json_t *finding_new(enum area area, double bytes_per_second)
{
	static const char *const keys[] = {
		"summary",         "area",        "by_runtime",   "basis",       "rate_bytes_per_hour",
		"blocks_per_hour", "block_bytes", "type",         "region",      "samples",
		"own_frame",       "stack",       "reachability", "retained_by", "retention",
		"classes"
	};
	json_t *finding = json_object();
	for (size_t i = 0; i < ARRAY_SIZE(keys); i++)
		json_object_set_new(finding, keys[i], json_null());
	finding_set_area(finding, area);
	json_object_set_new(finding, "by_runtime", json_boolean(area > AREA_NATIVE));
	finding_set_number(finding, "rate_bytes_per_hour", bytes_per_second * SECONDS_PER_HOUR);
	finding_set_number(finding, "samples", 0);
	finding_set_stack(finding, NULL, json_array(), 0);
	return finding;
}

enum area finding_area(const json_t *finding)
{
	for (enum area area = 0; area < ARRAY_SIZE(AREA_NAMES); area++)
		if (text_equal(json_text_at(finding, "area", NULL), AREA_NAMES[area]))
			return area;
	return AREA_UNKNOWN;
}

void finding_set_area(json_t *finding, enum area area)
{
	json_object_set_new(finding, "area", json_text(AREA_NAMES[area]));
}

bool finding_is_the_runtimes(const json_t *finding)
{
	return json_is_true(json_object_get(finding, "by_runtime"));
}

void finding_set_number(json_t *finding, const char *key, double number)
{
	json_object_set_new(finding, key,
	                    fabs(number) < 0x1p63 ? json_integer(llround(number)) : json_null());
}

void finding_set_stack(json_t *finding, const char *basis, json_t *stack, size_t own_frame)
{
	bool has_stack = json_array_size(stack) > 0;
	json_object_set_new(finding, "basis", json_string(has_stack ? basis : "growth only"));
	finding_set_number(finding, "own_frame", has_stack ? (double)own_frame : NAN);
	json_object_set_new(finding, "stack", stack);
}

bool finding_has_stack(const json_t *finding)
{
	return json_array_size(json_object_get(finding, "stack")) > 0;
}

void finding_summarise(json_t *finding, const char *format, ...)
{
	char text[2048];
	va_list arguments;
	va_start(arguments, format);
	vsnprintf(text, sizeof text, format, arguments);
	va_end(arguments);
	json_object_set_new(finding, "summary", json_text(text));
}

double finding_rate(const json_t *finding)
{
	return fmax(json_number_at(finding, "rate_bytes_per_hour"), 0);
}

struct unit_text finding_rate_text(const json_t *finding)
{
	return size_format(finding_rate(finding));
}
