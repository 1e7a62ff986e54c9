/* Builds the snapshot of the agent's state that the HTTP threads read. */
#pragma once

#include "agent/state.h"

struct snapshot *summary_make(const struct agent *agent);
