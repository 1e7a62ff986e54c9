/* The target runs during a search. A block that was freed after one pass may have been reused as a member of
 * some other list by the next, and the old pointer to it would then seem to hold that whole list. So the
 * pointers that decide who holds much are read again, and dropped if they are stale. */
#pragma once

#include "samplers/graph/graph.h"

/* Sorts the graph and runs owners_assign until nothing is held by a stale pointer. `is_whole` if every
 * object is a node. `distrusts_stacks` if the true head of a list may have been missed. */
void stale_assign_owners(struct graph *graph, struct page_cache *cache, bool is_whole, bool distrusts_stacks);
