/* A slice of a store in one file, with the tables of a segment and those of the ledger. store_open() takes it
 * in place of a directory. */
#pragma once

#include "lib/store/directory.h"

struct slice {
	int64_t begin_ms, end_ms;   /* wall time, both included */
	int64_t samples, incidents; /* how many were copied */
};

/* `path` must not exist, and is left behind on failure. A damaged segment is left out with a warning. */
int snapshot_write(const struct store *store, struct slice *slice, const char *path, struct error *err);
