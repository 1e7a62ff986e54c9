/* Readings of the heap profile that the Go runtime keeps: of each stack, how many of the allocations that it
 * sampled were made and how many freed. */
#pragma once

#include "samplers/heaps/go/image.h"
#include "samplers/target/unwind.h"

enum { GO_MAX_READINGS = 32 };

/* Bytes are scaled up from the samples. */
struct go_amounts {
	double live, freed;                      /* as of the last collection */
	double allocated;                        /* until now */
	double live_variance, turnover_variance; /* that sampling adds to `live`, and to what came and went */
	double live_samples, allocated_samples, live_objects;
};

struct go_site {
	struct call_stack stack; /* of return addresses */
	struct go_amounts at[GO_MAX_READINGS];
};

/* Start from { 0 }. */
struct go_profile {
	struct go_site *items;
	size_t count, capacity;
	struct go_reading {
		double time_s;
		uint64_t collection; /* changes with each one that had a sample to judge */
	} readings[GO_MAX_READINGS];
	size_t reading_count;

	struct {
		struct go_bucket *items;
		size_t count, capacity;
	} buckets;
	struct hash_table by_stack;
	uint64_t head_address, newest_bucket;
	double bytes_per_sample;
	bool knows_rate;
};

/* -ENODATA if the program keeps no profile. */
int go_profile_open(struct go_profile *profile, const struct go_image *image, struct error *err);
/* Adds a reading, unless there is no room for one. `private_bytes` is all that the process has. */
int go_profile_read(struct go_profile *profile, const struct go_image *image, double time_s,
                    double private_bytes, double cpu_limit_s, struct error *err);
/* A stripped program does not show that it has turned its profile off, but then nothing is sampled. */
int go_profile_check_in_use(const struct go_profile *profile, struct error *err);
void go_profile_free(struct go_profile *profile);
