#include "lib/model/diagnosis.h"

const char *const area_names[] = { "native", "heap", "metaspace", "goroutines", "kernel", NULL };
const char *const basis_names[] = { "allocated", "first touched", "growth only", NULL };
const char *const reachability_names[] = { "lost", "retained", NULL };
const char *const cause_names[] = { "lost", "retained", "fragmentation", "garbage", NULL };
const char *const sampling_mode_names[] = { "passive", "probes", NULL };
const char *const sampling_end_names[] = { "complete", "interrupted", "target exited", NULL };

RECORD_TYPE(stack_frame, STACK_FRAME_FIELDS)
RECORD_TYPE(retention, RETENTION_FIELDS)
RECORD_TYPE(java_class, JAVA_CLASS_FIELDS)
RECORD_TYPE(common_string, COMMON_STRING_FIELDS)
RECORD_TYPE(finding, FINDING_FIELDS)
RECORD_TYPE(allocation_site, ALLOCATION_SITE_FIELDS)
RECORD_TYPE(heap_totals, HEAP_TOTALS_FIELDS)
RECORD_TYPE(staleness, STALENESS_FIELDS)
RECORD_TYPE(missing_route, MISSING_ROUTE_FIELDS)
RECORD_TYPE(sampling_cost, SAMPLING_COST_FIELDS)
RECORD_TYPE(diagnosis, DIAGNOSIS_FIELDS)

struct finding *diagnosis_first_finding(const struct diagnosis *diagnosis)
{
	return diagnosis ? LIST_AT(&diagnosis->findings, 0) : NULL;
}

const struct stack_frame *finding_own_frame(const struct finding *finding)
{
	return finding ? LIST_AT(&finding->stack, or_zero(finding->own_frame)) : NULL;
}
