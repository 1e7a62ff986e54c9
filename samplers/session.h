/* One sample of one process: chooses the routes, runs them within the budget, and gathers the evidence. */
#pragma once

#include "samplers/judge/evidence.h"
#include "samplers/probes/bursts.h"
#include "samplers/runtimes/runtime.h"
#include "samplers/target/waits.h"

#include <signal.h>

struct session_request {
	pid_t pid;
	int64_t start_ticks;
	double duration_s, budget;
	bool probes;
	bool staleness, strings;
	const volatile sig_atomic_t *interrupted;
	void (*report_progress)(double share);
};

/* Those before ROUTE_ALLOCATIONS only read. */
enum route {
	ROUTE_GO_PROFILE,
	ROUTE_JVM_COUNTERS,
	ROUTE_REGIONS,
	ROUTE_CENSUS,
	ROUTE_REACH,
	ROUTE_ALLOCATIONS,
	ROUTE_FAULTS,
	ROUTE_HISTOGRAMS,
	ROUTE_COUNT
};
enum ending { ENDING_NONE, ENDING_COMPLETE, ENDING_INTERRUPTED, ENDING_TARGET_GONE };

struct session {
	struct session_request request;
	struct target target;
	struct target_status status;
	struct waits waits;
	struct layout layout;
	struct modules modules;
	struct allocators allocators;
	struct runtime runtime;
	struct stacks stacks;
	struct types types;
	struct governor governor;
	struct evidence evidence;
	struct bursts *bursts;
	struct faults *faults;
	struct reach *reach;
	struct route_state {
		int code; /* negative once the route is out of use */
		struct error why;
		double due_s;
	} routes[ROUTE_COUNT];
	enum ending ending;
	double origin_s, target_cpu_origin_s;
	double faults_per_second;
	double census_spent_s;
	unsigned census_failures;
};

/* Whether or not this fails, session_close follows. */
int session_open(struct session *session, const struct session_request *request, struct error *err);
void session_run(struct session *session);
/* The CPU time that the whole window may cost, if the target uses at most one core. */
double session_budget_s(const struct session *session);
/* Every route is due once more when the window ends. */
bool session_is_due(const struct session *session, enum route route, double now_s);
/* Brings the governor up to date, and gives the seconds since the start. */
double session_account(struct session *session);
void session_close(struct session *session);
