/* Processes that have just ended. Whether one was started again shows only a little later. */
#pragma once

#include "agent/tracking/state.h"

/* Takes the watch of a departed process, and closes its incident. */
void exits_add(struct tracker *tracker, struct watch *watch);
/* A process has been identified, and may be the successor of one that ended. */
void exits_note_arrival(struct exits *exits, const struct process *process);
/* Adds those that have waited long enough for a successor to their families' lives. */
void exits_settle(struct tracker *tracker);
void exits_free(struct exits *exits);
