#include "collectors/pmc/pmus.h"

#include "lib/base/alloc.h"
#include "lib/base/file.h"

#include <inttypes.h>
#include <unistd.h>

#define PMU_DIRECTORY "bus/event_source/devices"

/* Since Linux 5.13, the upper half of a generic event's config may name its PMU. */
enum { PMU_TYPE_SHIFT = 32 };

#define READ_MISSES(cache) \
	(PERF_COUNT_HW_CACHE_##cache | PERF_COUNT_HW_CACHE_OP_READ << 8 | \
	 PERF_COUNT_HW_CACHE_RESULT_MISS << 16)

/* Arm's driver accepts that only since 6.6, but each of its PMUs lists the events that the generic ones stand
 * for. */
static const struct arm_name {
	uint32_t type;
	uint64_t config;
	const char *path;
} arm_names[] = {
	{ PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES, "events/cpu_cycles" },
	{ PERF_TYPE_HARDWARE, PERF_COUNT_HW_INSTRUCTIONS, "events/inst_retired" },
	{ PERF_TYPE_HARDWARE, PERF_COUNT_HW_CACHE_MISSES, "events/l1d_cache_refill" },
	{ PERF_TYPE_HW_CACHE, READ_MISSES(LL), "events/ll_cache_miss_rd" },
	{ PERF_TYPE_HW_CACHE, READ_MISSES(DTLB), "events/l1d_tlb_refill" },
};

static struct perf_event_attr on_pmu(int pmu_fd, uint32_t pmu_type, struct perf_event_attr event)
{
	for (const struct arm_name *name = arm_names; name < arm_names + ARRAY_SIZE(arm_names); name++) {
		char text[32];
		uint64_t code;
		if (name->type == event.type && name->config == event.config &&
		    file_read_head(pmu_fd, name->path, text, sizeof text) > 0 &&
		    sscanf(text, "event=%" SCNx64, &code) == 1) { // NOLINT(cert-err34-c): the kernel's number
			event.type = pmu_type;
			event.config = code;
			return event;
		}
	}
	event.config |= (uint64_t)pmu_type << PMU_TYPE_SHIFT;
	return event;
}

struct event_variants pmus_event_variants(int sys_fd, const struct perf_event_attr *event)
{
	struct event_variants variants = { 0 };
	SCOPED_DIR *pmus = event->type == PERF_TYPE_SOFTWARE ? NULL : directory_list(sys_fd, PMU_DIRECTORY);
	for (struct dirent *entry; pmus && (entry = readdir(pmus));) {
		SCOPED_FD pmu_fd = directory_open(dirfd(pmus), entry->d_name);
		int64_t type;
		/* Only a core's PMU has this file. The others have `cpumask`, or neither. */
		if (faccessat(pmu_fd, "cpus", F_OK, 0) < 0 || file_read_number(pmu_fd, "type", &type) < 0)
			continue;
		if (variants.count == MAX_CORE_KINDS)
			return (struct event_variants){ 0 };
		variants.items[variants.count++] = on_pmu(pmu_fd, (uint32_t)type, *event);
	}
	if (variants.count < 2 || event->type == PERF_TYPE_TRACEPOINT)
		return (struct event_variants){ { *event }, 1 };
	/* The code of any other event has its meaning on one kind alone. */
	bool is_generic = event->type == PERF_TYPE_HARDWARE || event->type == PERF_TYPE_HW_CACHE;
	return is_generic ? variants : (struct event_variants){ 0 };
}

bool pmus_event_is_uncore(int sys_fd, const struct perf_event_attr *event)
{
	SCOPED_DIR *pmus = directory_list(sys_fd, PMU_DIRECTORY);
	for (struct dirent *entry; pmus && (entry = readdir(pmus));) {
		SCOPED_FD pmu_fd = directory_open(dirfd(pmus), entry->d_name);
		int64_t type;
		if (file_read_number(pmu_fd, "type", &type) == 0 && type == event->type)
			return faccessat(pmu_fd, "cpumask", F_OK, 0) == 0;
	}
	return false;
}
