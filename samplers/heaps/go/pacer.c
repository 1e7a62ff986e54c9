#include "samplers/heaps/go/pacer.h"

#include "samplers/target/memory.h"

#include <errno.h>

/* In words from gcController.globalsScan, which follows the size of the stacks. What comes before those
 * differs even between patch releases. */
enum { MAX_BEFORE = 24, MARKED = 1, IN_USE = 16, RELEASED, FREE, MAPPED_READY = 21, AFTER };
enum { RUNTIME_PAGE_BYTES = 8192, USUAL_MINIMUM_BYTES = 4 << 20 };

static bool is_size_of_globals(const struct go_image *image, const uint64_t words[3], void *context)
{
	return words[0] == image->data.end - image->data.start + image->bss.end - image->bss.start;
}

/* It starts with GOGC, the memory limit, and the least goal, which follows from GOGC. */
static bool starts_controller(const uint64_t *words)
{
	return (int64_t)words[1] > 0 &&
	       words[2] == USUAL_MINIMUM_BYTES * (uint64_t)(int64_t)(int32_t)words[0] / 100;
}

static bool verify(const struct go_image *image, uint64_t address, struct go_pacer *out)
{
	uint64_t all[MAX_BEFORE + AFTER];
	const uint64_t *words = all + MAX_BEFORE;
	size_t first = 0;
	uint64_t start = address - (uint64_t)MAX_BEFORE * GO_WORD;
	if (memory_read(image->target, start, all, sizeof all) != sizeof all)
		return false;
	/* With GOGC=0 other words would pass for the start, so a usual one is looked for first. */
	while (first < MAX_BEFORE && !(starts_controller(all + first) && all[first + 2]))
		first++;
	for (first %= MAX_BEFORE; first < MAX_BEFORE && !starts_controller(all + first);)
		first++;
	*out = (struct go_pacer){
		.heap_marked = address + (uint64_t)MARKED * GO_WORD,
		.stack_bytes = address - GO_WORD,
		.heap_in_use = address + (uint64_t)IN_USE * GO_WORD,
		.heap_free = address + (uint64_t)FREE * GO_WORD,
		.gc_percent = start + first * GO_WORD,
		.memory_limit = start + (first + 1) * GO_WORD,
	};
	return first < MAX_BEFORE && words[IN_USE] &&
	       (words[IN_USE] | words[RELEASED] | words[FREE]) % RUNTIME_PAGE_BYTES == 0 &&
	       words[MAPPED_READY] >= words[IN_USE];
}

int go_pacer_locate(const struct go_image *image, struct go_pacer *out, struct error *err)
{
	if (!image->version.goroutine.status)
		return error_set(err, -ENOTSUP, "the collector of Go 1.%u is not read", image->version.minor);
	struct go_range left = image->plain_bss;
	for (int tries = 0; tries < MAX_BEFORE; tries++) {
		uint64_t address = go_image_search(image, left, is_size_of_globals, NULL);
		if (!address)
			break;
		if (verify(image, address, out))
			return 0;
		left.start = address + GO_WORD;
	}
	return error_set(err, -EAGAIN, "the state of Go's collector was not found");
}
