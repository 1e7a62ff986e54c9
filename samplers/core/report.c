#include "samplers/core/report.h"

#include "lib/base/alloc.h"
#include "lib/base/clock.h"
#include "lib/base/text.h"
#include "lib/base/units.h"
#include "samplers/advice/advice.h"
#include "samplers/core/finding.h"
#include "samplers/core/method.h"
#include "samplers/core/outlook.h"
#include "samplers/core/scheduler.h"
#include "samplers/graph/describe.h"
#include "samplers/judge/findings.h"
#include "samplers/judge/sites.h"
#include "samplers/methods/go/go.h"
#include "samplers/methods/jvm/state.h"
#include "samplers/methods/staleness.h"
#include "samplers/methods/traces.h"
#include "samplers/runtimes/route.h"
#include "samplers/timing.h"
#include "samplers/trace/findings.h"

#include <errno.h>
#include <math.h>

static const double MIN_EXPLAINED_SHARE = 0.15; /* of an incident's rate, by all findings together */

static double round_share(double share)
{
	return round(share * 1e4) / 1e4;
}

/* Objects whose holder is not known may be lost. */
static bool needs_search(const struct session *session, const struct finding_list *findings)
{
	for (size_t i = 0; i < findings->count; i++)
		if (!findings->items[i]->by_runtime ||
		    (heaps_counted(&session->heaps) && findings->items[i]->cause == CAUSE_UNKNOWN))
			return true;
	return false;
}

static const char *why_missing(const struct session *session, enum route_kind route, bool native_matters)
{
	/* In a managed process, these add only to growth that is not the runtime's own. */
	bool is_optional = session->runtime.kind &&
	                   (route == ROUTE_REACH || (session->runtime.kind == RUNTIME_GO &&
	                                             (route == ROUTE_ALLOCATIONS || route == ROUTE_CENSUS)));
	if (route == ROUTE_CENSUS && session->runtime.kind == RUNTIME_GO && !session->allocators.name &&
	    session->routes[route].code == -ENODATA)
		return NULL;
	if (!methods[route]->name || !scheduler_uses(session, route) || (is_optional && !native_matters))
		return NULL;
	if (session->routes[route].code < 0 || (route == ROUTE_OBJECTS && session->routes[route].failures))
		return session->routes[route].why.message;
	if (route == ROUTE_ALLOCATIONS && !session->evidence.blocks.bursts.count &&
	    session->ending == ENDING_COMPLETE)
		return "the budget was too small for one burst of probes";
	return NULL;
}

void report_add_missing(struct missing_route_list *missing, const char *route, const char *reason)
{
	if (reason)
		*LIST_ADD(missing, missing_route) = (struct missing_route){ xstrdup(route), xstrdup(reason) };
}

struct missing_route_list report_missing(const struct session *session, bool native_matters)
{
	struct missing_route_list missing = { 0 };
	const struct blocks *blocks = &session->evidence.blocks;
	for (enum route_kind route = 0; route < ROUTE_COUNT; route++)
		report_add_missing(&missing, methods[route]->name,
		                   why_missing(session, route, native_matters));
	const struct trace *trace = session->places.trace;
	if (trace && trace->model->missing_names)
		report_add_missing(&missing, "full names", trace->model->missing_names(trace->heap));
	SCOPED char *reason = blocks->unprobed_sites
	                              ? xasprintf("%u of the %u places that allocate could not be probed",
	                                          blocks->unprobed_sites, blocks->return_sites)
	                              : NULL;
	report_add_missing(&missing, "stacks of some callers", reason);
	return missing;
}

const char *report_allocator(const struct session *session)
{
	const struct heap_walker *walker = heaps_main_walker(&session->heaps);
	if (session->allocators.has_go_runtime)
		return runtime_names[RUNTIME_GO];
	return session->allocators.name || !walker || walker->is_conservative ? session->allocators.name
	                                                                      : walker->name;
}

struct sampling_cost *report_governed_cost(const struct governor *governor)
{
	struct sampling_cost *cost = RECORD_NEW(sampling_cost);
	cost->share = round_share(governor_share(governor));
	cost->budget = round_share(governor->budget);
	cost->sampler_cpu_seconds = round_to_millisecond(governor->sampler_s);
	cost->target_cpu_seconds = round_to_millisecond(governor->imposed_s);
	return cost;
}

struct sampling_cost *report_cost(struct session *session)
{
	const struct blocks *blocks = &session->evidence.blocks;
	const struct jvm_state *jvm = session->runtime.jvm ? session->runtime.jvm : &(struct jvm_state){ 0 };
	double probed_s = 0;
	for (size_t i = 0; i < blocks->bursts.count; i++)
		probed_s += blocks->bursts.items[i].end_s - blocks->bursts.items[i].start_s;
	session_account(session);
	struct sampling_cost *cost = report_governed_cost(&session->governor);
	cost->bursts = (double)blocks->bursts.count;
	cost->probed_seconds = round_to_millisecond(probed_s);
	cost->forced_collections = (double)jvm->forced_collections;
	cost->pause_seconds = round_to_millisecond(jvm->paused_s);
	cost->longest_pause_seconds = round_to_millisecond(jvm->longest_pause_s);
	return cost;
}

/* Without a window, the cost is that of all the runs, between which the agent rests. */
static void spread_cost(struct diagnosis *diagnosis, const struct history *history)
{
	diagnosis->duration_seconds = round_to_millisecond(monotonic_s() - history->began_s);
	diagnosis->cost->sampler_cpu_seconds = round_to_millisecond(history->cpu_s);
	diagnosis->cost->share = round_share(
		history->cpu_s / fmax(diagnosis->duration_seconds, history->cpu_s / diagnosis->cost->budget));
}

static char *summarise(const struct session *session, const struct memory_growth *growth,
                       const struct diagnosis *diagnosis)
{
	struct unit_text span = duration_format(llround(growth->span_s) * SECOND_MS);
	const char *colon = growth->remark ? ": " : "", *remark = text_or(growth->remark, "");
	if (diagnosis->findings.count)
		return xstrdup(diagnosis->findings.items[0]->summary);
	if (session->request.is_known_leak && growth->span_s < 1)
		return xstrdup("What grows is not known yet: the first count has been taken");
	if (session->request.is_known_leak)
		return xasprintf("It is not clear yet what grows, after %s%s%s", span.text, colon, remark);
	if (session->evidence.private_bytes.count < RISE_MIN_POINTS)
		return xstrdup("The sample was too short to tell");
	return xasprintf("No steady growth in %s%s%s", span.text, colon, remark);
}

/* A runtime hides pointers from the scan, so its heap's totals count only beside a finding that bears them
 * out. */
static struct heap_totals *heap_totals(const struct session *session, const struct finding_list *findings)
{
	bool is_borne_out = !session->runtime.kind && !session->evidence.has_uncounted_heap;
	for (size_t i = 0; i < findings->count; i++)
		is_borne_out |= findings->items[i]->reachability == REACHABILITY_LOST;
	return is_borne_out && session->snapshot
	               ? retention_totals(session->snapshot, session->status.swapped_bytes,
	                                  session->routes[ROUTE_REACH].spent_s)
	               : NULL;
}

/* Something small that grows beside an incident's leak is not its culprit. Only a runtime's own counts are
 * not held to the rate, which may be that of garbage. */
static void drop_if_slight(struct finding_list *findings, double known_bytes_per_second)
{
	double rate = 0;
	for (size_t i = 0; i < findings->count; i++)
		rate += findings->items[i]->by_runtime ? INFINITY
		                                       : finding_rate(findings->items[i]) / SECONDS_PER_HOUR;
	if (rate < MIN_EXPLAINED_SHARE * known_bytes_per_second)
		records_remove(findings, 0, findings->count);
}

static struct finding_list find(struct session *session, struct memory_growth *growth)
{
	struct sample_evidence *evidence = &session->evidence;
	const struct census *census = censuses_last(&evidence->history.censuses);
	/* A snapshot that was taken before the blocks were would part the holder from its stack. */
	bool is_usable = session->snapshot_has_blocks || !evidence->blocks.count;
	runtime_discount_pages(session, growth);
	double expected_rate = growth_expected_rate(growth, evidence);
	struct growing_holders holders =
		holdings_prove(is_usable ? session->snapshot : NULL, growth, evidence);
	holdings_apply(growth, &holders, &evidence->blocks);
	struct finding_list findings = native_findings(
		&(struct native_case){ evidence, growth, &holders, &session->stacks, &session->runtime,
	                               session->request.strings, &session->types, session->places.trace });
	runtime_merge(session, &findings, growth);
	if (growth->free_bytes_per_second > 0)
		findings_add_fragmentation(&findings, growth->free_bytes_per_second,
		                           census_bytes(census, KEY_HEAP) - census_bytes(census, KEY_USED),
		                           heaps_main_walker(&session->heaps)
		                                   ? heaps_main_walker(&session->heaps)->free_memory_remedy
		                                   : NULL);
	struct growing_places places = traces_growing(session);
	trace_add_findings(&findings, &session->places, &places, session->request.strings);
	struct unreleased unreleased = traces_unreleased(session);
	if (unreleased.bytes_per_second > places.bytes_per_second)
		trace_add_unreleased(&findings, &session->places, &unreleased);
	else if (!places.count && traces_show_garbage(session))
		trace_add_garbage(&findings, &evidence->history.traces);
	free(places.items);
	go_join_findings(session, &findings);
	drop_if_slight(&findings, evidence->known_bytes_per_second);
	for (size_t i = 0; i < findings.count; i++)
		finding_conclude(findings.items[i],
		                 findings.items[i]->by_runtime && evidence->known_bytes_per_second <= 0
		                         ? 0
		                         : expected_rate);
	free(holders.items);
	return findings;
}

struct diagnosis *report_diagnosis(struct session *session)
{
	struct history *history = &session->evidence.history;
	struct outlook outlook = outlook_of(session);
	struct memory_growth growth;
	growth_judge(&growth, &session->evidence);
	struct diagnosis *diagnosis = RECORD_NEW(diagnosis);
	diagnosis->findings = find(session, &growth);
	diagnosis->pid = session->request.pid;
	diagnosis->name = xstrdup(session->target.name);
	diagnosis->time_ms = clock_wall_ms();
	diagnosis->mode = session->request.probes ? MODE_PROBES : MODE_PASSIVE;
	diagnosis->duration_seconds = round_to_millisecond(session_account(session));
	diagnosis->ended = session->ending;
	diagnosis->allocator = text_copy(report_allocator(session));
	diagnosis->runtime = session->runtime.kind ? session->runtime.kind : RUNTIME_UNKNOWN;
	diagnosis->summary = summarise(session, &growth, diagnosis);
	diagnosis->signature = diagnosis_signature(diagnosis);
	if (session->request.all_sites && !session->runtime.kind && session->evidence.blocks.bursts.count)
		diagnosis->allocations = sites_describe(&session->evidence, &session->stacks);
	diagnosis->heap = heap_totals(session, &diagnosis->findings);
	if (session->request.staleness)
		diagnosis->staleness = staleness_measure(session, diagnosis_first_finding(diagnosis));
	diagnosis->missing = report_missing(session, needs_search(session, &diagnosis->findings));
	if (session->evidence.known_bytes_per_second > 0 && isfinite(outlook_next_s(&outlook)))
		diagnosis->next_look_ms =
			diagnosis->time_ms + milliseconds(fmax(outlook_next_s(&outlook) - monotonic_s(), 0));
	advice_add(diagnosis, session);
	diagnosis->cost = report_cost(session);
	history->cpu_s += session->governor.sampler_s + session->governor.imposed_s;
	if (session->request.duration_s <= 0)
		spread_cost(diagnosis, history);
	growth_free(&growth);
	return diagnosis;
}
