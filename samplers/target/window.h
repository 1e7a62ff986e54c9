/* Two caches of the target's memory, to save system calls. Start either from { target }. */
#pragma once

#include "samplers/target/memory.h"

enum { WINDOW_BYTES = 128 << 10 };

/* One stretch, for reading in order. */
struct window {
	const struct target_process *target;
	uint64_t start, length;
	char *bytes;
};

/* NULL unless the window holds the range. The bytes last until it is filled again. */
static inline const void *window_peek(const struct window *window, uint64_t address, uint64_t length)
{
	uint64_t offset = address - window->start;
	return offset < window->length && length <= window->length - offset ? window->bytes + offset : NULL;
}

void window_fill(struct window *window, uint64_t address, uint64_t length);

/* On a miss it reads up to `ahead` bytes. NULL if the range is not resident, or longer than a window. */
static inline const void *window_at(struct window *window, uint64_t address, uint64_t length, uint64_t ahead)
{
	if (!window_peek(window, address, length))
		window_fill(window, address, ahead > length ? ahead : length);
	return window_peek(window, address, length);
}

/* Fills the window with the next resident words of [*address, end), moves `*address` to the first of them and
 * gives their number, or 0 at the end. */
size_t window_next_words(struct window *window, uint64_t *address, uint64_t end);
void window_free(struct window *window);

/* Single pages of SMALL_PAGE_BYTES, for following pointers. */
struct page_cache {
	const struct target_process *target;
	size_t size; /* in pages, a power of two. It may be set before the first read */
	uint64_t *pages;
	uint32_t *stamps; /* of each page, the count of misses when it was read */
	char *bytes;
	size_t misses;
};

/* False unless all of it is resident. */
bool page_cache_read(struct page_cache *cache, uint64_t address, void *out, size_t length);
/* NULL unless the range lies within one resident page. The bytes last until the next read. */
const void *page_cache_peek(struct page_cache *cache, uint64_t address, size_t length);
/* Its page is read again when it is next asked for. */
void page_cache_forget(struct page_cache *cache, uint64_t address);
/* When its page was read, for page_cache_forget_before. */
uint32_t page_cache_stamp(const struct page_cache *cache, uint64_t address);
/* Forgets its page if that was read earlier. */
void page_cache_forget_before(struct page_cache *cache, uint64_t address, uint32_t stamp);
void page_cache_clear(struct page_cache *cache);
void page_cache_free(struct page_cache *cache);
