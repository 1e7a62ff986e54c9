#include "lib/render/retention_text.h"

#include "lib/base/alloc.h"
#include "lib/base/buffer.h"
#include "lib/base/text.h"
#include "lib/base/units.h"

#include <math.h>

static const double NOTABLE_SHARE = 0.1;

struct phrase {
	char text[128];
};

static double or_nothing(double number)
{
	return isnan(number) ? 0 : number;
}

struct unit_text count_with_commas(double count)
{
	struct unit_text out = { "" };
	char digits[32];
	int length = snprintf(digits, sizeof digits, "%.0f", fmin(fabs(or_nothing(count)), 1e15)), at = 0;
	for (int i = 0; i < length; i++)
		at += sprintf(out.text + at, "%s%c", i && (length - i) % 3 == 0 ? "," : "", digits[i]);
	return out;
}

/* "52,000 blocks" */
static struct phrase counted(double count, const char *noun)
{
	struct phrase out;
	snprintf(out.text, sizeof out.text, "%s %s%s", count_with_commas(count).text, noun,
	         fabs(count) == 1 ? "" : "s");
	return out;
}

static struct phrase amount(double bytes, double blocks)
{
	struct phrase out;
	snprintf(out.text, sizeof out.text, "%s in %s", size_format(or_nothing(bytes)).text,
	         counted(blocks, "block").text);
	return out;
}

static struct phrase growth(const struct retention *retention)
{
	struct phrase out = { "" };
	if (!retention)
		return out;
	double bytes = or_nothing(retention->shallow_growth_bytes), blocks = retention->shallow_growth_blocks;
	snprintf(out.text, sizeof out.text, ": %c%s%s%s", bytes < 0 ? '-' : '+',
	         size_format(fabs(bytes)).text, blocks > 0 ? ", +" : "",
	         blocks > 0 ? counted(blocks, "block").text : "");
	return out;
}

static void tell_holdings(struct section *section, const struct retention *retention)
{
	SCOPED_BUFFER sharing = { 0 };
	buffer_puts(&sharing, "");
	if (retention->shared_with &&
	    retention->shared_bytes >= NOTABLE_SHARE * or_nothing(retention->retained_bytes))
		buffer_printf(&sharing, ", and shares %s with %s", size_format(retention->shared_bytes).text,
		              retention->shared_with);
	section_add(section, LINE_DETAIL, "These take %s; the root retains %s%s.",
	            amount(retention->shallow_bytes, retention->shallow_blocks).text,
	            amount(retention->retained_bytes, retention->retained_blocks).text, sharing.data);
}

/* The summary has named the holder of a runtime's objects. */
static void tell_objects(struct section *section, const struct finding *finding)
{
	const struct retention *retention = finding->retention;
	SCOPED char *entries =
		isnan(retention->retained_blocks)
			? NULL
			: xasprintf(" in %s entries", count_with_commas(retention->retained_blocks).text);
	section_add(section, LINE_DETAIL, "It holds %s%s, and gained %s.",
	            size_format(or_nothing(retention->retained_bytes)).text, text_or(entries, ""),
	            size_format(or_nothing(retention->retained_growth_bytes)).text);
	if (retention->root_module)
		section_add(section, LINE_DETAIL, "The variable is in %s.", retention->root_module);
	if (finding->defined_at)
		section_add(section, LINE_DETAIL, "%s is defined at %s.", text_or(finding->type, "?"),
		            finding->defined_at);
}

void retention_tell_finding(struct section *section, const struct finding *finding)
{
	bool holds_objects = finding->retained_by && finding->retention &&
	                     (finding->area == AREA_HEAP || finding->area == AREA_GOROUTINES);
	if (holds_objects)
		tell_objects(section, finding);
	else if (finding->retained_by)
		section_add(section, LINE_DETAIL, "Retained by %s%s.", finding->retained_by,
		            growth(finding->retention).text);
	else if (finding->reachability == REACHABILITY_LOST)
		section_add(section, LINE_DETAIL, "Lost (nothing points to them)%s.",
		            growth(finding->retention).text);
	if (finding->retained_by && finding->retention && !holds_objects)
		tell_holdings(section, finding->retention);
	for (size_t i = 0; i < finding->classes.count; i++) {
		const struct java_class *class = finding->classes.items[i];
		section_add(section, LINE_DETAIL, "%s: +%s, %c%s.", text_or(class->name, "?"),
		            size_format(or_nothing(class->growth_bytes)).text,
		            class->growth_instances < 0 ? '-' : '+',
		            counted(class->growth_instances, "instance").text);
	}
	if (finding->strings.is_known && !finding->strings.count)
		section_add(section, LINE_DETAIL, "No text is common in these blocks.");
	for (size_t i = 0; i < finding->strings.count; i++)
		section_add(section, LINE_DETAIL, "%3.0f%% hold \"%s\"",
		            100 * finding->strings.items[i]->share,
		            text_or(finding->strings.items[i]->text, ""));
}

static void tell_staleness(struct section *section, const struct staleness *staleness)
{
	if (staleness->resident_bytes > 0 && !isnan(staleness->seconds))
		section_add(section, LINE_TEXT, "%.0f%% of the %s of %s went untouched for %s.",
		            100 * or_nothing(staleness->untouched_bytes) / staleness->resident_bytes,
		            size_format(staleness->resident_bytes).text, text_or(staleness->region, "?"),
		            seconds_format(round(staleness->seconds)).text);
	else
		section_add(section, LINE_TEXT, "No staleness: %s.",
		            text_or(staleness->reason, "the region is empty"));
}

void retention_tell_heap(struct section *section, const struct diagnosis *diagnosis)
{
	const struct heap_totals *heap = diagnosis->heap;
	if (heap && heap->lost_blocks > 0 && heap->swapped_bytes > 0)
		section_add(section, LINE_TEXT,
		            "Lost in the whole heap: %s. That is uncertain: %s in swap was not read, and may "
		            "point to them.",
		            amount(heap->lost_bytes, heap->lost_blocks).text,
		            size_format(heap->swapped_bytes).text);
	else if (heap && heap->lost_blocks > 0)
		section_add(section, LINE_TEXT, "Lost in the whole heap: %s.",
		            amount(heap->lost_bytes, heap->lost_blocks).text);
	if (diagnosis->staleness)
		tell_staleness(section, diagnosis->staleness);
}
