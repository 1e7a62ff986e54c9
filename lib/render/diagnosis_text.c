#include "lib/render/diagnosis_text.h"

#include "lib/base/alloc.h"
#include "lib/base/buffer.h"
#include "lib/base/clock.h"
#include "lib/base/text.h"
#include "lib/render/retention_text.h"

#include <inttypes.h>
#include <math.h>
#include <sys/param.h>

enum { MAX_FINDINGS = 3, FIRST_FINDING_FRAMES = 8, LATER_FINDING_FRAMES = 3, EXACT_BELOW_BYTES = 10000 };

enum { MAX_SITES = 3 };
static const double NOTABLE_SHARE = 0.1;

struct unit_text diagnosis_block_size(double bytes)
{
	struct unit_text text = size_format(bytes);
	if (bytes < EXACT_BELOW_BYTES)
		snprintf(text.text, sizeof text.text, "%.0f bytes", bytes);
	return text;
}

char *frame_name(const struct stack_frame *frame)
{
	return frame->function ? xstrdup(frame->function)
	                       : xasprintf("%s+%s", path_base(text_or(frame->module, "?")),
	                                   text_or(frame->offset, "?"));
}

char *frame_place(const struct stack_frame *frame)
{
	return frame->file && frame->line != UNKNOWN ? xasprintf("%s:%" PRId64, frame->file, frame->line)
	                                             : text_copy(frame->module);
}

char *frame_text(const struct stack_frame *frame)
{
	SCOPED char *name = frame_name(frame);
	SCOPED char *place = frame_place(frame);
	bool name_says_where = !frame->function && (!frame->file || frame->line == UNKNOWN);
	return name_says_where ? xstrdup(name) : xasprintf("%s (%s)", name, path_base(text_or(place, "?")));
}

static bool is_named(const struct stack_frame_list *stack, size_t index)
{
	return stack->items[index]->function || stack->items[index]->file;
}

/* The frame before the program's own says what it called. In stripped code that takes several names. */
static size_t first_told(const struct stack_frame_list *stack, size_t own, size_t most_names)
{
	bool is_stripped = false;
	for (size_t i = 0; i < own; i++)
		is_stripped |= !is_named(stack, i);
	size_t first = own;
	for (size_t names = 0; first > 0 && names < (is_stripped ? most_names : 1);)
		names += is_named(stack, --first);
	return first;
}

/* A run of frames without names shares a line, which does not count, unless there is nothing else to show. */
static void tell_stack(struct section *section, const struct finding *finding, size_t most)
{
	const struct stack_frame_list *stack = &finding->stack;
	if (!stack->count)
		return;
	size_t own = MIN((size_t)MAX(finding->own_frame, 0), stack->count - 1);
	bool folds = is_named(stack, own);
	size_t first = first_told(stack, own, (most + 1) / 2);
	for (size_t i = first, end, told = 0; i < stack->count && told < most; i = end) {
		bool is_run = !is_named(stack, i) && (folds || i < own);
		for (end = i + 1; is_run && end < stack->count && !is_named(stack, end) && end != own;)
			end++;
		SCOPED char *text = frame_text(stack->items[i]);
		SCOPED char *rest =
			end > i + 1 ? xasprintf(" and %zu more without a name", end - i - 1) : NULL;
		section_add(section, i == first ? LINE_FRAME : LINE_CALLER, "%s%s", text, text_or(rest, ""));
		told += !is_run;
	}
}

static void tell_share(struct section *section, const struct finding *finding)
{
	double of_holder = finding->retention ? finding->retention->share : NAN;
	if (of_holder > finding->share + NOTABLE_SHARE)
		section_add(
			section, LINE_DETAIL, "This explains %.0f%% of the process's growth, and %s %.0f%%.",
			100 * finding->share,
			finding->cause == CAUSE_LOST ? "all that is lost" : "its holder", 100 * of_holder);
	else if (!isnan(finding->share))
		section_add(section, LINE_DETAIL, "This explains %.0f%% of the %s growth.",
		            100 * finding->share, finding->area == AREA_KERNEL ? "kernel's" : "process's");
}

/* Several stacks can fill one holder. */
static bool repeats_holder(const struct finding *finding, const struct finding *before)
{
	return before && finding->retention && before->retention && finding->cause == before->cause &&
	       text_equal(text_or(finding->retained_by, ""), text_or(before->retained_by, ""));
}

static void tell_findings(struct section *section, const struct diagnosis *diagnosis)
{
	size_t count = diagnosis->findings.count;
	if (!count)
		section_add(section, LINE_TEXT, "%s.", text_or(diagnosis->summary, "Nothing was found"));
	for (size_t i = 0; i < count && i < MAX_FINDINGS; i++) {
		const struct finding *finding = diagnosis->findings.items[i];
		section_add(section, LINE_TEXT, "%s%s.", i ? "Also: " : "", text_or(finding->summary, "?"));
		tell_stack(section, finding, i ? LATER_FINDING_FRAMES : FIRST_FINDING_FRAMES);
		if (repeats_holder(finding, i ? diagnosis->findings.items[i - 1] : NULL))
			continue;
		retention_tell_finding(section, finding);
		tell_share(section, finding);
		if (finding->remedy)
			section_add(section, LINE_DETAIL, "%s", finding->remedy);
	}
	if (count > MAX_FINDINGS)
		section_add(section, LINE_TEXT, "--json lists %zu more.", count - MAX_FINDINGS);
}

static void tell_allocations(struct section *section, const struct allocation_site_list *sites)
{
	if (sites->count)
		section_add(section, LINE_TEXT,
		            "The busiest places that allocate, and how long their blocks live:");
	for (size_t i = 0; i < sites->count && i < MAX_SITES; i++) {
		const struct allocation_site *site = sites->items[i];
		const struct stack_frame *frame = LIST_AT(&site->stack, or_zero(site->own_frame));
		SCOPED char *place = frame ? frame_text(frame) : xstrdup("?");
		section_add(section, LINE_DETAIL,
		            "%s and %.0f blocks a second in %s: %.0f%% freed at once, %.0f%% freed later, "
		            "%.0f%% never freed.",
		            size_format(site->bytes_per_second).text, site->blocks_per_second, place,
		            100 * site->brief_share, 100 * site->longer_share, 100 * site->surviving_share);
	}
}

static void tell_cost(struct section *section, const struct diagnosis *diagnosis)
{
	const struct sampling_cost *cost = diagnosis->cost;
	if (!cost || isnan(diagnosis->duration_seconds))
		return;
	SCOPED_BUFFER span = { 0 };
	buffer_puts(&span, seconds_format(diagnosis->duration_seconds).text);
	if (diagnosis->ended == ENDING_TARGET_GONE)
		buffer_puts(&span, " until the process exited");
	else if (diagnosis->ended == ENDING_INTERRUPTED)
		buffer_puts(&span, " until interrupted");
	if (diagnosis->time_ms != NEVER)
		buffer_printf(&span, ", ending %s", time_format(diagnosis->time_ms).text);
	section_add(section, LINE_TEXT, "%s for %s, at a cost of %.1f%% CPU (budget %g%%).",
	            diagnosis->mode == MODE_PASSIVE ? "Read without probes" : "Sampled", span.data,
	            100 * cost->share, 100 * cost->budget);
	if (cost->forced_collections == 1)
		section_add(section, LINE_TEXT, "A full collection paused it for up to %s.",
		            seconds_format(cost->pause_seconds).text);
	else if (cost->forced_collections > 1)
		section_add(section, LINE_TEXT,
		            "%.0f full collections paused it for up to %s each, and %s in all.",
		            cost->forced_collections, seconds_format(cost->longest_pause_seconds).text,
		            seconds_format(cost->pause_seconds).text);
}

/* Routes that are missing for one reason share a line. */
static void tell_missing(struct section *section, const struct missing_route_list *missing)
{
	SCOPED_BUFFER routes = { 0 };
	for (size_t i = 0; i < missing->count; i++) {
		const char *reason = text_or(missing->items[i]->reason, "?");
		buffer_printf(&routes, "%s%s", routes.length ? ", " : "",
		              text_or(missing->items[i]->route, "?"));
		if (i + 1 < missing->count && text_equal(reason, missing->items[i + 1]->reason))
			continue;
		section_add(section, LINE_TEXT, "No %s: %s.", routes.data, reason);
		buffer_clear(&routes);
	}
}

const char diagnosis_sample_cost[] = "A sample keeps to its CPU budget, 5% by default, and takes memory only "
				     "where there is some to spare.";

/* The command comes last, so that its cost is read first. */
static void tell_advice(struct section *section, const struct diagnosis *diagnosis, bool may_have_gone)
{
	if (diagnosis->next_withheld)
		section_add(section, LINE_TEXT, "%s", diagnosis->next_withheld);
	/* What acts on a PID expires, and that PID may be another's by now. */
	if (!diagnosis->next_command ||
	    (may_have_gone && (!diagnosis->next_cost || diagnosis->next_expires_ms != NEVER)))
		return;
	if (diagnosis->next_cost && clock_wall_ms() < diagnosis->next_expires_ms) {
		section_add(section, LINE_TEXT, "%s", diagnosis->next_cost);
		section_add_command(section, text_or(diagnosis->next_purpose, "For the call stack, run"),
		                    "%s", diagnosis->next_command);
		return;
	}
	/* A diagnosis of format 1 has no cost, and its command was never checked for room. */
	section_add(section, LINE_TEXT, "%s%s",
	            diagnosis->next_cost ? "The process may no longer have room for the next step. " : "",
	            diagnosis_sample_cost);
	section_add_command(section, diagnosis->next_cost ? "To check again, run" : "For the next step, run",
	                    "sudo memfloor sample %" PRId64, diagnosis->pid);
}

void diagnosis_tell(struct section *section, const struct diagnosis *diagnosis, bool may_have_gone)
{
	tell_findings(section, diagnosis);
	if (diagnosis->signature)
		section_add(section, LINE_TEXT,
		            "Its signature is %s, the same on every host that has this bug.",
		            diagnosis->signature);
	if (!may_have_gone && diagnosis->next_look_ms != NEVER)
		section_add(section, LINE_TEXT,
		            "The agent reads it again at %s or later, when it has grown enough to show more.",
		            time_format(diagnosis->next_look_ms).text);
	retention_tell_heap(section, diagnosis);
	tell_allocations(section, &diagnosis->allocations);
	tell_cost(section, diagnosis);
	tell_missing(section, &diagnosis->missing);
	tell_advice(section, diagnosis, may_have_gone);
}
