/* Opens the proc and sys roots, and finds the cgroup hierarchies under them. */
#pragma once

#include "collectors/collector.h"

/* Call roots_close() whatever the result. */
int roots_open(struct host *host, const struct config *config, struct error *err);
void roots_close(struct host *host);
/* The root of the cgroup hierarchy that owns memory, wherever it is mounted, or -ENOENT. */
int roots_open_memory_hierarchy(void);
