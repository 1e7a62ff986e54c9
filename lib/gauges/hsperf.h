/* The counters that a HotSpot JVM publishes in its hsperfdata file. The bytes are untrusted. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
	HSPERF_MAX_BYTES = 2 * 1024 * 1024, /* the most that -XX:PerfDataMemorySize allows */
	HSPERF_COLLECTORS = 3,
};

enum gc_kind {
	GC_UNKNOWN,
	GC_STOP_THE_WORLD, /* Serial and Parallel */
	GC_CMS,
	GC_G1,
	GC_Z,
	GC_SHENANDOAH,
	GC_KIND_COUNT
};

/* A number that is absent or absurd is 0. Sizes are in bytes. */
struct hsperf {
	enum gc_kind gc;
	bool is_pretouched;
	bool is_in_pause;   /* the counts have moved on and the sizes not yet */
	bool is_inferred;   /* from the variables of a JVM that keeps no counters, which say less */
	bool has_no_floor;  /* and in this case nothing of what is in use */
	bool is_warming_up; /* this cycle or the last is one of the three with which ZGC starts */
	bool counts_cycles; /* G1 before Java 11 does not */
	int64_t young_pauses, full_pauses, cycle_pauses;
	int64_t eden_used, survivors_used, young_committed;
	int64_t old_used, old_committed, old_limit;
	int64_t metaspace_committed;
	int64_t allocated_words; /* between the last two collections */
	int64_t marked;          /* by ZGC, in its last cycle. It is no counter */
};

/* -EAGAIN while the JVM is starting, -EBADMSG for anything but version 2 in this machine's byte order. */
int hsperf_parse(const void *bytes, size_t length, struct hsperf *out);
