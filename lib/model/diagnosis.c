#include "lib/model/diagnosis.h"

#include "lib/base/alloc.h"
#include "lib/base/hash.h"
#include "lib/base/text.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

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

/* Lines, offsets and the numbers of threads change from one build or run to the next. */
static uint64_t add_name(uint64_t hash, const char *name)
{
	return hash_without_numbers(hash, text_or(name, ""), strlen(text_or(name, "")) + 1);
}

char *diagnosis_signature(const struct diagnosis *diagnosis)
{
	const struct finding *finding = diagnosis_first_finding(diagnosis);
	const struct stack_frame *frame = finding_own_frame(finding);
	const char *place = finding && finding->retained_by ? finding->retained_by : NULL;
	bool is_lost = finding && finding->reachability == REACHABILITY_LOST;
	if (!place && !is_lost && frame && finding->basis == BASIS_ALLOCATED)
		place = frame->function;
	if (!place && !is_lost)
		return NULL;
	uint64_t hash = add_name(add_name(HASH_START, finding->type), is_lost ? diagnosis->name : place);
	/* Lost blocks have no holder, and a stack only under probes. Their size is known only roughly. */
	if (is_lost && !finding->type && finding->block_bytes >= 1)
		hash = hash_byte(hash, (char)lround(log2(finding->block_bytes)));
	return xasprintf("%012" PRIx64, (hash ^ hash >> 48) & UINT64_C(0xffffffffffff));
}
