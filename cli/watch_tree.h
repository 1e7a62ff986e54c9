/* The signals of every descendant of this process over a run whose length is not known in advance. */
#pragma once

#include "cli/watch_trace.h"
#include "collectors/collection.h"
#include "detectors/lazy_free.h"
#include "lib/config/rules.h"
#include "lib/series/series.h"

/* One program in one process. */
struct tree_member {
	struct series series[SIGNAL_COUNT]; /* in milliseconds since the run began */
	struct series allocation;           /* of a JVM on ZGC, between its cycles */
	struct series with_heap;            /* of a Go program: its memory with its heap */
	pid_t pid;
	int64_t process_id;
	struct policy policy;
	bool is_jvm, heap_was_seen;
	int64_t heap_presumed_bytes;
	struct heap_trace trace;
	int64_t counted_bytes; /* its size when its lazily freed memory was counted */
	int64_t recount_ms;    /* when that may be again */
	bool was_estimated;    /* the last count was only a bound */
	struct lazy_doubt lazy_doubt;
	int64_t out_of_fds_ms; /* since when it has been at its limit on open files, or 0 */
};

struct tree_members {
	struct tree_member *items;
	size_t count, capacity;
};

struct tree {
	const struct config *config;
	struct collection collection;
	struct tree_members living; /* by PID, as the sample has them */
	struct tree_members ended;
	struct series total; /* of the processes for which no rule allows growth */
	size_t seen;         /* members, the forgotten ones included */
	size_t most_at_once;
};

/* Narrows `config` to what watching needs; it must outlive the tree. Close the tree whatever the result. */
int tree_open(struct tree *tree, struct config *config, struct error *err);
void tree_close(struct tree *tree);

/* Adds a point to every series. Forgets ended processes that lived for less than `shortest_life_ms`. */
void tree_sample(struct tree *tree, int64_t elapsed_ms, int64_t shortest_life_ms);
/* Every descendant as it is now, and this process. Records nothing. */
const struct process_list *tree_list(struct tree *tree, int64_t elapsed_ms);
