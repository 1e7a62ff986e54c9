/* Turns samples into verdicts and incidents. tracker_update() runs the steps in order. The terms used here:
 *
 *   subject   a process, a cgroup, or a pool of the host's memory such as slab
 *   signal    what is measured of it: memory, heap, threads, descriptors...
 *   watch     the tracker's state for one subject, with a series for each signal
 *   family    what the processes of one program of one service share, across restarts
 *   role      a hash of a process's arguments, which tells a program's instances apart
 *   life      one process from start to exit; a family's lives reveal a leak that restarts hide
 *   member    one of the watches that share an incident
 *   ledger    state.db, where incidents and detector state are saved
 */
#pragma once

#include "agent/tracking/state.h"

void tracker_init(struct tracker *tracker, const struct host *host, struct sample *sample, const char *epoch);
void tracker_free(struct tracker *tracker);

/* Call after each sample is collected and before it is recorded: it adds events. */
void tracker_update(struct tracker *tracker);
/* Call after the suspects were read between two samples. */
void tracker_update_suspects(struct tracker *tracker);
bool tracker_has_suspects(const struct tracker *tracker);
