/* The methods that add a census to the history: the objects of the heaps, and the mappings by kind. */
#include "lib/base/clock.h"
#include "samplers/core/method.h"
#include "samplers/timing.h"

#include <errno.h>

enum { MAX_CENSUSES = 40, WINDOW_CENSUSES = 30, WINDOW_REGION_SURVEYS = 5, MAX_FAILURES = 3 };
/* Of the window's budget. Stacks and traces are worth more than further censuses. */
static const double CENSUS_SHARE = 0.35, CENSUS_SHARE_BESIDE_OTHERS = 0.2, REGIONS_SHARE = 0.1;

static void count_heaps(struct session *session, struct census *census)
{
	struct route_state *route = &session->routes[ROUTE_CENSUS];
	struct sample_evidence *evidence = &session->evidence;
	if (session->heaps.count)
		heaps_refresh(&session->heaps);
	else
		heaps_open(&session->heaps, session_heap_target(session));
	if (!evidence->history.has_initial_heap)
		history_set_initial_heap(&evidence->history, &session->heaps.spans);
	evidence->has_uncounted_heap =
		heaps_bytes(&session->heaps, true) > heaps_bytes(&session->heaps, false);
	int code = count_objects(census, &session->heaps, &evidence->history.initial_heap, &evidence->types);
	route->failures = code < 0 ? route->failures + 1 : 0;
	const char *allocator = session->allocators.name;
	if (evidence->has_uncounted_heap)
		route->code = error_set(&route->why, -ENOTSUP, "the blocks of %s cannot be counted",
		                        allocator ? allocator : "its allocator");
	else if (route->failures >= MAX_FAILURES || (code < 0 && session->is_following_up))
		route->code = error_set(&route->why, -ENODATA,
		                        "no heap of a known allocator was found, or much of it is in swap");
	else
		route->code = 0;
}

/* Where the heap cannot be counted, the process's size is still worth a census. */
static void step_census(struct session *session, double now_s)
{
	struct route_state *route = &session->routes[ROUTE_CENSUS];
	struct census census = { .time_s = session->origin_s + now_s };
	if (!session_is_due(session, ROUTE_CENSUS, now_s))
		return;
	double began_s = clock_thread_cpu_s();
	if (route->code != -EPERM && route->code != -EBUSY) {
		session_read_layout(session, session_has_ended(session));
		count_heaps(session, &census);
	}
	target_status(&session->target, &session->status);
	census_at(&census, KEY_PRIVATE)->bytes = session->status.private_bytes;
	census_at(&census, KEY_SHARED)->bytes = session->status.shared_bytes;
	census_at(&census, KEY_THREADS)->bytes = session->status.threads;
	census.cpu_s = clock_thread_cpu_s() - began_s;
	censuses_add(&session->evidence.history.censuses, census, MAX_CENSUSES);
	session_space(session, ROUTE_CENSUS, now_s, census.cpu_s,
	              session->request.probes || heaps_managed(&session->heaps) ? CENSUS_SHARE_BESIDE_OTHERS
	                                                                        : CENSUS_SHARE,
	              WINDOW_CENSUSES);
}

static void close_census(struct session *session)
{
	heaps_close(&session->heaps);
}

/* They join the census that was just taken. */
static void step_regions(struct session *session, double now_s)
{
	struct censuses *censuses = &session->evidence.history.censuses;
	struct census *census = censuses->count ? &censuses->items[censuses->count - 1] : NULL;
	struct region_sizes sizes;
	if (!census || census->time_s != session->origin_s + now_s ||
	    !(session->is_following_up || session_is_due(session, ROUTE_REGIONS, now_s)))
		return;
	double began_s = clock_thread_cpu_s();
	if (regions_measure(&session->target, &sizes) < 0)
		return;
	for (int i = 0; i < REGION_COUNT; i++)
		census_at(census, KEY_REGION + i)->bytes = sizes.bytes[i];
	census_at(census, KEY_SHARED_MAPPED)->bytes = sizes.shared_mapped_bytes;
	session_space(session, ROUTE_REGIONS, now_s, clock_thread_cpu_s() - began_s, REGIONS_SHARE,
	              WINDOW_REGION_SURVEYS);
}

const struct method census_method = { "heap census", .outlives_failure = true, .step = step_census,
	                              .close = close_census };
const struct method regions_method = { "mappings", .step = step_regions };
