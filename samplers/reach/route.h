/* Fits the two snapshots into a session's budget, or says why they do not fit. */
#pragma once

#include "samplers/session.h"

/* Takes the snapshot that is due, if any, and sets CPU time aside for the last. Follows the census. */
void reach_step(struct session *session, double now_s);
/* The CPU time that the snapshots have taken and are expected to take. */
double reach_planned_s(const struct session *session);
