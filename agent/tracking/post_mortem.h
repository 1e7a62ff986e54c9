/* An OOM kill, explained: the victim, the limit, and who had been growing. */
#pragma once

#include "agent/tracking/growers.h"

/* The value of an incident's `post_mortem`; docs/stress.md lists its keys. Also returns the growers. */
struct post_mortem *post_mortem_make(const struct tracker *tracker, const struct oom_kill *kill,
                                     struct growers *growers);
