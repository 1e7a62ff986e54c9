/* Native memory whose owners nothing reaches. They are too small to bring on the collection that would free
 * it. */
#pragma once

#include "samplers/graph/history.h"
#include "samplers/trace/trace.h"

struct unreleased {
	const struct native_owners *owners; /* NULL if none are shown to pile up */
	double bytes_per_second, bytes;
};

/* Adds a row for each type of owner. */
void unreleased_count(struct census *census, const struct trace *trace);
/* The trace must be the last of them. `known_bytes_per_second` may be 0. */
struct unreleased unreleased_find(const struct trace *trace, const struct censuses *traces,
                                  double known_bytes_per_second);
