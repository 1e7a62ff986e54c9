#include "samplers/target/window.h"

#include "lib/base/alloc.h"

#include <string.h>
#include <sys/param.h>

enum { USUAL_CACHE_PAGES = 128 };

void window_fill(struct window *window, uint64_t address, uint64_t length)
{
	if (!window->bytes)
		window->bytes = xcalloc(WINDOW_BYTES, 1);
	window->start = address;
	window->length = memory_read(window->target, address, window->bytes, MIN(length, WINDOW_BYTES));
}

size_t window_next_words(struct window *window, uint64_t *address, uint64_t end)
{
	while (*address < end) {
		window_fill(window, *address, end - *address);
		if (window->length >= sizeof(uint64_t))
			return window->length / sizeof(uint64_t);
		*address = memory_next_resident(window->target, page_start(*address) + PAGE_BYTES, end);
	}
	return 0;
}

void window_free(struct window *window)
{
	free(window->bytes);
}

static size_t slot_of(const struct page_cache *cache, uint64_t address)
{
	return address / SMALL_PAGE_BYTES & (cache->size - 1);
}

static const char *cached_page(struct page_cache *cache, uint64_t page)
{
	if (!cache->bytes) {
		cache->size = cache->size ? cache->size : USUAL_CACHE_PAGES;
		cache->pages = xcalloc(cache->size, sizeof *cache->pages);
		cache->stamps = xcalloc(cache->size, sizeof *cache->stamps);
		cache->bytes = xreallocarray(NULL, cache->size, SMALL_PAGE_BYTES);
	}
	size_t slot = slot_of(cache, page);
	char *bytes = cache->bytes + slot * SMALL_PAGE_BYTES;
	if (cache->pages[slot] != page) {
		cache->stamps[slot] = (uint32_t)++cache->misses;
		size_t got = memory_read(cache->target, page, bytes, SMALL_PAGE_BYTES);
		cache->pages[slot] = got == SMALL_PAGE_BYTES ? page : 0;
	}
	return page && cache->pages[slot] == page ? bytes : NULL;
}

bool page_cache_read(struct page_cache *cache, uint64_t address, void *out, size_t length)
{
	for (size_t done = 0, part; done < length; done += part) {
		uint64_t page = (address + done) & -SMALL_PAGE_BYTES, offset = address + done - page;
		const char *bytes = cached_page(cache, page);
		if (!bytes)
			return false;
		part = MIN(length - done, SMALL_PAGE_BYTES - offset);
		memcpy((char *)out + done, bytes + offset, part);
	}
	return true;
}

const void *page_cache_peek(struct page_cache *cache, uint64_t address, size_t length)
{
	uint64_t page = address & -SMALL_PAGE_BYTES;
	const char *bytes = length <= SMALL_PAGE_BYTES - (address - page) ? cached_page(cache, page) : NULL;
	return bytes ? bytes + (address - page) : NULL;
}

void page_cache_forget(struct page_cache *cache, uint64_t address)
{
	if (cache->pages)
		cache->pages[slot_of(cache, address)] = 0;
}

uint32_t page_cache_stamp(const struct page_cache *cache, uint64_t address)
{
	return cache->stamps ? cache->stamps[slot_of(cache, address)] : 0;
}

void page_cache_forget_before(struct page_cache *cache, uint64_t address, uint32_t stamp)
{
	if ((int32_t)(page_cache_stamp(cache, address) - stamp) < 0)
		page_cache_forget(cache, address);
}

void page_cache_clear(struct page_cache *cache)
{
	if (cache->pages)
		memset(cache->pages, 0, cache->size * sizeof *cache->pages);
}

void page_cache_free(struct page_cache *cache)
{
	free(cache->pages);
	free(cache->stamps);
	free(cache->bytes);
}
