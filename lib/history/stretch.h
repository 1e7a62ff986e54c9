/* The part of one file that a query concerns. */
#pragma once

#include "lib/history/types.h"
#include "lib/store/parts.h"
#include "lib/store/spans.h"

struct stretch {
	struct part part;
	struct span span;
	int64_t last_event_seq;
	uint64_t run;            /* a hash of part_run(), or 0 */
	bool is_whole_file;      /* and a thinned one, so that its totals apply */
	bool is_continued;       /* the next begins with the next sample, and has the same ids */
	bool precedes_unthinned; /* the next is not thinned */
};

static inline bool stretch_is_thinned(const struct stretch *stretch)
{
	return stretch->span.step_ms != UNKNOWN;
}

/* -ENODATA if there is nothing to read. A query for a bare pid gets the start_ticks of the first process that
 * is found, so segments must be offered newest first. */
int stretch_narrow_to_process(sqlite3 *db, struct history_query *query, struct stretch *stretch,
                              struct error *err);

/* Leaves the `id` and `pid` of the subject's processes, for a cgroup also of those below it, in the temporary
 * table `own`. */
int stretch_choose_processes(sqlite3 *db, const struct history_query *query, struct error *err);
