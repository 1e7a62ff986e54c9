/* The one way from a trend to a verdict, for the agent, `watch` and `analyze`. */
#pragma once

#include "detectors/trend.h"
#include "lib/model/signal.h"

/* What a diagnosis says of the rise. */
struct diagnosed {
	enum { FOUND_NOTHING, FOUND_LOST, FOUND_HOLDER, FOUND_GARBAGE, FOUND_FRAGMENTATION } found;
	double rate_per_hour;
	int64_t since_ms;   /* when it was first found, on the clock of the series */
	bool is_of_sibling; /* an instance beside this one, which may have other work */
};

/* What is known of a series beside its values. { 0 } is nothing, and leaves the verdict to the trend. */
struct evidence {
	/* Memory given up with MADV_FREE looks like a leak until it has been counted. */
	bool awaits_lazy_free;
	/* It cannot be counted, and may be what grows. */
	bool may_be_lazy_free;
	/* A trace of its objects is about to tell whether the rise is garbage. */
	bool awaits_traces;
	/* By how much the kernel's count can be off, as its CPUs hold pages back. */
	double lag_bytes;
	/* A doubt that comes later does not take back a leak. */
	bool was_confirmed;
	/* How much of the rate belongs to more specific subjects. */
	double explained_per_hour;

	/* Only for a series that goes on, so that more can be learned of it. The rest depends on it. */
	int64_t min_duration_ms;
	struct diagnosed diagnosed;
	bool can_be_diagnosed;
	bool is_near_limit;       /* as a leak it would be a warning */
	bool siblings_are_flat;   /* like processes, which load would lift too */
	double known_per_hour;    /* the rate of a leak in the process that this one has replaced, or 0 */
	bool has_known_signature; /* and its diagnosis is that leak's */

	bool is_java_heap;
	bool heap_is_presumed;           /* no major collection has confirmed most of its rise */
	const struct floors *allocation; /* between the cycles of ZGC, whose floor rises with load; or NULL */
};

struct trend_verdict verdict_decide(const struct trend *trend, const struct evidence *evidence);

/* The options for a signal, from those for a size. */
struct trend_options signal_options(enum signal signal, struct trend_options for_bytes);
