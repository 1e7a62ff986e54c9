/* Goes through the segments that a question concerns, within a limit of time. */
#pragma once

#include "lib/history/stretch.h"
#include "lib/store/directory.h"

struct reading {
	const struct store *store;
	int64_t deadline_ms;
	struct {
		struct stretch *items; /* newest first */
		size_t count, capacity;
	} stretches;
	int64_t frames; /* in those that are not thinned */
	bool has_thinned;
	bool is_long; /* days of thinned files, which leave less time for the segments after them */
	int64_t begin_ms, end_ms; /* of their samples; UNKNOWN if there is none */
	int64_t last_ms;          /* of the range's last sample, whether or not that has the process */
};

/* A query for a bare pid gets its start_ticks. Free the reading in any case. */
int reading_open(struct reading *reading, const struct store *store, struct history_query *query,
                 struct error *err);
void reading_free(struct reading *reading);
#define SCOPED_READING __attribute__((cleanup(reading_free))) struct reading

typedef int stretch_reader(void *context, sqlite3 *db, const struct stretch *stretch, struct error *err);
/* Oldest first. A file that is damaged, or has just been unlinked, is left out. Each stays open until the
 * next has been read. */
int reading_run(struct reading *reading, stretch_reader *read, void *context, struct error *err);
