#include "samplers/judge/findings.h"

#include "lib/base/alloc.h"
#include "lib/base/text.h"
#include "lib/base/units.h"
#include "lib/render/diagnosis_text.h"
#include "samplers/core/finding.h"
#include "samplers/graph/describe.h"
#include "samplers/graph/type_names.h"
#include "samplers/heaps/native.h"
#include "samplers/judge/blame.h"
#include "samplers/runtimes/ownership.h"
#include "samplers/target/symbols.h"
#include "samplers/trace/owners.h"

#include <math.h>
#include <string.h>

static const double MIN_PINNING_SHARE = 0.25;

static void say_blocks(struct buffer *out, const struct finding *finding, const struct suspect *suspect,
                       const struct pool *pool)
{
	bool is_sampled = suspect->basis == BASIS_ALLOCATED;
	SCOPED char *type = finding->type ? type_plain_name(finding->type) : NULL;
	if (!is_sampled && pool->holder && pool->holder->is_mixed) {
		buffer_printf(out, "Blocks of several sizes%s%s%s grow", type ? " (" : "", text_or(type, ""),
		              type ? " among them)" : "");
		return;
	}
	buffer_printf(out, "Blocks of %s%s",
	              is_sampled && suspect->smallest_bytes == suspect->largest_bytes ? "" : "about ",
	              diagnosis_block_size(finding->block_bytes).text);
	if (type)
		buffer_printf(out, " (%s)", type);
	buffer_puts(out, " grow");
}

static char *summarise(const struct finding *finding, const struct suspect *suspect,
                       const struct memory_growth *growth)
{
	const struct pool *pool = &growth->items[suspect->pool];
	const struct stack_frame *frame = finding_own_frame(finding);
	struct buffer text = { 0 };
	if (pool->region == REGION_STACKS)
		buffer_puts(&text, growth->threads_rise ? "Threads pile up, and their stacks grow"
		                                        : "Thread stacks grow");
	else if (suspect->is_one_block)
		buffer_printf(&text, "One block, now of %s, grows",
		              diagnosis_block_size(finding->block_bytes).text);
	else if (isnan(finding->block_bytes))
		buffer_printf(&text, "Pages%s%s grow", finding->region ? " of " : "",
		              text_or(finding->region, ""));
	else
		say_blocks(&text, finding, suspect, pool);
	buffer_printf(&text, " by %s/h", finding_rate_text(finding).text);
	if (frame) {
		SCOPED char *place = frame_text(frame);
		buffer_printf(&text, ", %s %s",
		              suspect->basis == BASIS_ALLOCATED ? "allocated in" : "first touched by", place);
	}
	return text.data;
}

static void describe(struct finding *finding, const struct suspect *suspect,
                     const struct memory_growth *growth)
{
	const struct pool *pool = &growth->items[suspect->pool];
	bool is_sampled = suspect->basis == BASIS_ALLOCATED;
	finding->block_bytes = round(is_sampled        ? suspect->mean_bytes
	                             : pool->of_blocks ? pool->block_bytes
	                                               : NAN);
	double blocks_per_byte = pool->of_blocks && !(is_sampled && pool->holder && pool->holder->is_mixed)
	                                 ? pool->blocks_per_second / pool->bytes_per_second
	                         : pool->region == REGION_STACKS || suspect->is_one_block
	                                 ? NAN
	                                 : 1 / finding->block_bytes;
	finding->blocks_per_hour = suspect->bytes_per_second * SECONDS_PER_HOUR * blocks_per_byte;
	finding->type = text_copy(is_sampled                    ? suspect->type
	                          : pool->type == MANAGED_TABLE ? NULL
	                                                        : pool->type);
	finding->region = pool->region == REGION_COUNT ? NULL : xstrdup(region_name(pool->region));
	finding->samples = suspect->survivors;
	finding->summary = summarise(finding, suspect, growth);
}

static uint64_t identify(const void *context, uint32_t stack, bool with_callees)
{
	const struct stacks *stacks = context;
	return symbols_identity(stacks->modules, &stacks->items[stack], with_callees);
}

static struct object_growth objects_of(const struct native_case *all, const struct pool *pool)
{
	if (pool->holder)
		return retention_of_objects(all->holders, pool->holder);
	bool is_object = all->types && types_is_managed(all->types, pool->type);
	return (struct object_growth){ is_object || pool->type == MANAGED_TABLE ? OBJECTS_HELD : OBJECTS_NONE,
		                       is_object ? pool->type : NULL };
}

/* Whoever first touches a page of objects is a matter of chance. */
static enum caller trim_stack(const struct native_case *all, const struct suspect *suspect,
                              enum object_cause cause, struct stack_frame_list *stack)
{
	if (cause == OBJECTS_NONE || cause == OBJECTS_OWNING)
		return callers_trim(all->runtime, stack);
	if (cause == OBJECTS_LEAKED && suspect->basis == BASIS_ALLOCATED)
		callers_keep_extension(all->runtime, stack);
	else
		records_remove(stack, 0, stack->count);
	return CALLER_RUNTIME;
}

/* The root that the search has found means nothing. Gives whether the trace knows better. */
static bool find_holder_of_owners(struct finding *finding, const struct native_case *all,
                                  const struct growing_holder *holder, const char *type)
{
	struct hash_table owners = { 0 };
	double least_bytes = retention_list_owners(all->holders, holder, type, &owners);
	bool is_found = all->trace && trace_find_holder(all->trace, &owners, least_bytes, finding->retention);
	hash_table_free(&owners);
	free(finding->retained_by);
	finding->retained_by =
		is_found ? retention_join(finding->retention->root, &finding->retention->path) : NULL;
	text_replace(&finding->retention->shared_with, NULL);
	finding->retention->shared_bytes = 0;
	return is_found;
}

struct finding_list native_findings(const struct native_case *all)
{
	struct suspects suspects = blame_all(all->evidence, all->growth, identify, all->stacks);
	struct finding_list findings = { 0 };
	for (size_t i = 0; i < suspects.count; i++) {
		const struct suspect *suspect = &suspects.items[i];
		const struct pool *pool = &all->growth->items[suspect->pool];
		struct finding *finding = finding_add(&findings, AREA_NATIVE, suspect->bytes_per_second);
		struct stack_frame_list stack = { 0 };
		if (suspect->basis != BASIS_GROWTH_ONLY)
			stack = symbols_describe(all->stacks->modules, &all->stacks->items[suspect->stack]);
		struct object_growth objects = objects_of(all, pool);
		enum caller caller = trim_stack(all, suspect, objects.cause, &stack);
		finding_set_stack(finding, suspect->basis, stack, symbols_own_frame(&stack));
		describe(finding, suspect, all->growth);
		if (pool->holder)
			retention_describe(finding, all->holders, pool->holder, all->wants_strings);
		objects.has_holder = objects.cause == OBJECTS_OWNING &&
		                     find_holder_of_owners(finding, all, pool->holder, objects.type);
		if (objects.cause == OBJECTS_NONE && pool->holder &&
		    heaps_counted(all->holders->snapshot->search.graph.heaps))
			ownership_assign_untyped(all->runtime, finding, caller,
			                         !all->holders->snapshot->search.heaps.target.unsearched);
		else if (objects.cause == OBJECTS_NONE)
			ownership_assign(all->runtime, finding, caller, pool->in_malloc);
		else
			ownership_assign_objects(finding, &objects, caller);
	}
	free(suspects.items);
	return findings;
}

void findings_add_fragmentation(struct finding_list *findings, double bytes_per_second, double free_bytes,
                                const char *remedy)
{
	struct finding *finding = finding_add(findings, AREA_NATIVE, bytes_per_second);
	finding->cause = CAUSE_FRAGMENTATION;
	finding->remedy = text_copy(remedy);
	finding->region = xstrdup(region_name(REGION_HEAP));
	finding_summarise(
		finding,
		"Fragmentation: memory that is already freed but still resident grows by %s/h, and is now %s",
		finding_rate_text(finding).text, size_format(free_bytes).text);
	/* Blocks that leak pin the pages around them, so it comes first only where they do not matter. */
	double others = 0;
	for (size_t i = 0; i + 1 < findings->count; i++)
		others += finding_rate(findings->items[i]);
	if (others < MIN_PINNING_SHARE * finding_rate(finding)) {
		memmove(findings->items + 1, findings->items,
		        (findings->count - 1) * sizeof(struct finding *));
		findings->items[0] = finding;
	}
}

static void conclude_lost(struct finding *finding)
{
	const char *head = finding->retention ? finding->retention->lost_with : NULL,
		   *shared = head ? text_after(head, SHARED_LABEL) : NULL;
	finding->cause = CAUSE_LOST;
	if (shared)
		finding->remedy =
			xasprintf("Look for a cycle of std::shared_ptr through %s, such as a callback "
		                  "that captures its owner, and make one link a std::weak_ptr.",
		                  shared);
	else if (head)
		finding->remedy =
			xasprintf("Delete each %s on every path that drops the last pointer to it, or "
		                  "hold it in a std::unique_ptr.",
		                  head);
	else
		finding->remedy = xstrdup("Free each block, or release its reference, on every path that "
		                          "drops the last pointer to it.");
	finding_summarise(finding, "%s, and are lost%s%s", finding->summary, head ? " with each " : "",
	                  text_or(head, ""));
}

void finding_conclude(struct finding *finding, double expected_bytes_per_second)
{
	const char *root = finding->retention ? finding->retention->root : NULL;
	if (expected_bytes_per_second > 0 && (finding->cause != CAUSE_GARBAGE || finding->retention))
		finding->share =
			round(100 *
		              fmin(finding_rate(finding) / SECONDS_PER_HOUR / expected_bytes_per_second, 1)) /
			100;
	if (finding->cause != CAUSE_UNKNOWN)
		return;
	if (finding->reachability == REACHABILITY_LOST) {
		conclude_lost(finding);
	} else if (finding->reachability == REACHABILITY_RETAINED) {
		finding->cause = CAUSE_RETAINED;
		bool is_variable = root && finding->retention->path.count && strchr(root, '`');
		finding->remedy =
			xasprintf("Remove entries from %s when they are no longer needed, or limit its size.",
		                  is_variable ? root : "the collection that holds them");
		if (root)
			finding_summarise(finding, "%s, held by %s", finding->summary, root);
	}
}
