/* Follows pointers down from the roots, for a bounded number of reads, to meet the search that comes up from
 * the seeds. That spares passes, and it catches the head of a list, which has moved on by the end of any
 * pass. */
#pragma once

#include "samplers/graph/links.h"

struct roots {
	struct root *items;
	size_t count, capacity;
};

/* Gives whether the reads sufficed for everything but the content of large tables. */
bool descent_run(struct graph *graph, const struct roots *roots, const struct links *links,
                 struct page_cache *cache, size_t most_reads);
