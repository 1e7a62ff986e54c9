/* Did the fix work? Follows the successors of a leak that ended with its process. */
#pragma once

#include "agent/tracking/state.h"

/* Call after the review of each sample. */
void follow_up_all(struct tracker *tracker);
/* The confirmed leak of a process that this one has replaced, or NULL. */
const struct tracked_incident *follow_up_known_leak(const struct tracker *tracker, const struct watch *watch,
                                                    enum signal signal);
