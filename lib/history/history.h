/* The past of the host, a process, a service or a cgroup, reduced to what a chart can show. */
#pragma once

#include "lib/history/types.h"
#include "lib/store/directory.h"

/* A subject that was never seen has no points, and that is no failure. Damaged segments are left out. Free
 * the history in any case. */
int history_read(const struct store *store, const struct history_query *query, struct history *out,
                 struct error *err);
void history_free(struct history *history);
#define SCOPED_HISTORY __attribute__((cleanup(history_free))) struct history

/* By the id of its field, or NULL. */
const struct track *history_track(const struct history *history, const char *id);
