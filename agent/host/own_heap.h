/* Gives the agent's free memory back to the system. glibc does that with madvise(), which fails on locked
 * pages, so each thread's arena would stay as large as it ever was. */
#pragma once

#include <stddef.h>

struct own_heap {
	void *start;
	size_t bytes;
};

/* Unlocks the calling thread's arena. A thread calls it before its work, because free() also gives pages
 * back and never tries twice. The main thread calls it just before the trim, since brk() needs no help. */
struct own_heap own_heap_unlock(void);
/* Gives back what is free, and locks the arena again if the agent's memory is locked. */
void own_heap_trim(struct own_heap heap);
