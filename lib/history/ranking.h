/* Subjects with what they used in a range, in the order of who used most. It keeps only those that can be
 * among the first, however many came and went. No I/O. */
#pragma once

#include "lib/history/types.h"

// clang-format off
#define RANKING_ORDERS(X) \
	X(SIZE,   "size")   /* at the end; those that have gone follow, by their peak */ \
	X(GROWTH, "growth") /* up to the end, or for those that have gone up to their peak */ \
	X(RISE,   "rise")   /* up to the peak */ \
	X(CPU,    "cpu") \
	X(WAIT,   "wait")   /* for a CPU, or at a limit on it */ \
	X(IO,     "io")     /* bytes in both directions */ \
	X(BUSY,   "busy")   /* a disk's time, or how full a file system was at most */
// clang-format on
#define AS_RANKING_ORDER(constant, name) RANK_BY_##constant,
enum ranking_order { RANKING_ORDERS(AS_RANKING_ORDER) RANK_ORDER_COUNT };
extern const char *const ranking_order_names[RANK_ORDER_COUNT];

struct ranking_query {
	enum history_kind kind; /* not the host */
	int64_t begin_ms, end_ms;
	const char *match;   /* words, each part of one of its names or of its pid; may be NULL */
	const char *service; /* only the processes of this one; may be NULL */
	size_t limit;
};

static inline bool ranking_is_search(const struct ranking_query *query)
{
	return query->match || query->service;
}

/* A process, the processes of a service, a cgroup or a device. Its bytes are those of tracks_level(). */
struct ranked {
	char *key; /* unique within the kind: the name, or a process's pid and start */
	char *name, *service, *type, *label;
	pid_t pid;
	int64_t start_ticks;
	int64_t first_bytes, last_bytes, peak_bytes; /* the first of a new process is what it inherited */
	double peak_fullness;
	int64_t first_ms, last_ms; /* between which it was counted; UNKNOWN if it had gone before the range */
	int members;               /* as it was last seen */
	bool is_new, is_gone;

	int64_t frame; /* the last that counted it */
	int holders;   /* it stays while it has any */
	double rank;
	bool is_kept;

	int64_t values[]; /* by the kind's stored fields: what a counter rose by, and a gauge's last value */
};

struct ranking {
	enum history_kind kind;
	size_t limit; /* so many are kept in each order */
	struct ranked **items;
	size_t count, capacity;
	int64_t first_ms, last_ms; /* of the range's samples; UNKNOWN if there is none */
	bool is_thinned;           /* samples were passed over, so a peak may be missing */
	int64_t resolution_ms;     /* as in struct history */

	void *by_key;
	size_t prune_at, dropped[RANK_ORDER_COUNT];
	double bar[RANK_ORDER_COUNT]; /* what the last had that was kept of those that have gone */
	bool has_bar;
	uint64_t counters[RANK_ORDER_COUNT]; /* a bit for each field that counts in it */
};

void ranking_init(struct ranking *ranking, enum history_kind kind, size_t limit);
void ranking_free(struct ranking *ranking);
#define SCOPED_RANKING __attribute__((cleanup(ranking_free))) struct ranking

/* Finds or adds it. Others that have no holder may be dropped. */
struct ranked *ranking_at(struct ranking *ranking, const char *key);

/* Drops those that have gone and cannot be among the first. It happens by itself from time to time. */
void ranking_prune(struct ranking *ranking);

/* At most what a process had that came and went. Each may be UNKNOWN. */
struct ranking_bounds {
	int64_t peak_bytes, cpu_us, wait_us, io_bytes;
};
/* Once there is a bar, one must pass it in some figure. */
struct ranking_bounds ranking_bar(const struct ranking *ranking);
/* Counts so many that did not. */
void ranking_count_passed(struct ranking *ranking, size_t count);
/* Gives whether it would be dropped, and if so counts it as that. */
bool ranking_pass_over(struct ranking *ranking, const struct ranking_bounds *bounds);

bool ranking_order_applies(enum history_kind kind, enum ranking_order order);
/* In bytes, seconds or a share. NaN if it has no such figure. */
double ranking_amount(const struct ranking *ranking, const struct ranked *ranked, enum ranking_order order);
/* Puts those with a figure first, and gives their number. `*total` includes those that were dropped. */
size_t ranking_sort(struct ranking *ranking, enum ranking_order order, size_t *total);
