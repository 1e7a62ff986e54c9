/* Judges the nodes that no root reaches. The registers of a running thread cannot be read, so those may still
 * be in use. */
#pragma once

#include "samplers/graph/graph.h"

enum { SEARCHES_TO_BE_LOST = 2 }; /* one pass over a running process misses the pointers that move */

/* Gives every unreached node a state, and returns how many of their structures did not change. `earlier` is
 * the first snapshot of the investigation, or NULL. */
double lost_judge(struct graph *graph, int threads, bool knows_free_blocks, const struct census *earlier);
