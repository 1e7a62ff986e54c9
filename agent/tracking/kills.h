/* Attaches each OOM kill's post-mortem to the incidents that it concerns. */
#pragma once

#include "agent/tracking/state.h"

/* Call first for each sample, while the victims and their cgroups still have their watches. */
void kills_record(struct tracker *tracker);
