/* What the BPF program and the sampler share. Every array is mapped into both. */
#pragma once

#include "samplers/target/registers.h"

#include <linux/types.h>

enum {
	NURSERY_SLOTS = 2048,
	STACK_PAGE_BYTES = 4096, /* the least that any kernel maps */
	STACK_PAGES = 3,
	SITES = 4096,
	EVICTORS = 256,
	MAX_WATCHED = 32768,
	MAX_ENTRIES = 256,
	MAX_RETURN_SITES = 8192,
	MAX_PROBES = 16384, /* a power of two, which the verifier can follow as a bound */
	COUNTER_ROWS = 64,
	SLOT_BEING_FILLED = 1,
};

/* What a probe's two registers mean. */
enum probe_role {
	ROLE_ALLOCATE,        /* size */
	ROLE_ALLOCATE_ARRAY,  /* count, size */
	ROLE_ALLOCATE_INTO,   /* where the address goes, size */
	ROLE_REALLOCATE,      /* old address, size */
	ROLE_CONSTRUCT_BLANK, /* nothing; it returns an object that the caller fills in */
	ROLE_CONSTRUCT,       /* nothing; it returns an object of the runtime */
	ROLE_FREE,            /* address */
	ROLE_RETURN_SITE,     /* result; the probe is in the caller, after the call */
};

enum block_source { SOURCE_GLIBC, SOURCE_OTHER_ALLOCATOR, SOURCE_KERNEL, SOURCE_MUSL };

/* Each probe tells the one program what it is. */
union probe_cookie {
	__u64 word;
	struct {
		__u8 role : 4, source : 2;
		__u8 stepped : 1; /* the kernel single-steps this instruction, which costs ten times more */
		__u8 registers[2];
		__u8 distance;      /* from the entry or the return address */
		__u16 pushed_bytes; /* since there */
		__u16 index;
	};
};

struct probe_counters {
	__u64 emulated, stepped, recorded, dropped;
} __attribute__((aligned(64)));

/* An object of the runtime as it was made. Its free is never seen, so this tells it from the next at its
 * address. */
struct object_head {
	__u64 words[10];
	__u8 is_object, is_complete;
};

/* A block from its allocation until it is freed or the sampler takes it over. Most are freed at once and
 * never leave the kernel. */
struct newborn {
	__u64 address;     /* 0 for an empty slot */
	__u64 turned_away; /* the last block that found the slot taken: new too, though not recorded */
	__u64 bytes;
	struct object_head object;
	__u32 round;
	__u16 site;
	__u8 source;
	__u8 replaces; /* it took the place of an old block that its thread had just freed */
	__u8 resized;
};

struct newborn_stack {
	__u64 registers[REGISTER_COUNT];
	__u64 return_address, bytes;
	__u8 copy[STACK_PAGES * STACK_PAGE_BYTES];
};

/* A call of free, and how many blocks it has freed that were not new. */
struct evictor {
	__u64 return_address;
	__s64 frees;
};

struct probe_hits {
	__u32 all, returns;
};

struct probe_state {
	__u32 burst;     /* 0 between bursts */
	__u32 recording; /* off near the end of a burst, when only frees still matter */
	__u32 round;     /* advanced by each harvest */
	__u32 return_site_count;
	__u64 runtime_start, runtime_bytes;
	__u64 address_mask;                           /* of a return address */
	struct probe_counters counters[COUNTER_ROWS]; /* by CPU */
	struct newborn nursery[NURSERY_SLOTS];
	__u32 site_births[SITES]; /* a site is a hash of caller, stack depth and size */
	struct evictor evictors[EVICTORS];
	__u8 freed[MAX_WATCHED];
	__u64 return_sites[MAX_RETURN_SITES]; /* in the order in which they were first seen */
	struct probe_hits hits[MAX_PROBES];   /* since the links were last closed */
};
