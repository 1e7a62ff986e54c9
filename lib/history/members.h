/* The processes, cgroups or devices of a tally, each with the subject that it counts toward. No I/O. */
#pragma once

#include "lib/history/ranking.h"

#include <sys/queue.h>

/* A start time is worked out from the uptime, which is read somewhat after the sample's time. */
enum { START_SLACK_MS = 2000 };

/* From the store's table of names. Any text but the name may be NULL. */
struct member_names {
	const char *name, *program, *service, *type, *label;
	pid_t pid;
	int64_t start_ticks, started_ms;
	pid_t ppid;
	bool is_other_kind; /* all devices share a table */
};

struct member {
	int64_t id, last_seq, row_seq; /* within a run of the agent */
	char *key;                     /* the same after an exec, and in the next segment */
	struct ranked *subject;        /* NULL if the query leaves it out */
	bool is_born;                  /* within the range, so that its counters began at 0 */
	int64_t born_ms, bytes, mapped_bytes;
	pid_t pid, ppid;
	char *name, *program;
	bool has_ticks; /* a brief process has none */
	bool knows_inheritance;
	LIST_ENTRY(member) same_bucket;
	int64_t values[];
};

struct member_list {
	struct member **items;
	size_t count, capacity;
};

/* Values from before the base sample are only noted. Growth and counters count from it. */
enum tally_phase { PHASE_BEFORE, PHASE_BASE, PHASE_WITHIN };

enum { PID_BUCKETS = 1024 };

struct members {
	const struct ranking_query *query;
	struct ranking *ranking;
	enum tally_phase phase;
	int64_t frame, base_ms;
	struct member_list present;              /* by id */
	struct member_list departed;             /* each may yet get an exit, or a successor with its key */
	size_t next_departed;                    /* where a search begins, as they are wanted in order */
	LIST_HEAD(, member) by_pid[PID_BUCKETS]; /* all that have not been freed */
};

/* It is in neither list. `is_arrival` says that it was not there a sample ago, where its names cannot. */
struct member *member_new(struct members *members, int64_t id, const struct member_names *names,
                          bool is_arrival);
void member_free(struct member *member);
void member_take_row(struct members *members, struct member *member, const int64_t *values);
/* Counts it as last seen then. */
void member_take_last(struct members *members, struct member *member, int64_t time_ms);
/* `values` has only the counters and the peak. */
void member_take_exit(struct members *members, struct member *member, const int64_t *values);
void member_take_peak(struct member *member, int64_t bytes);
/* Of a file system that had that much in use at some time. */
void member_take_fullness(struct member *member, int64_t used_bytes);

/* Among the present; NULL if it is not there. */
struct member *members_find(const struct members *members, int64_t id);
void members_add(struct members *members, struct member *member);
/* Frees those of the present that had gone before `seq`. */
void members_drop_ended(struct members *members, int64_t seq);
/* The subject of a service that has no members here. NULL if the query leaves it out. */
struct ranked *members_service(struct members *members, const char *name);
/* Removes it from the departed. NULL if it is not there. */
struct member *members_claim(struct members *members, int64_t id);
/* Counts those that are present toward their subjects. */
void members_count(struct members *members, int64_t time_ms);
void member_list_clear(struct member_list *list);
