/* The part of one segment that a query concerns. */
#pragma once

#include "lib/history/types.h"
#include "lib/store/sql.h"

struct stretch {
	int64_t segment;
	int64_t first_seq, last_seq;
	int64_t begin_ms, end_ms;
};

/* Fills in all but `segment`. Both give -ENODATA if there is nothing to read. */
int stretch_find(sqlite3 *db, const struct history_query *query, struct stretch *stretch, struct error *err);
/* A query for a bare pid gets the start_ticks of the first process that is found, so segments must be offered
 * newest first. */
int stretch_narrow_to_process(sqlite3 *db, struct history_query *query, struct stretch *stretch,
                              struct error *err);

/* Leaves the `id` and `pid` of the subject's processes, for a cgroup also of those below it, in the temporary
 * table `own`. */
int stretch_choose_processes(sqlite3 *db, const struct history_query *query, struct error *err);
