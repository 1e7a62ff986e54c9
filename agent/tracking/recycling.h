/* Programs whose processes keep ending: what their lives show, and whether the restarts contain a leak. */
#pragma once

#include "agent/tracking/describe.h"

/* A program gets a watch of its own, among `tracker->rising`, while its lives show something. It follows the
 * largest living process. */
void recycling_watch(struct tracker *tracker, struct family *family);
/* Whether the restart that ended the program's last processes will come before this one meets a limit.
 * `lives` may be NULL, or the subject itself. */
bool recycling_contains(const struct assessment *subject, const struct assessment *lives,
                        double seconds_to_limit, int64_t now_ms);
