/* The detector's view of one subject: a series for each of its signals. */
#pragma once

#include "agent/escalation/rlimits.h"
#include "agent/tracking/family.h"
#include "detectors/lazy_free.h"
#include "detectors/trend.h"
#include "lib/model/incident.h"

enum __attribute__((packed)) watch_kind {
	WATCH_PROCESS,
	WATCH_LIVES, /* a program whose processes end too soon to be judged one by one */
	WATCH_CGROUP,
	WATCH_HOST,
};

struct judged_series {
	enum signal signal;
	bool was_confirmed; /* by the last review */
	struct trend trend;
};

/* Memory PSI in percent, smoothed over about a minute. */
struct pressure {
	double some, full;
	int64_t last_some, last_full, last_ms;
};

/* What a cgroup or the host holds that something more specific owns. Summed anew in every sample. */
struct owned {
	int64_t memory_bytes, shared_bytes, kernel_bytes;
	int processes;
	int64_t largest_mapping_bytes; /* of shared memory, in any one member process */
	double leak_bytes_per_hour;    /* of all confirmed leaks within it */
	/* The rises that incidents within it explain. */
	double shared_bytes_per_hour, kernel_bytes_per_hour, lives_bytes_per_hour;
};

/* What the inspector has learned of a subject so far. */
struct inspection_result {
	bool is_ready; /* a round has ended, or has timed out */
	struct rlimits rlimits;
	struct lazy_doubt lazy_doubt;
	struct inspection *report; /* of the last round; NULL before the first */
};
extern const struct inspection_result not_inspected;

/* What a process's series are measured from. A saved history goes on only from the same. */
struct origin {
	/* As they were once the process had started up. The first is UNKNOWN until then. */
	int64_t private_bytes, shared_bytes, vsize_bytes;
	int64_t lazy_offset_bytes; /* lazily freed memory that the history counts as used */
};

/* As it was last seen: a process that is exiting has no heap to read. */
struct last_heap {
	int64_t used_bytes, limit_bytes; /* 0 if unknown */
	enum runtime runtime;
	bool is_minor_part; /* a Go program's heap is smaller than the rest of its memory */
};

/* Only a process that may have a runtime has one. */
struct watched_heap {
	struct floors *allocation;     /* of a JVM on ZGC, between its cycles; may be NULL */
	struct floors *old_generation; /* of Node.js; may be NULL */
	struct last_heap last;
};

/* Of a cgroup, the host, or one of the host's pools. */
struct watched_group {
	struct owned owned;
	struct pressure pressure;
	enum signal pool; /* the one signal of a WATCH_HOST */
	int64_t ram_bytes;
	int departures; /* of a cgroup's processes, in this sample */
};

/* Every process has one, so what few of them need is behind a pointer. */
struct watch {
	enum watch_kind kind;
	bool wants_inspection;
	uint8_t series_count;
	uint32_t build; /* see struct trend_options */
	struct family *family;
	struct process *process;      /* for WATCH_LIVES, the largest one alive, if any is */
	struct cgroup *cgroup;        /* itself, or where the process is charged; may be NULL */
	const struct policy *policy;  /* one of the tracker's; all 0 until the rules are applied */
	uint64_t role;                /* see struct process */
	struct judged_series *series; /* &only_series, until there are two */
	struct judged_series only_series;
	struct tracked_incident *incident;
	const struct inspection_result *inspected; /* the inspector's, or &not_inspected */
	union {
		struct watched_heap *heap;   /* of a WATCH_PROCESS; may be NULL */
		struct watched_group *group; /* of a WATCH_CGROUP or a WATCH_HOST */
	};
	/* These are 0 unless it is a WATCH_PROCESS. */
	struct origin origin;
	int64_t last_private_bytes;
	int64_t lagged_ms;                      /* when its resident size was last inexact, or 0 */
	int64_t counted[PROCESS_COUNTER_COUNT]; /* the counters, as its family has them */
};

struct watch_list {
	struct watch **items;
	size_t count, capacity;
};

/* NULL for a kernel thread, and until the process has an identity. */
static inline struct watch *process_watch(const struct process *process)
{
	return process->subject.user_data;
}

static inline struct watch *cgroup_watch(const struct cgroup *cgroup)
{
	return cgroup->subject.user_data;
}

static inline const struct watched_heap *watch_heap(const struct watch *watch)
{
	static const struct watched_heap none;
	return watch->kind == WATCH_PROCESS && watch->heap ? watch->heap : &none;
}

struct watch *watch_new(enum watch_kind kind, struct family *family);
/* Finds it, or makes it. */
struct watch *watch_of_lives(struct family *family);
void watch_free(struct watch *watch);

/* NULL if it has none. */
static inline struct judged_series *watch_find_series(const struct watch *watch, enum signal signal)
{
	for (int i = 0; i < watch->series_count; i++)
		if (watch->series[i].signal == signal)
			return &watch->series[i];
	return NULL;
}

/* The trend is left for the caller to initialise. */
struct judged_series *watch_add_series(struct watch *watch, enum signal signal);
double watch_min_growth(const struct watch *watch, enum signal signal);
struct trend_options watch_options(const struct watch *watch, enum signal signal);

/* The open incident that speaks for the subject: its own, or that of its program. NULL if there is none, or
 * no watch. */
struct tracked_incident *watch_incident(const struct watch *watch);
/* What rules are matched against. */
struct rule_subject watch_subject(const struct watch *watch);
/* The worst state of its series, or STATE_WARMING if it has none. */
enum state watch_state(const struct watch *watch);
/* Names the subject for as long as the store's clock keeps its offset, which `epoch` stands for. The caller
 * frees it. */
char *watch_key(const struct watch *watch, const char *epoch);
