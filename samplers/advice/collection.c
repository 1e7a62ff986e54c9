#include "samplers/advice/collection.h"

#include "lib/base/units.h"
#include "lib/helper/helper.h"
#include "samplers/advice/room.h"
#include "samplers/methods/jvm/state.h"

#include <errno.h>
#include <math.h>

/* The most that bench/advice_cost.py has measured, with the smallest objects on a busy machine. */
static const double PAUSE_S_PER_BYTE = 12.0 / GIB, LEAST_PAUSE_S = 1;
static const double MAX_SWAPPED_SHARE = 0.1;

/* The counters are as old as the last collection. Since then the young generation may have filled, and what
 * ZGC marked may have doubled. */
static double most_live_bytes(const struct hsperf *last)
{
	if (last->gc == GC_Z)
		return (double)(last->marked ? 2 * last->marked : last->old_limit);
	return (double)(last->is_inferred ? last->old_committed : last->old_used + last->young_committed);
}

double collection_pause_s(const struct session *session)
{
	const struct jvm_state *jvm = session->runtime.jvm;
	double bytes = room_size_bytes(session);
	if (jvm && jvm->heap.has_reading)
		bytes = fmin(bytes, most_live_bytes(&jvm->heap.last));
	return ceil(LEAST_PAUSE_S + PAUSE_S_PER_BYTE * bytes);
}

/* Every collector needs tables. Serial and Parallel also move the young generation into the old one, whose
 * pages may be untouched. */
static struct footprint collection_footprint(const struct jvm_state *jvm)
{
	const struct jvm_heap *heap = jvm ? &jvm->heap : &(struct jvm_heap){ 0 };
	const struct hsperf *last = &heap->last;
	if (last->gc != GC_STOP_THE_WORLD)
		return (struct footprint){ .memory_factor = last->gc == GC_G1 ? 0.1 : 0.2 };
	double untouched = last->is_pretouched ? 0 : fmax((double)(last->old_limit - heap->peak_old), 0);
	return (struct footprint){ fmin((double)(last->eden_used + last->survivors_used), untouched), 0.1 };
}

int collection_check(const struct session *session, struct error *why)
{
	struct footprint footprint = collection_footprint(session->runtime.jvm);
	double pause_s = collection_pause_s(session);
	struct error lack;
	if (session->status.swapped_bytes > MAX_SWAPPED_SHARE * session->status.private_bytes)
		return error_set(why, -EBUSY, "a full collection would bring %s back from swap",
		                 size_format(session->status.swapped_bytes).text);
	if (room_check(session, footprint, 0, &(struct tool_fit){ 0 }, &lack) == -ENOSPC)
		return error_set(why, -ENOSPC, "a full collection is not safe, as %s", lack.message);
	if (pause_s > HELPER_LONGEST_PAUSE_S)
		return error_set(why, -EDQUOT, "a full collection could pause the JVM for %s",
		                 duration_format(seconds_to_ms(pause_s)).text);
	return 0;
}
