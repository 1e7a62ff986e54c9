/* The latest sample and verdicts, as the HTTP threads see them. A snapshot never changes once it is
 * published, and a scrape reads no kernel file. */
#pragma once

#include "agent/status/verdict_query.h"
#include "agent/status/victims.h"
#include "lib/model/sample.h"
#include "lib/model/status.h"

#include <pthread.h>
#include <stdatomic.h>

/* Only the largest get metrics, which bounds the number of series. */
enum { MAX_LISTED = 200 };

struct listed_service {
	struct identity *identity; /* shared; that of its largest process */
	int processes;
	int64_t value[PROCESS_FIELD_COUNT];
};

struct listed_cgroup {
	char *path;
	int64_t value[CGROUP_FIELD_COUNT];
};

struct snapshot {
	atomic_int references;
	int64_t awake_ms; /* when it was taken */
	int64_t interval_ms;
	struct agent_status *status; /* except `age_seconds` and `stalled`, which are set for each request */
	bool store_is_gone;          /* and cannot be made again from within this process */
	int64_t host[HOST_FIELD_COUNT];
	struct pmc *pmcs;
	size_t pmc_count;
	struct {
		struct listed_service *items; /* one for each program, so a service may repeat */
		size_t count, capacity;
	} services;
	struct {
		struct listed_cgroup *items;
		size_t count, capacity;
	} cgroups;
	struct device_list devices[DEVICE_KIND_COUNT];
	size_t omitted_devices[DEVICE_KIND_COUNT];
	struct victims victims;
};

/* What the sampling thread shares with the HTTP threads. */
struct shared_state {
	pthread_mutex_t lock;
	struct snapshot *latest;
	struct verdict_query query; /* for what no snapshot has */
};
#define SHARED_STATE_EMPTY ((struct shared_state){ PTHREAD_MUTEX_INITIALIZER, NULL, VERDICT_QUERY_UNOPENED })

/* Takes ownership. NULL withdraws the last one. */
void snapshot_publish(struct shared_state *shared, struct snapshot *snapshot);
/* There must be one. Release it after use. */
struct snapshot *snapshot_acquire(struct shared_state *shared);
void snapshot_release(struct snapshot **snapshot);
#define SCOPED_SNAPSHOT __attribute__((cleanup(snapshot_release))) struct snapshot

bool snapshot_is_stalled(const struct snapshot *snapshot);
