/* Between two passes of a search: the nodes whose referrers are still to be found. */
#pragma once

#include "samplers/graph/graph.h"

enum { USUAL_ROUNDS = 3 }; /* after these, a stack or a mapping is believed to be the only holder */

/* The seeds of which a further pass could tell more. */
struct pending_seeds {
	size_t count;
	size_t wanted; /* those that the caller asked for and that were not sampled too */
	double bytes;  /* that they stand for */
};

/* Sets each node's `is_sought` for the pass after `round`. Needs owners_assign. */
struct pending_seeds frontier_choose(struct graph *graph, unsigned round);
