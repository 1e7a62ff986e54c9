/* The figures that a runtime keeps about its heap. memfloor-gauges finds their addresses once for each
 * process. Reading them then takes a few bytes, and follows no pointer. */
#pragma once

#include "lib/gauges/hsperf.h"
#include "lib/model/runtime.h"

#include <sys/types.h>

enum gauge {
	GAUGE_LIVE,           /* what the last collection marked */
	GAUGE_USED,           /* with garbage, and without a young generation */
	GAUGE_COMMITTED,      /* the most that can be resident */
	GAUGE_LIMIT,          /* the process dies there */
	GAUGE_COLLECTIONS,    /* a count */
	GAUGE_STACKS,         /* of goroutines */
	GAUGE_GOGC,           /* in percent */
	GAUGE_GOMEMLIMIT,     /* Go collects harder there */
	GAUGE_COUNTERS_START, /* the addresses of what a JVM would put in its hsperfdata file */
	GAUGE_COUNTERS_END,
	GAUGE_COUNT
};

/* A gauge is the sum of its terms. */
struct gauge_term {
	uint64_t address;
	uint8_t gauge;
	uint8_t is_32_bit, is_subtracted;
};

enum { MAX_GAUGE_TERMS = 12 };

struct gauge_map {
	int32_t runtime;
	uid_t owner; /* of the process's files in /proc. After a change of user, nothing is read */
	int32_t gc, is_pretouched; /* of a JVM */
	uint32_t count;
	struct gauge_term terms[MAX_GAUGE_TERMS];
};

/* memfloor-gauges writes one for each process, in the order of its arguments. With -EAGAIN, the map may be
 * of use already, and gain terms later. */
struct gauge_answer {
	uint32_t version;
	int32_t pid, code;
	struct gauge_map map;
};
enum { GAUGE_ANSWER_VERSION = 1 };

void gauge_map_add(struct gauge_map *map, struct gauge_term term);
bool gauge_map_is_valid(const struct gauge_map *map);

/* An open address space, of which only resident pages are read. */
struct gauge_reader {
	int memory_fd, pagemap_fd;
};
void gauge_reader_close(struct gauge_reader *reader);
#define SCOPED_GAUGE_READER __attribute__((cleanup(gauge_reader_close))) struct gauge_reader

/* These can block. `process_fd` is the directory in /proc. -ESTALE if the map is no longer this process's. */
int gauge_reader_open(struct gauge_reader *reader, int process_fd, const struct gauge_map *map);
/* -ENOMEM if a page is not resident. */
int gauge_reader_copy(const struct gauge_reader *reader, uint64_t address, void *out, size_t length);
/* A gauge that has no terms, or is negative or absurd, is UNKNOWN. */
int gauges_read(const struct gauge_reader *reader, const struct gauge_map *map, int64_t values[GAUGE_COUNT]);
