/* Amounts of memory at one moment, by key. An amount may come from a sample.
 *
 * What is sampled follows from a hash of its address, so two censuses look at the same places, and all that
 * has not changed cancels out. The hash also deals the sample into groups. How much those disagree gives the
 * error of an amount, or of a difference, and no object needs to be remembered. */
#pragma once

#include "samplers/hash_table.h"
#include "samplers/target/regions.h"

enum { GROUPS = 16, SIZE_CLASSES = 512, SPARSE_OBJECT_BYTES = 64 << 10 };

struct tally {
	double blocks;
	double bytes; /* a large block counts by the pages that it has, so an array grows within its capacity
	               */
	double size;  /* that the program can use, summed */
	float groups[GROUPS]; /* the sampled part of the bytes */
};

/* The keys below these are size classes. */
enum census_key {
	KEY_USED = SIZE_CLASSES,
	KEY_HEAP, /* the pages of the heaps that can be counted. A trace's has the marked bytes as its size */
	KEY_PRIVATE,
	KEY_SHARED,
	KEY_SHARED_MAPPED,
	KEY_THREADS,
	KEY_UNREACHED_STRUCTURES,
	KEY_DETAIL,        /* of a trace. Its size is 1 if that searched all entries */
	KEY_UNFINISHED_MS, /* the CPU time of a search that followed, and ran out of time */
	KEY_REGION,
	KEY_FIRST_HASHED = KEY_REGION + REGION_COUNT,
};

/* A hashed key says what it stands for. */
enum key_level { LEVEL_TYPE, LEVEL_FAMILY, LEVEL_HOLDER, LEVEL_PATH, LEVEL_LEAF, LEVEL_FIXED };

struct census {
	struct census_row {
		uint64_t key;
		struct tally tally;
	} * items;
	size_t count, capacity;
	struct hash_table by_key;
	double time_s; /* since the boot */
	double cpu_s;
	double cutoff_bytes;     /* a row with a hashed key and fewer bytes may have been dropped */
	double resolution_bytes; /* what one sampled object stands for; 0 if all were counted */
};

/* Exact for small blocks, and eight to each doubling above. */
unsigned size_class(uint64_t bytes);
uint64_t census_key(enum key_level level, uint64_t hash);
enum key_level census_key_level(uint64_t key);

/* The group is a hash of the place that was sampled. */
struct tally tally_of(double bytes, double size, double weight, uint64_t group);
void tally_add(struct tally *tally, const struct tally *other, double factor);
/* The standard error of its bytes. */
double tally_error(const struct tally *tally);

/* The address holds until the next call. */
struct tally *census_at(struct census *census, uint64_t key);
/* NULL if there is no such row. */
const struct tally *census_find(const struct census *census, uint64_t key);
/* 0 if there is no such row. */
double census_bytes(const struct census *census, uint64_t key);
/* What a key has gained at least. */
struct tally census_gain(const struct census *before, const struct census *after, uint64_t key);
void census_free(struct census *census);
