#include "samplers/methods/traces.h"

#include "lib/base/alloc.h"
#include "lib/base/clock.h"
#include "samplers/core/method.h"
#include "samplers/timing.h"
#include "samplers/trace/native.h"

#include <errno.h>

enum {
	MAX_TRACES = 12,
	WINDOW_TRACES = 6,
	LEAST_DETAIL = 128,
	DETAIL_STEP = 4,
	MAX_TRIES = 3,
	MAX_FAILURES = 3
};
static const double SHARE = 0.3; /* of the window's budget */

bool traces_are_possible(const struct session *session)
{
	return heaps_managed(&session->heaps) && session->routes[ROUTE_OBJECTS].code == 0;
}

struct growing_places traces_growing(const struct session *session)
{
	if (!session->places.trace)
		return (struct growing_places){ 0 };
	double rate = session->evidence.known_bytes_per_second;
	struct growing_places found = growing_find(&session->places, &session->evidence.history.traces, rate);
	growing_add_native(&found, &session->places, &session->heaps, rate);
	return found;
}

/* In a heap that fills with garbage, only the trace can rule out a leak, so it must be complete. */
bool traces_show_garbage(const struct session *session)
{
	return session->places.trace && session->trace.model->keeps_garbage &&
	       !session->trace.has_unfinished_list &&
	       !(session->trace.model->fills_its_heap && session->trace.has_unsearched) &&
	       growing_is_garbage(&session->evidence.history.traces, session->evidence.known_bytes_per_second,
	                          session->trace.model->fills_its_heap);
}

struct unreleased traces_unreleased(const struct session *session)
{
	return session->places.trace ? unreleased_find(&session->trace, &session->evidence.history.traces,
	                                               session->evidence.known_bytes_per_second)
	                             : (struct unreleased){ 0 };
}

/* Traces with as much detail as fits, and gives that detail. `time_s` is the middle of the trace, which on a
 * busy host is long after its start. */
static int run(struct trace *trace, const struct census *last, double *time_s, struct error *why)
{
	double detail =
		last ? fmin(fmax(census_bytes(last, KEY_DETAIL), LEAST_DETAIL), FULL_DETAIL) : FULL_DETAIL;
	for (int tries = 1;;) {
		double began_s = monotonic_s();
		int code = trace_run(trace, (unsigned)detail, why);
		*time_s = (began_s + monotonic_s()) / 2;
		/* A garbage collection got in the way, so the next one is far off. */
		if (code == -EAGAIN && tries++ < MAX_TRIES)
			continue;
		if (code < 0 || !trace->is_truncated)
			return code < 0 ? code : (int)detail;
		if ((detail /= DETAIL_STEP) < LEAST_DETAIL)
			return error_set(why, -E2BIG, "it has too many objects that are in no collection");
	}
}

static bool was_search(const struct census *trace)
{
	const struct tally *detail = trace ? census_find(trace, KEY_DETAIL) : NULL;
	return detail && detail->size > 0;
}

static void keep_only_last(struct censuses *traces)
{
	for (size_t i = 0; i + 1 < traces->count; i++)
		census_free(&traces->items[i]);
	traces->items[0] = *censuses_last(traces);
	traces->count = 1;
}

static int take_trace(struct session *session, const struct heap *heap, struct error *why)
{
	struct censuses *traces = &session->evidence.history.traces;
	struct trace *trace = &session->trace;
	double began_s = clock_thread_cpu_s(), time_s;
	places_free(&session->places);
	trace->model = heap->walker->model, trace->heap = heap->state, trace->cache.target = &session->target;
	double rate = session->evidence.known_bytes_per_second;
	bool has_searched = was_search(censuses_last(traces));
	trace->searches = trace->model->may_search && (has_searched || growing_is_unseen(traces, rate));
	int detail = run(trace, censuses_last(traces), &time_s, why);
	if (detail < 0)
		return detail;
	struct census census = places_count(&session->places, trace);
	unreleased_count(&census, trace);
	target_status(&session->target, &session->status);
	*census_at(&census, KEY_DETAIL) = (struct tally){ .bytes = detail, .size = trace->searches };
	census_at(&census, KEY_PRIVATE)->bytes = session->status.private_bytes;
	census_at(&census, KEY_HEAP)->bytes =
		trace->model->resident_bytes ? (double)trace->model->resident_bytes(trace->heap) : 0;
	census_at(&census, KEY_HEAP)->size =
		trace->model->marked_bytes ? (double)trace->model->marked_bytes(trace->heap) : 0;
	census.time_s = time_s;
	census.cpu_s = clock_thread_cpu_s() - began_s;
	censuses_add(traces, census, MAX_TRACES);
	/* What the first search has found was there before, and is no gain. */
	if (trace->searches && !has_searched && !growing_is_unseen(traces, rate))
		keep_only_last(traces);
	return 0;
}

/* In the follow-up it goes with each census. It is not cut into slices, as the objects may move meanwhile. */
static void step_traces(struct session *session, double now_s)
{
	struct route_state *route = &session->routes[ROUTE_OBJECTS];
	const struct heap *heap = heaps_managed(&session->heaps);
	const struct census *census = censuses_last(&session->evidence.history.censuses);
	if (!heap || !(session->is_following_up ? census && census->time_s == session->origin_s + now_s
	                                        : session_is_due(session, ROUTE_OBJECTS, now_s)))
		return;
	double began_s = clock_thread_cpu_s();
	bool is_first = !session->trace.model;
	session_read_layout(session, true);
	int code = take_trace(session, heap, &route->why);
	/* A runtime that is still starting, or was met in a collection, may be read the next time. */
	route->failures = code < 0 ? route->failures + 1 : 0;
	route->code = code == -EAGAIN && route->failures < MAX_FAILURES ? 0 : code;
	/* The one-off cost of reading debug information must not crowd out the three traces that a proof
	 * needs. */
	double setup_s = is_first ? fmin(session->trace.setup_s, SHARE * session_budget_s(session)) : 0;
	session_space(session, ROUTE_OBJECTS, now_s, clock_thread_cpu_s() - began_s - setup_s, SHARE,
	              WINDOW_TRACES);
	route->spent_s -= setup_s;
}

static void close_traces(struct session *session)
{
	places_free(&session->places);
	trace_free(&session->trace);
}

const struct method traces_method = { "objects of the runtime", .step = step_traces, .close = close_traces };
