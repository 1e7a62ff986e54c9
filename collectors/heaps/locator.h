/* Runs memfloor-gauges for the processes that wait for it, one run at a time. Only locator_wait blocks. */
#pragma once

#include "lib/gauges/gauges.h"
#include "lib/model/sample.h"

enum { LOCATOR_BUILDS = 256 };

struct locator_request {
	int64_t process_id, start_ticks;
	pid_t pid;
};

/* Start from { 0 }. */
struct locator {
	struct subprocess *helper;
	struct {
		struct locator_request *items;
		size_t count, capacity;
	} requests;
	size_t answered;
	double recent_requests;
	int64_t clock_ms;
	/* A ring of the builds that have no runtime with gauges. */
	char *plain_builds[LOCATOR_BUILDS];
	size_t next_build;
};

/* Gives whether the process will be part of the next run. */
bool locator_ask(struct locator *locator, const struct process *process, int64_t clock_ms);
/* Starts a run, if anything was asked. */
void locator_run(struct locator *locator, int64_t clock_ms);
/* Until the run is over. */
void locator_wait(struct locator *locator);
/* A process that has been answered for, or NULL. Every request is answered while its process lives. */
struct process *locator_take(struct locator *locator, const struct sample *sample,
                             struct gauge_answer *answer);
/* Whether the process's build is known to have no gauges. */
bool locator_rules_out(const struct locator *locator, const struct process *process);
void locator_rule_out(struct locator *locator, const struct process *process);
void locator_free(struct locator *locator);
