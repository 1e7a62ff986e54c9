/* Works out from successive readings of a JVM's counters how much of its heap is live, and how much of its
 * memory is not heap. docs/jvm.md explains the method. */
#pragma once

#include "lib/gauges/hsperf.h"

/* Start from { 0 }. */
struct jvm_heap {
	struct hsperf last;
	bool has_reading;

	bool has_floor, knows_marked;
	int64_t floor;
	int64_t collected;   /* what the last major collection left */
	int64_t confirmed;   /* as live; the rest of the floor is presumed */
	int64_t low;         /* the least retained since the last major collection */
	int young_to_settle; /* collections until that one has freed what it will */
	/* What it freed, and how many young collections had promoted that. */
	int64_t garbage, garbage_young_pauses;
	int64_t peak_retained, low_at_young_pause, confirmed_at_young_pause;

	int64_t native;
	int64_t peak_used, peak_old, peak_young;
	bool may_be_all_touched;
};

/* `private_bytes` is the process's anonymous plus swapped memory, from just before the reading. */
void jvm_heap_update(struct jvm_heap *heap, const struct hsperf *now, int64_t private_bytes);

/* UNKNOWN before the first collection. */
int64_t jvm_heap_floor(const struct jvm_heap *heap);
/* The part of the floor that has only outlived young collections, and so may be garbage. */
int64_t jvm_heap_presumed(const struct jvm_heap *heap);
/* What was allocated between the last two cycles, if the floor includes some of that. Otherwise 0. */
int64_t jvm_heap_allocated(const struct jvm_heap *heap);
int64_t jvm_heap_limit(const struct jvm_heap *heap);
/* The part of `private_bytes` that is heap, or the collector's tables for it. */
int64_t jvm_heap_resident(const struct jvm_heap *heap, int64_t private_bytes);
