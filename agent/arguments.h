/* The command line of memfloord. It is kept after the start, because it also overrides the file on a reload.
 */
#pragma once

#include "lib/base/usage.h"
#include "lib/config/config.h"

/* memfloor links this too, for completion and the manual page. */
extern const struct usage agent_usage;
extern bool arguments_check_config;

/* The defaults, the file, then the command line. On failure there is nothing to free. */
int arguments_load_config(struct config *config, struct error *err);
