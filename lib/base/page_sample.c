#include "lib/base/page_sample.h"

#include "lib/base/guard_pages.h"
#include "lib/base/pagemap.h"

#include <errno.h>
#include <linux/kernel-page-flags.h>
#include <sys/param.h>
#include <unistd.h>

#define BIT(number) (UINT64_C(1) << (number))

enum { PAGES_PER_FLAG = 8 }; /* each page's flags take a system call of their own */

/* The finalizer of SplitMix64. */
static uint64_t mix(uint64_t value)
{
	value = (value ^ value >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
	value = (value ^ value >> 27) * UINT64_C(0x94d049bb133111eb);
	return value ^ value >> 31;
}

/* Halves the cell until one window is left, so that a coarser sample is a part of a finer one. */
static uint64_t window_of_cell(uint64_t cell, int level)
{
	for (; level > 0; level--)
		cell = 2 * cell + (mix(cell << 6 | (uint64_t)level) & 1);
	return cell;
}

int page_sample_level(uint64_t bytes, int most_windows)
{
	uint64_t windows = bytes / (uint64_t)getpagesize() / WINDOW_PAGES;
	int level = 0;
	while (windows >> level > (uint64_t)most_windows)
		level++;
	return level;
}

static int read_window(struct page_sample *sample, uint64_t window)
{
	if (sample->has_window && sample->window == window)
		return 0;
	ssize_t length = pread(sample->pagemap_fd, sample->entries, sizeof sample->entries,
	                       (off_t)(window * sizeof sample->entries));
	if (length < 0)
		return -errno;
	/* The file ends with the address space, and is empty after an exit. */
	for (size_t i = (size_t)length / sizeof *sample->entries; i < WINDOW_PAGES; i++)
		sample->entries[i] = 0;
	sample->has_window = true;
	sample->window = window;
	return 0;
}

static void count_flags(struct page_sample *sample, uint64_t frame)
{
	uint64_t flags;
	if (sample->flags_fd < 0 || !frame ||
	    pread(sample->flags_fd, &flags, sizeof flags, (off_t)(frame * sizeof flags)) != sizeof flags)
		return;
	/* The page of zeros, one that was freed meanwhile, and hugetlbfs, which is never swap-backed. */
	if (!(flags & BIT(KPF_ANON)) || flags & BIT(KPF_HUGE))
		return;
	sample->counts.flagged++;
	sample->counts.freed += !(flags & (BIT(KPF_SWAPBACKED) | BIT(KPF_DIRTY)));
	sample->counts.huge += !!(flags & BIT(KPF_THP));
}

static void count_page(struct page_sample *sample, uint64_t page)
{
	uint64_t entry = sample->entries[page % WINDOW_PAGES];
	bool is_anonymous = (entry & (PAGEMAP_PRESENT | PAGEMAP_FILE)) == PAGEMAP_PRESENT;
	sample->counts.seen++;
	sample->counts.resident += !!(entry & PAGEMAP_PRESENT);
	sample->counts.anonymous += is_anonymous;
	sample->counts.swapped += (entry & (PAGEMAP_SWAPPED | PAGEMAP_FILE)) == PAGEMAP_SWAPPED &&
	                          !pagemap_entry_is_guard(entry);
	if (is_anonymous && page % PAGES_PER_FLAG == mix(page / PAGES_PER_FLAG) % PAGES_PER_FLAG)
		count_flags(sample, entry & PAGEMAP_FRAME);
}

int page_sample_add(struct page_sample *sample, uint64_t start, uint64_t end)
{
	uint64_t first = start / (uint64_t)getpagesize(), beyond = end / (uint64_t)getpagesize();
	uint64_t cell_pages = (uint64_t)WINDOW_PAGES << sample->level;
	for (uint64_t cell = first / cell_pages; cell * cell_pages < beyond; cell++) {
		uint64_t window = window_of_cell(cell, sample->level);
		uint64_t from = MAX(window * WINDOW_PAGES, first),
			 to = MIN((window + 1) * WINDOW_PAGES, beyond);
		int code = from < to ? read_window(sample, window) : 0;
		if (code < 0)
			return code;
		for (uint64_t page = from; page < to; page++)
			count_page(sample, page);
	}
	return 0;
}
