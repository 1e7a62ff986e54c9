/* The snapshot, without what the agent has read from a process's executable, memory map, descriptors or JVM
 * file. /proc shows those only to the process's owner. */
#pragma once

#include "agent/http/routes.h"

/* Returns the HTTP status. */
unsigned answer_redacted(const struct route *route, const struct snapshot *snapshot, struct buffer *body);
