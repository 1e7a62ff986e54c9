#include "collectors/jvm_heap.h"

#include "lib/base/units.h"
#include "lib/model/field.h"

#include <sys/param.h>

/* A major collection of a smaller heap, as at start-up, says nothing about the program. */
#define TELLING_BYTES (16 * MIB)
#define TELLING_COHORT_BYTES (MIB / 4)

enum {
	PAUSES_PER_CYCLE = 2,     /* of G1 and of CMS */
	YOUNG_TO_SETTLE = 4,      /* G1 frees old regions in the young collections that follow a cycle */
	DYING_ONE_IN = 50,        /* of a cohort, in each collection */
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
	heap->floor = bytes;
	heap->has_floor = true;
}

/* ZGC and Shenandoah mark the whole heap in every cycle, so the floor is the least use since the last. */
static void follow_whole_heap(struct jvm_heap *heap, const struct hsperf *now)
{
	if (major_pauses(now) != major_pauses(&heap->last))
		set_floor(heap, used(now));
	heap->floor = MIN(heap->floor, used(now));
}

/* Follows the oldest cohort that is in the survivor spaces at both readings. If it still shrinks at the age
 * of promotion, the old generation is receiving objects that will die. */
static void watch_cohort(struct jvm_heap *heap, const struct hsperf *now)
{
	int64_t steps = now->young_pauses - heap->last.young_pauses;
	int age = HSPERF_AGES - 1;
	while (age > 0 && !now->survivors_by_age[age])
		age--;
	/* Those of age 1 include whatever was in use at the moment of the collection. */
	if (steps <= 0 || age - steps < 2)
		return;
	int64_t before = heap->last.survivors_by_age[age - steps];
	int64_t deaths = before - now->survivors_by_age[age];
	/* A survivor space that overflows promotes part of a cohort early, which is no death. */
	int64_t due = 0;
	for (int64_t older = age - steps + 1; older < HSPERF_AGES; older++)
		due += heap->last.survivors_by_age[older];
	deaths -= MAX(0, now->old_used - heap->last.old_used - due);
	/* Both sums fade, so that start-up is forgotten. */
	heap->cohort_bytes += before - heap->cohort_bytes / 8;
	heap->cohort_deaths += MAX(0, deaths) / steps - heap->cohort_deaths / 8;
}

static bool cohorts_are_dying(const struct jvm_heap *heap)
{
	return heap->cohort_bytes >= TELLING_COHORT_BYTES &&
	       heap->cohort_deaths > heap->cohort_bytes / DYING_ONE_IN;
}

static bool had_full_collection(const struct hsperf *before, const struct hsperf *now)
{
	return now->gc != GC_CMS && now->full_pauses != before->full_pauses;
}

static bool had_concurrent_cycle(const struct hsperf *before, const struct hsperf *now)
{
	if (now->gc == GC_CMS)
		return now->full_pauses / PAUSES_PER_CYCLE != before->full_pauses / PAUSES_PER_CYCLE;
	if (now->gc == GC_G1 && !now->counts_cycles)
		return now->old_used < before->old_used - before->old_used / 16;
	return now->cycle_pauses / PAUSES_PER_CYCLE != before->cycle_pauses / PAUSES_PER_CYCLE;
}

/* A JVM that starts major collections by itself will start the next, so the floor can wait for it. One that
 * was asked for counts only if it found garbage. */
static bool major_is_telling(const struct jvm_heap *heap, const struct hsperf *now)
{
	int64_t before = retained(&heap->last), after = retained(now);
	return MAX(before, after) >= TELLING_BYTES && (!now->was_requested || before - after > before / 8);
}

static void follow_generations(struct jvm_heap *heap, const struct hsperf *now)
{
	bool full = had_full_collection(&heap->last, now), cycle = had_concurrent_cycle(&heap->last, now);
	int64_t young = now->young_pauses - heap->last.young_pauses;
	if (full || cycle)
		heap->promotes_garbage |= major_is_telling(heap, now);
	else
		watch_cohort(heap, now);

	bool trusts_young = !heap->has_floor || (!heap->promotes_garbage && !cohorts_are_dying(heap));
	if (full || (young && trusts_young)) {
		set_floor(heap, retained(now));
		heap->young_to_settle = 0;
	} else if (cycle) {
		/* Cycles that come back to back leave no time to settle. */
		if (heap->young_to_settle)
			set_floor(heap, heap->low);
		heap->low = retained(now);
		heap->young_to_settle = YOUNG_TO_SETTLE;
	} else if (heap->young_to_settle) {
		heap->low = MIN(heap->low, retained(now));
		heap->young_to_settle -= (int)MIN(MAX(young, 0), heap->young_to_settle);
		if (!heap->young_to_settle)
			set_floor(heap, heap->low);
	}
	heap->floor = MIN(heap->floor, retained(now));
}

static void note_peaks(struct jvm_heap *heap, const struct hsperf *now)
{
	heap->peak_used = MIN(MAX(heap->peak_used, used(now)), committed(now));
	heap->peak_old = MAX(heap->peak_old, now->old_used);
	/* Survivors are copied, so they need their room twice. */
	heap->peak_young = MAX(heap->peak_young, now->young_committed + now->survivors_used);
	/* The peak before a major collection may have been missed, and G1 moves when it is resized. */
	bool has_moved = now->gc == GC_G1 && heap->has_reading && committed(now) != committed(&heap->last);
	heap->may_be_all_touched |= major_pauses(now) || has_moved || !has_young_collections(now->gc) ||
	                            now->old_used < heap->peak_old;
}

/* The counters do not say which pages of the heap have been touched, but they bound it from both sides. The
 * estimate of the rest stays where it is until a bound pushes it. */
static void bound_native(struct jvm_heap *heap, const struct hsperf *now, int64_t private_bytes)
{
	int64_t least = committed(now), most = committed(now);
	if (!now->is_pretouched) {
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

int64_t jvm_heap_limit(const struct jvm_heap *heap)
{
	/* G1 pads its sizes with a few bytes. */
	return heap->last.old_limit ? heap->last.old_limit / KIB * KIB : UNKNOWN;
}

int64_t jvm_heap_resident(const struct jvm_heap *heap, int64_t private_bytes)
{
	/* ZGC's heap is shared memory. */
	if (heap->last.gc == GC_Z)
		return 0;
	return MAX(0, private_bytes - heap->last.metaspace_committed - heap->native);
}
