/* The host's hardware counters around an incident. */
#pragma once

#include "lib/model/incident.h"
#include "lib/store/directory.h"

/* As far as they were recorded. What cannot be read is unknown. */
struct onset_efficiency host_efficiency_read(const struct store *store, const struct incident *incident);
