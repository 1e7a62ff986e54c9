/* A made-up host under the tracker, on a clock that the test advances. */
#pragma once

#include "agent/tracking/tracker.h"
#include "collectors/oom/oom_counters.h"

struct made_host {
	struct config config;
	struct host host;
	struct sample sample;
	struct tracker tracker;
	struct oom_counters oom_counters;
	struct incident *last_kill; /* the newest record that has a post-mortem */
	pid_t last_pid;
	/* What the cgroups hold beside their processes and children, by id. */
	int64_t extra[32][CGROUP_FIELD_COUNT];
	int incidents_seen, leaks_seen;               /* ever opened, and ever confirmed */
	void (*after_update)(struct made_host *made); /* of the tracker, in each sample; may be NULL */
};

/* cmocka's setup and teardown. The host has 16 GiB and default settings. */
int made_host_open(void **state);
int made_host_close(void **state);
#define host_test(test) cmocka_unit_test_setup_teardown(test, made_host_open, made_host_close)

/* Add them in the order of their paths. */
struct cgroup *made_cgroup(struct made_host *made, const char *path, struct cgroup *parent);
struct process *made_process(struct made_host *made, const char *program, const struct cgroup *cgroup,
                             int64_t bytes);
void made_exit(struct made_host *made, struct process *process);

/* Adds `per_hour` to `*value` in every sample. A list ends with { 0 }. */
struct ramp {
	int64_t *value;
	int64_t per_hour;
};
/* Samples every 10 s. */
void made_run(struct made_host *made, int64_t duration_ms, const struct ramp *ramps);
#define RAMPS(...) ((const struct ramp[]){ __VA_ARGS__, { 0 } })
#define ANON(process) (&(process)->value[PROCESS_anon_bytes])
#define STILL ((const struct ramp[]){ { 0 } })

/* Fails unless exactly one incident is open. */
const struct incident *made_only_incident(const struct made_host *made);
