/* The host's memory, paging, CPU time and load. */
#include "collectors/collector.h"
#include "lib/base/alloc.h"
#include "lib/base/file.h"
#include "lib/base/keyed.h"
#include "lib/base/text.h"
#include "lib/base/units.h"

#include <errno.h>

/* Lines that only feed a sum. */
enum { SWAP_FREE = HOST_FIELD_COUNT, OTHER_ACCOUNTED, ALL_FAULTS, RECLAIMED_BY_KIND, SLOT_COUNT };

static const struct key meminfo_keys[] = {
	{ "MemTotal", HOST_mem_total_bytes },
	{ "MemFree", HOST_mem_free_bytes },
	{ "MemAvailable", HOST_mem_available_bytes },
	{ "Buffers", HOST_buffers_bytes },
	{ "Cached", HOST_cached_bytes },
	{ "Dirty", HOST_dirty_bytes },
	{ "AnonPages", HOST_anon_bytes },
	{ "Shmem", HOST_shmem_bytes },
	{ "SReclaimable", HOST_slab_reclaimable_bytes },
	{ "SUnreclaim", HOST_slab_unreclaimable_bytes },
	{ "VmallocUsed", HOST_vmalloc_bytes },
	{ "PageTables", HOST_page_tables_bytes },
	{ "KernelStack", HOST_kernel_stack_bytes },
	{ "Hugetlb", HOST_hugetlb_bytes },
	{ "Committed_AS", HOST_committed_bytes },
	{ "SwapTotal", HOST_swap_total_bytes },
	{ "SwapFree", SWAP_FREE },
	{ "SwapCached", OTHER_ACCOUNTED },
	{ "Zswap", OTHER_ACCOUNTED },
	{ "SecPageTables", OTHER_ACCOUNTED },
	{ "Percpu", OTHER_ACCOUNTED },
	{ "Balloon", OTHER_ACCOUNTED },
	{ NULL, 0 },
};

static const struct key vmstat_keys[] = {
	{ "pgfault", ALL_FAULTS },
	{ "pgmajfault", HOST_major_faults },
	{ "pgscan_kswapd", HOST_pages_scanned_background },
	{ "pgscan_direct", HOST_pages_scanned_direct },
	{ "pgsteal_kswapd", HOST_pages_reclaimed },
	{ "pgsteal_direct", HOST_pages_reclaimed },
	{ "pgsteal_anon", RECLAIMED_BY_KIND },
	{ "pgsteal_file", RECLAIMED_BY_KIND },
	{ "workingset_refault", HOST_refaults },
	{ "workingset_refault_anon", HOST_refaults },
	{ "workingset_refault_file", HOST_refaults },
	{ "pswpin", HOST_pages_swapped_in },
	{ "pswpout", HOST_pages_swapped_out },
	{ "oom_kill", HOST_oom_kills },
	{ NULL, 0 },
};

/* Kernel stacks are left out: on most kernels they are part of vmalloc. */
static int64_t unaccounted(const int64_t *slots)
{
	static const int parts[] = {
		HOST_mem_free_bytes, HOST_anon_bytes,        HOST_cached_bytes,
		HOST_buffers_bytes,  HOST_hugetlb_bytes,     HOST_slab_reclaimable_bytes,
		HOST_vmalloc_bytes,  HOST_page_tables_bytes, HOST_slab_unreclaimable_bytes,
		OTHER_ACCOUNTED,
	};
	if (slots[HOST_mem_free_bytes] == UNKNOWN || slots[HOST_anon_bytes] == UNKNOWN ||
	    slots[HOST_cached_bytes] == UNKNOWN)
		return UNKNOWN;
	int64_t rest = slots[HOST_mem_total_bytes];
	for (size_t i = 0; i < ARRAY_SIZE(parts); i++)
		rest -= or_zero(slots[parts[i]]);
	return rest < 0 ? 0 : rest;
}

static bool parse_meminfo(const char *text, int64_t *slots)
{
	keyed_parse(meminfo_keys, text, slots);
	if (slots[HOST_mem_total_bytes] == UNKNOWN)
		return false;
	slots[HOST_swap_used_bytes] = difference(slots[HOST_swap_total_bytes], slots[SWAP_FREE]);
	slots[HOST_unaccounted_bytes] = unaccounted(slots);
	return true;
}

static bool parse_vmstat(const char *text, int64_t *slots)
{
	keyed_parse(vmstat_keys, text, slots);
	slots[HOST_minor_faults] = difference(slots[ALL_FAULTS], slots[HOST_major_faults]);
	/* Since Linux 5.8. Unlike the older counters, these include reclaim within cgroups. */
	if (slots[RECLAIMED_BY_KIND] != UNKNOWN)
		slots[HOST_pages_reclaimed] = slots[RECLAIMED_BY_KIND];
	return slots[ALL_FAULTS] != UNKNOWN;
}

static bool parse_stat(const char *text, int64_t *slots)
{
	static const int columns[] = {
		HOST_cpu_user_seconds,   HOST_cpu_user_seconds,   HOST_cpu_system_seconds,
		HOST_cpu_idle_seconds,   HOST_cpu_iowait_seconds, HOST_cpu_system_seconds,
		HOST_cpu_system_seconds, HOST_cpu_steal_seconds,
	};
	static const struct key keys[] = { { "processes", HOST_forks }, { NULL, 0 } };
	const char *cursor = text_after(text, "cpu ");
	if (!cursor)
		return false;
	for (size_t i = 0; i < ARRAY_SIZE(columns); i++) {
		int64_t time = ticks_to_microseconds(scan_number(&cursor));
		if (time != UNKNOWN)
			slots[columns[i]] = or_zero(slots[columns[i]]) + time;
	}
	for (text = next_line(text); text_after(text, "cpu"); text = next_line(text))
		slots[HOST_cpus] = or_zero(slots[HOST_cpus]) + 1;
	keyed_parse(keys, text, slots);
	return true;
}

static bool parse_loadavg(const char *text, int64_t *slots)
{
	for (int field = HOST_load1; field <= HOST_load15; field++) {
		slots[field] = scan_hundredths(&text);
		if (slots[field] < 0) {
			slots[field] = UNKNOWN;
			return false;
		}
	}
	return true;
}

static int host_read(const struct host *host, void *state, struct sample *sample, struct error *err)
{
	static const struct {
		const char *path;
		bool (*parse)(const char *text, int64_t *slots);
	} files[] = {
		{ "meminfo", parse_meminfo },
		{ "vmstat", parse_vmstat },
		{ "stat", parse_stat },
		{ "loadavg", parse_loadavg },
	};
	int64_t slots[SLOT_COUNT];
	values_forget(slots, SLOT_COUNT);
	SCOPED_BUFFER text = { 0 };
	size_t failures = 0;
	int first_failure = 0;
	for (size_t i = 0; i < ARRAY_SIZE(files); i++) {
		int code = file_read(host->proc_fd, files[i].path, &text, 4 * MIB);
		if (code == 0 && !files[i].parse(text.data, slots))
			code = -EBADMSG;
		if (code < 0 && failures++ == 0)
			first_failure = error_system(err, code, "reading %s/%s", host->config->proc_root,
			                             files[i].path);
	}
	for (size_t i = 0; i < HOST_FIELD_COUNT; i++)
		if (slots[i] != UNKNOWN)
			sample->host[i] = slots[i];
	return failures == ARRAY_SIZE(files) ? first_failure : failures ? COLLECTOR_PARTIAL : 0;
}

const struct collector host_collector = {
	.name = "host",
	.remedy = "Mount the whole of /proc (no subset=pid), or point host.proc_root at it.",
	.read = host_read,
};
