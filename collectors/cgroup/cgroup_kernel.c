#include "collectors/cgroup/cgroup_kernel.h"

#include "lib/base/alloc.h"

#include <sys/param.h>

/* A smaller change would be lost in the host's own ups and downs. */
#define STEP_BYTES (8 * MIB)

static int64_t host_unreclaimable(const int64_t *host)
{
	static const enum host_field parts[] = {
		HOST_slab_unreclaimable_bytes, HOST_vmalloc_bytes, HOST_page_tables_bytes,
		HOST_secondary_tables_bytes,   HOST_percpu_bytes,  HOST_unaccounted_bytes,
	};
	int64_t bytes = 0;
	for (size_t i = 0; i < ARRAY_SIZE(parts); i++)
		bytes += or_zero(host[parts[i]]);
	return bytes;
}

/* A rise is unreclaimable if the host's unreclaimable memory rose with it, and its reclaimable slab did not.
 */
static int64_t unreclaimable_change(const struct kmem_mark *before, const struct kmem_mark *now)
{
	int64_t change = now->own - before->own;
	int64_t matched = now->host_unreclaimable - before->host_unreclaimable;
	int64_t reclaimable = now->host_reclaimable - before->host_reclaimable;
	if (change < 0)
		return MIN(0, MAX(change, MIN(matched, change - MIN(reclaimable, 0))));
	int64_t rise = MIN(change - MAX(reclaimable, 0), matched);
	return rise > change / 2 ? rise : 0;
}

static int64_t own_unreclaimable(struct cgroup_kmem *kmem, const int64_t *host)
{
	struct kmem_mark now = {
		.own = MAX(0, kmem->bytes - kmem->below_bytes),
		.host_reclaimable = host[HOST_slab_reclaimable_bytes],
		.host_unreclaimable = host_unreclaimable(host),
	};
	int64_t followed =
		kmem->has_mark ? kmem->mark.own_unreclaimable + unreclaimable_change(&kmem->mark, &now) : 0;
	/* It cannot have more reclaimable slab than the host has. */
	int64_t at_least = MAX(0, now.own - now.host_reclaimable);
	now.own_unreclaimable = MAX(at_least, MIN(followed, MIN(now.own, now.host_unreclaimable)));
	if (!kmem->has_mark || llabs(now.own - kmem->mark.own) >= STEP_BYTES)
		kmem->mark = now;
	/* What the host does while the cgroup stands still says nothing about it. */
	if (llabs(now.own - kmem->mark.own) < STEP_BYTES / 8) {
		kmem->mark.host_reclaimable = now.host_reclaimable;
		kmem->mark.host_unreclaimable = now.host_unreclaimable;
	}
	kmem->has_mark = true;
	return now.own_unreclaimable;
}

void cgroup_kernel_estimate(struct sample *sample)
{
	if (sample->host[HOST_slab_reclaimable_bytes] == UNKNOWN)
		return;
	/* Children before their parents. */
	for (size_t i = sample->cgroups.count; i-- > 0;) {
		struct cgroup *cgroup = sample->cgroups.items[i];
		struct cgroup_kmem *kmem = &cgroup->kmem;
		int64_t bytes = kmem->below_unreclaimable;
		if (kmem->bytes != UNKNOWN)
			bytes = MIN(kmem->bytes, bytes + own_unreclaimable(kmem, sample->host));
		if (kmem->bytes != UNKNOWN && cgroup->value[CGROUP_usage_bytes] != UNKNOWN)
			cgroup->value[CGROUP_kernel_bytes] = bytes;
		if (cgroup->parent && kmem->bytes != UNKNOWN) {
			cgroup->parent->kmem.below_bytes += kmem->bytes;
			cgroup->parent->kmem.below_unreclaimable += bytes;
		}
		kmem->below_bytes = kmem->below_unreclaimable = 0;
	}
}
