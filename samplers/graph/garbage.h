/* Finds the reference cycles that wait for a runtime's collector, by trial deletion as in CPython: of the
 * objects that one object leads to, those that only each other hold. That takes no pass over the heap, so it
 * also works for a structure that is too large for the search. */
#pragma once

#include "samplers/graph/graph.h"

/* Makes such unreached nodes lost, and gives them their `cycle_type`. */
void garbage_mark(struct graph *graph);
