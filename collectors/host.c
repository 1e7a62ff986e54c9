/* The host's memory, paging, CPU time and load. */
#include "collectors/collector.h"
#include "lib/base/alloc.h"
#include "lib/base/file.h"
#include "lib/base/keyed.h"
#include "lib/base/text.h"
#include "lib/base/units.h"
#include "lib/model/ram.h"

#include <errno.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

/* Figures that are not recorded as they are. */
enum {
	SWAP_FREE = HOST_FIELD_COUNT,
	ON_LRU_LISTS,
	ALL_RECLAIMABLE,
	POISONED,
	ALL_FAULTS,
	RECLAIMED_BY_KIND,
	ZSMALLOC_PAGES,
	INFLATED_PAGES,
	DEFLATED_PAGES,
	MEMMAP_PAGES,
	BOOT_MEMMAP_PAGES,
	SLOT_COUNT
};

enum { ZONE_PER_CPU, ZONE_PRESENT, ZONE_MANAGED, ZONE_SUM_COUNT };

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
	{ "SwapCached", HOST_swap_cache_bytes },
	{ "Zswap", HOST_zswap_bytes },
	{ "SecPageTables", HOST_secondary_tables_bytes },
	{ "Percpu", HOST_percpu_bytes },
	{ "Balloon", HOST_balloon_bytes },
	{ "GPUActive", HOST_gpu_bytes },
	{ "GPUReclaim", HOST_gpu_bytes },
	{ "Active", ON_LRU_LISTS },
	{ "Inactive", ON_LRU_LISTS },
	{ "Unevictable", ON_LRU_LISTS },
	{ "KReclaimable", ALL_RECLAIMABLE },
	{ "HardwareCorrupted", POISONED },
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
	{ "nr_zspages", ZSMALLOC_PAGES },
	{ "balloon_inflate", INFLATED_PAGES },
	{ "balloon_deflate", DEFLATED_PAGES },
	{ "nr_memmap_pages", MEMMAP_PAGES },
	{ "nr_memmap_boot_pages", BOOT_MEMMAP_PAGES },
	{ NULL, 0 },
};

/* UNKNOWN if the count is, or is absurd. */
static int64_t bytes_of_pages(int64_t pages)
{
	return pages < 0 || pages > INT64_C(1) << 40 ? UNKNOWN : pages * sysconf(_SC_PAGESIZE);
}

/* A page that was read back from swap is in SwapCached and in AnonPages. The LRU lists have it once. */
static int64_t unmapped_swap_cache(const int64_t *slots)
{
	if (slots[ON_LRU_LISTS] == UNKNOWN || slots[HOST_swap_cache_bytes] == UNKNOWN)
		return slots[HOST_swap_cache_bytes];
	int64_t counted = or_zero(slots[HOST_anon_bytes]) + or_zero(slots[HOST_cached_bytes]) +
	                  or_zero(slots[HOST_buffers_bytes]);
	return MIN(slots[HOST_swap_cache_bytes], MAX(0, slots[ON_LRU_LISTS] - counted));
}

/* nr_zspages counts zsmalloc's pages, which are zram's and, with that allocator, zswap's too. */
static void split_compressed(const struct host *host, int64_t *slots)
{
	int64_t zsmalloc = bytes_of_pages(slots[ZSMALLOC_PAGES]), pool;
	/* meminfo has it since Linux 5.19. */
	if (slots[HOST_zswap_bytes] == UNKNOWN && slots[HOST_swap_used_bytes] > 0 &&
	    file_read_number(host->sys_fd, "kernel/debug/zswap/pool_total_size", &pool) == 0 && pool >= 0)
		slots[HOST_zswap_bytes] = MIN(pool, slots[HOST_mem_total_bytes]);
	slots[HOST_zram_bytes] = zsmalloc;
	if (zsmalloc <= 0 || slots[HOST_zswap_bytes] == 0)
		return;
	/* Kernels that offer no other allocator have no such parameter. */
	char allocator[32];
	if (file_read_head(host->sys_fd, "module/zswap/parameters/zpool", allocator, sizeof allocator) > 0 &&
	    !text_after(allocator, "zsmalloc"))
		return;
	if (slots[HOST_zswap_bytes] == UNKNOWN && faccessat(host->sys_fd, "module/zswap", F_OK, 0) == 0 &&
	    faccessat(host->sys_fd, "module/zram", F_OK, 0) != 0)
		slots[HOST_zswap_bytes] = zsmalloc;
	slots[HOST_zram_bytes] = MAX(0, zsmalloc - or_zero(slots[HOST_zswap_bytes]));
}

/* Some drivers take their pages off MemTotal. Those then count as present but not managed. */
static int64_t balloon_within_ram(const int64_t *slots, const int64_t *zones)
{
	int64_t bytes = slots[HOST_balloon_bytes] != UNKNOWN
	                        ? slots[HOST_balloon_bytes]
	                        : bytes_of_pages(difference(slots[INFLATED_PAGES], slots[DEFLATED_PAGES]));
	int64_t outside = bytes_of_pages(difference(
		zones[ZONE_PRESENT], plus_optional(zones[ZONE_MANAGED], slots[BOOT_MEMMAP_PAGES])));
	return bytes != UNKNOWN && bytes <= outside ? 0 : bytes;
}

static int64_t unaccounted(const int64_t *slots)
{
	int64_t shares[RAM_SHARE_COUNT];
	if (!ram_divide(slots, shares))
		return UNKNOWN;
	int64_t unrecorded = or_zero(difference(slots[ALL_RECLAIMABLE], slots[HOST_slab_reclaimable_bytes])) +
	                     or_zero(slots[POISONED]) + or_zero(bytes_of_pages(slots[MEMMAP_PAGES]));
	return MAX(0, shares[RAM_UNEXPLAINED] - unrecorded);
}

static void account(const struct host *host, const int64_t *zones, int64_t *slots)
{
	slots[HOST_free_per_cpu_bytes] = bytes_of_pages(zones[ZONE_PER_CPU]);
	slots[HOST_swap_cache_bytes] = unmapped_swap_cache(slots);
	slots[HOST_balloon_bytes] = balloon_within_ram(slots, zones);
	split_compressed(host, slots);
	slots[HOST_unaccounted_bytes] = unaccounted(slots);
}

static bool parse_meminfo(const char *text, int64_t *slots)
{
	keyed_parse(meminfo_keys, text, slots);
	if (slots[HOST_mem_total_bytes] == UNKNOWN)
		return false;
	slots[HOST_swap_used_bytes] = difference(slots[HOST_swap_total_bytes], slots[SWAP_FREE]);
	return true;
}

/* The file grows with CPUs times nodes, and the kernel locks each zone while it prints it. */
enum { LARGE_ZONEINFO_BYTES = 64 * KIB, ZONEINFO_BYTES_PER_MS = 8 };

struct zones {
	int64_t pages[ZONE_SUM_COUNT];
	int64_t due_clock_ms;
};

/* For the free lists of each CPU, which since Linux 6.7 can grow to hundreds of megabytes. */
static void read_zones(const struct host *host, struct zones *zones, int64_t now_ms)
{
	static const struct key keys[] = {
		{ "count", ZONE_PER_CPU },
		{ "present", ZONE_PRESENT },
		{ "managed", ZONE_MANAGED },
		{ NULL, 0 },
	};
	const char *text;
	values_forget(zones->pages, ZONE_SUM_COUNT);
	file_cache_read(host->files, host->proc_fd, "", "zoneinfo", &text);
	for (const char *line = text; *line; line = next_line(line)) {
		line += strspn(line, " ");
		size_t length = strcspn(line, ": \n");
		keyed_take(keys, line, length, line + length + (line[length] == ':'), zones->pages);
	}
	int64_t bytes = (int64_t)strlen(text);
	if (bytes > LARGE_ZONEINFO_BYTES)
		zones->due_clock_ms = now_ms + bytes / ZONEINFO_BYTES_PER_MS;
}

/* These two counts are of all network namespaces. */
static bool parse_sockstat(const char *text, int64_t *slots)
{
	for (; *text; text = next_line(text)) {
		bool has_pages = text_after(text, "TCP:") || text_after(text, "UDP:");
		int64_t bytes = has_pages ? bytes_of_pages(number_labelled(text, " mem ")) : UNKNOWN;
		if (bytes != UNKNOWN && slots[HOST_socket_bytes] < INT64_MAX / 16)
			slots[HOST_socket_bytes] = or_zero(slots[HOST_socket_bytes]) + bytes;
	}
	return true;
}

/* NAME TYPE VALUE. These buffers are whole pages; the rest of the cache is in slab or vmalloc. */
static bool parse_zfs_buffers(const char *text, int64_t *slots)
{
	static const struct key keys[] = {
		{ "scatter_data_size", HOST_zfs_bytes },
		{ "scatter_chunk_waste", HOST_zfs_bytes },
		{ NULL, 0 },
	};
	for (; *text; text = next_line(text)) {
		size_t length = strcspn(text, " \n");
		const char *value = text + length;
		scan_number(&value);
		keyed_take(keys, text, length, value, slots);
	}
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

struct source {
	const char *path;
	bool (*parse)(const char *text, int64_t *slots);
	bool is_optional;
};

static const struct source sources[] = {
	{ "meminfo", parse_meminfo },
	{ "vmstat", parse_vmstat },
	{ "net/sockstat", parse_sockstat, .is_optional = true },
	{ "spl/kstat/zfs/abdstats", parse_zfs_buffers, .is_optional = true },
	{ "stat", parse_stat },
	{ "loadavg", parse_loadavg },
};

static int host_read(const struct host *host, void *state, struct sample *sample, struct error *err)
{
	int64_t slots[SLOT_COUNT];
	values_forget(slots, SLOT_COUNT);
	bool has_any = false;
	int first_failure = 0;
	for (const struct source *source = sources; source < sources + ARRAY_SIZE(sources); source++) {
		const char *text;
		int code = file_cache_read(host->files, host->proc_fd, "", source->path, &text);
		if (code == 0 && !source->parse(text, slots))
			code = -EBADMSG;
		if (source->is_optional)
			continue;
		has_any |= code == 0;
		if (code < 0 && !first_failure)
			first_failure = error_system(err, code, "reading %s/%s", host->config->proc_root,
			                             source->path);
	}
	struct zones *zones = state;
	if (sample->clock_ms >= zones->due_clock_ms)
		read_zones(host, zones, sample->clock_ms);
	if (slots[HOST_mem_total_bytes] != UNKNOWN)
		account(host, zones->pages, slots);
	for (size_t i = 0; i < HOST_FIELD_COUNT; i++)
		if (slots[i] != UNKNOWN)
			sample->host[i] = slots[i];
	return !has_any ? first_failure : first_failure ? COLLECTOR_PARTIAL : 0;
}

static int host_open(const struct host *host, void **state, struct error *err)
{
	*state = xcalloc(1, sizeof(struct zones));
	return 0;
}

const struct collector host_collector = {
	.name = "host",
	.remedy = "Mount the whole of /proc (no subset=pid), or point host.proc_root at it.",
	.open = host_open,
	.read = host_read,
	.close = free,
};
