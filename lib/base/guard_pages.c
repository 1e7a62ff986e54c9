#include "lib/base/guard_pages.h"

#include "lib/base/pagemap.h"

#include <sys/param.h>
#include <unistd.h>

/* Before Linux 6.15 there is no flag, but root sees the last swap type with the guard's marker as its offset.
 */
#define GUARD_MARKER (31 | 4 << 5)

enum { SMALLEST_STACK_BYTES = 16 << 10, SEARCH_PAGES = 512, GUARD_PAGES = 32 };

bool pagemap_entry_is_guard(uint64_t entry)
{
	return entry & PAGEMAP_GUARD || (entry & PAGEMAP_SWAPPED && (entry & PAGEMAP_FRAME) == GUARD_MARKER);
}

/* How many pages in a row from `address` are guards, or with `of_guards` false are not. At most `most`. */
static size_t run_pages(int pagemap_fd, uint64_t address, uint64_t end, size_t most, bool of_guards)
{
	uint64_t entries[SEARCH_PAGES], page_bytes = (uint64_t)getpagesize();
	size_t wanted = address < end ? MIN((end - address) / page_bytes, most) : 0, run = 0;
	ssize_t length = pread(pagemap_fd, entries, wanted * sizeof *entries,
	                       (off_t)(address / page_bytes * sizeof *entries));
	while ((ssize_t)((run + 1) * sizeof *entries) <= length &&
	       pagemap_entry_is_guard(entries[run]) == of_guards)
		run++;
	return run;
}

bool mapping_starts_with_guard(int pagemap_fd, const struct mapping *mapping)
{
	return pagemap_fd >= 0 && mapping_is_anonymous(mapping) && mapping->writable &&
	       mapping->end - mapping->start > SMALLEST_STACK_BYTES &&
	       run_pages(pagemap_fd, mapping->start, mapping->end, 1, true);
}

/* Where the stack that starts at `address` ends. Most are as large as the one before. */
static uint64_t stack_end(int pagemap_fd, uint64_t address, uint64_t end, uint64_t usual_bytes,
                          int64_t *budget_pages)
{
	uint64_t page_bytes = (uint64_t)getpagesize(), guess = address + usual_bytes;
	if (usual_bytes && (guess == end || (run_pages(pagemap_fd, guess, end, 1, true) &&
	                                     run_pages(pagemap_fd, guess - page_bytes, end, 1, false))))
		return guess;
	for (size_t run = SEARCH_PAGES; run == SEARCH_PAGES; address += run * page_bytes) {
		if (*budget_pages <= 0)
			return end;
		*budget_pages -= SEARCH_PAGES;
		run = run_pages(pagemap_fd, address, end, SEARCH_PAGES, false);
	}
	return address;
}

void mapping_split_at_guards(int pagemap_fd, const struct mapping *mapping, int64_t *budget_pages,
                             mapping_taker *take, void *context)
{
	struct mapping rest = *mapping;
	for (uint64_t usual_bytes = 0; *budget_pages > 0 && mapping_starts_with_guard(pagemap_fd, &rest);) {
		struct mapping guard = { .start = rest.start, .path = rest.path }, stack = rest;
		*budget_pages -= GUARD_PAGES;
		uint64_t guard_pages = run_pages(pagemap_fd, rest.start, rest.end, GUARD_PAGES, true);
		guard.end = stack.start = rest.start + guard_pages * (uint64_t)getpagesize();
		stack.end = stack_end(pagemap_fd, stack.start, rest.end, usual_bytes, budget_pages);
		if (guard.start < guard.end)
			take(context, &guard);
		if (stack.start < stack.end)
			take(context, &stack);
		usual_bytes = stack.end - stack.start;
		rest.start = stack.end;
	}
	if (rest.start < rest.end)
		take(context, &rest);
}
