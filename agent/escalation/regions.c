#include "agent/escalation/regions.h"

#include "lib/base/alloc.h"
#include "lib/base/keyed.h"
#include "lib/base/maps.h"
#include "lib/base/text.h"
#include "lib/base/units.h"
#include "lib/model/field.h"

/* glibc gives each further arena an aligned block of this size, and a thread's stack a small guard below it.
 */
#define ARENA_BYTES ((uint64_t)(64 * MIB))
#define MAX_GUARD_BYTES ((uint64_t)(64 * KIB))

enum { PRIVATE, RESIDENT, LAZY_FREE, HUGE_PAGES, LINE_COUNT };

struct region {
	struct mapping mapping; /* without its path */
	const char *kind;       /* NULL for anonymous memory that only its neighbours can place */
	int64_t lines[LINE_COUNT];
};

static bool is_reserved(const struct mapping *mapping)
{
	return mapping->end && !mapping->readable && !mapping->inode;
}

static const char *kind_of(const struct mapping *mapping, const struct mapping *below)
{
	if (mapping->shared)
		return "shared memory";
	if (text_equal(mapping->path, "[heap]"))
		return "the heap";
	if (mapping->inode)
		return "private file mappings";
	bool is_guarded = is_reserved(below) && below->end == mapping->start &&
	                  below->end - below->start <= MAX_GUARD_BYTES;
	return is_guarded || text_equal(mapping->path, "[stack]") ? "thread stacks" : NULL;
}

/* The used part of an arena is followed by the reserved rest of its block, unless it fills the block. */
static bool is_arena(const struct mapping *mapping, const struct mapping *above)
{
	bool has_rest = is_reserved(above) && above->start == mapping->end && above->end % ARENA_BYTES == 0;
	return mapping->start % ARENA_BYTES == 0 && (has_rest || mapping->end % ARENA_BYTES == 0);
}

static void count(const struct region *region, const struct mapping *above, bool by_size, struct tally *tally,
                  struct region_totals *totals)
{
	const struct mapping *mapping = &region->mapping;
	if (!mapping->end || is_reserved(mapping))
		return;
	const int64_t *lines = region->lines;
	int64_t bytes = mapping->shared ? lines[RESIDENT] : lines[PRIVATE] - lines[LAZY_FREE];
	if (by_size)
		bytes = mapping->writable ? (int64_t)(mapping->end - mapping->start) : 0;
	const char *anonymous = is_arena(mapping, above) ? "malloc arenas" : "anonymous mappings";
	tally_add(tally, region->kind ? region->kind : anonymous, bytes);
	totals->lazy_free_bytes += lines[LAZY_FREE];
	totals->huge_page_bytes += lines[HUGE_PAGES];
}

struct region_totals regions_read(FILE *file, bool by_size, struct tally *tally)
{
	static const struct key keys[] = { { "Anonymous", PRIVATE },
		                           { "Swap", PRIVATE },
		                           { "Rss", RESIDENT },
		                           { "LazyFree", LAZY_FREE },
		                           { "AnonHugePages", HUGE_PAGES },
		                           { NULL, 0 } };
	struct region_totals totals = { 0 };
	struct region region = { 0 };
	SCOPED char *line = NULL;
	for (size_t capacity = 0; getline(&line, &capacity, file) > 0;) {
		struct mapping next;
		if (!mapping_parse(line, &next)) {
			keyed_parse(keys, line, region.lines);
			continue;
		}
		if (mapping_repeats(&next, &region.mapping)) {
			region = (struct region){ .mapping = next, .kind = region.kind };
			continue;
		}
		count(&region, &next, by_size, tally, &totals);
		region = (struct region){ .mapping = next, .kind = kind_of(&next, &region.mapping) };
	}
	count(&region, &(struct mapping){ 0 }, by_size, tally, &totals);
	return by_size ? (struct region_totals){ UNKNOWN, UNKNOWN } : totals;
}
