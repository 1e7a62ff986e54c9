#include "lib/store/inventory.h"

#include "lib/base/clock.h"
#include "lib/base/units.h"

#include <sys/param.h>

/* Parts of the cap. docs/store.md states them. */
enum {
	THINNED_SHARE = 2,   /* what max_age of thinned files should take */
	SEGMENTS_SHARE = 4,  /* what the segments keep, however large the thinned files are */
	WAITING_SHARE = 6,   /* of segments that are thinned together */
	UNTHINNED_SHARE = 3, /* of segments that outlast older thinned files while they wait */
	DRAFT_SHARE = 8,     /* the largest thinned file */
};
enum { STEPS_PER_MAX_AGE = 8640, OPENINGS_PER_DRAFT = 4 };
#define LONGEST_STEP_MS (5 * MINUTE_MS)
#define LONGEST_WAIT_MS (22 * HOUR_MS)

static size_t sealed_count(const struct inventory *inventory)
{
	return inventory->segments.count - inventory->has_active;
}

static int64_t bytes_of(const struct stored_files *files)
{
	int64_t bytes = 0;
	for (size_t i = 0; i < files->count; i++)
		bytes += files->items[i].bytes;
	return bytes;
}

struct stored_files *inventory_for_space(struct inventory *inventory, int64_t total_bytes)
{
	struct stored_files *segments = &inventory->segments, *thinned = &inventory->thinned;
	if (!thinned->count || !sealed_count(inventory))
		return thinned->count ? thinned : sealed_count(inventory) ? segments : NULL;
	bool is_thinned = segments->items[0].segments.last <= inventory->last_thinned;
	/* Removing it would leave a hole in the history. */
	if (!is_thinned && bytes_of(segments) <= total_bytes / UNTHINNED_SHARE)
		return thinned;
	bool can_spare_segment =
		is_thinned && bytes_of(segments) - segments->items[0].bytes >= total_bytes / SEGMENTS_SHARE;
	return can_spare_segment || bytes_of(thinned) <= total_bytes / THINNED_SHARE ? segments : thinned;
}

struct stored_files *inventory_for_age(struct inventory *inventory, int64_t clock_ms)
{
	if (sealed_count(inventory) && inventory->segments.items[0].last_clock_ms < clock_ms)
		return &inventory->segments;
	if (inventory->thinned.count && inventory->thinned.items[0].last_clock_ms < clock_ms)
		return &inventory->thinned;
	return NULL;
}

bool inventory_plan_thinning(const struct inventory *inventory, int64_t total_bytes, int64_t max_age_ms,
                             int64_t opening_bytes, struct thinning_order *out)
{
	/* A thinned file has the names and a sample of every process too. Under a tiny cap that leaves no
	 * gain. */
	if (opening_bytes * OPENINGS_PER_DRAFT > total_bytes / DRAFT_SHARE)
		return false;
	const struct stored_file *first = NULL;
	int64_t bytes = 0;
	for (size_t i = 0; i < sealed_count(inventory); i++) {
		const struct stored_file *segment = &inventory->segments.items[i];
		if (segment->segments.last <= inventory->last_thinned)
			continue;
		first = first ? first : segment;
		bytes += segment->bytes;
		if (bytes < total_bytes / WAITING_SHARE &&
		    segment->last_clock_ms - first->first_clock_ms < LONGEST_WAIT_MS)
			continue;
		*out = (struct thinning_order){
			.segments = { first->segments.first, segment->segments.last },
			.step_ms = MAX(1, MIN(LONGEST_STEP_MS, max_age_ms / STEPS_PER_MAX_AGE)),
			.bytes_per_ms = (double)total_bytes / THINNED_SHARE / (double)max_age_ms,
			.max_bytes = MIN(total_bytes / DRAFT_SHARE, 2 * bytes + MIB),
		};
		return true;
	}
	return false;
}
