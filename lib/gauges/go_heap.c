#include "lib/gauges/go_heap.h"

#include "lib/model/field.h"

#include <sys/param.h>

enum { HEAP_PER_TABLE_BYTE = 32 }; /* span records and bitmaps, which are never given back */

void go_heap_update(struct go_heap *heap, const int64_t values[GAUGE_COUNT], int64_t private_bytes,
                    int64_t now_ms, int64_t patience_ms)
{
	int64_t marked = or_zero(values[GAUGE_LIVE]), stacks = or_zero(values[GAUGE_STACKS]);
	int64_t used = or_zero(values[GAUGE_USED]) + stacks,
		committed = or_zero(values[GAUGE_COMMITTED]) + stacks;
	/* No two collections mark the same number of bytes, unless nothing has happened between them. */
	if (!heap->has_reading || marked != heap->marked) {
		heap->marked = marked;
		heap->live = marked + stacks;
		heap->collected_ms = now_ms;
		heap->least_used = used;
	}
	heap->least_used = MIN(heap->least_used, used);
	heap->soft_limit = or_zero(values[GAUGE_GOMEMLIMIT]);
	/* With GOGC=off and no limit, garbage stays for good. */
	bool collects = values[GAUGE_GOGC] != UNKNOWN || heap->soft_limit;
	heap->presumed = collects && now_ms - heap->collected_ms > patience_ms ? used - heap->least_used : 0;
	heap->floor = collects ? heap->live + heap->presumed : used;
	heap->growth = 1 + (double)or_zero(values[GAUGE_GOGC]) / 100;

	heap->peak_committed = MAX(heap->peak_committed, committed);
	heap->native = MAX(0, private_bytes - committed - heap->peak_committed / HEAP_PER_TABLE_BYTE);
	heap->has_reading = true;
}
