/* Which subjects share an incident: one bug has one, however many workers have it. */
#pragma once

#include "agent/tracking/describe.h"

/* Whether a living process of the same program started it, as a pool's master does. */
bool sharing_has_master(const struct tracker *tracker, const struct watch *watch);
/* Takes up the subject's incident from the last run, if it has one. */
void sharing_claim(struct tracker *tracker, struct watch *watch);
/* Makes a subject that rises a member of its siblings' incident, or of a new one. */
void sharing_join(struct tracker *tracker, const struct assessment *assessment);
/* Joins the incidents of a program that have turned out to have one signature. */
void sharing_merge(struct tracker *tracker);
/* For a process that has ended. Its incident closes unless others have the leak, or will. Returns whether it
 * stays open for the next in line. */
bool sharing_leave(struct tracker *tracker, struct watch *watch, enum outcome outcome);
