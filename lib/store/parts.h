/* The files that a reader goes through: each segment, or the thinned file that stands for it. */
#pragma once

#include "lib/store/directory.h"
#include "lib/store/sql.h"

struct part {
	struct segment_range segments;
	struct segment_range thinned; /* the name of the thinned file; all 0 for a segment itself */
};

struct parts {
	struct part *items; /* oldest first */
	size_t count, capacity;
};

enum part_choice { PARTS_FINEST, PARTS_THINNED_FIRST };

struct parts parts_list(const struct store *store, enum part_choice choice);
void parts_free(struct parts *parts);
#define SCOPED_PARTS __attribute__((cleanup(parts_free))) struct parts

/* A segment that has just been removed becomes its share of the thinned file. Where a part is not all of its
 * file, `sample` has only the part's rows. */
int part_open(const struct store *store, struct part *part, sqlite3 **db, struct error *err);
/* The caller frees it. */
char *part_path(const struct store *store, const struct part *part);

/* Files of one run of the agent give a subject the same id. NULL if the file does not say; the caller frees
 * it. */
char *part_run(sqlite3 *db);
