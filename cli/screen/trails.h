/* The recent past of every process, service and cgroup in a few points, for sparklines and growth. */
#pragma once

#include "lib/model/sample.h"
#include "lib/store/catalog.h"

enum { TRAIL_POINTS = 16 }; /* the last is the present */

/* The anonymous and swapped memory of all subjects in one sample. */
struct glimpse {
	int64_t seq;               /* 0 if nothing was recorded around its time */
	struct trail_entry *table; /* hashed; NULL until it has been read */
	size_t size;
};

/* Start from { 0 }. */
struct trails {
	struct glimpse glimpses[TRAIL_POINTS];
	int64_t span_ms; /* from the first glimpse to the present */
	bool is_complete;
};

/* Keeps the glimpses that still serve, and reads nothing. */
void trails_move(struct trails *trails, const struct catalog *catalog, size_t index, int64_t span_ms,
                 const struct sample *now);
/* Reads those that are lacking. */
void trails_complete(struct trails *trails, const struct store *store);
void trails_free(struct trails *trails);
/* NaN where the subject was not there. */
void trails_get(const struct trails *trails, uint64_t key, double points[TRAIL_POINTS]);

uint64_t trail_key_of_process(const struct process *process);
/* For a service, or a cgroup's path. */
uint64_t trail_key_of_name(const char *name, bool is_cgroup);
