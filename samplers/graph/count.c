#include "samplers/graph/count.h"

#include "lib/base/alloc.h"
#include "lib/base/units.h"

#include <errno.h>
#include <math.h>
#include <string.h>
#include <sys/param.h>

#define MAX_EXACT_BYTES (96 * (uint64_t)MIB) /* to read for an exact count of one part */
enum {
	MAX_SAMPLED_PAGES = 6000,
	MAX_OBJECT_COST_BYTES = 16 << 10, /* a walk reads no more of one */
	MAX_NAMED_TYPES = 4096,
};
static const double MAX_SKIPPED_SHARE = 0.1;

/* Each is sampled at its own density. */
enum heap_part { INITIAL_PART, ADDED_PART };
enum { ONLY_MEASURE = -1 }; /* in place of a shift */

struct count {
	struct heaps *heaps;
	const struct spans *initial_heap;
	struct named_types *types;
	struct census rows; /* all but the classes, which are too busy for a hash table */
	struct tally classes[SIZE_CLASSES];
	unsigned heap;
	double weight;
	unsigned group;
	double cost_bytes; /* an estimate of what an exact count would read */
	double walked_bytes, skipped_bytes;
};

uint64_t object_backed_bytes(const struct target_process *process, const struct heap_object *object)
{
	return object->bytes < SPARSE_OBJECT_BYTES
	               ? object->bytes
	               : memory_backed_bytes(process, object->address, object->bytes);
}

static void count_in(const struct count *count, struct tally *tally, double bytes, double size)
{
	tally->blocks += count->weight;
	tally->bytes += count->weight * bytes;
	tally->size += count->weight * size;
	if (count->weight > 1)
		tally->groups[count->group] += (float)(count->weight * bytes);
}

/* NULL if there are too many types. */
static struct tally *tally_of_type(struct count *count, const char *name, unsigned class)
{
	struct named_types *types = count->types;
	/* By the name's address first, which is cheaper than its text. */
	uint32_t *index = hash_table_at(&types->by_key, hash_word(hash_mix((uintptr_t)name), class));
	if (*index == NO_INDEX && types->count < MAX_NAMED_TYPES) {
		*index = (uint32_t)types->count;
		*ARRAY_PUSH(types) =
			(struct named_type){ census_key(LEVEL_TYPE, hash_text(class, name)), name, class };
	}
	return *index == NO_INDEX ? NULL : census_at(&count->rows, types->items[*index].key);
}

static void count_object(void *context, const struct heap_object *object)
{
	struct count *count = context;
	unsigned class = size_class(object->bytes);
	double bytes = (double)object_backed_bytes(count->heaps->target.process, object);
	double size = (double)object_usable_bytes(object);
	const char *name = heaps_type_name(count->heaps, count->heap, object);
	struct tally *typed = name ? tally_of_type(count, name, class) : NULL;
	count_in(count, &count->classes[class], bytes, size);
	if (typed)
		count_in(count, typed, bytes, size);
	count->cost_bytes += count->weight * (double)MIN(object->bytes, MAX_OBJECT_COST_BYTES);
}

static void count_range(struct count *count, const struct span *span, uint64_t start, uint64_t end)
{
	struct cursor cursor = { span, start, end };
	uint64_t backed = memory_backed_bytes(count->heaps->target.process, start, end - start);
	if (!backed)
		return;
	count->heap = span->heap;
	heaps_objects(count->heaps, &cursor, count_object, count);
	count_in(count, census_at(&count->rows, KEY_HEAP), (double)backed, 0);
	/* Only an exact count shows what is unreadable: a sample also skips the inside of large blocks. */
	if (count->weight == 1) {
		count->walked_bytes += (double)(end - start);
		count->skipped_bytes += (double)cursor.skipped_bytes;
	}
}

/* One page of each run of 2^shift. It is chosen by repeated halving, so a denser sample includes a sparser
 * one. */
static uint64_t chosen_page(uint64_t run, unsigned shift)
{
	while (shift--)
		run = 2 * run + (hash_mix(run << 6 | shift) & 1);
	return run;
}

static void count_pages(struct count *count, const struct span *span, uint64_t start, uint64_t end,
                        unsigned shift)
{
	count->weight = ldexp(1, (int)shift);
	if (!shift) {
		count_range(count, span, start, end);
		return;
	}
	for (uint64_t run = start / SMALL_PAGE_BYTES >> shift; run <= (end - 1) / SMALL_PAGE_BYTES >> shift;
	     run++) {
		uint64_t page = chosen_page(run, shift) * SMALL_PAGE_BYTES;
		count->group = hash_mix(page) % GROUPS;
		if (page + SMALL_PAGE_BYTES > start && page < end)
			count_range(count, span, MAX(page, start), MIN(page + SMALL_PAGE_BYTES, end));
	}
}

/* Counts one page in 2^shift, and gives the size of the part. */
static uint64_t count_part(struct count *count, enum heap_part part, int shift)
{
	const struct spans *heap = &count->heaps->spans, *old = count->initial_heap;
	uint64_t bytes = 0;
	for (const struct span *span = heap->items; span != heap->items + heap->count; span++) {
		if (span->kind != SPAN_OBJECTS || heaps_walker(count->heaps, span)->is_conservative)
			continue;
		for (uint64_t start = span->start, end; start < span->end; start = end) {
			size_t next = spans_after(old, start);
			bool is_old = next < old->count && old->items[next].start <= start;
			end = span->end;
			if (next < old->count)
				end = MIN(end, is_old ? old->items[next].end : old->items[next].start);
			if (is_old != (part == INITIAL_PART))
				continue;
			bytes += end - start;
			if (shift != ONLY_MEASURE)
				count_pages(count, span, start, end, (unsigned)shift);
		}
	}
	return bytes;
}

static void merge(struct census *census, struct count *count)
{
	for (unsigned class = 0; class < SIZE_CLASSES; class ++) {
		if (count->classes[class].blocks > 0)
			tally_add(census_at(census, class), &count->classes[class], 1);
		tally_add(census_at(census, KEY_USED), &count->classes[class], 1);
	}
	for (size_t i = 0; i < count->rows.count; i++)
		tally_add(census_at(census, count->rows.items[i].key), &count->rows.items[i].tally, 1);
}

static void clear(struct count *count)
{
	census_free(&count->rows);
	memset(count->classes, 0, sizeof count->classes);
	count->cost_bytes = 0;
}

/* A large part is sampled. If that shows mostly large blocks, which a sample estimates badly but are cheap to
 * walk, it is counted exactly after all. */
static void count_cheaply(struct census *census, struct count *count, enum heap_part part)
{
	uint64_t bytes = count_part(count, part, ONLY_MEASURE);
	int shift = 0;
	while (bytes > MAX_EXACT_BYTES && bytes / SMALL_PAGE_BYTES >> shift > MAX_SAMPLED_PAGES)
		shift++;
	count_part(count, part, shift);
	if (shift && count->cost_bytes < (double)MAX_EXACT_BYTES / 2 && bytes < 64 * MAX_EXACT_BYTES) {
		clear(count);
		count_part(count, part, shift = 0);
	}
	census->resolution_bytes =
		fmax(census->resolution_bytes, shift ? ldexp((double)SMALL_PAGE_BYTES, shift) : 0);
	merge(census, count);
	clear(count);
}

int count_objects(struct census *census, struct heaps *heaps, const struct spans *initial_heap,
                  struct named_types *types)
{
	SCOPED struct count *count = xcalloc(1, sizeof *count);
	struct census counted = { 0 };
	count->heaps = heaps, count->initial_heap = initial_heap, count->types = types;
	count_cheaply(&counted, count, INITIAL_PART);
	count_cheaply(&counted, count, ADDED_PART);
	for (const struct span *span = heaps->spans.items; span != heaps->spans.items + heaps->spans.count;
	     span++)
		if (span->kind == SPAN_ONE_OBJECT)
			count_pages(count, span, span->start, span->end, 0);
	merge(&counted, count);
	clear(count);
	bool is_whole = census_bytes(&counted, KEY_HEAP) > 0 &&
	                count->skipped_bytes <= MAX_SKIPPED_SHARE * count->walked_bytes;
	for (size_t i = 0; is_whole && i < counted.count; i++)
		*census_at(census, counted.items[i].key) = counted.items[i].tally;
	census->resolution_bytes = counted.resolution_bytes;
	census_free(&counted);
	return is_whole ? 0 : -ENODATA;
}

void named_types_free(struct named_types *types)
{
	free(types->items);
	hash_table_free(&types->by_key);
}
