#include "samplers/runtimes/ownership.h"

#include "lib/base/alloc.h"
#include "lib/base/text.h"
#include "lib/render/diagnosis_text.h"
#include "samplers/core/finding.h"
#include "samplers/methods/jvm/findings.h"
#include "samplers/target/regions.h"

#include <ctype.h>
#include <math.h>

static const struct runtime_traits {
	const char *heap, *blocks; /* what grows when the runtime takes pages, and when it calls malloc */
	double warm_up_bytes;   /* what it may gain with no leak, by compiling or before it next collects */
	bool keeps_garbage;     /* it frees nothing before a collection */
	bool is_busy_in_malloc; /* so blocks of an unknown caller may be part of that warm-up */
} TRAITS[RUNTIME_COUNT] = {
	[RUNTIME_JVM] = { NULL, "Native memory that the JVM itself allocates", 4 * MIB, false, true },
	[RUNTIME_GO] = { "The Go heap", "Native memory that Go's calls of C allocate", 4 * MIB, true },
	[RUNTIME_NODE] = { "The JavaScript heap",
	                   "Native memory that Node.js keeps for objects such as Buffers", 6 * MIB, true,
	                   true },
	[RUNTIME_CPYTHON] = { "The heap of Python objects", NULL, MIB / 4.0 },
	[RUNTIME_RUBY] = { "The heap of Ruby objects", NULL, 2 * MIB, true },
	[RUNTIME_PHP] = { "The heap of PHP values", "Native memory that PHP itself allocates", MIB / 4.0 },
};

/* Without a stack, the holder tells: a runtime's objects hang from its own pages, globals or stacks. */
static enum caller caller_by_holder(const struct managed_runtime *runtime, const struct finding *finding)
{
	const struct retention *retention = finding->retention;
	if (!retention)
		return CALLER_UNKNOWN;
	if (finding->reachability == REACHABILITY_LOST ||
	    (retention->root_module && !text_equal(retention->root_module, runtime->path)))
		return CALLER_NATIVE;
	/* C code in a Go program has its globals in the same file. Without a path, the holder is a guess. */
	return retention->path.count && runtime->kind != RUNTIME_GO ? CALLER_RUNTIME : CALLER_UNKNOWN;
}

static void forget_internals(struct finding *finding)
{
	text_replace(&finding->type, NULL);
	finding->reachability = REACHABILITY_UNKNOWN;
	text_replace(&finding->retained_by, NULL);
	record_replace(&finding->retention, NULL);
}

static void reword(struct finding *finding, enum area area, const char *before, const char *after)
{
	if (*before)
		finding->summary[0] = (char)tolower(finding->summary[0]);
	finding->area = area;
	finding_summarise(finding, "%s%s%s", before, finding->summary, after);
}

void ownership_assign_untyped(const struct managed_runtime *runtime, struct finding *finding,
                              enum caller caller, bool saw_all_objects)
{
	/* The runtime's own roots hold native blocks only by a stale word. But objects that the search left
	 * out pass for roots too. */
	if (caller == CALLER_UNKNOWN && caller_by_holder(runtime, finding) == CALLER_RUNTIME) {
		forget_internals(finding);
		caller = saw_all_objects ? CALLER_NATIVE : CALLER_UNKNOWN;
	}
	ownership_assign(runtime, finding, caller, true);
}

void ownership_assign(const struct managed_runtime *runtime, struct finding *finding, enum caller caller,
                      bool in_malloc)
{
	const struct runtime_traits *traits = &TRAITS[runtime->kind];
	if (!(traits->heap || traits->blocks) || text_equal(finding->region, region_name(REGION_STACKS)) ||
	    text_equal(finding->region, region_name(REGION_SHARED)))
		return;
	if (caller == CALLER_UNKNOWN)
		caller = caller_by_holder(runtime, finding);
	bool is_in_heap = traits->heap && !(in_malloc && traits->blocks);
	if (caller == CALLER_RUNTIME || (caller == CALLER_UNKNOWN && is_in_heap && !in_malloc)) {
		forget_internals(finding);
		finding->area = is_in_heap ? AREA_HEAP : AREA_NATIVE;
		finding->by_runtime = true;
	} else if (caller == CALLER_UNKNOWN && is_in_heap) {
		forget_internals(finding);
		reword(finding, AREA_UNKNOWN, "", "; they may be the program's objects or native memory");
	} else {
		reword(finding, AREA_NATIVE, "Native memory: ",
		       caller == CALLER_FOREIGN_CALL ? ", allocated through a foreign function call" : "");
	}
}

static void say_leaked(struct finding *finding, const char *subject)
{
	const struct stack_frame *frame = finding_own_frame(finding);
	const char *module = frame ? path_base(frame->module) : NULL;
	finding->cause = CAUSE_LOST;
	finding->remedy = xasprintf(
		"Look first at %s: upgrade it, or have it call Py_DECREF on every path, also after an error.",
		text_or(module, "the C extension that handles them"));
	finding_summarise(finding, "%s grow by %s/h, and are lost: C code has leaked a reference to each",
	                  subject, finding_rate_text(finding).text);
	if (frame)
		finding_summarise(finding, "%s. They are made by %s%s%s", finding->summary,
		                  text_or(frame->function, ""), frame->function ? " in " : "", module);
}

/* Only those that no collection will free soon count as lost. */
static void say_cycles(struct finding *finding, const char *subject, const struct object_growth *objects)
{
	finding->cause = CAUSE_GARBAGE;
	finding->by_runtime = true;
	finding->reachability = objects->is_overdue ? REACHABILITY_LOST : REACHABILITY_UNKNOWN;
	finding->remedy = xasprintf(
		"Break the cycle when they are no longer needed, or make one of its links a weakref. Or %s.",
		objects->has_no_collector ? "call gc.enable()" : "call gc.collect() now and then");
	finding_summarise(finding, "%s grow by %s/h in reference cycles that nothing else holds, %s", subject,
	                  finding_rate_text(finding).text,
	                  objects->has_no_collector ? "and the garbage collector is disabled"
	                                            : "which wait for the garbage collector");
}

static void say_held(struct finding *finding)
{
	finding->cause = CAUSE_RETAINED;
	finding->remedy = xstrdup("Remove its entries when they are no longer needed, or limit its size.");
	finding_summarise(finding, "%s, held by %s", finding->summary, finding->retained_by);
}

void ownership_assign_objects(struct finding *finding, const struct object_growth *objects,
                              enum caller caller)
{
	SCOPED char *subject = xasprintf("%s objects", text_or(objects->type, "Python"));
	bool is_native =
		objects->cause == OBJECTS_OWNING && (caller != CALLER_RUNTIME || objects->has_holder);
	if (objects->cause == OBJECTS_HELD || (objects->cause == OBJECTS_OWNING && !objects->has_holder))
		forget_internals(finding);
	text_replace(&finding->type, objects->type);
	finding->area = AREA_HEAP;
	if (objects->cause == OBJECTS_LEAKED) {
		say_leaked(finding, subject);
	} else if (objects->cause == OBJECTS_CYCLES) {
		say_cycles(finding, subject, objects);
	} else if (is_native) {
		SCOPED char *owners = xasprintf(", owned by %s", subject);
		reword(finding, AREA_NATIVE, "Native memory: ", owners);
		if (objects->has_holder)
			say_held(finding);
	} else {
		finding->by_runtime = true;
	}
}

static const char *subject(const struct managed_runtime *runtime, enum area area)
{
	if (area == AREA_HEAP)
		return TRAITS[runtime->kind].heap;
	return jvm_gains_direct_buffers(runtime->jvm)
	               ? "Native memory in direct buffers (java.nio.DirectByteBuffer)"
	               : TRAITS[runtime->kind].blocks;
}

static void merge_area(const struct managed_runtime *runtime, struct finding_list *findings, enum area area)
{
	struct finding *merged = NULL;
	double typed_rate = 0;
	for (size_t i = 0; i < findings->count; i++) {
		struct finding *finding = findings->items[i];
		if (finding->area != area || !finding->by_runtime || finding->cause != CAUSE_UNKNOWN)
			continue;
		if (!merged) {
			merged = finding;
			typed_rate = finding_rate(finding);
			continue;
		}
		if (finding->type && (!merged->type || finding_rate(finding) > typed_rate))
			text_replace(&merged->type, finding->type), typed_rate = finding_rate(finding);
		merged->rate_bytes_per_hour = finding_rate(merged) + finding_rate(finding);
		merged->block_bytes = merged->blocks_per_hour = NAN;
		records_remove(findings, i--, 1);
	}
	if (merged)
		finding_summarise(
			merged, "%s grows by %s/h%s", subject(runtime, area), finding_rate_text(merged).text,
			TRAITS[runtime->kind].keeps_garbage ? ", uncollected garbage included" : "");
	if (merged && merged->type)
		finding_summarise(merged, "%s, most of all with %s objects", merged->summary, merged->type);
}

static bool may_be_warm_up(const struct managed_runtime *runtime, const struct finding *finding,
                           double duration_s)
{
	const struct runtime_traits *traits = &TRAITS[runtime->kind];
	bool is_nameless = !finding->stack.count && finding->reachability != REACHABILITY_LOST &&
	                   !text_equal(finding->region, region_name(REGION_STACKS));
	return (finding->by_runtime || (traits->is_busy_in_malloc && is_nameless)) &&
	       !jvm_gains_direct_buffers(runtime->jvm) &&
	       finding_rate(finding) / SECONDS_PER_HOUR * duration_s < traits->warm_up_bytes;
}

/* Between two collections garbage piles up like a leak, but in pages that the process already has. */
static bool may_be_garbage(const struct managed_runtime *runtime, const struct finding *finding,
                           const struct memory_growth *growth)
{
	bool is_interpreter = runtime->kind && runtime->kind != RUNTIME_JVM && runtime->kind != RUNTIME_GO;
	return is_interpreter && finding->reachability != REACHABILITY_LOST &&
	       (finding->by_runtime || finding->area == AREA_UNKNOWN) &&
	       growth->process_bytes_per_second * SECONDS_PER_HOUR < finding_rate(finding) / 4;
}

void ownership_merge(const struct managed_runtime *runtime, struct finding_list *findings,
                     struct memory_growth *growth, double duration_s)
{
	merge_area(runtime, findings, AREA_HEAP);
	merge_area(runtime, findings, AREA_NATIVE);
	for (size_t i = findings->count; i-- > 0;) {
		const struct finding *finding = findings->items[i];
		if (!may_be_warm_up(runtime, finding, duration_s) &&
		    !may_be_garbage(runtime, finding, growth))
			continue;
		growth->remark = finding->area != AREA_NATIVE
		                         ? "the runtime's own heap rose, but by no more than garbage or a "
		                           "warm-up could explain"
		                         : "native memory rose, but by no more than the runtime's warm-up "
		                           "could explain";
		records_remove(findings, i, 1);
	}
}
