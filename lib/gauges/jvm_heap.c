#include "lib/gauges/jvm_heap.h"

#include "lib/base/units.h"
#include "lib/model/field.h"

#include <sys/param.h>

/* The garbage that a JVM promotes varies with its load. */
static const double GARBAGE_MARGIN = 1.5;

enum {
	PAUSES_PER_CYCLE = 2,     /* of G1 and of CMS */
	YOUNG_TO_SETTLE = 4,      /* G1 frees old regions in the young collections that follow a cycle */
	YOUNG_AFTER_LOW = 2,      /* and may take a dozen */
	HEAP_PER_TABLE_BYTE = 32, /* card tables and mark bitmaps are touched along with the heap */
};

static bool has_young_collections(enum gc_kind gc)
{
	return gc != GC_Z && gc != GC_SHENANDOAH;
}

static int64_t used(const struct hsperf *counters)
{
	return counters->eden_used + counters->survivors_used + counters->old_used;
}

static int64_t committed(const struct hsperf *counters)
{
	return counters->young_committed + counters->old_committed;
}

/* What outlived a young collection. */
static int64_t retained(const struct hsperf *counters)
{
	return counters->survivors_used + counters->old_used;
}

static int64_t major_pauses(const struct hsperf *counters)
{
	return counters->full_pauses + counters->cycle_pauses;
}

static void set_floor(struct jvm_heap *heap, int64_t bytes)
{
	heap->floor = heap->collected = heap->confirmed = bytes;
	heap->has_floor = true;
}

/* ZGC and Shenandoah mark the whole heap in every cycle. Without that figure, the floor is the least use
 * since the last. */
static void follow_whole_heap(struct jvm_heap *heap, const struct hsperf *now)
{
	if (now->marked) {
		set_floor(heap, now->marked);
		heap->knows_marked = true;
		return;
	}
	if (heap->knows_marked)
		return;
	/* ZGC's first cycles come at fixed shares of the heap, and their figures are mostly garbage. */
	if (major_pauses(now) != major_pauses(&heap->last) && !now->is_warming_up)
		set_floor(heap, used(now));
	heap->floor = heap->confirmed = MIN(heap->floor, used(now));
}

static bool old_generation_fell(const struct hsperf *before, const struct hsperf *now)
{
	return now->old_used < before->old_used - before->old_used / 16;
}

static bool had_full_collection(const struct hsperf *before, const struct hsperf *now)
{
	if (now->is_inferred)
		return now->gc == GC_STOP_THE_WORLD && old_generation_fell(before, now);
	return now->gc != GC_CMS && now->full_pauses != before->full_pauses;
}

static bool had_concurrent_cycle(const struct hsperf *before, const struct hsperf *now)
{
	if (now->gc == GC_CMS)
		return now->full_pauses / PAUSES_PER_CYCLE != before->full_pauses / PAUSES_PER_CYCLE;
	if (now->gc == GC_G1 && !now->counts_cycles)
		return old_generation_fell(before, now);
	return now->cycle_pauses / PAUSES_PER_CYCLE != before->cycle_pauses / PAUSES_PER_CYCLE;
}

static void confirm(struct jvm_heap *heap, int64_t bytes, int64_t young_pauses)
{
	set_floor(heap, bytes);
	heap->garbage = MAX(0, heap->peak_retained - bytes);
	heap->garbage_young_pauses = MAX(1, young_pauses - heap->confirmed_at_young_pause);
	heap->confirmed_at_young_pause = young_pauses;
	heap->peak_retained = bytes;
}

/* A concurrent cycle leaves garbage in the regions that are not worth copying yet. So it confirms only what
 * the one before had left too. */
static void end_cycle(struct jvm_heap *heap)
{
	int64_t before = heap->collected;
	confirm(heap, heap->low, heap->low_at_young_pause);
	heap->confirmed = MIN(heap->confirmed, before);
}

/* What outlives a young collection is presumed live, but for as much garbage as the JVM promoted before its
 * last major collection, and as fast. A leak that hides in that is small beside the garbage, which brings
 * several major collections before the heap is full. */
static void presume(struct jvm_heap *heap, const struct hsperf *now)
{
	double young = (double)MAX(0, now->young_pauses - heap->confirmed_at_young_pause);
	double share = heap->garbage ? MIN(1, young / (double)heap->garbage_young_pauses) : 0;
	int64_t garbage = (int64_t)(GARBAGE_MARGIN * share * (double)heap->garbage);
	heap->floor = MAX(heap->collected, retained(now) - garbage);
	heap->has_floor = true;
}

static void note_low(struct jvm_heap *heap, const struct hsperf *now)
{
	heap->low = retained(now);
	heap->low_at_young_pause = now->young_pauses;
}

static void follow_generations(struct jvm_heap *heap, const struct hsperf *now)
{
	/* The collections before the first reading may be long past, and confirm nothing. */
	bool full = heap->has_reading && had_full_collection(&heap->last, now);
	bool cycle = heap->has_reading && had_concurrent_cycle(&heap->last, now);
	int64_t young = now->young_pauses - heap->last.young_pauses;
	if (full) {
		confirm(heap, retained(now), now->young_pauses);
		heap->young_to_settle = 0;
	} else if (cycle) {
		/* Cycles that come back to back leave no time to settle. */
		if (heap->young_to_settle)
			end_cycle(heap);
		note_low(heap, now);
		heap->young_to_settle = YOUNG_TO_SETTLE;
	} else if (heap->young_to_settle) {
		heap->young_to_settle -= (int)MIN(MAX(young, 0), heap->young_to_settle);
		if (retained(now) < heap->low) {
			note_low(heap, now);
			heap->young_to_settle = MAX(heap->young_to_settle, YOUNG_AFTER_LOW);
		}
		if (!heap->young_to_settle)
			end_cycle(heap);
	} else if (young || (!heap->has_floor && major_pauses(now))) {
		presume(heap, now);
	}
	heap->peak_retained = MAX(heap->peak_retained, retained(now));
	heap->floor = MIN(heap->floor, retained(now));
	heap->collected = MIN(heap->collected, heap->floor);
	heap->confirmed = MIN(heap->confirmed, heap->floor);
}

static void note_peaks(struct jvm_heap *heap, const struct hsperf *now)
{
	heap->peak_used = MIN(MAX(heap->peak_used, used(now)), committed(now));
	heap->peak_old = MAX(heap->peak_old, now->old_used);
	/* Survivors are copied, so they need their room twice. */
	heap->peak_young = MAX(heap->peak_young, now->young_committed + now->survivors_used);
	/* G1 moves its young generation into the room that it adds. */
	if (now->gc == GC_G1 && heap->has_reading)
		heap->peak_young += MAX(0, committed(now) - committed(&heap->last));
	heap->peak_young = MIN(heap->peak_young, committed(now));
	/* The peak before a major collection may have been missed. */
	heap->may_be_all_touched |= now->is_inferred || major_pauses(now) ||
	                            !has_young_collections(now->gc) || now->old_used < heap->peak_old / 2;
}

/* The counters do not say which pages of the heap have been touched, but they bound it from both sides. The
 * estimate of the rest stays where it is until a bound pushes it. */
static void bound_native(struct jvm_heap *heap, const struct hsperf *now, int64_t private_bytes)
{
	int64_t least = committed(now), most = committed(now);
	if (now->gc == GC_Z) {
		/* Its heap is shared memory. */
		least = 0;
		most /= HEAP_PER_TABLE_BYTE;
	} else if (!now->is_pretouched) {
		least = heap->peak_used;
		if (!heap->may_be_all_touched)
			most = MIN(most, heap->peak_old + heap->peak_young);
		most += most / HEAP_PER_TABLE_BYTE;
	}
	int64_t rest = private_bytes - now->metaspace_committed;
	int64_t kept = heap->has_reading ? MAX(heap->native, rest - most) : INT64_MAX;
	heap->native = MAX(0, MIN(kept, rest - least));
}

void jvm_heap_update(struct jvm_heap *heap, const struct hsperf *now, int64_t private_bytes)
{
	if (now->is_in_pause)
		return;
	if (has_young_collections(now->gc))
		follow_generations(heap, now);
	else
		follow_whole_heap(heap, now);
	note_peaks(heap, now);
	bound_native(heap, now, private_bytes);
	heap->last = *now;
	heap->has_reading = true;
}

int64_t jvm_heap_floor(const struct jvm_heap *heap)
{
	return heap->has_floor ? heap->floor : UNKNOWN;
}

int64_t jvm_heap_presumed(const struct jvm_heap *heap)
{
	return heap->floor - heap->confirmed;
}

int64_t jvm_heap_allocated(const struct jvm_heap *heap)
{
	const int64_t word_bytes = 8; /* ZGC has no 32-bit build */
	return heap->last.gc == GC_Z && heap->has_floor && !heap->knows_marked
	               ? heap->last.allocated_words * word_bytes
	               : 0;
}

int64_t jvm_heap_limit(const struct jvm_heap *heap)
{
	/* G1 pads its sizes with a few bytes. */
	return heap->last.old_limit ? heap->last.old_limit / KIB * KIB : UNKNOWN;
}

int64_t jvm_heap_resident(const struct jvm_heap *heap, int64_t private_bytes)
{
	return MAX(0, private_bytes - heap->last.metaspace_committed - heap->native);
}
