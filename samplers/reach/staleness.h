/* How much of a region the target leaves untouched. Measuring it clears the pages' referenced bits, which can
 * slow the target down and misleads reclaim for a while, so only a person may ask for it. */
#pragma once

#include "samplers/session.h"

#include <jansson.h>

/* The diagnosis's `staleness`: {region, seconds, resident_bytes, untouched_bytes}, or {reason}. It waits, and
 * must come after all reading, since a read counts as a touch. */
json_t *staleness_measure(const struct session *session, const json_t *finding);
