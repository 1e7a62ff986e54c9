/* The recent past of every process, service and cgroup in a few points, for sparklines and growth. */
#pragma once

#include "lib/model/sample.h"
#include "lib/store/catalog.h"

enum { SPARKLINE_POINTS = 16 }; /* the last is the present */

/* The anonymous and swapped memory of all subjects in one sample. */
struct memory_table {
	int64_t seq;                  /* 0 if nothing was recorded around its time */
	struct memory_entry *entries; /* hashed; NULL until it has been read */
	size_t size;
};

/* Start from { 0 }. */
struct sparklines {
	struct memory_table tables[SPARKLINE_POINTS];
	int64_t span_ms; /* from the first table to the present */
	bool is_complete;
};

/* Keeps the tables that still serve, and reads nothing. */
void sparklines_move(struct sparklines *sparklines, const struct catalog *catalog, size_t index,
                     int64_t span_ms, const struct sample *now);
/* Reads those that are lacking. */
void sparklines_complete(struct sparklines *sparklines, const struct store *store);
void sparklines_free(struct sparklines *sparklines);
/* NaN where the subject was not there. */
void sparklines_get(const struct sparklines *sparklines, uint64_t key, double points[SPARKLINE_POINTS]);

uint64_t subject_key_of_process(const struct process *process);
/* For a service, or a cgroup's path. */
uint64_t subject_key_of_name(const char *name, bool is_cgroup);
