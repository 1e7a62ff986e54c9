#pragma once

#include "agent/tracking/tracked.h"

/* Ranks the leaks that share a limit by the memory that a restart would give back. */
void restart_order_update(struct incidents *incidents);
