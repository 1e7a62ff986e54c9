/* Chooses the services, cgroups and devices that get series in /metrics, and copies their values. */
#pragma once

#include "agent/status/snapshot.h"
#include "agent/tracking/state.h"

void listing_fill(struct snapshot *snapshot, const struct tracker *tracker);
