/* ZGC's floor includes garbage, so it rises with load as well as with a leak. This tells the two apart. */
#pragma once

#include "agent/tracking/watch.h"

/* Notes what the JVM allocated between its last two cycles. */
void garbage_note(struct watch *watch, int64_t now_ms, int64_t allocated_bytes);
/* Whether the JVM allocates so much that the whole rise of its heap may be garbage. */
bool garbage_explains(const struct watch *watch, const struct trend_verdict *verdict);
