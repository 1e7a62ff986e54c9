#include "agent/status/present.h"

#include "agent/host/pace.h"
#include "lib/base/clock.h"
#include "lib/base/thread.h"

#include <stdlib.h>

void present_publish(struct present *present, struct snapshot *snapshot)
{
	if (snapshot)
		atomic_init(&snapshot->references, 1);
	pthread_mutex_lock(&present->lock);
	struct snapshot *before = present->latest;
	present->latest = snapshot;
	pthread_mutex_unlock(&present->lock);
	snapshot_release(&before);
}

struct snapshot *present_acquire(struct present *present)
{
	HOLD(&present->lock);
	atomic_fetch_add(&present->latest->references, 1);
	return present->latest;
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
