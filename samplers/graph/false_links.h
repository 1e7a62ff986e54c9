/* Objects of about one size that point to each other are taken for a list or a tree. But the unused end of a
 * short string may still point to a member of its own size, and the string's holder would then seem to hold
 * the rest of that list. */
#pragma once

#include "samplers/graph/graph.h"

/* Sets the edges' `is_false_link`. Needs graph_sort. */
void false_links_mark(struct graph *graph, struct page_cache *cache);
/* Whether its target points on from the same field to another object of that size. */
bool link_is_repeated(const struct graph *graph, const struct edge *link, struct page_cache *cache);
