#include "samplers/methods/kernel/caches.h"

#include "lib/base/alloc.h"
#include "lib/base/keyed.h"
#include "lib/base/slabinfo.h"
#include "lib/base/text.h"
#include "lib/base/units.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

struct reading {
	struct caches *caches;
	int64_t in_caches; /* the pages of all of them, in bytes */
};

/* Since Linux 6.11 some callers have sets of their own, such as msg_msg-512 and memdup_user-1k. */
static bool is_kmalloc(const struct slab_cache *cache)
{
	bool in_kib = cache->object_bytes >= KIB;
	SCOPED char *ending =
		xasprintf("-%" PRId64 "%s", cache->object_bytes / (in_kib ? KIB : 1), in_kib ? "k" : "");
	return strstr(cache->name, "kmalloc-") || text_ends_with(cache->name, ending);
}

static size_t find_shared(const struct caches *caches, int64_t object_bytes, bool is_kmalloc)
{
	size_t i = 0;
	while (i < caches->count &&
	       (caches->items[i].object_bytes != object_bytes || caches->items[i].is_kmalloc != is_kmalloc))
		i++;
	return i;
}

static struct cache_group *group_at(struct caches *caches, size_t index, int64_t object_bytes,
                                    bool is_kmalloc)
{
	if (index == caches->count)
		*ARRAY_PUSH(caches) = (struct cache_group){ object_bytes, is_kmalloc };
	return &caches->items[index];
}

/* They come in the same order each time. */
static const struct cache_place *find_place(struct caches *caches, const struct slab_cache *cache)
{
	for (size_t i = 0; i < caches->known.count; i++) {
		const struct cache_place *place =
			&caches->known.items[caches->known.next++ % caches->known.count];
		if (text_equal(place->name, cache->name))
			return place;
	}
	struct cache_place place = { xstrdup(cache->name), SIZE_MAX };
	if (!slab_is_reclaimable(caches->sys_fd, cache->name)) {
		bool is_general = is_kmalloc(cache);
		place.group = is_general || !caches->are_named
		                      ? find_shared(caches, cache->object_bytes, is_general)
		                      : caches->count;
		struct cache_group *group = group_at(caches, place.group, cache->object_bytes, is_general);
		place.member = group->members.count;
		*ARRAY_PUSH(&group->members) = (struct cache_member){ place.name, -1, 0 };
	}
	*ARRAY_PUSH(&caches->known) = place;
	return &caches->known.items[caches->known.count - 1];
}

static void take_cache(void *context, const struct slab_cache *cache)
{
	struct reading *reading = context;
	const struct cache_place *place = find_place(reading->caches, cache);
	reading->in_caches += cache->held_bytes;
	if (place->group != SIZE_MAX)
		reading->caches->items[place->group].members.items[place->member].last_bytes +=
			cache->used_bytes;
}

int caches_read(struct caches *caches, double now_s, struct error *err)
{
	static const struct key keys[] = { { "Slab", 0 }, { NULL, 0 } };
	for (size_t i = 0; i < caches->count; i++)
		for (size_t j = 0; j < caches->items[i].members.count; j++)
			caches->items[i].members.items[j].last_bytes = 0;
	struct reading reading = { caches };
	int code = slabinfo_read(caches->proc_fd, take_cache, &reading);
	if (code == -EACCES)
		return error_set(err, code, "sampling the kernel needs root");
	if (code < 0)
		return error_system(err, code, "reading /proc/slabinfo");
	int64_t all_slab = -1;
	keyed_read(caches->proc_fd, "meminfo", keys, &all_slab);
	for (struct cache_group *group = caches->items; group < caches->items + caches->count; group++) {
		int64_t bytes = 0;
		for (size_t i = 0; i < group->members.count; i++) {
			struct cache_member *member = &group->members.items[i];
			member->first_bytes =
				member->first_bytes < 0 ? member->last_bytes : member->first_bytes;
			bytes += member->last_bytes;
		}
		if (group->members.count)
			readings_add(&group->bytes, now_s, (double)bytes);
	}
	if (all_slab >= 0)
		readings_add(&group_at(caches, find_shared(caches, 0, true), 0, true)->bytes, now_s,
		             (double)(all_slab - reading.in_caches));
	return 0;
}

void caches_free(struct caches *caches)
{
	for (size_t i = 0; i < caches->count; i++) {
		free(caches->items[i].bytes.items);
		free(caches->items[i].members.items);
	}
	for (size_t i = 0; i < caches->known.count; i++)
		free(caches->known.items[i].name);
	free(caches->items);
	free(caches->known.items);
}

const struct cache_group *caches_group_of(const struct caches *caches,
                                          const struct kmem_allocation *allocation)
{
	size_t group = SIZE_MAX;
	if (allocation->is_kmalloc || !allocation->cache[0]) {
		group = find_shared(caches, allocation->size, allocation->is_kmalloc);
		if (group == caches->count && allocation->is_kmalloc &&
		    allocation->size > KMEM_LARGEST_CACHED)
			group = find_shared(caches, 0, true);
	} else {
		/* A cache that was merged into another bears that one's name, here as in slabinfo. */
		for (size_t i = 0; i < caches->known.count && group == SIZE_MAX; i++)
			if (strncmp(caches->known.items[i].name, allocation->cache, KMEM_NAME_SIZE - 1) == 0)
				group = caches->known.items[i].group;
	}
	return group < caches->count ? &caches->items[group] : NULL;
}

double cache_group_gain(const struct cache_group *group)
{
	const struct readings *bytes = &group->bytes;
	return bytes->count ? bytes->items[bytes->count - 1].value - bytes->items[0].value : 0;
}

const char *cache_group_name(const struct cache_group *group)
{
	const struct cache_member *best = NULL;
	for (size_t i = 0; i < group->members.count; i++) {
		const struct cache_member *member = &group->members.items[i];
		if (!best || member->last_bytes - member->first_bytes > best->last_bytes - best->first_bytes)
			best = member;
	}
	return best ? best->name : NULL;
}
