/* What the steps of tracker.c share. All of them run in the sampling thread. */
#pragma once

#include "agent/tracking/policies.h"
#include "agent/tracking/tracked.h"
#include "collectors/collector.h"

enum { HOST_POOL_COUNT = 4 };

/* A process that has just ended. */
struct recent_exit {
	struct watch *watch; /* its process and cgroup are gone */
	uint64_t command_hash;
	int64_t clock_ms;
	struct life_end end;
	bool was_recycled; /* and its incident waits for the next */
};

struct exits {
	struct recent_exit *items;
	size_t count, capacity;
};

enum { MAX_RECENT_KILLS = 32 };

/* Incidents that were opened only for a kill. A repeated kill is added to one of them, so that a crash loop
 * cannot push all else out of the store. */
struct recent_kills {
	struct {
		struct tracked_incident *incident;
		int64_t clock_ms;
	} items[MAX_RECENT_KILLS];
	size_t count;
};

struct saved_history {
	char *key;
	struct buffer bytes;
};

struct tracker {
	const struct host *host;
	struct sample *sample;
	char *epoch; /* the boot and the offset of the store's clock: saved times hold only within one */

	struct families families;
	struct policies policies;
	struct watch *whole_host;             /* has no series: it holds the sums and the pressure */
	struct watch *pools[HOST_POOL_COUNT]; /* the host's memory that no process owns */
	struct watch_list rising;             /* or just stopped, or being inspected; as of the last sample */
	struct exits exits;
	struct recent_kills recent_kills;
	struct incidents incidents;
	struct inspector *inspector;

	/* From the last run of the agent, until their subjects have had time to turn up. */
	struct {
		struct saved_history *items; /* by key */
		size_t count, capacity;
	} saved;
	int64_t first_seq, first_clock_ms;
	bool is_resuming;

	int64_t checkpoint_clock_ms;
	bool rules_changed;
	struct {
		int judged, warming, ignored;
	} processes;
};
