/* What the two snapshots say about a finding, as members of the diagnosis. */
#pragma once

#include "samplers/judge/blame.h"
#include "samplers/reach/reach.h"

#include <jansson.h>

/* Sets the finding's `reachability`, `retained_by` and `retention` where they are known. `reach` may be
 * NULL. */
void explain_finding(json_t *finding, struct reach *reach, const struct evidence *evidence,
                     const struct suspect *suspect, const struct pool *pool);
/* The diagnosis's `heap`, or null. */
json_t *explain_heap(const struct reach *reach);
