/* What the sampler found. docs/sampling.md and docs/retention.md give the meaning of each key. */
#pragma once

#include "lib/model/record.h"
#include "lib/model/runtime.h"

/* Whose memory it is. The heap is that of a managed runtime. */
enum area { AREA_UNKNOWN = NO_CHOICE, AREA_NATIVE, AREA_HEAP, AREA_METASPACE, AREA_GOROUTINES, AREA_KERNEL };
enum basis {
	BASIS_ALLOCATED,     /* the stack allocated the blocks that survive */
	BASIS_FIRST_TOUCHED, /* it touched the pages first */
	BASIS_GROWTH_ONLY,   /* there is no stack */
};
enum reachability { REACHABILITY_UNKNOWN = NO_CHOICE, REACHABILITY_LOST, REACHABILITY_RETAINED };
enum cause { CAUSE_UNKNOWN = NO_CHOICE, CAUSE_LOST, CAUSE_RETAINED, CAUSE_FRAGMENTATION, CAUSE_GARBAGE };
enum sampling_mode { MODE_PASSIVE, MODE_PROBES };
enum sampling_end { ENDING_NONE = NO_CHOICE, ENDING_COMPLETE, ENDING_INTERRUPTED, ENDING_TARGET_GONE };
extern const char *const area_names[];
extern const char *const basis_names[];
extern const char *const reachability_names[];
extern const char *const cause_names[];
extern const char *const sampling_mode_names[];
extern const char *const sampling_end_names[];

// clang-format off
#define STACK_FRAME_FIELDS(X) \
	X(TEXT,    function) \
	X(TEXT,    module) \
	X(TEXT,    file) \
	X(INTEGER, line) \
	X(FLAG,    inlined) \
	X(TEXT,    offset) \
	X(TEXT,    build_id)
RECORD(stack_frame, STACK_FRAME_FIELDS);

#define RETENTION_FIELDS(X) \
	X(TEXT,  root) \
	X(TEXTS, path) \
	X(WHOLE, shared_bytes) \
	X(TEXT,  shared_with) \
	X(TEXT,  root_module) \
	X(TEXT,  lost_with) \
	X(NUMBER, share) \
	X(WHOLE, shallow_bytes) \
	X(WHOLE, shallow_blocks) \
	X(WHOLE, shallow_growth_bytes) \
	X(WHOLE, shallow_growth_blocks) \
	X(WHOLE, retained_bytes) \
	X(WHOLE, retained_blocks) \
	X(WHOLE, retained_growth_bytes) \
	X(WHOLE, retained_growth_blocks)
RECORD(retention, RETENTION_FIELDS);

#define JAVA_CLASS_FIELDS(X) \
	X(TEXT,  name) \
	X(WHOLE, bytes) \
	X(WHOLE, instances) \
	X(WHOLE, growth_bytes) \
	X(WHOLE, growth_instances)
RECORD(java_class, JAVA_CLASS_FIELDS);

#define COMMON_STRING_FIELDS(X) \
	X(TEXT,   text) \
	X(NUMBER, share)
RECORD(common_string, COMMON_STRING_FIELDS);

#define FINDING_FIELDS(X) \
	X(TEXT,           summary) \
	X(CHOICE,         cause, cause) \
	X(TEXT,           remedy) \
	X(NUMBER,         share) \
	X(CHOICE,         area, area) \
	X(FLAG,           by_runtime) \
	X(CHOICE,         basis, basis) \
	X(WHOLE,          rate_bytes_per_hour) \
	X(WHOLE,          blocks_per_hour) \
	X(WHOLE,          block_bytes) \
	X(TEXT,           type) \
	X(TEXT,           defined_at) \
	X(TEXT,           region) \
	X(TEXT,           process) \
	X(INTEGER,        pid) \
	X(TEXT,           cgroup) \
	X(WHOLE,          samples) \
	X(INTEGER,        own_frame) \
	X(LIST,           stack, stack_frame) \
	X(CHOICE,         reachability, reachability) \
	X(TEXT,           retained_by) \
	X(RECORD,         retention, retention) \
	X(OPTIONAL_LIST,  classes, java_class) \
	X(REQUESTED_LIST, strings, common_string)
RECORD(finding, FINDING_FIELDS);

#define ALLOCATION_SITE_FIELDS(X) \
	X(NUMBER,  blocks_per_second) \
	X(WHOLE,   bytes_per_second) \
	X(NUMBER,  brief_share) \
	X(NUMBER,  longer_share) \
	X(NUMBER,  longer_seconds) \
	X(NUMBER,  surviving_share) \
	X(INTEGER, own_frame) \
	X(LIST,    stack, stack_frame)
RECORD(allocation_site, ALLOCATION_SITE_FIELDS);

#define HEAP_TOTALS_FIELDS(X) \
	X(WHOLE,  swapped_bytes) \
	X(NUMBER, cpu_seconds) \
	X(WHOLE,  reachable_bytes) \
	X(WHOLE,  reachable_blocks) \
	X(WHOLE,  lost_bytes) \
	X(WHOLE,  lost_blocks) \
	X(WHOLE,  unsure_bytes) \
	X(WHOLE,  unsure_blocks)
RECORD(heap_totals, HEAP_TOTALS_FIELDS);

#define STALENESS_FIELDS(X) \
	X(TEXT,   region) \
	X(NUMBER, seconds) \
	X(WHOLE,  resident_bytes) \
	X(WHOLE,  untouched_bytes) \
	X(TEXT,   reason)
RECORD(staleness, STALENESS_FIELDS);

#define MISSING_ROUTE_FIELDS(X) \
	X(TEXT, route) \
	X(TEXT, reason)
RECORD(missing_route, MISSING_ROUTE_FIELDS);

#define SAMPLING_COST_FIELDS(X) \
	X(NUMBER, share) \
	X(NUMBER, budget) \
	X(NUMBER, sampler_cpu_seconds) \
	X(NUMBER, target_cpu_seconds) \
	X(WHOLE,  bursts) \
	X(NUMBER, probed_seconds) \
	X(WHOLE,  forced_collections) \
	X(NUMBER, pause_seconds) \
	X(NUMBER, longest_pause_seconds)
RECORD(sampling_cost, SAMPLING_COST_FIELDS);

#define DIAGNOSIS_FIELDS(X) \
	X(INTEGER,          pid) \
	X(TEXT,             name) \
	X(TIME,             time) \
	X(CHOICE,           mode, sampling_mode) \
	X(NUMBER,           duration_seconds) \
	X(CHOICE,           ended, sampling_end) \
	X(TEXT,             allocator) \
	X(CHOICE,           runtime, runtime) \
	X(TEXT,             summary) \
	X(TEXT,             signature) \
	X(LIST,             findings, finding) \
	X(OPTIONAL_LIST,    allocations, allocation_site) \
	X(RECORD,           heap, heap_totals) \
	X(REQUESTED_RECORD, staleness, staleness) \
	X(LIST,             missing, missing_route) \
	X(TIME,             next_look) \
	X(TEXT,             next_command) \
	X(TEXT,             next_purpose) \
	X(NUMBER,           next_duration_seconds) \
	X(TEXT,             next_cost) \
	X(TIME,             next_expires) \
	X(TEXT,             next_withheld) \
	X(RECORD,           cost, sampling_cost)
RECORD(diagnosis, DIAGNOSIS_FIELDS);
// clang-format on

/* The likeliest. NULL if there is none, or no diagnosis. */
struct finding *diagnosis_first_finding(const struct diagnosis *diagnosis);
/* The first frame outside standard libraries. NULL if there is no stack, or no finding. */
const struct stack_frame *finding_own_frame(const struct finding *finding);
/* A hash of what leaks and what holds it, the same on every host and in every build that has the bug. NULL
 * unless the cause is known. The caller frees it. */
char *diagnosis_signature(const struct diagnosis *diagnosis);
