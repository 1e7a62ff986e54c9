/* A question about the past, and its answer. */
#pragma once

#include "lib/model/sample.h"

enum { HISTORY_MAX_POINTS = 2000, HISTORY_MAX_EVENTS = 200 };

/* Thinned files have these numbers in the table `total`. */
enum history_kind {
	HISTORY_HOST,
	HISTORY_PROCESS,
	HISTORY_SERVICE,
	HISTORY_CGROUP,
	/* The devices, in the order of enum device_kind. */
	HISTORY_DISK,
	HISTORY_INTERFACE,
	HISTORY_NETNS,
	HISTORY_FILESYSTEM,
	HISTORY_KIND_COUNT
};
extern const char *const history_kind_names[HISTORY_KIND_COUNT];
_Static_assert(HISTORY_KIND_COUNT - HISTORY_DISK == DEVICE_KIND_COUNT, "each kind of device has a history");

static inline bool history_is_of_processes(enum history_kind kind)
{
	return kind == HISTORY_PROCESS || kind == HISTORY_SERVICE;
}

struct history_query {
	enum history_kind kind;
	pid_t pid;
	int64_t start_ticks;      /* 0 for the last process that had the pid within the range */
	const char *name;         /* of the service or the device, or the cgroup's path; no glob */
	const char *program;      /* narrows a service to one of its programs; may be NULL */
	int64_t begin_ms, end_ms; /* wall time, both included */
	size_t points;            /* at most; from 1 to HISTORY_MAX_POINTS */
};

/* NaN where nothing is known. */
struct spread {
	double low, mean, high;
};

/* One quantity: a field of the subject, summed over the processes of a service, or one from tracks.c. */
struct track {
	const struct field *field; /* a counter is given as its rise per second */
	struct spread *values;     /* one for each point */
	double last;               /* the last value that was known, or NaN */
};

struct history_point {
	int64_t time_ms; /* the middle of its samples */
	bool after_gap;  /* the recording or the subject was away since the point before */
};

struct history {
	int64_t begin_ms, end_ms; /* the part of the range that was recorded; UNKNOWN if none was */
	int64_t last_seen_ms;     /* of a subject that had gone by the end of the range; else UNKNOWN */
	int64_t step_ms;          /* what one point covers */
	int64_t samples;          /* that were read */
	bool is_thinned;          /* there were too many, so runs of them were read at even distances */
	int64_t resolution_ms; /* the longest time between its samples, where they are old and thinned; else
	                          UNKNOWN */
	struct history_point *points;
	size_t count;
	struct track *tracks;
	size_t track_count;
	/* Oldest first: marks, gaps, OOM kills and the like, and the subject's incidents, starts and exits.
	 */
	struct recorded_event_list events;
	bool lacks_events;       /* only the newest HISTORY_MAX_EVENTS of each kind are kept */
	struct process *process; /* the names of the process, or of a service's newest; may be NULL */
	struct device *device;   /* likewise of a device */
};
