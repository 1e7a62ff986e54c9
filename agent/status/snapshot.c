#include "agent/status/snapshot.h"

#include "agent/host/pace.h"
#include "lib/base/clock.h"
#include "lib/base/thread.h"

#include <stdlib.h>

void snapshot_publish(struct shared_state *shared, struct snapshot *snapshot)
{
	if (snapshot)
		atomic_init(&snapshot->references, 1);
	pthread_mutex_lock(&shared->lock);
	struct snapshot *before = shared->latest;
	shared->latest = snapshot;
	pthread_mutex_unlock(&shared->lock);
	snapshot_release(&before);
}

struct snapshot *snapshot_acquire(struct shared_state *shared)
{
	HOLD(&shared->lock);
	atomic_fetch_add(&shared->latest->references, 1);
	return shared->latest;
}

void snapshot_release(struct snapshot **snapshot)
{
	struct snapshot *own = *snapshot;
	if (!own || atomic_fetch_sub(&own->references, 1) > 1)
		return;
	for (size_t i = 0; i < own->services.count; i++)
		identity_release(own->services.items[i].identity);
	for (size_t i = 0; i < own->cgroups.count; i++)
		free(own->cgroups.items[i].path);
	for (enum device_kind kind = 0; kind < DEVICE_KIND_COUNT; kind++)
		devices_free(&own->devices[kind]);
	victims_free(&own->victims);
	record_release(own->status);
	free(own->services.items);
	free(own->cgroups.items);
	free(own->pmcs);
	free(own);
}

bool snapshot_is_stalled(const struct snapshot *snapshot)
{
	return clock_awake_ms() - snapshot->awake_ms > pace_stall_ms(snapshot->interval_ms);
}
