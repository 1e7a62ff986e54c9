/* Amounts of memory at one moment, by key. An amount may be estimated from a sample.
 *
 * A hash of the address decides what is sampled, so two censuses read the same places and whatever has not
 * changed cancels out. The hash also splits the sample into groups. Their variance gives the standard error
 * of an amount or of a difference, without remembering any object. */
#pragma once

#include "samplers/hash_table.h"
#include "samplers/target/regions.h"

enum { GROUPS = 16, SIZE_CLASSES = 512, SPARSE_OBJECT_BYTES = 64 << 10 };

struct tally {
	double blocks;
	/* A large block counts by its touched pages, so an array is seen to grow within its capacity. */
	double bytes;
	double size;          /* the usable size of all the blocks */
	float groups[GROUPS]; /* the sampled part of the bytes */
};

/* Keys below SIZE_CLASSES are size classes. Where a row is a plain number, that is kept in its `bytes`. */
enum census_key {
	KEY_USED = SIZE_CLASSES,
	KEY_HEAP, /* the pages of the countable heaps; in a trace, `size` is what the GC last marked */
	KEY_PRIVATE,
	KEY_SHARED,
	KEY_SHARED_MAPPED,
	KEY_THREADS,
	KEY_UNREACHED_STRUCTURES,
	KEY_DETAIL,        /* of a trace; `size` is 1 if it searched all entries */
	KEY_UNFINISHED_MS, /* CPU time of a snapshot that was begun after this census and abandoned */
	KEY_REGION,
	KEY_FIRST_HASHED = KEY_REGION + REGION_COUNT,
};

/* What a hashed key stands for; see struct holding. LEVEL_FIXED is that of the keys above. */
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
/* A lower bound: a row that `before` lacks may have been just below its cutoff. */
struct tally census_gain(const struct census *before, const struct census *after, uint64_t key);
void census_free(struct census *census);
