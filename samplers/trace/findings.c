#include "samplers/trace/findings.h"

#include "lib/base/alloc.h"
#include "lib/base/text.h"
#include "lib/render/retention_text.h"
#include "samplers/core/finding.h"
#include "samplers/graph/contents.h"
#include "samplers/trace/wording.h"

#include <math.h>
#include <sys/param.h>

enum { MAX_EXAMPLES = 1024, TEXT_BYTES = 256 };
static const double MIN_OBJECTS_PER_ENTRY = 0.4;
static const double EXPLAINING_SHARE = 0.25; /* pages hold garbage and the allocator's slack too */

static struct common_string_list common_strings(const struct places *places, uint32_t holder)
{
	const struct trace *trace = places->trace;
	struct strings strings = { 0 };
	char text[TEXT_BYTES];
	for (size_t i = trace->count; i-- && strings.examples < MAX_EXAMPLES;) {
		struct managed_object object = { trace->items[i].address, trace->items[i].role };
		size_t length = places_is_within(places, places->of_object[i], holder) &&
		                                trace->model->inspect(trace->heap, &object)
		                        ? trace->model->text(trace->heap, &object, text, sizeof text)
		                        : 0;
		if (length)
			strings_add(&strings, text, length);
	}
	return strings_finish(&strings);
}

static struct retention *describe_holder(struct places *places, const struct proof *proof,
                                         const struct growing_place *growing)
{
	const struct place *holder = &places->items[growing->holder];
	const struct tally *now = census_find(proof->after, holder->key);
	struct tally gain = proof_gain(proof, holder->key);
	struct retention *retention = RECORD_NEW(retention);
	place_set_path(retention, places, growing->holder);
	retention->retained_bytes = retention->shallow_bytes = now->bytes + growing->native_bytes * now->size;
	retention->retained_growth_bytes = retention->shallow_growth_bytes =
		gain.bytes + growing->native_bytes * gain.size;
	retention->retained_blocks = retention->shallow_blocks = growing->gains_entries ? now->size : NAN;
	retention->retained_growth_blocks = retention->shallow_growth_blocks =
		growing->gains_entries ? gain.size : NAN;
	return retention;
}

static void summarise(struct finding *finding, const struct managed_type *type, bool are_entries)
{
	SCOPED char *place = type->defined_at ? xasprintf(" (%s)", type->defined_at) : NULL;
	struct unit_text rate = finding_rate_text(finding),
			 count = count_with_commas(finding->retention->retained_growth_blocks);
	if (!are_entries)
		finding_summarise(finding, "%s grows by %s/h", finding->retained_by, rate.text);
	else if (type->plural)
		finding_summarise(finding, "%s grow by %s/h (+%s), %s by %s", type->plural, rate.text,
		                  count.text, type->started_at ? "started" : "held", finding->retained_by);
	else if (type->is_closure)
		finding_summarise(finding, "Closures of %s%s grow by %s/h (+%s), held by %s", type->name,
		                  text_or(place, ""), rate.text, count.text, finding->retained_by);
	else
		finding_summarise(finding, "%s objects grow by %s/h (+%s), held by %s",
		                  text_equal(type->name, "Object") ? "Plain" : type->name, rate.text,
		                  count.text, finding->retained_by);
}

/* The first place below the holder with a type of that role that gains an object for most new entries. A
 * dependency's type comes last. */
static uint32_t find_by_role(struct places *places, const struct proof *proof, uint32_t holder,
                             enum type_role role)
{
	double entries = proof_gain(proof, places->items[holder].key).size;
	uint32_t found = NO_INDEX;
	for (uint32_t i = holder + 1; i < places->count; i++) {
		if (!places_is_within(places, i, holder))
			continue;
		const struct managed_type *type = places_type(places, places->items[i].type);
		if (type->role != role ||
		    proof_gain(proof, places->items[i].key).blocks < MIN_OBJECTS_PER_ENTRY * entries)
			continue;
		if (!type->is_dependency)
			return i;
		found = MIN(found, i);
	}
	return found;
}

/* Looks at the objects, since one such as a thread's task is too small for a place of its own. */
static const char *first_own_type(struct places *places, uint32_t holder)
{
	const struct trace *trace = places->trace;
	for (size_t i = 0; i < trace->count; i++)
		if (trace->items[i].is_object && places_is_within(places, places->of_object[i], holder) &&
		    places_type(places, trace->items[i].type)->role == TYPE_OWN)
			return places_type(places, trace->items[i].type)->name;
	return NULL;
}

static void summarise_threads(struct finding *finding, struct places *places, uint32_t holder)
{
	const char *task = first_own_type(places, holder);
	finding->area = AREA_NATIVE;
	text_replace(
		&finding->remedy,
		"End each thread, shut down its executor or cancel its Timer when it is no longer needed.");
	finding_summarise(finding, "Threads pile up (+%s) and grow by %s/h with their stacks, each a %s%s%s",
	                  count_with_commas(finding->retention->retained_growth_blocks).text,
	                  finding_rate_text(finding).text, finding->retained_by, task ? " with a " : "",
	                  text_or(task, ""));
}

/* Virtual threads, or threads that were never started, say little without their task. */
static void add_task(struct finding *finding, struct places *places, uint32_t holder)
{
	const char *task = first_own_type(places, holder);
	if (task)
		finding_summarise(finding, "%s, each with a %s", finding->summary, task);
}

static void summarise_loaders(struct finding *finding)
{
	finding->area = AREA_METASPACE;
	text_replace(&finding->remedy, "Reuse the loader, or remove its objects from the holder when it is "
	                               "no longer needed: any one keeps all its classes.");
	finding_summarise(finding, "Class loaders (%s) and their classes grow by %s/h, held by %s",
	                  finding->type, finding_rate_text(finding).text, finding->retained_by);
}

/* Of the types that come with each new entry, the one that tells a user most. */
static uint32_t headline_place(struct places *places, const struct proof *proof,
                               const struct growing_place *growing)
{
	enum type_role role = places_type(places, places->items[growing->objects].type)->role;
	if (!growing->gains_entries || role == TYPE_UNKNOWN || role == TYPE_THREAD)
		return growing->objects;
	uint32_t found = find_by_role(places, proof, growing->holder, TYPE_LOADER);
	if (found != NO_INDEX)
		return found;
	if (role == TYPE_OWN && !places_type(places, places->items[growing->objects].type)->is_dependency)
		return growing->objects;
	found = find_by_role(places, proof, growing->holder, TYPE_OWN);
	return found == NO_INDEX || (role == TYPE_OWN &&
	                             places_type(places, places->items[found].type)->is_dependency)
	               ? growing->objects
	               : found;
}

static void add_native_owner(struct finding *finding, struct places *places, const struct proof *proof,
                             uint32_t holder)
{
	uint32_t owner = find_by_role(places, proof, holder, TYPE_NATIVE_OWNER);
	if (owner == NO_INDEX || proof_gain(proof, places->items[owner].key).bytes <
	                                 proof_gain(proof, places->items[holder].key).bytes / 2)
		return;
	finding->area = AREA_NATIVE;
	const char *type = places_type(places, places->items[owner].type)->name;
	if (text_equal(type, finding->type))
		finding_summarise(finding, "%s. Most of that is their native memory", finding->summary);
	else
		finding_summarise(finding, "%s. Most of that is native memory behind %s objects",
		                  finding->summary, type);
}

/* A collection with a named step to its entries, such as a ThreadLocal, has a remedy for what they keep. */
static const char *remedy_above(struct places *places, uint32_t holder)
{
	uint32_t above = places->items[holder].above;
	const struct managed_type *type =
		above == NO_INDEX ? NULL : places_type(places, places->items[above].type);
	return type && type->entry_name ? type->remedy : NULL;
}

/* `own` is that of the holder's type or of its entries', or NULL. */
static const char *choose_remedy(struct places *places, const struct growing_place *growing, const char *own)
{
	if (own && growing->gains_entries)
		return own;
	return text_or(remedy_above(places, growing->holder),
	               growing->gains_entries
	                       ? "Remove entries that are no longer needed, or limit its size."
	                       : "Empty it when its content is no longer needed, or limit its size.");
}

static void choose_summary(struct finding *finding, struct places *places,
                           const struct growing_place *growing, const struct managed_type *holder_type,
                           const struct managed_type *type)
{
	const struct place *holder = &places->items[growing->holder];
	bool are_entries = growing->objects != growing->holder ||
	                   (growing->gains_entries && (holder_type->entry_type || holder->is_list));
	bool are_threads = are_entries && type->role == TYPE_THREAD;
	if (are_threads && text_equal(holder->name.text, finding->retained_by)) {
		summarise_threads(finding, places, growing->holder);
		return;
	}
	if (are_entries && type->role == TYPE_LOADER)
		summarise_loaders(finding);
	else if (are_entries && holder_type->entries_plural)
		summarise(finding, &(struct managed_type){ .plural = (char *)holder_type->entries_plural },
		          true);
	else
		summarise(finding, type, are_entries);
	if (are_threads)
		add_task(finding, places, growing->holder);
}

static void add_finding(struct finding_list *findings, struct places *places, const struct proof *proof,
                        const struct growing_place *growing, bool with_strings)
{
	struct finding *finding = finding_add(findings, AREA_HEAP, growing->bytes_per_second);
	struct retention *retention = finding->retention = describe_holder(places, proof, growing);
	finding->cause = CAUSE_RETAINED;
	finding->reachability = REACHABILITY_RETAINED;
	finding->retained_by = place_text(places, growing->holder);
	finding->blocks_per_hour = retention->retained_growth_blocks / proof_span_s(proof) * SECONDS_PER_HOUR;
	finding->block_bytes = retention->retained_growth_bytes / retention->retained_growth_blocks;
	if (with_strings)
		finding->strings = common_strings(places, growing->holder);

	uint32_t headline = headline_place(places, proof, growing);
	/* Copies, since the next lookup may move them. */
	struct managed_type holder_type = *places_type(places, places->items[growing->holder].type);
	bool has_inline_entries = holder_type.entry_type && growing->gains_entries;
	struct managed_type type = *places_type(places, has_inline_entries ? holder_type.entry_type
	                                                                   : places->items[headline].type);
	finding->type = xstrdup(type.name);
	finding->defined_at = text_copy(type.defined_at);
	finding->remedy = xstrdup(choose_remedy(places, growing, text_or(holder_type.remedy, type.remedy)));
	if (type.started_at && growing->objects != growing->holder) {
		struct stack_frame_list stack = { 0 };
		*ARRAY_PUSH(&stack) = record_retain(type.started_at);
		finding_set_stack(finding, BASIS_ALLOCATED, stack, 0);
		finding->area = AREA_GOROUTINES;
	}
	choose_summary(finding, places, growing, &holder_type, &type);
	add_native_owner(finding, places, proof, growing->holder);
}

/* Whether it names no culprit. It may then be about the buffers behind objects, which come from malloc. */
static bool is_vague(const struct finding *finding)
{
	return finding->by_runtime || finding->area == AREA_UNKNOWN ||
	       finding->cause == CAUSE_FRAGMENTATION ||
	       (!finding->stack.count && finding->reachability != REACHABILITY_LOST &&
	        !(finding->retention && finding->retention->root_module));
}

/* A trace has seen all that is live, so any further growth of a collected heap is garbage. */
static bool is_explained(const struct finding *finding, const struct places *places,
                         const struct growing_places *growing)
{
	return is_vague(finding) &&
	       ((finding->by_runtime && places->trace->model->keeps_garbage) ||
	        EXPLAINING_SHARE * finding_rate(finding) <= growing->bytes_per_second * SECONDS_PER_HOUR);
}

/* An extension's stack may have allocated what the objects hold, but the holder is what to fix. */
static bool goes_before(const struct finding *held, const struct finding *other)
{
	double share = other->reachability == REACHABILITY_LOST ? 1 : is_vague(other) ? 0 : EXPLAINING_SHARE;
	return finding_rate(held) >= share * finding_rate(other);
}

static int fastest_first(const void *a, const void *b)
{
	double left = finding_rate(*(struct finding *const *)a),
	       right = finding_rate(*(struct finding *const *)b);
	return (left < right) - (left > right);
}

void trace_add_findings(struct finding_list *findings, struct places *places,
                        const struct growing_places *growing, bool with_strings)
{
	if (!growing->count)
		return;
	for (size_t i = findings->count; i--;)
		if (is_explained(findings->items[i], places, growing))
			records_remove(findings, i, 1);
	size_t others = findings->count;
	for (size_t i = 0; i < growing->count; i++)
		add_finding(findings, places, &growing->proof, &growing->items[i], with_strings);
	qsort(findings->items + others, growing->count, sizeof(struct finding *), fastest_first);
	if (others && goes_before(findings->items[others], findings->items[0])) {
		struct finding *first = findings->items[0];
		findings->items[0] = findings->items[others];
		findings->items[others] = first;
	}
}

void trace_add_garbage(struct finding_list *findings, const struct censuses *traces)
{
	const struct census *last = censuses_last(traces);
	double live_bytes = census_bytes(last, KEY_USED);
	for (size_t i = findings->count; i--;)
		if (is_vague(findings->items[i]))
			records_remove(findings, i, 1);
	if (findings->count)
		return;
	struct finding *finding = finding_add(findings, AREA_HEAP,
	                                      fmax(census_gain(traces->items, last, KEY_HEAP).bytes, 0) /
	                                              censuses_span_s(traces));
	finding->cause = CAUSE_GARBAGE;
	finding->remedy =
		xstrdup("Nothing needs fixing. For earlier collections, lower the limit of its heap.");
	finding_summarise(finding,
	                  "Garbage: its live objects hold steady at %s, and the other %s of its heap wait "
	                  "for a collection or are free",
	                  size_format(live_bytes).text,
	                  size_format(fmax(census_bytes(last, KEY_HEAP) - live_bytes, 0)).text);
}

void trace_add_unreleased(struct finding_list *findings, struct places *places,
                          const struct unreleased *unreleased)
{
	for (size_t i = findings->count; i--;)
		if (findings->items[i]->cause != CAUSE_RETAINED && is_vague(findings->items[i]) &&
		    EXPLAINING_SHARE * finding_rate(findings->items[i]) <=
		            unreleased->bytes_per_second * SECONDS_PER_HOUR)
			records_remove(findings, i, 1);
	struct finding *finding = finding_add(findings, AREA_NATIVE, unreleased->bytes_per_second);
	finding->cause = CAUSE_LOST;
	finding->reachability = REACHABILITY_LOST;
	finding->type = xstrdup(places_type(places, unreleased->owners->type)->name);
	finding->block_bytes = round(unreleased->owners->bytes / unreleased->owners->count);
	finding->blocks_per_hour = finding_rate(finding) / finding->block_bytes;
	finding->remedy = xstrdup(unreleased->owners->remedy);
	finding_summarise(
		finding,
		"Native memory behind %s objects grows by %s/h, and is now %s: nothing holds them, but they "
		"were never released and wait for a collection that does not come",
		finding->type, finding_rate_text(finding).text, size_format(unreleased->bytes).text);
	if (goes_before(finding, findings->items[0])) {
		findings->items[findings->count - 1] = findings->items[0];
		findings->items[0] = finding;
	}
}
