/* One run of the sampler on one process: the state that its methods share.
 *
 * A run has a window, in which stacks and a runtime's statistics are sampled, and then a follow-up for as
 * long as the heap takes to read. Either may be empty. What it counts joins the history of the earlier runs.
 */
#pragma once

#include "lib/model/diagnosis.h"
#include "samplers/graph/snapshot.h"
#include "samplers/judge/evidence.h"
#include "samplers/methods/probes/bursts.h"
#include "samplers/runtimes/runtime.h"
#include "samplers/target/waits.h"
#include "samplers/trace/places.h"

#include <signal.h>

struct session_request {
	pid_t pid;          /* 0 for the kernel */
	const char *cgroup; /* of a sample of the kernel: whose allocations count, or NULL for all */
	int64_t start_ticks;
	double duration_s, limit_s, budget;
	double known_bytes_per_second;
	const char *history;
	bool probes, force_gc, heap_profile, until_answer, is_known_leak;
	bool staleness, strings, all_sites;
	const volatile sig_atomic_t *interrupted;
	void (*report_progress)(double share, double left_s);
};

/* One for each method, in the order of their steps. */
enum route_kind {
	ROUTE_GO_PROFILE,
	ROUTE_JVM_COUNTERS,
	ROUTE_YOUNG_GENERATION,
	ROUTE_CENSUS,
	ROUTE_REGIONS,
	ROUTE_OBJECTS,
	ROUTE_REACH,
	ROUTE_ALLOCATIONS,
	ROUTE_FAULTS,
	ROUTE_HISTOGRAMS,
	ROUTE_COUNT
};

struct session {
	struct session_request request;
	struct target_process target;
	struct target_status status;
	struct waits waits;
	struct target_layout layout;
	double layout_due_s;
	struct modules modules;
	struct allocators allocators;
	struct managed_runtime runtime;
	struct stacks stacks;
	struct types types;
	struct heaps heaps;
	struct governor governor;
	struct sample_evidence evidence;
	struct bursts *bursts;
	struct faults *faults;
	struct heap_snapshot *snapshot; /* under way, or else the history's last; NULL if this run has none */
	bool snapshot_is_paced, snapshot_has_blocks;
	unsigned snapshots_taken;
	struct trace trace;
	struct places places; /* of the history's last trace; empty if this run has none */
	struct route_state {
		int code; /* negative once the route is out of use */
		struct error why;
		double due_s;
		double spent_s; /* of the sampler's CPU */
		unsigned failures;
	} routes[ROUTE_COUNT];
	enum sampling_end ending; /* of the window */
	bool is_following_up;
	double origin_s, target_cpu_origin_s;
	double faults_before, faults_per_second;
};

static inline bool session_has_ended(const struct session *session)
{
	return session->ending != ENDING_NONE;
}

static inline bool session_is_searching(const struct session *session)
{
	return session->snapshot && session->snapshot->search.phase != SEARCH_DONE;
}

/* The CPU time that the whole window may cost, if the target uses at most one core. */
double session_budget_s(const struct session *session);
/* Every route is due once more when the window ends. */
bool session_is_due(const struct session *session, enum route_kind route, double now_s);
/* Spaces a route's steps, the last of which took `cost_s`, so that they keep to their share of the window's
 * budget and number no more than `most`. One is left for the end. */
void session_space(struct session *session, enum route_kind route, double now_s, double cost_s, double share,
                   int most);
/* Brings the governor up to date, and gives the seconds since the start. */
double session_account(struct session *session);
/* Reads the mappings and the modules again. Unless it must, it does so no more often than is cheap. */
void session_read_layout(struct session *session, bool must);
struct heap_target session_heap_target(struct session *session);
