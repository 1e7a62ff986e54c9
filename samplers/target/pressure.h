/* Sampling takes memory and holds the target's locks, which a starved system cannot spare. */
#pragma once

#include "lib/base/error.h"

/* -EBUSY if the host or the process's cgroup stalls on memory. `root_fd` is the directory that holds proc
 * and sys, and `process_fd` is /proc/PID. */
int pressure_check(int root_fd, int process_fd, struct error *err);
