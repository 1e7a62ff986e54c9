#include "samplers/methods/holders.h"

#include "lib/base/alloc.h"
#include "lib/base/file.h"
#include "lib/base/units.h"
#include "samplers/advice/headroom.h"
#include "samplers/core/method.h"
#include "samplers/timing.h"

#include <errno.h>
#include <fcntl.h>

enum { MAX_SNAPSHOTS = 8, WANTED_BLOCKS = 2000, FEWEST_OF_A_STACK = 4, MOST_OF_A_STACK = 64 };
/* Of the window's budget, for all its snapshots. The last may also take what the other methods left. */
static const double SHARE = 0.5, SHARE_BESIDE_OTHERS = 0.3, SPENDABLE_SHARE = 0.95;
static const double USUAL_S_PER_BYTE = 1.5 / GIB, LEAST_S = 0.01, ADVICE_MARGIN = 3, UNFINISHED_MARGIN = 1.5;
static const double MOST_MEMORY_BYTES = 64 * MIB;
static const double MAX_SKIPPED_SHARE = 0.1, TOLERATED_SHARE = 0.1;
/* Long enough for a thread on a busy host to get on with what it has in its registers. */
static const double PAUSE_S = 0.05;

static double allowance_s(const struct session *session)
{
	return (session->request.probes || heaps_managed(&session->heaps) ? SHARE_BESIDE_OTHERS : SHARE) *
	       session_budget_s(session);
}

double holders_cost_s(const struct session *session)
{
	const struct history *history = &session->evidence.history;
	const struct census *last = censuses_last(&history->snapshots);
	double bytes = session->status.private_bytes - session->status.swapped_bytes;
	double cost_s =
		last ? last->cpu_s + fmax(bytes - census_bytes(last, KEY_PRIVATE), 0) * USUAL_S_PER_BYTE
		     : LEAST_S + bytes * USUAL_S_PER_BYTE;
	/* A snapshot that was abandoned since has shown that it takes longer. */
	for (size_t i = 0; i < history->censuses.count; i++) {
		const struct census *census = &history->censuses.items[i];
		if (!last || census->time_s > last->time_s)
			cost_s = fmax(cost_s, UNFINISHED_MARGIN * census_bytes(census, KEY_UNFINISHED_MS) /
			                              SECOND_MS);
	}
	return cost_s;
}

double holders_left_s(const struct session *session)
{
	double progress = search_progress(&session->snapshot->search), spent_s = session->snapshot->cpu_s;
	return fmax(holders_cost_s(session) - spent_s,
	            progress > 0.5 ? spent_s * (1 - progress) / progress : 0);
}

static int check_room(const struct session *session, struct error *why)
{
	SCOPED_FD root_fd = directory_open(AT_FDCWD, "/");
	double room = headroom_to_spare(root_fd);
	if (room < fmin(MOST_MEMORY_BYTES, session->status.private_bytes))
		return error_set(why, -ENOMEM,
		                 "a search of this heap could take more than the %s that can be spared",
		                 size_format(fmax(room, 0)).text);
	return 0;
}

/* The blocks that the probes saw allocated tell which stack fills which holder. Those of a busy stack are
 * thinned. */
static struct spans sampled_blocks(const struct blocks *blocks)
{
	struct spans starts = { 0 };
	SCOPED double *survivors = xcalloc(blocks->histories.count + 1, sizeof *survivors);
	SCOPED double *credit = xcalloc(blocks->histories.count + 1, sizeof *credit);
	double each = fmin(
		fmax((double)WANTED_BLOCKS / fmax((double)blocks->histories.count, 1), FEWEST_OF_A_STACK),
		MOST_OF_A_STACK);
	for (size_t i = 0; i < blocks->count; i++)
		survivors[blocks->items[i].stack] += blocks->items[i].address != 0;
	for (const struct block *block = blocks->items; block != blocks->items + blocks->count; block++) {
		if (!block->address || block->source == SOURCE_KERNEL ||
		    (credit[block->stack] += each / survivors[block->stack]) < 1)
			continue;
		credit[block->stack] -= 1;
		spans_add(&starts, block->address, block->address + 1, SPAN_ONE_OBJECT);
	}
	return starts;
}

/* What a search may leave without a holder: a small part of what the leak gains between two snapshots. In a
 * busy heap a longer search would lose more holders than it finds. */
static double tolerated_bytes(const struct session *session)
{
	const struct history *history = &session->evidence.history;
	const struct census *last = censuses_last(&history->snapshots);
	double rate = session->evidence.known_bytes_per_second;
	const struct censuses *censuses = &history->censuses;
	if (rate <= 0 && censuses_span_s(censuses) > 0) {
		struct tally gain = census_gain(censuses->items, censuses_last(censuses), KEY_PRIVATE);
		rate = fmax(gain.bytes, 0) / censuses_span_s(censuses);
	}
	double interval_s = last ? monotonic_s() - last->time_s
	                         : holders_cost_s(session) / governor_planned_share(&session->governor);
	return TOLERATED_SHARE * rate * fmax(interval_s, 2 * (monotonic_s() - session->snapshot->time_s));
}

void holders_start(struct session *session, bool is_paced)
{
	struct route_state *route = &session->routes[ROUTE_REACH];
	if ((route->code = check_room(session, &route->why)) < 0)
		return;
	double began_s = clock_thread_cpu_s();
	heap_snapshot_free(session->snapshot);
	session_read_layout(session, session_has_ended(session));
	session->snapshot_is_paced = is_paced;
	session->snapshot_has_blocks = session_has_ended(session);
	struct heap_target target = session_heap_target(session);
	/* Tracing all of a runtime's objects to the roots takes more than a lone sample can spend. */
	if (session->evidence.known_bytes_per_second <= 0 && !session->request.heap_profile)
		target.unsearched = &session->evidence.history.initial_heap;
	session->snapshot =
		heap_snapshot_start(target, &session->evidence.history.initial_heap,
	                            session->snapshot_has_blocks ? sampled_blocks(&session->evidence.blocks)
	                                                         : (struct spans){ 0 });
	session->snapshot->time_s = monotonic_s();
	session->snapshot->cpu_s = clock_thread_cpu_s() - began_s;
	route->due_s = 0;
}

void holders_abandon(struct session *session)
{
	struct censuses *censuses = &session->evidence.history.censuses;
	if (!session_is_searching(session))
		return;
	/* So that the next look does not try the same in vain. */
	if (session->is_following_up && censuses->count)
		census_at(&censuses->items[censuses->count - 1], KEY_UNFINISHED_MS)->bytes =
			session->snapshot->cpu_s * SECOND_MS;
	heap_snapshot_free(session->snapshot);
	session->snapshot = NULL;
}

static bool has_follow_up(const struct session *session)
{
	return session->request.limit_s > session->request.duration_s;
}

static void decline(struct session *session, double cost_s)
{
	struct route_state *route = &session->routes[ROUTE_REACH];
	holders_abandon(session);
	route->due_s = INFINITY;
	if (!has_follow_up(session))
		route->code = error_set(
			&route->why, -ETIME,
			"a process of %s is too large to scan within the budget; try --duration %.0fm",
			size_format(session->status.private_bytes).text,
			ceil(ADVICE_MARGIN * session->request.duration_s * 2 * cost_s / allowance_s(session) /
		             60));
}

/* The CPU time that is left for a snapshot that runs at full speed. */
static double spendable_s(struct session *session)
{
	const struct governor *governor = &session->governor;
	double left_s = allowance_s(session) - session->routes[ROUTE_REACH].spent_s;
	if (!session_has_ended(session))
		return left_s - allowance_s(session) / 3;
	session_account(session);
	return fmax(left_s,
	            SPENDABLE_SHARE * governor->budget * fmax(governor->base_s, session->request.duration_s) -
	                    governor->sampler_s - governor->imposed_s);
}

static void finish(struct session *session, double now_s)
{
	struct route_state *route = &session->routes[ROUTE_REACH];
	struct heap_snapshot *snapshot = session->snapshot;
	struct censuses *snapshots = &session->evidence.history.snapshots;
	if (!snapshot->search.graph.nodes.count || snapshot->search.skipped_share > MAX_SKIPPED_SHARE) {
		route->code = error_set(&route->why, -ENODATA,
		                        "no heap was found, or too little of it could be read");
		heap_snapshot_free(snapshot);
		session->snapshot = NULL;
		return;
	}
	double began_s = clock_thread_cpu_s();
	struct census census = heap_snapshot_count(snapshot, session->status.threads,
	                                           snapshots->count ? snapshots->items : NULL);
	census_at(&census, KEY_PRIVATE)->bytes = session->status.private_bytes;
	census.time_s = snapshot->time_s;
	census.cpu_s = snapshot->cpu_s += clock_thread_cpu_s() - began_s;
	censuses_add(snapshots, census, MAX_SNAPSHOTS);
	session->snapshots_taken++;
	/* A third, half way, tells a second leak from a cache whose size varies. */
	bool has_room = snapshots->count == 1 && 3.5 * census.cpu_s < allowance_s(session);
	route->due_s = has_room ? (now_s + session->request.duration_s) / 2 : INFINITY;
}

static void start_in_window(struct session *session)
{
	const struct censuses *snapshots = &session->evidence.history.snapshots;
	double cost_s = holders_cost_s(session);
	if (session_has_ended(session) && (!snapshots->count || session->ending == ENDING_TARGET_GONE))
		return;
	/* The earlier runs have left a snapshot to compare with. */
	if (!session_has_ended(session) && snapshots->count > session->snapshots_taken)
		session->routes[ROUTE_REACH].due_s = INFINITY;
	else if (cost_s * (snapshots->count ? 1 : 2) >
	         (snapshots->count ? spendable_s(session) : allowance_s(session)))
		decline(session, cost_s);
	else
		holders_start(session, false);
}

static void slow_down_or_decline(struct session *session)
{
	if (has_follow_up(session) && session_has_ended(session))
		session->snapshot_is_paced = true;
	else
		decline(session, session->snapshot->cpu_s + holders_left_s(session));
}

static void step_holders(struct session *session, double now_s)
{
	if (!session->is_following_up && !session_is_searching(session) &&
	    session_is_due(session, ROUTE_REACH, now_s))
		start_in_window(session);
	if (!session_is_searching(session) || now_s < session->routes[ROUTE_REACH].due_s)
		return;
	struct heap_snapshot *snapshot = session->snapshot;
	double began_s = clock_thread_cpu_s();
	if (snapshot->search.phase == SEARCH_PAUSED)
		session_read_layout(session, session->snapshot_is_paced);
	/* The seeds are what is counted, so the snapshot is of the time at which they were drawn. */
	if (snapshot->search.phase == SEARCH_PREPARING)
		snapshot->time_s = monotonic_s();
	snapshot->search.tolerated_bytes = tolerated_bytes(session);
	search_step(&snapshot->search);
	snapshot->cpu_s += clock_thread_cpu_s() - began_s;
	if (snapshot->search.phase == SEARCH_PAUSED && snapshot->search.round)
		session->routes[ROUTE_REACH].due_s = now_s + PAUSE_S;
	if (snapshot->search.phase == SEARCH_DONE)
		finish(session, now_s);
	else if (!session->snapshot_is_paced && spendable_s(session) < 0)
		slow_down_or_decline(session);
}

static double reserved_s(const struct session *session)
{
	if (!session->evidence.history.snapshots.count || session_has_ended(session) ||
	    holders_cost_s(session) > allowance_s(session))
		return 0;
	return fmin(holders_cost_s(session),
	            fmax(allowance_s(session) - session->routes[ROUTE_REACH].spent_s, 0));
}

static void close_holders(struct session *session)
{
	heap_snapshot_free(session->snapshot);
}

const struct method holders_method = { "reachability", .step = step_holders, .reserved_s = reserved_s,
	                               .close = close_holders };
