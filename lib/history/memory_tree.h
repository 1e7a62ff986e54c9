/* The host's RAM as a tree. Each part's name is unique, its children follow it and add up to it, and those at
 * the top add up to RAM. */
#pragma once

#include "lib/model/ram.h"
#include "lib/model/sample.h"
#include "lib/store/directory.h"

/* With a sample `before`, each part has its change, and those that have gone are listed with 0 bytes. NULL if
 * `now` lacks the host's memory. The caller releases it. */
struct memory_tree *memory_tree_of(const struct sample *now, const struct sample *before);

/* At the last sample between two wall times, with the changes since the first. NULL if there is none. */
struct memory_tree *memory_tree_over(const struct store *store, int64_t begin_ms, int64_t end_ms);
/* At the sample that is nearest to a wall time. NULL if there is none. */
struct memory_tree *memory_tree_near(const struct store *store, int64_t time_ms);
