#include "samplers/runtimes/ownership.h"

#include "lib/base/alloc.h"
#include "lib/base/text.h"
#include "lib/render/json.h"
#include "samplers/finding.h"
#include "samplers/jvm/account.h"
#include "samplers/target/regions.h"

#include <ctype.h>
#include <math.h>

static const struct habits {
	const char *heap, *blocks; /* what grows when the runtime takes pages, and when it calls malloc */
	double warm_up_bytes;   /* what it may gain with no leak, by compiling or before it next collects */
	bool keeps_garbage;     /* it frees nothing before a collection */
	bool is_busy_in_malloc; /* so blocks of an unknown caller may be part of that warm-up */
} HABITS[] = {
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
static enum caller caller_by_holder(const struct runtime *runtime, const json_t *finding)
{
	const json_t *retention = json_object_get(finding, "retention");
	const char *module = json_text_at(retention, "root_module", NULL);
	if (text_equal(json_text_at(finding, "reachability", NULL), "lost") ||
	    (module && !text_equal(module, runtime->path)))
		return CALLER_NATIVE;
	/* C code in a Go program has its globals in the same file. A holder with no path was not really seen.
	 */
	return json_array_size(json_object_get(retention, "path")) && runtime->kind != RUNTIME_GO
	               ? CALLER_RUNTIME
	               : CALLER_UNKNOWN;
}

static void forget_internals(json_t *finding)
{
	static const char *const keys[] = { "type", "reachability", "retained_by", "retention" };
	for (size_t i = 0; i < ARRAY_SIZE(keys); i++)
		json_object_set_new(finding, keys[i], json_null());
}

static void reword(json_t *finding, enum area area, const char *before, const char *after)
{
	SCOPED char *said = xstrdup(json_text_at(finding, "summary", "?"));
	if (*before)
		said[0] = (char)tolower(said[0]);
	finding_set_area(finding, area);
	finding_summarise(finding, "%s%s%s", before, said, after);
}

void ownership_assign(const struct runtime *runtime, json_t *finding, enum caller caller, bool in_malloc)
{
	const struct habits *habits = &HABITS[runtime->kind];
	const char *region = json_text_at(finding, "region", NULL);
	if (!runtime->kind || text_equal(region, region_name(REGION_STACKS)) ||
	    text_equal(region, region_name(REGION_SHARED))) {
		finding_set_area(finding, AREA_NATIVE);
		return;
	}
	if (caller == CALLER_UNKNOWN)
		caller = caller_by_holder(runtime, finding);
	bool is_in_heap = habits->heap && !(in_malloc && habits->blocks);
	if (caller == CALLER_RUNTIME || (caller == CALLER_UNKNOWN && is_in_heap && !in_malloc)) {
		forget_internals(finding);
		finding_set_area(finding, is_in_heap ? AREA_HEAP : AREA_NATIVE);
		json_object_set_new(finding, "by_runtime", json_true());
	} else if (caller == CALLER_UNKNOWN && is_in_heap) {
		forget_internals(finding);
		reword(finding, AREA_UNKNOWN, "", "; they may be the program's objects or native memory");
	} else {
		reword(finding, AREA_NATIVE, "Native memory: ",
		       caller == CALLER_FOREIGN_CALL ? ", allocated through a foreign function call" : "");
	}
}

static const char *subject(const struct runtime *runtime, enum area area)
{
	if (area == AREA_HEAP)
		return HABITS[runtime->kind].heap;
	return jvm_gains_direct_buffers(runtime->jvm)
	               ? "Native memory in direct buffers (java.nio.DirectByteBuffer)"
	               : HABITS[runtime->kind].blocks;
}

static void merge_area(const struct runtime *runtime, json_t *findings, enum area area)
{
	json_t *merged = NULL;
	for (size_t i = 0; i < json_array_size(findings); i++) {
		json_t *finding = json_array_get(findings, i);
		if (finding_area(finding) != area || !finding_is_the_runtimes(finding))
			continue;
		if (!merged) {
			merged = finding;
			continue;
		}
		finding_set_number(merged, "rate_bytes_per_hour",
		                   finding_rate(merged) + finding_rate(finding));
		finding_set_number(merged, "block_bytes", NAN);
		finding_set_number(merged, "blocks_per_hour", NAN);
		json_array_remove(findings, i--);
	}
	if (merged)
		finding_summarise(
			merged, "%s grows by %s/h%s", subject(runtime, area), finding_rate_text(merged).text,
			HABITS[runtime->kind].keeps_garbage ? ", uncollected garbage included" : "");
}

static bool may_be_warm_up(const struct runtime *runtime, const json_t *finding, double duration_s)
{
	const struct habits *habits = &HABITS[runtime->kind];
	bool is_nameless = !finding_has_stack(finding) &&
	                   !text_equal(json_text_at(finding, "reachability", NULL), "lost") &&
	                   !text_equal(json_text_at(finding, "region", NULL), region_name(REGION_STACKS));
	return (finding_is_the_runtimes(finding) || (habits->is_busy_in_malloc && is_nameless)) &&
	       !jvm_gains_direct_buffers(runtime->jvm) &&
	       finding_rate(finding) / SECONDS_PER_HOUR * duration_s < habits->warm_up_bytes;
}

/* Between two collections garbage piles up like a leak, but in pages that the process already has. */
static bool may_be_garbage(const struct runtime *runtime, const json_t *finding, const struct growth *growth)
{
	bool is_interpreter = runtime->kind && runtime->kind != RUNTIME_JVM && runtime->kind != RUNTIME_GO;
	return is_interpreter &&
	       (finding_is_the_runtimes(finding) || finding_area(finding) == AREA_UNKNOWN) &&
	       growth->process_bytes_per_second * SECONDS_PER_HOUR < finding_rate(finding) / 4;
}

void ownership_merge(const struct runtime *runtime, json_t *findings, struct growth *growth,
                     double duration_s)
{
	merge_area(runtime, findings, AREA_HEAP);
	merge_area(runtime, findings, AREA_NATIVE);
	for (size_t i = json_array_size(findings); i-- > 0;) {
		const json_t *finding = json_array_get(findings, i);
		if (!may_be_warm_up(runtime, finding, duration_s) &&
		    !may_be_garbage(runtime, finding, growth))
			continue;
		growth->remark = finding_area(finding) == AREA_HEAP
		                         ? "the runtime's own heap rose, but by no more than garbage or a "
		                           "warm-up could explain"
		                         : "native memory rose, but by no more than the runtime's warm-up "
		                           "could explain";
		json_array_remove(findings, i);
	}
}
