/* Reads the samples of a segment into a digest. */
#pragma once

#include "lib/history/digest.h"
#include "lib/store/columns.h"

struct feed_head {
	int64_t seq, time_ms, clock_ms, interval_ms;
	bool is_keyframe;
};

/* A statement that goes through one table, in step with the samples. */
struct feed_table {
	sqlite3_stmt *rows, *names;
	struct column_map columns;
	int64_t seq; /* of the row that it is at, or INT64_MAX */
};

/* Start from { 0 }. */
struct feed {
	sqlite3 *db, *thinned;
	sqlite3_stmt *heads;
	struct feed_table host, events, subjects[DIGEST_LIST_COUNT];
	int state_column;
};

/* Takes ownership of `db`. The names come from the `thinned` file, which must have them all by now. */
int feed_begin(struct feed *feed, sqlite3 *db, sqlite3 *thinned, int64_t first_seq, struct error *err);
void feed_end(struct feed *feed);

/* 0 after the last. */
int feed_next(struct feed *feed, struct feed_head *out, struct error *err);
/* The steps after digest_begin_sample(). `before` is all 0 for the first. Gives 1 if a reader needs this
 * sample's time, even if it is not kept. */
int feed_digest(struct feed *feed, const struct feed_head *head, const struct feed_head *before,
                struct digest *digest, struct error *err);
