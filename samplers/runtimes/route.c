#include "samplers/runtimes/route.h"

#include "lib/base/alloc.h"
#include "samplers/core/finding.h"
#include "samplers/methods/go/go.h"
#include "samplers/methods/jvm/findings.h"
#include "samplers/runtimes/ownership.h"

enum { MAX_FINDINGS = 8 };
static const double MIN_SHARE_OF_FIRST = 0.05, NAMELESS_RANK = 0.3;

bool runtime_has_route(const struct session *session, enum route_kind route)
{
	enum runtime kind = session->runtime.kind;
	if (route == ROUTE_JVM_COUNTERS)
		return kind == RUNTIME_JVM;
	if (route == ROUTE_HISTOGRAMS)
		return kind == RUNTIME_JVM && session->request.force_gc;
	if (route == ROUTE_GO_PROFILE)
		return kind == RUNTIME_GO;
	if (route == ROUTE_OBJECTS)
		return heaps_managed(&session->heaps);
	if (route == ROUTE_YOUNG_GENERATION)
		return kind == RUNTIME_NODE;
	/* Go without C has no malloc, and whoever first touches a page of its heap is a matter of chance. */
	return kind != RUNTIME_GO || session->allocators.name || route == ROUTE_REGIONS ||
	       route == ROUTE_CENSUS;
}

static void discount(struct pool *pool)
{
	pool->faint = pool->may_be_garbage = true;
}

/* Unless malloc or the JVM's counters show native growth beyond the blocks that have pools of their own. */
static bool may_be_heap(const struct session *session, const struct memory_growth *growth,
                        const struct pool *pages)
{
	double block_rate = 0;
	for (const struct pool *pool = growth->items; pool != growth->items + growth->count; pool++)
		block_rate += pool->of_blocks ? pool->bytes_per_second : 0;
	if (growth->used_bytes_per_second - block_rate >= pages->bytes_per_second / 2)
		return false;
	if (session->runtime.kind == RUNTIME_JVM)
		return jvm_native_rate(session->runtime.jvm) <= 2 * block_rate;
	return go_sees_heap(session);
}

void runtime_discount_pages(const struct session *session, struct memory_growth *growth)
{
	bool is_jvm = session->runtime.kind == RUNTIME_JVM;
	/* ZGC keeps the heap in shared memory. */
	if (is_jvm && growth->shared_pages != NO_POOL)
		discount(&growth->items[growth->shared_pages]);
	if (growth->private_pages == NO_POOL)
		return;
	struct pool *pool = &growth->items[growth->private_pages];
	/* A runtime puts guards beside its own pages too. */
	if (session->runtime.kind && pool->region == REGION_STACKS && !growth->threads_rise)
		pool->region = REGION_ANONYMOUS;
	if (pool->in_malloc || pool->region == REGION_STACKS || !may_be_heap(session, growth, pool))
		return;
	discount(pool);
	growth->remark = is_jvm ? "it takes more pages, as a Java heap does for garbage too"
	                        : "it takes more pages, but no stack's share of the Go heap clearly grows";
}

/* Growth that is known by nothing but its size is the least useful lead. */
static double rank(const struct finding *finding)
{
	bool is_named = finding->stack.count || finding->type || finding->retention;
	return finding_rate(finding) * (is_named                        ? 1
	                                : finding->area != AREA_UNKNOWN ? NAMELESS_RANK
	                                                                : NAMELESS_RANK / 2);
}

static int likeliest_first(const void *a, const void *b)
{
	double left = rank(*(struct finding *const *)a), right = rank(*(struct finding *const *)b);
	return (left < right) - (left > right);
}

static void keep_best(struct finding_list *findings)
{
	if (!findings->count)
		return;
	qsort(findings->items, findings->count, sizeof(struct finding *), likeliest_first);
	double least = MIN_SHARE_OF_FIRST * rank(findings->items[0]);
	while (findings->count > MAX_FINDINGS || rank(findings->items[findings->count - 1]) < least)
		records_remove(findings, findings->count - 1, 1);
}

void runtime_merge(const struct session *session, struct finding_list *findings, struct memory_growth *growth)
{
	const struct managed_runtime *runtime = &session->runtime;
	if (!runtime->kind)
		return;
	ownership_merge(runtime, findings, growth, growth->span_s);
	const char *remark = runtime->kind == RUNTIME_JVM ? jvm_add_findings(runtime->jvm, findings)
	                                                  : go_add_findings(session, findings);
	growth->remark = remark ? remark : growth->remark;
	if (!growth->remark && session->request.duration_s > 0 && !runtime->jvm && !go_sees_heap(session))
		growth->remark = "the runtime first fills the room in its own heap, so a leak there can "
				 "escape a short sample";
	keep_best(findings);
}
