#include "lib/render/retention.h"

#include "lib/base/alloc.h"
#include "lib/base/text.h"
#include "lib/base/units.h"
#include "lib/render/json.h"

#include <math.h>

static const double NOTABLE_SHARE = 0.1;

/* "52,000 blocks" */
static void print_count(FILE *out, double count, const char *noun)
{
	char digits[32];
	int length = snprintf(digits, sizeof digits, "%.0f", fmin(fabs(count), 1e18));
	for (int i = 0; i < length; i++)
		fprintf(out, "%s%c", i && (length - i) % 3 == 0 ? "," : "", digits[i]);
	fprintf(out, " %s%s", noun, fabs(count) == 1 ? "" : "s");
}

static double member(const json_t *object, const char *name, const char *unit)
{
	SCOPED char *key = xasprintf("%s_%s", name, unit);
	double number = json_number_at(object, key);
	return isnan(number) ? 0 : number;
}

static void print_amount(FILE *out, const json_t *object, const char *name)
{
	fprintf(out, "%s in ", size_format(member(object, name, "bytes")).text);
	print_count(out, member(object, name, "blocks"), "block");
}

static void print_growth(FILE *out, const json_t *retention)
{
	double bytes = member(retention, "shallow_growth", "bytes");
	double blocks = member(retention, "shallow_growth", "blocks");
	fprintf(out, ": %c%s", bytes < 0 ? '-' : '+', size_format(fabs(bytes)).text);
	if (blocks > 0) {
		fputs(", +", out);
		print_count(out, blocks, "block");
	}
	fputs(".\n", out);
}

static void print_holder(FILE *out, const char *holder, const json_t *retention)
{
	fputs("    Retained by ", out);
	text_print(out, holder);
	if (!json_is_object(retention)) {
		fputs(".\n", out);
		return;
	}
	print_growth(out, retention);
	fputs("    These take ", out);
	print_amount(out, retention, "shallow");
	fputs("; the root retains ", out);
	print_amount(out, retention, "retained");
	const char *rival = json_text_at(retention, "shared_with", NULL);
	double shared = member(retention, "shared", "bytes");
	if (rival && shared >= NOTABLE_SHARE * member(retention, "retained", "bytes")) {
		fprintf(out, ", and shares %s with ", size_format(shared).text);
		text_print(out, rival);
	}
	fputs(".\n", out);
}

static void print_strings(FILE *out, const json_t *strings)
{
	size_t index;
	const json_t *string;
	if (json_is_array(strings) && !json_array_size(strings))
		fputs("    No text is common in these blocks.\n", out);
	json_array_foreach(strings, index, string) {
		fprintf(out, "    %3.0f%% hold \"", 100 * json_number_at(string, "share"));
		text_print(out, json_text_at(string, "text", ""));
		fputs("\"\n", out);
	}
}

static void print_classes(FILE *out, const json_t *classes)
{
	size_t index;
	const json_t *class;
	json_array_foreach(classes, index, class) {
		double instances = member(class, "growth", "instances");
		fputs("    ", out);
		text_print(out, json_text_at(class, "name", "?"));
		fprintf(out, ": +%s, %c", size_format(member(class, "growth", "bytes")).text,
		        instances < 0 ? '-' : '+');
		print_count(out, instances, "instance");
		fputs(".\n", out);
	}
}

void retention_print_finding(FILE *out, const json_t *finding)
{
	const json_t *retention = json_object_get(finding, "retention");
	const char *holder = json_text_at(finding, "retained_by", NULL);
	if (holder) {
		print_holder(out, holder, retention);
	} else if (text_equal(json_text_at(finding, "reachability", NULL), "lost")) {
		fputs("    Lost, with no pointer left to free them by", out);
		print_growth(out, retention);
	}
	print_classes(out, json_object_get(finding, "classes"));
	print_strings(out, json_object_get(finding, "strings"));
}

static void print_staleness(FILE *out, const json_t *staleness)
{
	double resident = member(staleness, "resident", "bytes"),
	       seconds = json_number_at(staleness, "seconds");
	if (resident > 0 && !isnan(seconds)) {
		fprintf(out, "%.0f%% of the %s of ", 100 * member(staleness, "untouched", "bytes") / resident,
		        size_format(resident).text);
		text_print(out, json_text_at(staleness, "region", "?"));
		fprintf(out, " went untouched for %s.\n",
		        duration_format(seconds_to_ms(round(seconds))).text);
	} else if (json_is_object(staleness)) {
		fputs("No staleness: ", out);
		text_print(out, json_text_at(staleness, "reason", "the region is empty"));
		fputs(".\n", out);
	}
}

void retention_print_heap(FILE *out, const json_t *diagnosis)
{
	const json_t *heap = json_object_get(diagnosis, "heap");
	double swapped = member(heap, "swapped", "bytes");
	if (member(heap, "lost", "blocks") > 0) {
		fputs("Lost in the whole heap: ", out);
		print_amount(out, heap, "lost");
		if (swapped > 0)
			fprintf(out, ". That is unsure: %s in swap went unread, and may point to them",
			        size_format(swapped).text);
		fputs(".\n", out);
	}
	print_staleness(out, json_object_get(diagnosis, "staleness"));
}
