/* A process's memory by kind of region. */
#pragma once

#include "agent/escalation/tally.h"
#include "lib/base/smaps.h"

/* Leaves out memory that has been freed with MADV_FREE, or may have been. The arenas of Go look like those of
 * malloc. */
void regions_tally(const struct smaps *smaps, bool is_go, struct size_tally *tally);
