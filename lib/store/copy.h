/* Copies rows from one file of the store to another, by column name, as another version may have written the
 * source. */
#pragma once

#include "lib/store/schema.h"

/* Ids are unique only within a run of the agent, so a snapshot moves each file's past those before. */
struct copy {
	sqlite3 *from, *to;
	int64_t first_seq, last_seq; /* in the source */
	int64_t seq_offset, id_offset;
};
#define UNCHANGED_COPY(from, to) ((struct copy){ from, to, 0, INT64_MAX })

/* In the condition, ?1 and ?2 are `low` and `high`. Rows replace those with the same key. A table that the
 * source lacks is no failure. */
int copy_rows(const struct copy *copy, enum table table, const char *condition, int64_t low, int64_t high,
              struct error *err);
