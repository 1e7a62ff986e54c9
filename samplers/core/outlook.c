#include "samplers/core/outlook.h"

#include "lib/base/units.h"
#include "samplers/judge/holdings.h"
#include "samplers/methods/holders.h"
#include "samplers/methods/traces.h"
#include "samplers/runtimes/route.h"
#include "samplers/timing.h"

#include <errno.h>

/* What a census must gain to show anything. A healthy heap of a gigabyte drifts by half a megabyte. */
static const double EXACT_GAIN_BYTES = 512 * KIB, SAMPLED_GAIN_BYTES = 2 * MIB, GAIN_RESOLUTIONS = 4;
static const double LEAST_WAIT_S = 1, MOST_WAIT_S = 6 * 3600;
static const double AGE_SHARE = 0.25; /* an investigation that has found nothing looks ever more seldom */
static const double CHEAP_S = 0.25;   /* such a snapshot is taken before the census asks for it */
static const double ANSWERING_SHARE = 0.6, HINTING_SHARE = 0.3;
enum { PATIENT_SNAPSHOTS = 4, PATIENT_TRACES = 10 }; /* for a person who waits */

static bool can_search(const struct session *session)
{
	/* A suspect is not worth a long one. */
	bool is_in_time =
		holders_cost_s(session) < governor_planned_share(&session->governor) *
						  fmax(session->request.limit_s, session->request.duration_s);
	return is_in_time && session->routes[ROUTE_REACH].code == 0 &&
	       runtime_has_route(session, ROUTE_REACH) && heaps_bytes(&session->heaps, true) > 0 &&
	       !(session->request.until_answer && session->snapshots_taken >= PATIENT_SNAPSHOTS);
}

static bool can_trace(const struct session *session)
{
	return traces_are_possible(session) &&
	       !(session->request.until_answer && session->evidence.history.traces.count >= PATIENT_TRACES);
}

/* Garbage and the allocator's slack add to the pages that a runtime's objects take. */
static bool traces_answer(const struct session *session, double rate)
{
	struct growing_places places = traces_growing(session);
	free(places.items);
	return places.bytes_per_second + traces_unreleased(session).bytes_per_second >=
	               HINTING_SHARE * rate ||
	       (session->request.until_answer && traces_show_garbage(session));
}

/* Of the growth, the part of which reading can tell no more. */
static double settled_rate(struct session *session, const struct memory_growth *growth)
{
	const struct sample_evidence *evidence = &session->evidence;
	struct growing_holders holders =
		holdings_prove(session_is_searching(session) ? NULL : session->snapshot, growth, evidence);
	double rate = holdings_rate(&holders) + growth->free_bytes_per_second;
	free(holders.items);
	if (can_trace(session) && evidence->history.traces.count < FEWEST_TRACES)
		return 0;
	for (const struct pool *pool = growth->items; pool != growth->items + growth->count; pool++) {
		bool may_be_searched = growth_may_have_holder(growth, evidence, pool) && can_search(session);
		bool may_be_traced =
			pool->region != REGION_STACKS && pool->region != REGION_SHARED && can_trace(session);
		rate += pool->faint || may_be_searched || may_be_traced ? 0 : pool->bytes_per_second;
	}
	return rate;
}

static double census_wait_s(const struct censuses *censuses, double rate)
{
	double resolution_bytes = censuses_last(censuses)->resolution_bytes;
	double gain_bytes = resolution_bytes > 0
	                            ? fmax(SAMPLED_GAIN_BYTES, GAIN_RESOLUTIONS * resolution_bytes)
	                            : EXACT_GAIN_BYTES;
	return fmin(fmax(fmax(gain_bytes / rate, AGE_SHARE * censuses_span_s(censuses)), LEAST_WAIT_S),
	            MOST_WAIT_S);
}

static double snapshot_due_s(const struct session *session, const struct memory_growth *growth, double rate)
{
	const struct censuses *snapshots = &session->evidence.history.snapshots;
	const struct census *last = censuses_last(snapshots);
	bool grows = growth_is_in_heap(growth, &session->evidence),
	     is_hinted = growth->used_bytes_per_second >= HINTING_SHARE * rate;
	/* A trace is far cheaper, and mostly has the answer. */
	if (can_trace(session) && session->evidence.history.traces.count <= FEWEST_TRACES)
		return INFINITY;
	if (!can_search(session) || !(grows || holders_cost_s(session) <= CHEAP_S ||
	                              (is_hinted && (!last || session->evidence.history.censuses.count > 3))))
		return INFINITY;
	if (!last)
		return 0;
	return last->time_s +
	       fmin(fmax(fmax(proof_wait_s(last, rate),
	                      snapshots->count > 1 ? 1.25 * (last->time_s - last[-1].time_s) : 0),
	                 LEAST_WAIT_S),
	            MOST_WAIT_S);
}

struct outlook outlook_of(struct session *session)
{
	const struct history *history = &session->evidence.history;
	struct outlook outlook = { INFINITY, INFINITY, INFINITY };
	struct memory_growth growth;
	int code = session->routes[ROUTE_CENSUS].code;
	growth_judge(&growth, &session->evidence);
	double rate = growth_expected_rate(&growth, &session->evidence);
	bool is_open = history->censuses.count && rate > 0 && code != -EPERM &&
	               session->ending != ENDING_TARGET_GONE &&
	               (session->evidence.known_bytes_per_second > 0 || growth.count) &&
	               !traces_answer(session, rate) &&
	               settled_rate(session, &growth) < ANSWERING_SHARE * rate;
	if (is_open) {
		double wait_s = census_wait_s(&history->censuses, rate),
		       search_s = holders_cost_s(session) / governor_planned_share(&session->governor);
		const struct census *last = censuses_last(&history->snapshots);
		const struct census *trace = censuses_last(&history->traces);
		if (trace && can_trace(session))
			wait_s = fmax(wait_s, trace->cpu_s / governor_planned_share(&session->governor));
		outlook.census_s = censuses_last(&history->censuses)->time_s + wait_s;
		outlook.snapshot_s = snapshot_due_s(session, &growth, rate);
		outlook.answer_s = fmax(isfinite(outlook.snapshot_s) ? outlook.snapshot_s : outlook.census_s,
		                        monotonic_s()) +
		                   search_s + (last ? 0 : fmax(search_s, 2 * wait_s));
	}
	growth_free(&growth);
	return outlook;
}
