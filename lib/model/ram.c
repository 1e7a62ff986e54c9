#include "lib/model/ram.h"

#include <sys/param.h>

RECORD_TYPE(memory_part, MEMORY_PART_FIELDS)
RECORD_TYPE(memory_tree, MEMORY_TREE_FIELDS)

/* UNKNOWN only if the whole is. */
static int64_t without(int64_t whole, int64_t part)
{
	return whole == UNKNOWN ? UNKNOWN : or_zero(difference(MAX(whole, 0), MAX(part, 0)));
}

/* A damaged store can hold any number. */
static int64_t sum(int64_t needed, int64_t optional)
{
	return plus_optional(MIN(needed, INT64_MAX / 2), MIN(MAX(optional, 0), INT64_MAX / 2));
}

bool ram_divide(const int64_t *host, int64_t shares[RAM_SHARE_COUNT])
{
	int64_t left = host[HOST_mem_total_bytes];
	if (left <= 0 || host[HOST_mem_free_bytes] == UNKNOWN || host[HOST_anon_bytes] == UNKNOWN ||
	    host[HOST_cached_bytes] == UNKNOWN)
		return false;
	const int64_t claims[RAM_MISCELLANEOUS] = {
		[RAM_ANONYMOUS] = host[HOST_anon_bytes],
		[RAM_SHARED] = host[HOST_shmem_bytes],
		[RAM_PAGE_CACHE] = sum(without(host[HOST_cached_bytes], host[HOST_shmem_bytes]),
		                       host[HOST_buffers_bytes]),
		[RAM_FREE] = host[HOST_mem_free_bytes],
		[RAM_HUGE_PAGES] = host[HOST_hugetlb_bytes],
		[RAM_SLAB_RECLAIMABLE] = host[HOST_slab_reclaimable_bytes],
		[RAM_SLAB_UNRECLAIMABLE] = host[HOST_slab_unreclaimable_bytes],
		[RAM_PAGE_TABLES] = sum(host[HOST_page_tables_bytes], host[HOST_secondary_tables_bytes]),
		[RAM_STACKS] = host[HOST_kernel_stack_bytes],
		/* Stacks come from vmalloc, on all common kernels. */
		[RAM_VMALLOC] = without(host[HOST_vmalloc_bytes], host[HOST_kernel_stack_bytes]),
		[RAM_PERCPU] = host[HOST_percpu_bytes],
		[RAM_ZRAM] = host[HOST_zram_bytes],
		[RAM_ZSWAP] = host[HOST_zswap_bytes],
		[RAM_SWAP_CACHE] = host[HOST_swap_cache_bytes],
		[RAM_GPU] = host[HOST_gpu_bytes],
		[RAM_ZFS] = host[HOST_zfs_bytes],
		[RAM_FREE_PER_CPU] = host[HOST_free_per_cpu_bytes],
		[RAM_SOCKETS] = host[HOST_socket_bytes],
		[RAM_BALLOON] = host[HOST_balloon_bytes],
	};
	for (enum ram_share share = 0; share < RAM_MISCELLANEOUS; share++) {
		shares[share] = claims[share] < 0 ? UNKNOWN : MIN(claims[share], left);
		left -= or_zero(shares[share]);
	}
	/* The collector knew of more than it recorded. */
	shares[RAM_UNEXPLAINED] =
		host[HOST_unaccounted_bytes] < 0 ? left : MIN(host[HOST_unaccounted_bytes], left);
	shares[RAM_MISCELLANEOUS] = left - shares[RAM_UNEXPLAINED];
	return true;
}
