/* What kmem.bpf.c and trace.c share. */
#pragma once

#include <linux/types.h>

enum {
	KMEM_SLOT_BITS = 13,
	KMEM_SLOTS = 1 << KMEM_SLOT_BITS,
	KMEM_FRAMES = 52,
	KMEM_CPU_ROWS = 256,
	KMEM_NAME_SIZE = 32,
	KMEM_SYMBOL_SIZE = 256,
	KMEM_SIZE_CLASSES = 4096,
	KMEM_LARGE = 0, /* the class of kmalloc's blocks that are whole pages, outside any cache */
	KMEM_LARGEST_CACHED = 8192,
	KMEM_WEIGHT_ONE = 256,
	KMEM_THINNING_ONE = 1 << 16,
};

/* Caches that share a class are told apart later. */
static inline __u32 kmem_size_class(__u64 size)
{
	return 1 + (size / 8) % (KMEM_SIZE_CLASSES - 1);
}

/* The places of a tracepoint's arguments, or 0 for one that it lacks. All begin with the call site and the
 * object. */
struct kmem_signature {
	__u32 size, cache, flags;
};

/* Constant once the programs are loaded. */
struct kmem_layout {
	struct kmem_signature kmalloc, cache_alloc;
	__u32 cache_size_offset, cache_name_offset; /* in struct kmem_cache */
	char symbol_format[8];
};

struct kmem_allocation {
	__u64 address, call_site, time_ns, cgroup_id;
	__u32 size, pid, frame_count;
	__u32 weight; /* the allocations that it stands for, times KMEM_WEIGHT_ONE */
	__u32 is_kmalloc;
	char comm[16];
	char cache[KMEM_NAME_SIZE]; /* empty if the tracepoint does not say */
	__u64 frames[KMEM_FRAMES];
};

struct kmem_state {
	/* The sampled objects that are still allocated, by a hash of their address. It needs no lock, and a
	 * free costs one load. */
	__u64 watched[KMEM_SLOTS];
	struct kmem_counters {
		__u64 events, chosen, samples, sample_ns;
		__u64 rest_of_cache_line[4];
	} counters[KMEM_CPU_ROWS];
	__u8 is_wanted[KMEM_SIZE_CLASSES];
	__u32 epoch;
	/* A source that allocates N times in an epoch has one in N * thinning / KMEM_THINNING_ONE sampled. */
	__u32 thinning;
	__s32 samples_left; /* in this epoch */
	char symbol[KMEM_SYMBOL_SIZE];
};
