#include "agent/status/listing.h"

#include "lib/base/alloc.h"

#include <string.h>
#include <sys/param.h>

struct ranked {
	const void *item;
	struct urgency urgency;
	int64_t bytes;
};

struct ranking {
	struct ranked *items;
	size_t count, capacity;
};

/* Those with incidents come first, and then the largest. */
static int by_rank(const void *a, const void *b)
{
	const struct ranked *first = a, *second = b;
	int order = urgency_compare(first->urgency, second->urgency);
	return order ? order : (first->bytes < second->bytes) - (first->bytes > second->bytes);
}

/* Returns how many of the first are to be listed. */
static size_t rank(struct ranking *ranking)
{
	if (ranking->count > MAX_LISTED)
		qsort(ranking->items, ranking->count, sizeof *ranking->items, by_rank);
	return MIN(ranking->count, MAX_LISTED);
}

/* A service also leaks when its cgroup does. */
static struct urgency urgency_of_program(const struct family *family)
{
	const struct cgroup *cgroup = process_watch(family->largest)->cgroup;
	return urgency_max(family->urgency, tracked_urgency(cgroup ? cgroup_watch(cgroup)->incident : NULL));
}

static int by_service(const void *a, const void *b)
{
	return strcmp(((const struct listed_service *)a)->identity->service,
	              ((const struct listed_service *)b)->identity->service);
}

/* The gauges of a service that is listed hold all of its programs, listed or not. */
static void add_to_service(struct snapshot *snapshot, const struct family *family)
{
	struct listed_service key;
	key.identity = family->largest->identity;
	struct listed_service *service =
		bsearch(&key, snapshot->services.items, snapshot->services.count, sizeof key, by_service);
	if (!service)
		return;
	service->processes += family->processes;
	for (size_t i = 0; i < PROCESS_FIELD_COUNT; i++)
		if (process_fields.items[i].kind == KIND_GAUGE && family->totals[i] != UNKNOWN)
			service->value[i] = or_zero(service->value[i]) + family->totals[i];
}

static void list_services(struct snapshot *snapshot, const struct families *families)
{
	struct ranking ranking = { 0 };
	for (size_t i = 0; i < families->count; i++) {
		const struct family *family = families->items[i];
		if (family->processes)
			*ARRAY_PUSH(&ranking) = (struct ranked){ family, urgency_of_program(family),
				                                 family->totals[PROCESS_anon_bytes] };
	}
	size_t listed = rank(&ranking);
	for (size_t i = 0; i < listed; i++) {
		const struct family *family = ranking.items[i].item;
		struct listed_service *service = ARRAY_PUSH(&snapshot->services);
		service->identity = identity_share(family->largest->identity);
		service->processes = family->processes;
		memcpy(service->value, family->totals, sizeof service->value);
	}
	if (listed < ranking.count)
		qsort(snapshot->services.items, listed, sizeof *snapshot->services.items, by_service);
	for (size_t i = listed; i < ranking.count; i++)
		add_to_service(snapshot, ranking.items[i].item);
	free(ranking.items);
}

static void list_cgroups(struct snapshot *snapshot, const struct cgroup_list *cgroups)
{
	struct ranking ranking = { 0 };
	for (size_t i = 0; i < cgroups->count; i++) {
		const struct cgroup *cgroup = cgroups->items[i];
		*ARRAY_PUSH(&ranking) = (struct ranked){ cgroup, cgroup_watch(cgroup)->family->urgency,
			                                 cgroup->value[CGROUP_usage_bytes] };
	}
	for (size_t i = 0, count = rank(&ranking); i < count; i++) {
		const struct cgroup *cgroup = ranking.items[i].item;
		struct listed_cgroup *listed = ARRAY_PUSH(&snapshot->cgroups);
		listed->path = xstrdup(cgroup->path);
		memcpy(listed->value, cgroup->value, sizeof listed->value);
	}
	free(ranking.items);
}

static void list_devices(struct snapshot *snapshot, const struct sample *sample)
{
	for (enum device_kind kind = 0; kind < DEVICE_KIND_COUNT; kind++) {
		for (size_t i = 0; i < sample->devices[kind].count; i++)
			*ARRAY_PUSH(&snapshot->devices[kind]) = device_copy(sample->devices[kind].items[i]);
		snapshot->omitted_devices[kind] = sample->omitted_devices[kind].count;
	}
}

void listing_fill(struct snapshot *snapshot, const struct tracker *tracker)
{
	list_services(snapshot, &tracker->families);
	list_cgroups(snapshot, &tracker->sample->cgroups);
	list_devices(snapshot, tracker->sample);
}
