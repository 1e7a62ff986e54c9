/* A block that a cache frees during a search may be a member of a list or a tree by its end. The cache's
 * pointer from an earlier pass would then hold that whole structure. */
#pragma once

#include "samplers/graph/graph.h"

/* Reads such entries again, and marks the edges of those that have changed. Gives whether there were any. The
 * graph must be sorted. */
bool stale_mark_entries(struct graph *graph, struct page_cache *cache);
/* The same for any edge by which many seeds are held. Needs owners_assign. */
bool stale_mark_gateways(struct graph *graph, struct page_cache *cache);
/* A word that an entry of a table never wrote may point into the middle of another's list, whose head is
 * still to be found. */
bool stale_mark_side_entries(struct graph *graph, struct page_cache *cache);
/* The same for globals, which are only doubted: the head of a queue moves on too. */
void stale_mark_roots(struct graph *graph, struct page_cache *cache);
/* Stacks keep copies of a list's recent heads, and new members may lie in what passes for a mapping, and the
 * true holder of a head that moves is found only from the roots down. For a search that may have missed it,
 * this makes such copies hold nothing. Gives whether there were any. */
bool stale_demote_stacks(struct graph *graph);
