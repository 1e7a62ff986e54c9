#pragma once

#include "samplers/heaps/hotspot/layout.h"

extern const struct heap_walker hotspot_walker;

/* For a heap that is in no JVM. NULL reads the layout from the target. */
void *hotspot_open_with_layout(const struct heap_target *target, const struct hotspot_layout *layout);
