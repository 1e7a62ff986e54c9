/* Opens, updates and closes the incidents of the subjects that rise. */
#pragma once

#include "agent/tracking/state.h"

/* Also adds to `tracker->rising` the programs whose lives show a leak. */
void review_all(struct tracker *tracker);
