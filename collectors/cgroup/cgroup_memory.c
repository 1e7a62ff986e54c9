#include "collectors/cgroup/cgroup_memory.h"

#include "lib/base/keyed.h"

#include <errno.h>
#include <string.h>
#include <sys/param.h>

/* Figures that are not recorded as they are. */
enum { ALL_FAULTS = CGROUP_FIELD_COUNT, ALL_KERNEL, SOCKETS, GIVES_WAY, NOT_KERNEL, SLOT_COUNT };

/* v1 writes "no limit" as the largest number of whole pages. */
#define NO_LIMIT_FROM (INT64_C(1) << 59)

struct layout {
	const struct key *stat_keys;
	const char *events_file;
	const struct key *event_keys;
	const struct key *number_files;
};

static const struct layout v1 = {
	.stat_keys =
		(const struct key[]){
			{ "total_rss", CGROUP_anon_bytes },
			{ "total_cache", CGROUP_file_bytes },
			{ "total_shmem", CGROUP_shmem_bytes },
			{ "total_swap", CGROUP_swap_bytes },
			{ "total_pgfault", ALL_FAULTS },
			{ "total_pgmajfault", CGROUP_major_faults },
			{ "total_workingset_refault_anon", CGROUP_refaults },
			{ "total_workingset_refault_file", CGROUP_refaults },
			{ NULL, 0 },
		},
	.events_file = "memory.oom_control",
	.event_keys = (const struct key[]){ { "oom_kill", CGROUP_oom_kills }, { NULL, 0 } },
	.number_files =
		(const struct key[]){
			{ "memory.usage_in_bytes", CGROUP_usage_bytes },
			{ "memory.limit_in_bytes", CGROUP_limit_bytes },
			{ "memory.memsw.limit_in_bytes", CGROUP_swap_limit_bytes },
			{ "memory.kmem.usage_in_bytes", ALL_KERNEL },
			{ "memory.failcnt", CGROUP_limit_events },
			{ NULL, 0 },
		},
};

static const struct layout v2 = {
	.stat_keys =
		(const struct key[]){
			{ "anon", CGROUP_anon_bytes },
			{ "file", CGROUP_file_bytes },
			{ "shmem", CGROUP_shmem_bytes },
			{ "slab_unreclaimable", CGROUP_kernel_bytes },
			{ "kernel_stack", CGROUP_kernel_bytes },
			{ "pagetables", CGROUP_kernel_bytes },
			{ "percpu", CGROUP_kernel_bytes },
			{ "vmalloc", CGROUP_kernel_bytes },
			{ "kernel", ALL_KERNEL },
			{ "sock", SOCKETS },
			{ "slab_reclaimable", GIVES_WAY },
			{ "zswap", GIVES_WAY },
			{ "active_anon", NOT_KERNEL },
			{ "inactive_anon", NOT_KERNEL },
			{ "active_file", NOT_KERNEL },
			{ "inactive_file", NOT_KERNEL },
			{ "unevictable", NOT_KERNEL },
			{ "pgfault", ALL_FAULTS },
			{ "pgmajfault", CGROUP_major_faults },
			{ "workingset_refault", CGROUP_refaults },
			{ "workingset_refault_anon", CGROUP_refaults },
			{ "workingset_refault_file", CGROUP_refaults },
			{ NULL, 0 },
		},
	.events_file = "memory.events",
	.event_keys =
		(const struct key[]){
			{ "high", CGROUP_high_events },
			{ "max", CGROUP_limit_events },
			{ "oom_kill", CGROUP_oom_kills },
			{ NULL, 0 },
		},
	.number_files =
		(const struct key[]){
			{ "memory.current", CGROUP_usage_bytes },
			{ "memory.max", CGROUP_limit_bytes },
			{ "memory.high", CGROUP_high_bytes },
			{ "memory.swap.current", CGROUP_swap_bytes },
			{ "memory.swap.max", CGROUP_swap_limit_bytes },
			{ NULL, 0 },
		},
};

static int read_keyed(const struct host *host, const char *path, const char *name, const struct key *keys,
                      int64_t *slots)
{
	const char *text;
	int code = file_cache_read(host->files, host->memory_cgroup_fd, path + 1, name, &text);
	keyed_parse(keys, text, slots);
	return code;
}

static int read_files(const struct host *host, const char *path, int64_t *slots)
{
	const struct layout *layout = host->memory_is_v1 ? &v1 : &v2;
	int code = read_keyed(host, path, "memory.stat", layout->stat_keys, slots);
	if (code < 0)
		return code;
	read_keyed(host, path, layout->events_file, layout->event_keys, slots);
	for (const struct key *file = layout->number_files; file->name; file++) {
		/* v1's limit on memory and swap together is never the lower of the two. */
		if (host->memory_is_v1 && file->slot == CGROUP_swap_limit_bytes &&
		    slots[CGROUP_limit_bytes] == UNKNOWN)
			continue;
		int64_t number = file_cache_number(host->files, host->memory_cgroup_fd, path + 1, file->name);
		if (number >= 0 && number < NO_LIMIT_FROM)
			slots[file->slot] = number;
	}
	return 0;
}

/* Pages such as a pipe's have no key of their own. They are in `kernel` since Linux 5.18, and before that
 * only in the usage. */
static int64_t v2_kernel_bytes(const int64_t *slots)
{
	int64_t named = plus_optional(slots[CGROUP_kernel_bytes], slots[SOCKETS]);
	int64_t all = slots[ALL_KERNEL] != UNKNOWN ? plus_optional(slots[ALL_KERNEL], slots[SOCKETS])
	                                           : difference(slots[CGROUP_usage_bytes], slots[NOT_KERNEL]);
	return MAX(named, difference(all, or_zero(slots[GIVES_WAY])));
}

int cgroup_memory_read(const struct host *host, struct cgroup *cgroup)
{
	int64_t slots[SLOT_COUNT];
	values_forget(slots, SLOT_COUNT);
	int code = read_files(host, cgroup->path, slots);
	slots[CGROUP_minor_faults] = difference(slots[ALL_FAULTS], slots[CGROUP_major_faults]);
	/* v1 limits memory and swap together. */
	if (host->memory_is_v1)
		slots[CGROUP_swap_limit_bytes] =
			difference(slots[CGROUP_swap_limit_bytes], slots[CGROUP_limit_bytes]);
	cgroup->kmem.bytes = slots[ALL_KERNEL];
	slots[CGROUP_kernel_bytes] = host->memory_is_v1 ? UNKNOWN : v2_kernel_bytes(slots);
	memcpy(cgroup->value, slots, sizeof cgroup->value);
	/* Cgroups vanish all the time, and on v2 one need not have the memory controller. */
	return code == -ENOENT || code == -ENODEV ? 0 : code;
}

void cgroup_memory_read_kills(const struct host *host, struct cgroup *cgroup)
{
	const struct layout *layout = host->memory_is_v1 ? &v1 : &v2;
	int64_t slots[SLOT_COUNT];
	values_forget(slots, SLOT_COUNT);
	if (read_keyed(host, cgroup->path, layout->events_file, layout->event_keys, slots) == 0)
		cgroup->value[CGROUP_oom_kills] = slots[CGROUP_oom_kills];
}
